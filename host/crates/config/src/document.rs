//! The file's syntax tree, with errors that name the line.

use std::cell::RefCell;
use std::fmt::Display;
use std::str::FromStr;

use copilotd_core::text::one_line;
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

pub type Result<T> = std::result::Result<T, LineError>;

/// A mistake in the config, and its position.
#[derive(Debug, thiserror::Error)]
#[error("line {line}{}: {message}", column.map(|column| format!(", column {column}")).unwrap_or_default())]
pub struct LineError {
    pub line: usize,
    pub column: Option<usize>,
    pub message: String,
}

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

const MAX_CHOICES_SHOWN: usize = 15;

/// Keys and enum values are compared without letter case, `_` and `-`.
pub fn fold_name(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '-'], "")
}

/// The end of the message about an unknown name: the nearest of `known`, or else the whole list.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |name: &&str| strsim::damerau_levenshtein(&fold_name(typed), &fold_name(name));
    match known.iter().copied().min_by_key(distance) {
        Some(nearest) if distance(&nearest) <= (typed.len() / 3).max(1) => format!("did you mean `{nearest}`?"),
        _ if known.len() > MAX_CHOICES_SHOWN => "the configuration reference lists the choices".into(),
        _ => format!("the choices are {}", known.join(", ")),
    }
}

/// Parses `text` and passes its root to `read`. Also returns the warnings that `read` raised.
pub fn with_root<T>(text: &str, read: impl FnOnce(ConfigNode) -> Result<T>) -> Result<(T, Vec<String>)> {
    let (text, warnings) = (text.trim_start_matches('\u{feff}'), &RefCell::default());
    let tree = parse_to_ast(text, &CollectOptions::default(), &SYNTAX).map_err(|error| LineError {
        line: error.line_display(),
        column: Some(error.column_display()),
        message: error.kind().to_string(),
    })?;
    // An editor in mid-save must not look like a config without rules.
    let empty = LineError { line: 1, column: None, message: "the file is empty; write {} or delete it".into() };
    let value = &tree.value.ok_or(empty)?;
    Ok((read(ConfigNode { text, warnings, name: "the config", value, offset: value.start() })?, warnings.take()))
}

/// A value in the config's text, with the key that it stands under.
#[derive(Clone, Copy)]
pub struct ConfigNode<'a> {
    /// The whole file.
    text: &'a str,
    warnings: &'a RefCell<Vec<String>>,
    pub name: &'a str,
    pub value: &'a Value<'a>,
    offset: usize,
}

impl<'a> ConfigNode<'a> {
    pub fn number<T: FromStr>(&self) -> Option<T> {
        self.value.as_number_lit()?.value.parse().ok()
    }

    pub fn line(&self) -> usize {
        self.text[..self.offset].matches('\n').count() + 1
    }

    pub fn error(&self, message: impl Display) -> LineError {
        LineError { line: self.line(), column: None, message: format!("{message:#}") }
    }

    pub fn warn(&self, message: impl Display) {
        self.warnings.borrow_mut().push(self.error(message).to_string());
    }

    /// For a wrong value where a single value is wanted. The message quotes the value.
    pub fn must_be(&self, wanted: &str) -> LineError {
        let found = match self.value {
            Value::Object(_) | Value::Array(_) => self.kind().into(),
            single => one_line(single.text(self.text), 40),
        };
        self.error(format!("`{}` must be {wanted}, but it is {found}", self.name))
    }

    /// For a wrong value where a list or an object is wanted. It is not quoted, since it may be a misplaced secret.
    pub fn must_be_container(&self, wanted: &str) -> LineError {
        self.error(format!("`{}` must be {wanted}, but it is {}", self.name, self.kind()))
    }

    pub fn kind(&self) -> &'static str {
        kind_of(&self.value.clone().into())
    }

    /// An object's entries in file order, without the ignored keys. `None` if this is not an object.
    pub fn entries(&self) -> Option<Vec<ConfigNode<'a>>> {
        let entries = self.value.as_object()?.properties.iter().map(|property| ConfigNode {
            name: property.name.as_str().trim(),
            value: &property.value,
            offset: property.start(),
            ..*self
        });
        Some(entries.filter(|node| !is_ignored(node.name)).collect())
    }

    /// A list's items. `None` if this is not a list.
    pub fn items(&self) -> Option<Vec<ConfigNode<'a>>> {
        let items = self.value.as_array()?.elements.iter();
        Some(items.map(|value| ConfigNode { value, offset: value.start(), ..*self }).collect())
    }

    /// The entry at `path`, or else its nearest ancestor that exists.
    pub fn at(self, path: &[&str]) -> ConfigNode<'a> {
        let Some((key, rest)) = path.split_first() else { return self };
        let mut entries = self.entries().unwrap_or_default();
        entries.sort_by_key(|node| node.name != *key);
        entries.into_iter().find(|node| fold_name(node.name) == fold_name(key)).map_or(self, |node| node.at(rest))
    }
}

/// What a message calls this kind of value.
pub fn kind_of(value: &serde_json::Value) -> &'static str {
    match value {
        serde_json::Value::Null => "null",
        serde_json::Value::Bool(true) => "true",
        serde_json::Value::Bool(false) => "false",
        serde_json::Value::Number(_) => "a number",
        serde_json::Value::String(_) => "text",
        serde_json::Value::Array(_) => "a list",
        serde_json::Value::Object(_) => "an object",
    }
}

/// Keys that begin with `_` or `$` are for notes and for editors, as `$schema` is.
pub fn is_ignored(key: &str) -> bool {
    key.trim_start().starts_with(['_', '$'])
}
