//! Changes the config file, and keeps its comments, order and line endings.

use std::fs::File;
use std::io;
use std::result::Result as StdResult;

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::chat::CHAT_SECTIONS;
use crate::document::{Result, SYNTAX, folded, is_ignored};
use crate::schema::{Kind, Shape};
use crate::shape::choose;
use crate::{Config, ConfigError, Files, Home, RuleKind, SCHEMA_VERSION, read, replace_file};

pub struct Draft {
    /// As it was before this edit.
    pub config: Config,
    root: CstRootNode,
}

/// Applies `change` to the latest file, under a lock. Nothing is written unless the result is a good config.
pub fn edit<T, E: From<ConfigError>>(home: &Home, change: impl Fn(&Draft) -> StdResult<T, E>) -> StdResult<T, E> {
    // Before anything is created, so that a mistake leaves no trace.
    attempt(home, &change)?;
    let unwritable = |error: io::Error| ConfigError(format!("{} cannot be written: {error}", home.config().display()));
    let lock = home.create().and_then(|()| File::create(home.config_lock())).map_err(unwritable)?;
    lock.lock().map_err(unwritable)?;
    let (outcome, text, _) = attempt(home, &change)?;
    replace_file(&home.config(), &text).map_err(unwritable)?;
    Ok(outcome)
}

/// The config that [`edit`] would leave. Nothing is written.
pub fn try_edit<E: From<ConfigError>>(
    home: &Home,
    change: impl Fn(&Draft) -> StdResult<(), E>,
) -> StdResult<Config, E> {
    attempt(home, change).map(|(_, _, config)| config)
}

fn attempt<T, E: From<ConfigError>>(
    home: &Home,
    change: impl Fn(&Draft) -> StdResult<T, E>,
) -> StdResult<(T, String, Config), E> {
    let files = Files::read(home)?;
    let config = files.parse(home)?.config;
    let before = files.config.unwrap_or_else(|| format!("{{\n  \"schemaVersion\": {SCHEMA_VERSION}\n}}\n"));
    let body = before.trim_start_matches('\u{feff}');
    let draft =
        Draft { config, root: CstRootNode::parse(body, &SYNTAX).map_err(|error| ConfigError(error.to_string()))? };
    let outcome = change(&draft)?;
    let after = format!("{}{}", &before[..before.len() - body.len()], draft.root);
    // The line that the reader would cite does not exist yet.
    let without_line = |ConfigError(message)| ConfigError(message.split_once(": ").map_or("", |(_, rest)| rest).into());
    let config = read::parse_document(&after, home, draft.config.installed).map_err(without_line)?.config;
    Ok((outcome, after, config))
}

/// `key` is a setting, or `section.name.setting`. Returns it as it is properly spelled.
pub fn set(home: &Home, key: &str, text: &str) -> Result<String> {
    let steps: Vec<&str> = key.split('.').collect();
    let has_fixed_keys = resolve(&steps[..1]).is_ok_and(|(_, section)| matches!(section.kind(), Kind::Fields));
    if has_fixed_keys || CHAT_SECTIONS.iter().any(|section| folded(section) == folded(steps[0])) {
        return edit(home, |draft| draft.set_text(&steps, text).map(|proper| proper.join(".")));
    }
    if let Some((section, name)) = key.split_once('.').filter(|(_, name)| !name.contains('.')) {
        return remove_entry(home, section, name, text);
    }
    let nested = key
        .split_once('.')
        .and_then(|(section, rest)| rest.rsplit_once('.').map(|(name, setting)| [section, name, setting]));
    if let Some([section @ ("sources" | "plugins"), name, _]) = nested
        && let Some((name, setting)) = name.split_once('.')
    {
        return Err(ConfigError(format!(
            r#"set `{section}.{name}.{setting}` as a whole, with JSON such as {{"env": "NAME"}}"#
        )));
    }
    let path = nested.map_or(vec![key], Vec::from);
    // A rule's name may have dots, so its own sections are known by their names.
    let is_section =
        |step: &&str| ["budget", "workspaceHooks", "sandbox"].iter().any(|section| folded(section) == folded(step));
    let path = match steps.iter().skip(2).rposition(is_section).filter(|position| position + 3 < steps.len()) {
        Some(position) => [steps[0].to_owned(), steps[1..position + 2].join(".")]
            .into_iter()
            .chain(steps[position + 2..].iter().map(|step| step.to_string()))
            .collect(),
        None => path.into_iter().map(String::from).collect::<Vec<_>>(),
    };
    let path = &path.iter().map(String::as_str).collect::<Vec<_>>();
    edit(home, |draft| {
        let proper = draft.set_text(path, text)?;
        let is_a_rule = [RuleKind::Issue, RuleKind::PullRequest].into_iter().find(|kind| kind.section() == proper[0]);
        // A rule made this way would have one condition at most.
        match is_a_rule.filter(|kind| draft.config.find_rule(&proper[1]).is_none_or(|(found, ..)| found != *kind)) {
            Some(_) => Err(ConfigError(format!(
                "`{}` has no rule `{}`; add it with `copilotd rules add`",
                proper[0], proper[1]
            ))),
            None => Ok(proper.join(".")),
        }
    })
}

fn remove_entry(home: &Home, section: &str, name: &str, text: &str) -> Result<String> {
    let (proper, _) = resolve(&[section, name])?;
    if !text.trim().is_empty() || !matches!(proper[0].as_str(), "sources" | "agents" | "plugins") {
        return Err(ConfigError(format!(
            "set one key in `{section}.{name}`, as in {section}.{name}.KEY; `copilotd rules` handles whole rules"
        )));
    }
    edit(home, |draft| draft.set(&[section, name], Value::Null).map(|()| proper.join(".")))
}

impl Draft {
    pub fn has_setting(path: &[&str]) -> bool {
        resolve(path).is_ok()
    }

    /// Reads `text` as the setting's type. Blank restores the default. Returns the path as it is properly spelled.
    pub fn set_text(&self, path: &[&str], text: &str) -> Result<Vec<String>> {
        let (proper, shape) = resolve(path)?;
        let (name, text) = (proper.last().map_or("", String::as_str), text.trim());
        let must_be = |what: &str| ConfigError(format!("`{name}` must be {what}"));
        let value = match shape.kind() {
            Kind::Fields | Kind::Entries(_) if text.starts_with(['[', '{']) => {
                serde_json::from_str(text).map_err(|error| must_be(&format!("valid JSON ({error})")))?
            }
            Kind::Fields | Kind::Entries(_) if text.is_empty() && proper.len() > 1 => Value::Null,
            Kind::Entries(_) => return Err(must_be("a JSON list of objects")),
            Kind::Fields | Kind::Named => {
                let rest = if matches!(shape.kind(), Kind::Named) { "NAME.KEY" } else { "KEY" };
                return Err(ConfigError(format!("`{name}` is a section; set one key in it, as in {name}.{rest}")));
            }
            _ if text.is_empty() && !shape.is("blank") => Value::Null,
            Kind::Count { .. } => text.parse::<i64>().map_err(|_| must_be("a whole number"))?.into(),
            Kind::Amount => text.parse::<serde_json::Number>().map_err(|_| must_be("a number"))?.into(),
            Kind::Flag => match text.to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => true.into(),
                "false" | "no" | "off" | "0" => false.into(),
                _ => return Err(must_be("true or false")),
            },
            Kind::Choice(choices) if shape.is("open") => choose(name, text, &choices).unwrap_or(text).into(),
            Kind::Choice(choices) => choose(name, text, &choices).map_err(ConfigError)?.into(),
            Kind::List | Kind::Anything if text.starts_with(['[', '{']) => {
                serde_json::from_str(text).map_err(|error| must_be(&format!("valid JSON ({error})")))?
            }
            Kind::List => text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
            // On the command line a relative path starts at the current folder, but in the file at the home folder.
            Kind::Text if name == "repoHome" && !text.starts_with('~') => {
                std::path::absolute(text).map_err(|_| must_be("a path"))?.display().to_string().into()
            }
            Kind::Anything => match serde_json::from_str::<Value>(text) {
                Ok(value) if value.is_string() || value.is_boolean() || value.is_i64() => value,
                _ => text.into(),
            },
            Kind::Text => text.into(),
        };
        self.set(path, value)?;
        Ok(proper)
    }

    /// Adds an item to a list, and keeps the comments among those that are there.
    pub fn append(&self, path: &[&str], item: &str) -> Result<()> {
        let (mut value, mut shape) = (self.root.value(), Shape::root());
        for key in resolve(path)?.0 {
            value = value.and_then(|outer| find(&outer.as_object()?, shape, &key)?.value());
            shape = shape.child(&key).map_or(shape, |(_, inner)| inner);
        }
        match value.as_ref().and_then(|value| value.as_array()) {
            Some(list) => {
                list.append(CstInputValue::String(item.into()));
                Ok(())
            }
            None => {
                let only = value.and_then(|value| value.as_string_lit()?.decoded_value().ok());
                self.set(path, only.into_iter().chain([item.into()]).collect())
            }
        }
    }

    /// Null removes the key.
    pub fn set(&self, path: &[&str], value: Value) -> Result<()> {
        let (proper, _) = resolve(path)?;
        let (mut object, mut shape) = (self.root.object_value_or_set(), Shape::root());
        for (depth, key) in proper.iter().enumerate() {
            let is_last = depth + 1 == proper.len();
            let property = match (find(&object, shape, key), &value) {
                (None, Value::Null) => break,
                (Some(property), Value::Null) if is_last => {
                    property.remove();
                    break;
                }
                (Some(property), _) => property,
                (None, _) => object.append(key, CstInputValue::Null),
            };
            if is_last {
                property.set_value(input(&value));
            } else if let Some((_, inner)) = shape.child(key) {
                (object, shape) = (property.object_value_or_set(), inner);
            }
        }
        Ok(())
    }
}

fn resolve(path: &[&str]) -> Result<(Vec<String>, Shape)> {
    path.iter().try_fold((Vec::new(), Shape::root()), |(mut proper, shape), key| {
        if is_ignored(key) || key.trim().is_empty() {
            return Err(ConfigError(format!(
                "`{key}` cannot be a name: blank ones and those that start with _ or $ are ignored"
            )));
        }
        let (name, inner) = shape.child(key).ok_or_else(|| ConfigError(shape.unknown(key.trim())))?;
        proper.push(name);
        Ok((proper, inner))
    })
}

fn find(object: &CstObject, shape: Shape, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().find(|property| {
        let name = property.name().and_then(|name| name.decoded_value().ok());
        name.is_some_and(|name| !is_ignored(&name) && shape.is_same_key(&name, key))
    })
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(entries) => {
            CstInputValue::Object(entries.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
