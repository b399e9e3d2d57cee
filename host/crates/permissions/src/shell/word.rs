//! One argument after quote removal, with the parts that are unknown until the line runs.

use std::path::Path;

use self::WordPiece::{Active, Char, Value, Values};
use crate::paths::MAX_PATH_BYTES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WordPiece {
    Char(char),
    /// An unquoted character that the shell expands. In a [`Word`], only `*` and `?` are left.
    Active(char),
    /// Unknown text that stays within its word.
    Value,
    /// Unknown text that may split into any number of words.
    Values,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Word {
    pieces: Vec<WordPiece>,
    text: String,
    is_literal: bool,
}

impl Word {
    pub(super) fn new(pieces: Vec<WordPiece>) -> Self {
        let shown = |piece: &WordPiece| match piece {
            Char(c) | Active(c) => *c,
            Value | Values => '…',
        };
        let is_literal = pieces.iter().all(|piece| matches!(piece, Char(_)));
        Self { text: pieces.iter().map(shown).collect(), is_literal, pieces }
    }

    pub fn plain(text: &str) -> Self {
        Self::new(text.chars().map(Char).collect())
    }

    /// The text, with `…` for each unknown part.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn literal(&self) -> Option<&str> {
        self.is_literal.then_some(&self.text)
    }

    pub fn is(&self, text: &str) -> bool {
        self.literal() == Some(text)
    }

    pub fn has_unknown(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Value | Values))
    }

    /// Whether the word may become several words, or none.
    pub fn may_split(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Values | Active(_)))
    }

    /// Whether the word has nothing but unknown text, wildcards, dots and slashes.
    pub fn is_nameless(&self) -> bool {
        self.pieces.iter().all(|piece| !matches!(piece, Char(c) if !"./".contains(*c)))
    }

    pub fn could_be(&self, text: &str) -> bool {
        self.pieces.contains(&Values) || fits(&self.pieces, text)
    }

    /// The name of the program without its folder, if that is known.
    pub fn program(&self) -> Option<&str> {
        let is_known = self.last_name().iter().all(|piece| matches!(piece, Char(_)));
        self.text.rsplit('/').next().filter(|_| is_known)
    }

    pub fn could_name(&self, program: &str) -> bool {
        fits(self.last_name(), program)
    }

    fn last_name(&self) -> &[WordPiece] {
        self.pieces.rsplit(|piece| *piece == Char('/')).next().unwrap_or_default()
    }

    pub fn with_empty_values(&self) -> Self {
        Self::new(self.pieces.iter().copied().filter(|piece| !matches!(piece, Value | Values)).collect())
    }

    /// The word as shell code, with a variable for each unknown part.
    pub(super) fn as_code(&self) -> String {
        if self.has_unknown() { self.text.replace('…', "${unknown}") } else { self.text.clone() }
    }

    pub(super) fn followed_by(&self, pieces: &[WordPiece]) -> Self {
        Self::new([&self.pieces, pieces].concat())
    }

    /// Fills in the `{}` of `find` and `xargs`.
    pub(super) fn replacing(&self, placeholder: &str, value: &Self) -> Self {
        let placeholder = Self::plain(placeholder).pieces;
        let mut pieces = Vec::new();
        let mut rest = &self.pieces[..];
        while let Some((first, others)) = rest.split_first() {
            if let Some(after) = rest.strip_prefix(&placeholder[..]).filter(|_| !placeholder.is_empty()) {
                // Nested replacements would multiply without end.
                let fits = pieces.len() + value.pieces.len() <= MAX_PATH_BYTES;
                pieces.extend(if fits { &value.pieces[..] } else { &[Value] });
                rest = after;
            } else {
                pieces.push(*first);
                rest = others;
            }
        }
        Self::new(pieces)
    }

    /// The word itself, and what follows `=`, `@` or a short option in it.
    pub fn possible_paths(&self) -> Vec<Self> {
        let after = |c| self.pieces.iter().position(|piece| *piece == Char(c)).map(|at| at + 1);
        let starts = [Some(0), after('='), after('@'), self.text.starts_with('-').then_some(2)];
        let paths = starts.into_iter().flatten().filter_map(|at| self.pieces.get(at..));
        paths.filter(|pieces| !pieces.is_empty()).map(|pieces| Self::new(pieces.to_vec())).collect()
    }

    /// The start of a path as far as it is known in whole names, and the rest.
    pub fn split_path(&self) -> (String, Self) {
        let end = match self.pieces.iter().position(|piece| !matches!(piece, Char(_))) {
            Some(open) => self.pieces[..open].iter().rposition(|piece| *piece == Char('/')).map_or(0, |at| at + 1),
            None => self.pieces.len(),
        };
        (self.text.chars().take(end).collect(), Self::new(self.pieces[end..].to_vec()))
    }

    /// Whether this pattern, read in `folder`, matches `target` or something in it.
    pub fn leads_into(&self, folder: &Path, target: &Path) -> bool {
        let Ok(way) = target.strip_prefix(folder) else { return false };
        let mut patterns = self.names();
        way.iter().map(|name| name.to_string_lossy()).all(|name| {
            let Some(pattern) = patterns.next() else { return false };
            let is_hidden = name.starts_with('.') && pattern.first() != Some(&Char('.'));
            let is_visible = !pattern.iter().any(|piece| matches!(piece, Value | Values));
            is_visible && !is_hidden && fits(pattern, &name)
        })
    }

    pub fn leads_to(&self, folder: &Path, target: &Path) -> bool {
        self.leads_into(folder, target) && folder.iter().count() + self.names().count() == target.iter().count()
    }

    fn names(&self) -> impl Iterator<Item = &[WordPiece]> {
        self.pieces.split(|piece| *piece == Char('/')).filter(|name| !name.is_empty())
    }
}

fn fits(pattern: &[WordPiece], text: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    // Whether the pattern so far can match the first `n` characters.
    let mut reaches = vec![false; text.len() + 1];
    reaches[0] = true;
    for piece in pattern {
        if matches!(piece, Active('*') | Value | Values) {
            (1..reaches.len()).for_each(|n| reaches[n] |= reaches[n - 1]);
        } else {
            for n in (1..reaches.len()).rev() {
                reaches[n] = reaches[n - 1] && (*piece == Active('?') || *piece == Char(text[n - 1]));
            }
            reaches[0] = false;
        }
    }
    reaches[text.len()]
}
