//! The database, and this machine's place among those that share it.

use std::path::Path;
use std::time::Duration;

use copilotd_core::{Grace, Membership};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Secret;
use crate::document::{Node, Result};
use crate::hidden::masked_if_literal;

const SHORTEST_GRACE_MINUTES: f64 = 0.2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-strict" = true))]
pub struct DatabaseConfig {
    /// A `postgres://` URL, or where to find one. Without it, the database is a file in the home folder.
    #[serde(serialize_with = "masked_if_literal")]
    pub url: Option<Value>,
    /// As copilot-bridge has it.
    pub options: DatabaseOptions,
    /// Refused, since JavaScript cannot be loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DatabaseOptions {
    /// The same as `url`.
    #[serde(serialize_with = "masked_if_literal")]
    pub connection_string: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct FleetConfig {
    /// What this machine offers to a rule's `machineTags`.
    pub tags: Vec<String>,
    /// How long this machine may be silent before others continue its sessions.
    pub grace_minutes: f64,
}

impl Default for FleetConfig {
    fn default() -> FleetConfig {
        FleetConfig { tags: Vec::new(), grace_minutes: 10.0 }
    }
}

impl DatabaseConfig {
    /// As it is written. `None` is the file in the home folder.
    pub fn server(&self) -> Option<&Value> {
        self.url.as_ref().or(self.options.connection_string.as_ref())
    }

    pub(crate) fn check(&self, root: Node, base: &Path) -> Result<()> {
        let node = root.at(&["database"]);
        if self.module.is_some() {
            return Err(node.at(&["module"]).error(
                r#"`database.module` names JavaScript, which copilotd cannot load; remove it, and for PostgreSQL write "database": { "url": "postgres://user@host/name" }"#,
            ));
        }
        if self.options.connection_string.as_ref().is_some_and(|other| Some(other) != self.server()) {
            return Err(node.error("`url` and `options.connectionString` name different databases; keep one"));
        }
        let secret = self.server().map(|url| Secret::from_setting("database.url", url.clone(), base));
        match secret.transpose().map_err(|message| node.error(message))? {
            Some(Secret::Literal(url)) if !is_postgres_url(&url) => {
                Err(node.error("its URL must begin with postgres:// or postgresql://; leave it out for SQLite"))
            }
            _ => Ok(()),
        }
    }
}

pub fn is_postgres_url(url: &str) -> bool {
    ["postgres://", "postgresql://"].iter().any(|scheme| url.trim_start().starts_with(scheme))
}

impl FleetConfig {
    pub(crate) fn check(&self, root: Node) -> Result<()> {
        if self.grace_minutes >= SHORTEST_GRACE_MINUTES {
            return Ok(());
        }
        let problem =
            format!("`graceMinutes` must be at least {SHORTEST_GRACE_MINUTES}, so that agents have time to end");
        Err(root.at(&["fleet", "graceMinutes"]).error(problem))
    }

    pub(crate) fn resolve(&self, name: Option<String>) -> Membership {
        Membership { name, tags: self.tags.clone(), grace: self.grace() }
    }

    pub fn grace(&self) -> Grace {
        Grace(Duration::from_secs_f64(self.grace_minutes * 60.0))
    }
}
