//! The file's syntax tree, with errors that name the line.

use std::cell::RefCell;

use jsonc_parser::ParseOptions;
use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;

use crate::ConfigError;

pub type Result<T> = std::result::Result<T, ConfigError>;

/// JSON with comments and trailing commas, and nothing looser.
pub const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Keys and enum values are compared without letter case, `_` and `-`.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '-'], "")
}

/// The end of a message about a name that is none of `known`.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |name: &&str| strsim::damerau_levenshtein(&folded(typed), &folded(name));
    match known.iter().copied().min_by_key(distance) {
        Some(nearest) if distance(&nearest) <= (typed.len() / 3).max(1) => format!("did you mean `{nearest}`?"),
        _ => format!("the choices are {}", known.join(", ")),
    }
}

pub struct Document<'a> {
    pub text: &'a str,
    pub warnings: RefCell<Vec<String>>,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    pub name: &'a str,
    pub value: &'a Value<'a>,
    offset: usize,
}

impl<'a> Node<'a> {
    pub fn root(document: &'a Document<'a>, value: &'a Value<'a>) -> Node<'a> {
        Node { document, name: "the config", value, offset: value.start() }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> ConfigError {
        let line = self.document.text[..self.offset].matches('\n').count() + 1;
        ConfigError(format!("line {line}: {message}"))
    }

    pub fn warn(&self, message: impl std::fmt::Display) {
        self.document.warnings.borrow_mut().push(self.error(message).0);
    }

    pub fn must_be(&self, what: &str) -> ConfigError {
        self.error(format!("`{}` must be {what}", self.name))
    }

    /// In file order, without those that are meant to be ignored. `None` if this is no object.
    pub fn entries(&self) -> Option<Vec<Node<'a>>> {
        let node = |property: &'a ObjectProp<'a>| Node {
            document: self.document,
            name: property.name.as_str().trim(),
            value: &property.value,
            offset: property.start(),
        };
        Some(self.value.as_object()?.properties.iter().map(node).filter(|node| !is_ignored(node.name)).collect())
    }

    /// `None` if this is no list.
    pub fn items(&self) -> Option<Vec<Node<'a>>> {
        Some(
            self.value
                .as_array()?
                .elements
                .iter()
                .map(|value| Node { value, offset: value.start(), ..*self })
                .collect(),
        )
    }

    /// The entry at `path`, or the last one on the way to it that exists.
    pub fn at(self, path: &[&str]) -> Node<'a> {
        let Some((key, rest)) = path.split_first() else { return self };
        let mut entries = self.entries().unwrap_or_default();
        entries.sort_by_key(|node| node.name != *key);
        entries.into_iter().find(|node| folded(node.name) == folded(key)).map_or(self, |node| node.at(rest))
    }
}

pub fn is_ignored(key: &str) -> bool {
    key.trim_start().starts_with(['_', '$'])
}
