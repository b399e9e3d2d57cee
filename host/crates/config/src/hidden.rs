//! Where the config has secrets, so that they can be kept from agents and from output.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::Secret;
use crate::model::{Config, GITHUB, SourceConfig};

impl SourceConfig {
    pub(crate) fn secret_variables(&self) -> Vec<String> {
        let as_gh = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
        secret_variables(&self.settings)
            .into_iter()
            .chain(as_gh.map(String::from).into_iter().filter(|_| self.plugin == GITHUB))
            .collect()
    }
}

impl Config {
    /// Those of sources, webhooks, bots and providers.
    pub fn secret_variables(&self) -> Vec<String> {
        let of_sources = self.sources.values().flat_map(SourceConfig::secret_variables);
        of_sources.chain(self.chat.secret_variables()).chain(self.webhook_variables()).collect()
    }

    /// Those and the database's.
    pub(crate) fn hidden_variables(&self) -> Vec<String> {
        [self.secret_variables(), self.database_variables()].concat()
    }

    pub(crate) fn database_variables(&self) -> Vec<String> {
        self.database.server().and_then(|url| url["env"].as_str()).map(String::from).into_iter().collect()
    }

    pub(crate) fn webhook_variables(&self) -> Vec<String> {
        let secrets = self.sources.values().filter_map(|source| source.webhook_secret.as_ref());
        secrets.filter_map(|secret| secret["env"].as_str()).map(String::from).collect()
    }

    /// Of all secrets. Relative paths start at `base`.
    pub fn secret_files(&self, base: &Path) -> Vec<PathBuf> {
        let of_bots = self.chat.bots().map(|(on, _, bot)| self.chat.platforms[on].settings_of(bot));
        let values = self.sources.values().map(|source| source.settings.clone()).chain(of_bots).flatten();
        let secrets = values.filter_map(|(name, value)| Secret::from_setting(&name, value, base).ok());
        let of_providers = self.chat.providers.values().flat_map(|provider| provider.secrets(base).unwrap_or_default());
        let file = |secret| if let Secret::File(path) = secret { Some(path) } else { None };
        let of_webhooks = self.sources.values().filter_map(|source| source.webhook_secret(base).ok()?);
        let of_database = self.database.server().and_then(|url| Secret::from_setting("url", url.clone(), base).ok());
        secrets
            .chain(of_database)
            .chain(of_webhooks)
            .chain(of_providers.map(|(_, secret)| secret))
            .filter_map(file)
            .collect()
    }
}

pub(crate) fn secret_variables(settings: &Map<String, Value>) -> Vec<String> {
    settings.values().filter_map(|value| value["env"].as_str()).map(String::from).collect()
}

pub(crate) fn masked_if_literal<S: Serializer>(secret: &Option<Value>, serializer: S) -> Result<S::Ok, S::Error> {
    match secret {
        Some(Value::String(_)) => copilotd_core::text::MASK.serialize(serializer),
        reference => reference.serialize(serializer),
    }
}

/// A reference to a variable, file or command is no secret, so only literal values are masked.
pub(crate) fn with_secrets_masked<S: Serializer>(
    settings: &Map<String, Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mask = Value::from(copilotd_core::text::MASK);
    serializer.collect_map(settings.iter().map(|(name, value)| {
        let is_secret = ["token", "secret", "password", "key"].iter().any(|word| name.to_lowercase().contains(word));
        (name, if is_secret && value.is_string() { &mask } else { value })
    }))
}
