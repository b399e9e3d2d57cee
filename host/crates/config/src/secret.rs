use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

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
    pub fn from_setting(name: &str, value: Value, base: &Path) -> Result<Secret, String> {
        match serde_json::from_value(value) {
            Ok(Secret::File(path)) => Ok(Secret::File(crate::resolve_path(base, &path))),
            Ok(secret) if secret != Secret::Command(Vec::new()) => Ok(secret),
            _ => Err(format!(
                r#"`{name}` must be a string, {{"env": NAME}}, {{"file": PATH}} or {{"command": [PROGRAM, ...]}}"#
            )),
        }
    }
}

/// Names the place, never the value.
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
