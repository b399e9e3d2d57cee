//! The `database` and `fleet` sections.

use std::path::Path;
use std::time::Duration;

use copilotd_core::GracePeriod;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smart_default::SmartDefault;

use crate::document::{ConfigNode, Result};
use crate::secret::{Secret, masked_if_literal};

const MIN_GRACE_MINUTES: f64 = 0.2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-strict" = true))]
pub struct DatabaseConfig {
    /// A `postgres://` URL, as a secret. Default: a SQLite file in the home folder.
    #[serde(serialize_with = "masked_if_literal")]
    pub url: Option<Value>,
    /// The form in which copilot-bridge names the database.
    pub options: DatabaseOptions,
    /// A setting of copilot-bridge that is refused, since copilotd cannot load JavaScript.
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

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct FleetConfig {
    /// This machine's tags, which a rule can require with `machineTags`.
    pub tags: Vec<String>,
    /// How many minutes this machine may be silent before other machines take over its sessions.
    #[default(10.0)]
    pub grace_minutes: f64,
}

impl DatabaseConfig {
    /// The secret that holds the PostgreSQL URL, as written in the config. `None` means SQLite.
    pub fn server(&self) -> Option<&Value> {
        self.url.as_ref().or(self.options.connection_string.as_ref())
    }

    pub(crate) fn check(&self, root: ConfigNode, base: &Path) -> Result<()> {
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
    pub(crate) fn check(&self, root: ConfigNode) -> Result<()> {
        if self.grace_minutes >= MIN_GRACE_MINUTES {
            return Ok(());
        }
        let wanted = format!("at least {MIN_GRACE_MINUTES}, so that agents have time to end");
        Err(root.at(&["fleet", "graceMinutes"]).must_be(&wanted))
    }

    pub fn grace(&self) -> GracePeriod {
        GracePeriod(Duration::from_secs_f64(self.grace_minutes * 60.0))
    }
}
