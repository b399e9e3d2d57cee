//! Changes one setting, and keeps the file's comments, order and line endings.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstRootNode};

use crate::document::{Result, SYNTAX, folded, suggestion};
use crate::{ConfigError, Home, SCHEMA_VERSION, read};

const TEXTS: [&str; 3] = ["repoHome", "defaultModel", "prompt"];
const NUMBERS: [&str; 5] =
    ["maxInstances", "maxRedispatches", "retryBackoffSeconds", "sessionShutdownDelaySeconds", "pruneAfterDays"];
const ALIASES: [(&str, &str); 3] =
    [("model", "defaultModel"), ("customPrompt", "prompt"), ("shutdownDelaySeconds", "sessionShutdownDelaySeconds")];

/// An empty value restores the default. Returns the setting's proper name.
pub fn set(home: &Home, key: &str, value: &str) -> Result<&'static str> {
    let name = setting_name(key)?;
    let value = typed_value(name, value.trim())?;
    let empty = format!("{{\n  \"schemaVersion\": {SCHEMA_VERSION}\n}}\n");
    // Before anything is created, so that a bad value leaves no trace.
    edited(&empty, name, value.clone(), home)?;

    let unwritable = |error: io::Error| ConfigError(format!("{} cannot be written: {error}", home.config().display()));
    home.create().map_err(unwritable)?;
    let lock = File::create(home.config_lock()).map_err(unwritable)?;
    lock.lock().map_err(unwritable)?;
    let before = read::read_text(home)?.unwrap_or(empty);
    read::parse(&before, home)?;
    replace_file(&home.config(), &edited(&before, name, value, home)?).map_err(unwritable)?;
    Ok(name)
}

fn setting_name(key: &str) -> Result<&'static str> {
    let names = || TEXTS.into_iter().chain(NUMBERS);
    let found = names().map(|name| (name, name)).chain(ALIASES).find(|(alias, _)| folded(alias) == folded(key));
    found
        .map(|(_, name)| name)
        .ok_or_else(|| ConfigError(format!("`{key}` cannot be set; {}", suggestion(key, names()))))
}

fn typed_value(name: &str, value: &str) -> Result<Option<CstInputValue>> {
    if value.is_empty() {
        return Ok(None);
    }
    if NUMBERS.contains(&name) {
        let number: u32 = value.parse().map_err(|_| ConfigError(format!("`{name}` must be a whole number")))?;
        return Ok(Some(CstInputValue::Number(number.to_string())));
    }
    // On the command line a relative path starts at the current folder, but in the file at the home folder.
    let is_relative_path = name == "repoHome" && !value.starts_with('~');
    let absolute = std::path::absolute(value).ok().filter(|_| is_relative_path);
    Ok(Some(CstInputValue::String(absolute.map_or(value.into(), |path| path.display().to_string()))))
}

fn edited(text: &str, name: &str, value: Option<CstInputValue>, home: &Home) -> Result<String> {
    let body = text.trim_start_matches('\u{feff}');
    let root = CstRootNode::parse(body, &SYNTAX).map_err(|error| ConfigError(error.to_string()))?;
    let object = root.object_value_or_set();
    let existing = object.properties().into_iter().find(|property| {
        let key = property.name().and_then(|key| key.decoded_value().ok());
        key.is_some_and(|key| !key.starts_with('_') && folded(&key) == folded(name))
    });
    match (existing, value) {
        (Some(property), Some(value)) => property.set_value(value),
        (Some(property), None) => property.remove(),
        (None, Some(value)) => drop(object.append(name, value)),
        (None, None) => {}
    }
    let result = format!("{}{root}", &text[..text.len() - body.len()]);
    // The line that the reader would cite does not exist yet.
    let without_line = |ConfigError(message)| ConfigError(message.split_once(": ").map_or("", |(_, rest)| rest).into());
    read::parse_document(&result, home).map_err(without_line)?;
    Ok(result)
}

/// Follows a symlink, since people keep their config among their dotfiles.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
