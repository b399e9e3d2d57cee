//! The `providers` section: the operator's own model endpoints for chat.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::secret::{Secret, masked_if_literal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderConfig {
    /// The kind of API. Default: `openai`.
    #[serde(rename = "type")]
    pub kind: Option<ProviderKind>,
    /// The endpoint's address, such as http://localhost:11434/v1.
    pub base_url: String,
    /// The API key, as a secret.
    #[serde(serialize_with = "masked_if_literal", default)]
    api_key: Option<Value>,
    /// The environment variable that holds `apiKey`.
    api_key_env: Option<String>,
    /// The bearer token, as a secret.
    #[serde(serialize_with = "masked_if_literal", default)]
    bearer_token: Option<Value>,
    /// The environment variable that holds `bearerToken`.
    bearer_token_env: Option<String>,
    /// The request format. Default: `completions`.
    pub wire_api: Option<WireApi>,
    /// Settings for the type `azure`.
    pub azure: Option<AzureConfig>,
    /// The models that `!model` lists.
    #[serde(default)]
    pub models: Vec<ProviderModel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProviderKind {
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
pub struct AzureConfig {
    pub api_version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderModel {
    pub id: String,
    pub name: Option<String>,
    /// The size of the model's context window, in tokens.
    pub context_window: Option<u32>,
    /// Overrides the provider's `wireApi`.
    pub wire_api: Option<WireApi>,
}

impl ProviderConfig {
    /// The provider's secrets, each with the name that Copilot uses for it.
    pub fn secrets(&self, base: &Path) -> anyhow::Result<Vec<(&'static str, Secret)>> {
        self.secret_settings().map(|(name, value)| Ok((name, Secret::from_setting(name, value, base)?))).collect()
    }

    pub(crate) fn secret_settings(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let both =
            [("apiKey", &self.api_key, &self.api_key_env), ("bearerToken", &self.bearer_token, &self.bearer_token_env)];
        both.into_iter().filter_map(|(name, value, variable)| {
            Some((name, variable.as_ref().map(|variable| json!({ "env": variable })).or(value.clone())?))
        })
    }
}
