//! Changes the config file, and keeps its comments, order and line endings.

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::chat::CHAT_SECTIONS;
use crate::check::choose;
use crate::document::{SYNTAX, fold_name, is_ignored, with_root};
use crate::read::read_config;
use crate::schema::{ValueKind, ValueSchema};
use crate::{Config, ConfigError, ConfigFiles, Home, Result, RuleKind, SCHEMA_VERSION, replace_file};

/// The config file while [`edit`] changes it.
pub struct ConfigDraft {
    /// The config as it was before this edit.
    pub config: Config,
    root: CstRootNode,
}

/// Applies `change` to the latest file, under a lock. Nothing is written unless the result is a valid config.
pub fn edit<T, E: From<ConfigError>>(home: &Home, change: impl Fn(&ConfigDraft) -> Result<T, E>) -> Result<T, E> {
    // A dry run comes before anything is created, so that a mistake leaves no trace.
    apply(home, &change)?;
    let unwritable = |error| ConfigError::unwritable(&home.config(), error);
    let _lock = home.lock_config().map_err(unwritable)?;
    let (outcome, text, _) = apply(home, &change)?;
    replace_file(&home.config(), &text).map_err(unwritable)?;
    Ok(outcome)
}

/// The config that [`edit`] would leave. Nothing is written.
pub fn try_edit<E: From<ConfigError>>(
    home: &Home,
    change: impl Fn(&ConfigDraft) -> Result<(), E>,
) -> Result<Config, E> {
    apply(home, change).map(|(_, _, config)| config)
}

/// Returns the result of `change`, the file's new text, and the config that this text holds.
fn apply<T, E: From<ConfigError>>(
    home: &Home,
    change: impl Fn(&ConfigDraft) -> Result<T, E>,
) -> Result<(T, String, Config), E> {
    let files = ConfigFiles::read(home)?;
    let config = files.parse(home)?.config;
    let before = files.config.unwrap_or_else(|| format!("{{\n  \"schemaVersion\": {SCHEMA_VERSION}\n}}\n"));
    let body = before.trim_start_matches('\u{feff}');
    let root = CstRootNode::parse(body, &SYNTAX).map_err(|error| ConfigError(error.to_string()))?;
    let draft = ConfigDraft { config, root };
    let outcome = change(&draft)?;
    let after = format!("{}{}", &before[..before.len() - body.len()], draft.root);
    // An error leaves out its line, which is not in the file yet.
    let loaded = with_root(&after, |root| read_config(root, home, draft.config.installed));
    Ok((outcome, after, loaded.map_err(|error| ConfigError(error.message))?.0))
}

/// Sets `key`, which is a setting or `section.name.setting`, from command-line text. Returns the key's canonical
/// spelling.
pub fn set(home: &Home, key: &str, text: &str) -> Result<String> {
    let steps: Vec<&str> = key.split('.').collect();
    let has_fixed_keys = resolve(&steps[..1]).is_ok_and(|(_, section)| matches!(section.kind(), ValueKind::Fields));
    if has_fixed_keys || CHAT_SECTIONS.iter().any(|section| fold_name(section) == fold_name(steps[0])) {
        return edit(home, |draft| draft.set_text(&steps, text).map(|canonical| canonical.join(".")));
    }
    let dotted_name;
    let path = match steps[..] {
        [_] => vec![key],
        [section, name] => return remove_entry(home, section, name, text),
        [section @ ("sources" | "plugins"), name, ref inner @ .., _] if !inner.is_empty() => {
            let advice = r#"as a whole, with JSON such as {"env": "NAME"}"#;
            return Err(ConfigError(format!("set `{section}.{name}.{}` {advice}", inner.join("."))));
        }
        _ => {
            // A name may have dots, so it reaches to the last key, or to the first of the entry's own sections.
            let is_section = |step: &&str| {
                let found = resolve(&[steps[0], "name", step]);
                found.is_ok_and(|(_, schema)| matches!(schema.kind(), ValueKind::Fields | ValueKind::Named))
            };
            let name_end = steps[2..].iter().position(is_section).map_or(steps.len() - 1, |position| position + 2);
            dotted_name = steps[1..name_end].join(".");
            [&[steps[0], &dotted_name], &steps[name_end..]].concat()
        }
    };
    edit(home, |draft| {
        let canonical = draft.set_text(&path, text)?;
        // No rule is created this way, since it would have one condition at most.
        if let [section, name, ..] = &canonical[..]
            && let Some(kind) =
                [RuleKind::Issue, RuleKind::PullRequest].into_iter().find(|kind| kind.section() == section)
            && draft.config.find_rule(name).is_none_or(|(found, ..)| found != kind)
        {
            return Err(ConfigError(format!("`{section}` has no rule `{name}`; add it with `copilotd rules add`")));
        }
        Ok(canonical.join("."))
    })
}

fn remove_entry(home: &Home, section: &str, name: &str, text: &str) -> Result<String> {
    let (canonical, _) = resolve(&[section, name])?;
    if !text.trim().is_empty() || !matches!(canonical[0].as_str(), "sources" | "agents" | "plugins") {
        let advice = "`copilotd rules` handles whole rules";
        return Err(ConfigError(format!("set one key in `{section}.{name}`, as in {section}.{name}.KEY; {advice}")));
    }
    edit(home, |draft| draft.set(&[section, name], Value::Null).map(|()| canonical.join(".")))
}

impl ConfigDraft {
    pub fn has_setting(path: &[&str]) -> bool {
        resolve(path).is_ok()
    }

    /// Sets `path` to `text`, read as the setting's type. Blank text restores the default. Returns the path's canonical
    /// spelling.
    pub fn set_text(&self, path: &[&str], text: &str) -> Result<Vec<String>> {
        let (canonical, schema) = resolve(path)?;
        let (name, text) = (canonical.last().map_or("", String::as_str), text.trim());
        let must_be = |wanted: &str| ConfigError(format!("`{name}` must be {wanted}, but it is `{text}`"));
        let value = match schema.kind() {
            ValueKind::Fields | ValueKind::Entries(_) | ValueKind::List | ValueKind::Anything
                if text.starts_with(['[', '{']) =>
            {
                // The text is not quoted, since it may hold a secret.
                serde_json::from_str(text).map_err(|error| {
                    let advice = r#"write it as in ["one", "two"] or {"key": "value"}"#;
                    ConfigError(format!("`{name}` must be valid JSON, but {}; {advice}", syntax_mistake(&error)))
                })?
            }
            ValueKind::Fields | ValueKind::Entries(_) if text.is_empty() && canonical.len() > 1 => Value::Null,
            ValueKind::Entries(_) => return Err(must_be("a JSON list of objects")),
            ValueKind::Fields | ValueKind::Named => {
                let rest = if matches!(schema.kind(), ValueKind::Named) { "NAME.KEY" } else { "KEY" };
                return Err(ConfigError(format!("`{name}` is a section; set one key in it, as in {name}.{rest}")));
            }
            _ if text.is_empty() && !schema.is("blank") => Value::Null,
            ValueKind::Count { .. } => text.parse::<i64>().map_err(|_| must_be("a whole number"))?.into(),
            ValueKind::Amount => text.parse::<serde_json::Number>().map_err(|_| must_be("a number"))?.into(),
            ValueKind::Flag => match text.to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => true.into(),
                "false" | "no" | "off" | "0" => false.into(),
                _ => return Err(must_be("true or false")),
            },
            ValueKind::Choice(choices) if schema.is("open") => choose(name, text, &choices).unwrap_or(text).into(),
            ValueKind::Choice(choices) => {
                choose(name, text, &choices).map_err(|error| ConfigError(error.to_string()))?.into()
            }
            ValueKind::List if schema.is("command") => {
                shlex::split(text).ok_or_else(|| must_be("a command line, with each quote closed"))?.into()
            }
            ValueKind::List => text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
            // On the command line a relative path starts at the current folder, but in the file at the home folder.
            ValueKind::Text if name == "repoHome" && !text.starts_with('~') => {
                std::path::absolute(text).map_err(|_| must_be("a path"))?.display().to_string().into()
            }
            ValueKind::Anything => match serde_json::from_str::<Value>(text) {
                Ok(value) if value.is_string() || value.is_boolean() || value.is_i64() => value,
                _ => text.into(),
            },
            ValueKind::Text => text.into(),
        };
        self.set(path, value)?;
        Ok(canonical)
    }

    /// Adds an item to a list, and keeps the comments between the existing items.
    pub fn append(&self, path: &[&str], item: &str) -> Result<()> {
        let (mut value, mut schema) = (self.root.value(), ValueSchema::root());
        for key in resolve(path)?.0 {
            value = value.and_then(|outer| find(&outer.as_object()?, schema, &key)?.value());
            schema = schema.child(&key).map_or(schema, |(_, inner)| inner);
        }
        if let Some(list) = value.as_ref().and_then(|value| value.as_array()) {
            list.append(CstInputValue::String(item.into()));
            return Ok(());
        }
        let only = value.and_then(|value| value.as_string_lit()?.decoded_value().ok());
        self.set(path, only.into_iter().chain([item.into()]).collect())
    }

    /// Puts the rules of one kind in the order of `names`. Each keeps its comments.
    pub fn order_rules(&self, kind: RuleKind, names: &[&str]) {
        let section = find(&self.root.object_value_or_set(), ValueSchema::root(), kind.section());
        let Some(rules) = section.and_then(|section| section.object_value()) else { return };
        rules.sort_properties().by_key(|rule| {
            let name = rule.name().and_then(|name| name.decoded_value().ok());
            names.iter().position(|known| Some(*known) == name.as_deref().map(str::trim))
        });
    }

    /// Sets the key at `path`. A null value removes the key.
    pub fn set(&self, path: &[&str], value: Value) -> Result<()> {
        let (canonical, _) = resolve(path)?;
        let (mut object, mut schema) = (self.root.object_value_or_set(), ValueSchema::root());
        for (depth, key) in canonical.iter().enumerate() {
            let is_last = depth + 1 == canonical.len();
            let property = match (find(&object, schema, key), &value) {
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
            } else if let Some((_, inner)) = schema.child(key) {
                (object, schema) = (property.object_value_or_set(), inner);
            }
        }
        Ok(())
    }
}

fn syntax_mistake(error: &serde_json::Error) -> String {
    match error.is_eof() {
        true => "it ends too early".into(),
        false => format!("it has a mistake at character {} of line {}", error.column(), error.line()),
    }
}

/// The canonical spelling of `path`, and the schema of the value there.
fn resolve(path: &[&str]) -> Result<(Vec<String>, ValueSchema)> {
    path.iter().try_fold((Vec::new(), ValueSchema::root()), |(mut canonical, schema), key| {
        if is_ignored(key) || key.trim().is_empty() {
            let why = "blank ones and those that start with _ or $ are ignored";
            return Err(ConfigError(format!("`{key}` cannot be a name: {why}")));
        }
        let (name, inner) = schema.child(key).ok_or_else(|| ConfigError(schema.unknown_key(key.trim())))?;
        canonical.push(name);
        Ok((canonical, inner))
    })
}

fn find(object: &CstObject, schema: ValueSchema, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().find(|property| {
        let name = property.name().and_then(|name| name.decoded_value().ok());
        name.is_some_and(|name| !is_ignored(&name) && schema.is_same_key(&name, key))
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

/// Each setting in a config's JSON that has a value, with its dotted key.
pub fn flatten(section: Value) -> Vec<(String, Value)> {
    let Value::Object(entries) = section else { return Vec::new() };
    let settings = entries.into_iter().flat_map(|(key, value)| match value {
        Value::Null => Vec::new(),
        Value::Object(_) => flatten(value).into_iter().map(|(rest, leaf)| (format!("{key}.{rest}"), leaf)).collect(),
        leaf => vec![(key, leaf)],
    });
    settings.collect()
}
