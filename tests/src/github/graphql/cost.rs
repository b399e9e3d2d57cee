//! What a query costs in points, worked out from its text as GitHub does before running it.

use std::collections::HashMap;

use serde_json::Value;

const FETCHES_PER_POINT: u64 = 100;
/// Ends the expansion of a fragment that includes itself.
const MAX_FRAGMENT_DEPTH: usize = 16;

pub(super) fn points(query: &str, variables: &Value) -> u32 {
    let tokens = tokens(query);
    let mut document = Document { fragments: HashMap::new(), defaults: HashMap::new(), variables };
    let (mut operation, mut rest) = (&tokens[..0], &tokens[..]);
    while let Some(first) = rest.first() {
        let mut selection = rest;
        while let Some(token) = selection.first().filter(|token| **token != "{") {
            selection = if *token == "(" { document.note_defaults(selection) } else { &selection[1..] };
        }
        let (inside, after) = split_group(selection);
        match (*first, rest.get(1)) {
            ("fragment", Some(name)) => drop(document.fragments.insert(name, inside)),
            _ => operation = inside,
        }
        rest = after;
    }
    let rounded = document.fetches(operation, 0).saturating_add(FETCHES_PER_POINT / 2) / FETCHES_PER_POINT;
    u32::try_from(rounded).unwrap_or(u32::MAX).max(1)
}

type Tokens<'a> = &'a [&'a str];

struct Document<'a> {
    fragments: HashMap<&'a str, Tokens<'a>>,
    defaults: HashMap<&'a str, u64>,
    variables: &'a Value,
}

impl<'a> Document<'a> {
    /// Reads a list such as `($limit: Int = 30)`, and gives what follows it.
    fn note_defaults(&mut self, tokens: Tokens<'a>) -> Tokens<'a> {
        let (list, after) = split_group(tokens);
        for declaration in list.split(|token| *token == "$") {
            if let [name, .., "=", value] = declaration {
                self.defaults.extend(value.parse().ok().map(|value| (*name, value)));
            }
        }
        after
    }

    /// A connection is fetched once, and what is inside it once for each node that it could hold.
    fn fetches(&self, mut selection: Tokens, depth: usize) -> u64 {
        let (mut total, mut page_size) = (0_u64, None);
        while let Some(token) = selection.first() {
            let (inside, after) = split_group(selection);
            let more = match *token {
                "(" => {
                    page_size = self.page_size(inside).or(page_size);
                    0
                }
                "{" => {
                    let within = self.fetches(inside, depth);
                    page_size.take().map_or(within, |size| within.saturating_mul(size).saturating_add(1))
                }
                "..." if depth < MAX_FRAGMENT_DEPTH => {
                    let fragment = after.first().and_then(|name| self.fragments.get(name));
                    fragment.map_or(0, |fragment| self.fetches(fragment, depth + 1))
                }
                _ => 0,
            };
            (total, selection) = (total.saturating_add(more), after);
        }
        total
    }

    fn page_size(&self, arguments: Tokens) -> Option<u64> {
        (0..arguments.len()).find_map(|start| match arguments[start..] {
            ["first" | "last", ":", "$", name, ..] => {
                self.variables[name].as_u64().or(self.defaults.get(name).copied())
            }
            ["first" | "last", ":", number, ..] => number.parse().ok(),
            _ => None,
        })
    }
}

/// What is inside the brackets that `tokens` begins with, and what follows them. Any other token is an empty group.
fn split_group<'a>(tokens: Tokens<'a>) -> (Tokens<'a>, Tokens<'a>) {
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate() {
        depth += i32::from(matches!(*token, "{" | "(")) - i32::from(matches!(*token, "}" | ")"));
        if depth <= 0 {
            return (tokens.get(1..position).unwrap_or_default(), &tokens[position + 1..]);
        }
    }
    (&[], &[])
}

/// Names, numbers and punctuation. Comments and strings are left out.
fn tokens(query: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), query);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '#' => rest.find('\n'),
            '"' => rest[1..].find('"').map(|end| end + 2),
            '.' => rest.find(|c| c != '.'),
            _ if is_in_word(first) => rest.find(|c| !is_in_word(c)),
            _ => Some(first.len_utf8()),
        };
        let (token, after) = rest.split_at(length.unwrap_or(rest.len()));
        if !first.is_whitespace() && !matches!(first, '#' | '"' | ',') {
            tokens.push(token);
        }
        rest = after;
    }
    tokens
}
