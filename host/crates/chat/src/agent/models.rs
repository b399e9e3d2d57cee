//! Which models there are, and what Copilot needs to be told about each.

use std::env;

use anyhow::Result;
use serde_json::{Value, json};

use crate::state::{Chat, ChatSettings};

/// The model's id and provider, for opening a conversation. Copilot's server ignores its own variables for both.
pub fn resolve(settings: &ChatSettings, wanted: Option<&str>) -> (Option<String>, Option<Value>) {
    let variable = |name: &str| env::var(format!("COPILOT_{name}")).ok().filter(|value| !value.is_empty());
    let providers = &settings.config.chat.providers;
    let prefixed = wanted.and_then(|wanted| wanted.split_once(':'));
    let Some((name, provider, id)) = prefixed.and_then(|(name, id)| Some((name, providers.get(name)?, id))) else {
        let from_variables = variable("PROVIDER_BASE_URL").map(|url| {
            json!({
                "baseUrl": url, "type": variable("PROVIDER_TYPE"), "wireApi": variable("PROVIDER_WIRE_API"),
                "apiKey": variable("PROVIDER_API_KEY"), "bearerToken": variable("PROVIDER_BEARER_TOKEN"),
            })
        });
        return (wanted.map(String::from).or(variable("MODEL")), from_variables);
    };
    let listed = provider.models.iter().find(|model| model.id == id);
    let mut params = json!({
        "baseUrl": provider.base_url, "type": provider.kind, "azure": provider.azure,
        "wireApi": listed.and_then(|model| model.wire_api).or(provider.wire_api),
        "maxPromptTokens": listed.and_then(|model| model.context_window),
    });
    settings.provider_secrets.get(name).into_iter().flatten().for_each(|(key, secret)| params[key] = secret.clone());
    (Some(id.into()), Some(params))
}

/// Copilot's own models, which it lists only when logged in.
pub async fn of_copilot(chat: &Chat) -> Result<Vec<String>> {
    let listed = chat.copilot().await?.call("models.list", json!({})).await?;
    let usable =
        listed["models"].as_array().into_iter().flatten().filter(|model| model["policy"]["state"] != "disabled");
    Ok(usable.filter_map(|model| model["id"].as_str()).map(String::from).collect())
}

pub fn of_providers(settings: &ChatSettings) -> Vec<String> {
    let providers = settings.config.chat.providers.iter();
    let models = providers.flat_map(|(name, provider)| provider.models.iter().map(move |model| (name, &model.id)));
    models.map(|(provider, id)| format!("{provider}:{id}")).collect()
}
