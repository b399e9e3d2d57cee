//! A model endpoint of the operator's own.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Secret;
use crate::hidden::masked_if_literal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    /// Default: openai.
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    /// Such as http://localhost:11434/v1.
    pub base_url: String,
    /// A secret.
    #[serde(serialize_with = "masked_if_literal", default)]
    api_key: Option<Value>,
    /// The variable that holds `apiKey`.
    api_key_env: Option<String>,
    /// A secret.
    #[serde(serialize_with = "masked_if_literal", default)]
    bearer_token: Option<Value>,
    /// The variable that holds `bearerToken`.
    bearer_token_env: Option<String>,
    /// Default: completions.
    pub wire_api: Option<WireApi>,
    /// For the type azure.
    pub azure: Option<Azure>,
    /// Those that `!model` lists.
    #[serde(default)]
    pub models: Vec<Model>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Openai,
    Azure,
    Anthropic,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WireApi {
    Completions,
    Responses,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Azure {
    pub api_version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub id: String,
    pub name: Option<String>,
    /// In tokens.
    pub context_window: Option<u32>,
    /// In place of the provider's.
    pub wire_api: Option<WireApi>,
}

impl Provider {
    /// By the name that Copilot has for each.
    pub fn secrets(&self, base: &Path) -> Result<Vec<(&'static str, Secret)>, String> {
        let both =
            [("apiKey", &self.api_key, &self.api_key_env), ("bearerToken", &self.bearer_token, &self.bearer_token_env)];
        let secret = |(name, value, variable): (&'static str, &Option<Value>, &Option<String>)| {
            let secret = variable.clone().map(|variable| Ok(Secret::Env(variable)));
            let secret = secret.or_else(|| value.clone().map(|value| Secret::from_setting(name, value, base)))?;
            Some(secret.map(|secret| (name, secret)))
        };
        both.into_iter().filter_map(secret).collect()
    }

    pub(super) fn secret_variables(&self) -> Vec<String> {
        let variable = |(_, secret)| if let Secret::Env(name) = secret { Some(name) } else { None };
        self.secrets(Path::new("")).into_iter().flatten().filter_map(variable).collect()
    }
}
