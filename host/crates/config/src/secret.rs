//! A secret as the config gives it: the value itself, or where to find the value.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::document::kind_of;

/// Where a secret comes from.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Secret {
    Env(String),
    File(PathBuf),
    Command(Vec<String>),
    #[serde(untagged)]
    Literal(String),
}

impl Secret {
    /// Reads the setting `name`. A relative path starts at `base`. An error never quotes the value.
    pub fn from_setting(name: &str, value: Value, base: &Path) -> anyhow::Result<Secret> {
        let forms = r#"a string, {"env": NAME}, {"file": PATH} or {"command": [PROGRAM, ...]}"#;
        match Secret::deserialize(&value) {
            Ok(Secret::File(path)) => Ok(Secret::File(crate::resolve_path(base, &path))),
            Ok(secret) if secret != Secret::Command(Vec::new()) => Ok(secret),
            _ if value.is_object() => anyhow::bail!("`{name}` must be {forms}, but it is an object of another form"),
            _ => anyhow::bail!("`{name}` must be {forms}, but it is {}", kind_of(&value)),
        }
    }
}

/// Says where the secret is, and never shows its value.
impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Secret::Env(name) => write!(f, "the variable {name}"),
            Secret::File(path) => write!(f, "the file {}", path.display()),
            Secret::Command(argv) => write!(f, "the command `{}`", argv.first().map_or("", String::as_str)),
            Secret::Literal(_) => f.write_str("the config"),
        }
    }
}
