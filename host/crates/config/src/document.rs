//! Typed access to the file's syntax tree, with errors that name the line.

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

/// An object's entries. Those that nobody takes are unknown.
pub struct Fields<'a> {
    remaining: Vec<Node<'a>>,
    known: Vec<&'static str>,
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

    fn must_be(&self, what: &str) -> ConfigError {
        self.error(format!("`{}` must be {what}", self.name))
    }

    /// Entries in file order. `identity` says which keys count as the same.
    pub fn entries(&self, identity: fn(&str) -> String) -> Result<Vec<Node<'a>>> {
        let object = self.value.as_object().ok_or_else(|| self.must_be("an object in { }"))?;
        let node = |property: &'a ObjectProp<'a>| Node {
            document: self.document,
            name: property.name.as_str().trim(),
            value: &property.value,
            offset: property.start(),
        };
        let nodes: Vec<Node> =
            object.properties.iter().map(node).filter(|node| !node.name.starts_with(['_', '$'])).collect();
        let mut seen = std::collections::HashSet::new();
        match nodes.iter().find(|node| !seen.insert(identity(node.name))) {
            Some(repeat) => Err(repeat.error(format!("`{}` is given twice; remove one", repeat.name))),
            None => Ok(nodes),
        }
    }

    pub fn fields(&self) -> Result<Fields<'a>> {
        Ok(Fields { remaining: self.entries(folded)?, known: Vec::new() })
    }

    pub fn text(self) -> Result<String> {
        Ok(self.value.as_string_lit().ok_or_else(|| self.must_be("text in double quotes"))?.value.to_string())
    }

    pub fn word(self) -> Result<String> {
        Ok(self.text()?.trim().into())
    }

    pub fn texts(self) -> Result<Vec<String>> {
        let wrong = || self.must_be(r#"a list of texts, such as ["one", "two"]"#);
        let items = &self.value.as_array().ok_or_else(wrong)?.elements;
        items.iter().map(|item| Ok(item.as_string_lit().ok_or_else(wrong)?.value.to_string())).collect()
    }

    pub fn words(self) -> Result<Vec<String>> {
        Ok(self.texts()?.iter().map(|text| text.trim().into()).collect())
    }

    pub fn flag(self) -> Result<bool> {
        Ok(self.value.as_boolean_lit().ok_or_else(|| self.must_be("true or false, without quotes"))?.value)
    }

    pub fn count(self, least: u32) -> Result<u32> {
        let number = self.value.as_number_lit().and_then(|number| number.value.parse().ok());
        number
            .filter(|number| *number >= least)
            .ok_or_else(|| self.must_be(&format!("a whole number, {least} or more")))
    }

    pub fn choice<T: Clone>(self, choices: &[(&str, T)]) -> Result<T> {
        let typed = self.text()?;
        let exact = choices.iter().find(|(name, _)| *name == typed);
        let found = exact.or_else(|| choices.iter().find(|(name, _)| folded(name) == folded(&typed)));
        found.map(|(_, value)| value.clone()).ok_or_else(|| {
            let hint = suggestion(&typed, choices.iter().map(|(name, _)| *name));
            self.error(format!("`{typed}` is not a known {}; {hint}", self.name))
        })
    }
}

impl<'a> Fields<'a> {
    /// A null counts as absent.
    pub fn take<T>(&mut self, name: &'static str, read: impl FnOnce(Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.known.push(name);
        let position = self.remaining.iter().position(|node| folded(node.name) == folded(name));
        let node = position.map(|position| self.remaining.remove(position));
        node.filter(|node| node.value.as_null_keyword().is_none()).map(read).transpose()
    }

    pub fn rest(self) -> Vec<Node<'a>> {
        self.remaining
    }

    pub fn refuse_unknown(self) -> Result<()> {
        self.remaining.first().map_or(Ok(()), |node| Err(node.error(self.unknown(node))))
    }

    pub fn warn_of_unknown(self) {
        self.remaining.iter().for_each(|node| node.warn(self.unknown(node)));
    }

    fn unknown(&self, node: &Node) -> String {
        format!("`{}` is not a known key; {}", node.name, suggestion(node.name, self.known.iter().copied()))
    }
}
