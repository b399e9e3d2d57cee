//! Where the config has secrets, so that they can be kept from agents and from output.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::Secret;
use crate::model::{Config, GITHUB, SourceConfig};

impl SourceConfig {
    pub(crate) fn secret_variables(&self) -> Vec<String> {
        let read_by_gh = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
        let fallbacks = read_by_gh.map(String::from).into_iter().filter(|_| self.plugin == GITHUB);
        variables_in(self.settings.values()).into_iter().chain(fallbacks).collect()
    }
}

impl Config {
    /// The environment variables that hold the secrets of sources, webhooks, bots and providers.
    pub fn secret_variables(&self) -> Vec<String> {
        let of_sources = self.sources.values().flat_map(SourceConfig::secret_variables);
        of_sources.chain(self.chat_variables()).chain(self.webhook_variables()).collect()
    }

    /// The variables that no agent gets: [`Config::secret_variables`], and the database's.
    pub(crate) fn hidden_variables(&self) -> Vec<String> {
        [self.secret_variables(), variables_in(self.database.server())].concat()
    }

    /// The same variables, by source. The other groups have names that no source can have.
    pub(crate) fn hidden_variables_by_owner(&self) -> impl Iterator<Item = (String, Vec<String>)> {
        self.sources.iter().map(|(name, source)| (name.clone(), source.secret_variables())).chain([
            (":chat".into(), self.chat_variables()),
            (":webhooks".into(), self.webhook_variables()),
            (":database".into(), variables_in(self.database.server())),
        ])
    }

    /// The files that hold secrets. Relative paths start at `base`.
    pub fn secret_files(&self, base: &Path) -> Vec<PathBuf> {
        let of_sources = self.sources.values().flat_map(|source| source.settings.values()).cloned();
        let others = self.database.server().into_iter().chain(self.webhook_secrets()).cloned();
        let values = of_sources.chain(self.bot_settings()).chain(others);
        let secrets = values.filter_map(|value| Secret::from_setting("", value, base).ok());
        let file = |secret| if let Secret::File(path) = secret { Some(path) } else { None };
        secrets.chain(self.provider_secrets(base)).filter_map(file).collect()
    }

    fn chat_variables(&self) -> Vec<String> {
        let variable = |secret| if let Secret::Env(name) = secret { Some(name) } else { None };
        let of_providers = self.provider_secrets(Path::new("")).filter_map(variable);
        variables_in(&self.bot_settings()).into_iter().chain(of_providers).collect()
    }

    fn webhook_variables(&self) -> Vec<String> {
        variables_in(self.webhook_secrets())
    }

    fn webhook_secrets(&self) -> impl Iterator<Item = &Value> {
        self.sources.values().filter_map(|source| source.webhook_secret.as_ref())
    }

    fn bot_settings(&self) -> Vec<Value> {
        self.chat.bots().flat_map(|(on, _, bot)| self.chat.platforms[on].settings_of(bot).into_values()).collect()
    }

    fn provider_secrets(&self, base: &Path) -> impl Iterator<Item = Secret> {
        let named = self.chat.providers.values().flat_map(|provider| provider.secrets(base).unwrap_or_default());
        named.map(|(_, secret)| secret)
    }
}

/// The names in those `values` that have the form `{"env": NAME}`.
fn variables_in<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    values.into_iter().filter_map(|value| value["env"].as_str()).map(String::from).collect()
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
