//! Reads the quotes and expansions of one word. The parser says where words and substitutions are, but it overlooks
//! some substitutions, so the text is read again here and whatever the parser did not report is unclear.

use std::collections::BTreeMap;
use std::ops::Range;

use super::word::WordPiece::{self, Active, Char, Value, Values};
use crate::decision::quoted;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    Bare,
    DoubleQuoted,
    Heredoc,
}

#[derive(Default)]
pub(super) struct ParsedWord {
    pub pieces: Vec<WordPiece>,
    pub unclear: Option<String>,
    /// The code of substitutions that the parser did not report.
    pub scripts: Vec<String>,
    pub arithmetic: Vec<String>,
}

/// `substitutions` maps the start of each substitution that the parser found to its end.
pub(super) fn read(
    source: &str,
    range: Range<usize>,
    context: Quoting,
    substitutions: &BTreeMap<usize, usize>,
    home: &str,
) -> ParsedWord {
    let rest = source.get(range.clone()).unwrap_or_default();
    let mut reader = WordReader { rest, end: range.end, context, substitutions, home, found: ParsedWord::default() };
    if rest.len() != range.len() {
        reader.mark_unclear("a word that the parser cut in two");
    }
    reader.read();
    if reader.context != context {
        reader.mark_unclear("an open quote");
    }
    reader.found
}

/// Reads text that the parser has not seen.
pub(super) fn read_text(text: &str, context: Quoting, home: &str) -> ParsedWord {
    read(text, 0..text.len(), context, &BTreeMap::new(), home)
}

struct WordReader<'a> {
    rest: &'a str,
    end: usize,
    context: Quoting,
    substitutions: &'a BTreeMap<usize, usize>,
    home: &'a str,
    found: ParsedWord,
}

impl<'a> WordReader<'a> {
    fn read(&mut self) {
        while !self.rest.is_empty() {
            let start = self.end - self.rest.len();
            if let Some(after) = self.substitutions.get(&start).and_then(|end| self.rest.get(end - start..)) {
                match self.rest.starts_with('$') {
                    true => self.unknown(),
                    false => self.push("/dev/fd/63"),
                }
                self.rest = after;
                continue;
            }
            let Some(c) = self.next() else { break };
            match (c, self.context) {
                ('\\', _) => self.escaped(),
                ('$', _) => self.dollar(),
                ('`', _) => {
                    let code = self.until('`', true).replace("\\`", "`").replace("\\$", "$");
                    self.found.scripts.push(code);
                    self.mark_unclear("backticks, where `$(…)` could be judged");
                    self.unknown();
                }
                ('"', Quoting::Bare) => self.context = Quoting::DoubleQuoted,
                ('"', Quoting::DoubleQuoted) => self.context = Quoting::Bare,
                ('\'', Quoting::Bare) => {
                    let text = self.until('\'', false);
                    self.push(text);
                }
                ('*' | '?' | '[' | ']' | '{' | '}' | ',' | '~', Quoting::Bare) => self.found.pieces.push(Active(c)),
                (' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')', Quoting::Bare) => {
                    self.mark_unclear(&format!("an unquoted {c:?} inside a word"));
                    self.found.pieces.push(Values);
                }
                _ => self.found.pieces.push(Char(c)),
            }
        }
    }

    fn escaped(&mut self) {
        match (self.next(), self.context) {
            (Some('\n'), _) => {}
            (Some(c), Quoting::Bare) | (Some(c @ ('$' | '`' | '\\')), _) | (Some(c @ '"'), Quoting::DoubleQuoted) => {
                self.found.pieces.push(Char(c));
            }
            (Some(c), _) => self.found.pieces.extend([Char('\\'), Char(c)]),
            (None, _) => self.mark_unclear("a final backslash"),
        }
    }

    fn dollar(&mut self) {
        // The shell joins continued lines before it looks at what follows.
        while let Some(rest) = self.rest.strip_prefix("\\\n") {
            self.rest = rest;
        }
        match self.rest.chars().next() {
            Some('\'') if self.context == Quoting::Bare => {
                self.next();
                match decode_ansi_c(self.until('\'', true)) {
                    Some(text) => self.push(&text),
                    None => self.found.pieces.push(Value),
                }
            }
            Some('"') if self.context == Quoting::Bare => {}
            Some('(') => {
                let inside = self.bracketed('(', ')');
                match inside.strip_prefix('(').and_then(|inside| inside.strip_suffix(')')) {
                    Some(expression) => self.found.arithmetic.push(expression.into()),
                    None => {
                        self.found.scripts.push(inside.into());
                        self.mark_unclear("a substitution in a place where the parser misses it");
                    }
                }
                self.unknown();
            }
            Some('[') => {
                self.mark_unclear("`$[…]`");
                self.unknown();
            }
            // Looking for the end of each of many nested expansions would take long, and change nothing.
            Some('{') if self.found.unclear.is_some() => self.found.pieces.push(Values),
            Some('{') => self.parameter(),
            Some('@') => {
                self.next();
                self.found.pieces.push(Values);
            }
            Some('0'..='9' | '*' | '#' | '?' | '-' | '$' | '!') => {
                self.next();
                self.unknown();
            }
            _ => {
                let (name, rest) = split_name(self.rest);
                self.rest = rest;
                match name {
                    "" => self.push("$"),
                    "HOME" if !rest.starts_with("\\\n") => self.push(self.home),
                    _ => self.unknown(),
                }
            }
        }
    }

    /// `${…}` can assign, evaluate and run code, so only defaults, lengths and trims with plain text are understood.
    fn parameter(&mut self) {
        let opening = self.rest;
        let inside = self.bracketed('{', '}');
        let (name, operation) = split_name(inside.strip_prefix('#').unwrap_or(inside));
        let operation = match operation.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((index, rest)) if index == "@" || index.parse::<u32>().is_ok() => rest,
            _ => operation,
        };
        let is_known = operation.is_empty()
            || operation.starts_with(['#', '%', '/', '^', ','])
            || operation.strip_prefix(':').unwrap_or(operation).starts_with(['-', '+', '?']);
        if name.is_empty() || !is_known || operation.contains(['`', '\'', '"', '\\', '(', '{', '[', '\n']) {
            self.mark_unclear(&format!("the expansion {}", quoted(&format!("${{{inside}}}"))));
            self.found.pieces.push(Values);
            // What is inside may hold substitutions.
            self.rest = &opening[1..];
        } else if inside == "HOME" || inside.starts_with("HOME:?") || inside.starts_with("HOME:-") {
            self.push(self.home);
        } else if inside.contains('@') {
            self.found.pieces.push(Values);
        } else {
            self.unknown();
        }
    }

    fn bracketed(&mut self, open: char, close: char) -> &'a str {
        let mut depth = 0;
        let end = self.rest.find(|c| {
            depth += i32::from(c == open) - i32::from(c == close);
            depth == 0
        });
        self.take_to(end).get(1..).unwrap_or_default()
    }

    fn until(&mut self, close: char, has_escapes: bool) -> &'a str {
        let mut is_escaped = false;
        let end = self.rest.find(|c| {
            let is_end = c == close && !is_escaped;
            is_escaped = has_escapes && c == '\\' && !is_escaped;
            is_end
        });
        self.take_to(end)
    }

    /// Takes the text before a closing character, and drops that character.
    fn take_to(&mut self, end: Option<usize>) -> &'a str {
        if end.is_none() {
            self.mark_unclear("an open quote or bracket");
        }
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest.get(1..).unwrap_or_default();
        taken
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn push(&mut self, text: &str) {
        self.found.pieces.extend(text.chars().map(Char));
    }

    fn unknown(&mut self) {
        self.found.pieces.push(if self.context == Quoting::Bare { Values } else { Value });
    }

    fn mark_unclear(&mut self, what: &str) {
        self.found.unclear.get_or_insert_with(|| what.into());
    }
}

/// The name of a variable at the start of the text, and the rest.
pub(super) fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()))
}

/// `None` for an escape whose result is not plain text.
fn decode_ansi_c(text: &str) -> Option<String> {
    let mut decoded = String::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        decoded.push_str(plain);
        let (skip, radix, max_digits) = match escape.chars().next()? {
            '0'..='7' => (0, 8, 3),
            'x' => (1, 16, 2),
            'u' => (1, 16, 4),
            'U' => (1, 16, 8),
            c => {
                let at = "ntrabefv\\'\"?".find(c)?;
                decoded.push("\n\t\r\x07\x08\x1b\x0c\x0b\\'\"?".as_bytes()[at].into());
                rest = &escape[1..];
                continue;
            }
        };
        let end = skip + escape[skip..].chars().take(max_digits).take_while(|c| c.is_digit(radix)).count();
        let code = u8::from_str_radix(&escape[skip..end], radix).ok().filter(|code| (1..128).contains(code))?;
        decoded.push(code.into());
        rest = &escape[end..];
    }
    Some(decoded + rest)
}
