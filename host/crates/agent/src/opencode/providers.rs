//! The providers of models that the operator has set OpenCode up for, each with its key replaced.

use std::collections::BTreeSet;
use std::{env, fs, io};

use serde_json::{Value, json};

use super::{config_folder, operators_folder};
use crate::access::variable;
use crate::events::text;
use crate::providers::{ANTHROPIC_URL, GEMINI_ROUTES, GEMINI_URL, OPENAI_ROUTES, OPENAI_URL};
use crate::state_dir::{filter_fields, read_settings};
use crate::{AgentAccess, ApiKey, ModelEndpoint};

/// Each provider's id, the variable with its key, and the two parts of its address. Others need a `baseURL`.
const KNOWN: [(&str, &str, &str, &str); 5] = [
    ("anthropic", "ANTHROPIC_API_KEY", ANTHROPIC_URL, "/v1"),
    ("google", "GEMINI_API_KEY", GEMINI_URL, "/v1beta"),
    ("openai", "OPENAI_API_KEY", OPENAI_URL, ""),
    ("opencode", "OPENCODE_API_KEY", "https://opencode.ai", "/zen/v1"),
    ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai", "/api/v1"),
];
/// Any other option may hold a secret.
const KEPT_OPTIONS: [&str; 5] = ["headers", "timeout", "chunkTimeout", "setCacheKey", "includeUsage"];

/// Leaves only the providers that the proxy can serve, and adds their endpoints to `access`.
pub fn replace_keys(config: &mut Value, model: Option<&str>, access: &mut AgentAccess) -> io::Result<()> {
    let logins = read_settings(&operators_folder("XDG_DATA_HOME", ".local/share").join("auth.json"));
    let chosen = model.or(config["model"].as_str()).and_then(|model| Some(model.split_once('/')?.0.to_owned()));
    let declared = filter_fields(&config["provider"], |_| true);
    let ids = declared.as_object().into_iter().flat_map(|all| all.keys().map(String::as_str));
    let mut served = serde_json::Map::new();
    let lists = |list: &str, id: &str| config[list].as_array().map(|all| all.iter().any(|it| it == id));
    let is_enabled =
        |id: &&str| lists("enabled_providers", id) != Some(false) && lists("disabled_providers", id) != Some(true);
    for id in BTreeSet::from_iter(ids.chain(KNOWN.map(|(id, ..)| id)).filter(is_enabled)) {
        let (mut provider, known) = (filter_fields(&declared[id], |_| true), KNOWN.iter().find(|known| known.0 == id));
        let given = provider["options"].take();
        let own_url = resolve(&given["baseURL"]);
        let secret = resolve(&given["apiKey"]).or(text(&logins[id]["key"])).or_else(|| variable(known?.1));
        // OpenCode has free models that need no key. No code goes there unless one is chosen.
        let is_set_up = secret.is_some() || own_url.is_some() || (id == "opencode" && chosen.as_deref() == Some(id));
        let url = own_url.or(known.map(|(.., host, path)| format!("{host}{path}")));
        let Some(url) = url.filter(|_| is_set_up) else { continue };
        let mut options = filter_fields(&given, |name| KEPT_OPTIONS.contains(&name));
        let mut keys = Vec::from_iter(secret.map(|secret| ApiKey::new("sk-", secret)));
        keys.iter().for_each(|key| options["apiKey"] = key.placeholder.clone().into());
        options["baseURL"] = url.clone().into();
        provider["options"] = options;
        replace_headers(&mut provider, &mut keys);
        access.add_endpoint(ModelEndpoint::below(
            &url,
            &format!("{OPENAI_ROUTES}, POST /messages, {GEMINI_ROUTES}"),
            &keys,
        )?);
        served.insert(id.into(), provider);
    }
    if chosen.as_ref().map_or(served.is_empty(), |id| !served.contains_key(id)) {
        let which = chosen.map_or("any provider".into(), |id| format!("the provider `{id}`"));
        return Err(io::Error::other(format!(
            "OpenCode has no API key or address for {which}; give it a key with `opencode auth login`, or give the \
             provider a `baseURL` in opencode.json"
        )));
    }
    access.withheld_variables.extend(KNOWN.map(|(_, name, ..)| name.into()));
    (config["enabled_providers"], config["provider"]) = (json!(Vec::from_iter(served.keys())), served.into());
    Ok(())
}

/// A provider, each of its models and each of their variants can have headers, any of which may be a key.
fn replace_headers(settings: &mut Value, keys: &mut Vec<ApiKey>) {
    for (field, value) in settings.as_object_mut().into_iter().flatten() {
        match value.as_object_mut().filter(|_| field == "headers") {
            Some(headers) => headers.iter_mut().for_each(|(name, value)| {
                let key = ApiKey::for_header(name, resolve(value).unwrap_or_default());
                *value = key.placeholder.clone().into();
                keys.push(key);
            }),
            None => replace_headers(value, keys),
        }
    }
}

/// Fills in OpenCode's `{env:NAME}` and `{file:PATH}`. `None` if that leaves nothing.
pub fn resolve(setting: &Value) -> Option<String> {
    let (mut rest, mut resolved) = (setting.as_str()?, String::new());
    while let Some((before, (inside, after))) = rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let value = match inside.split_once(':') {
            Some(("env", name)) => variable(name).unwrap_or_default(),
            Some(("file", path)) => {
                let in_home = path.strip_prefix("~/").map(|path| env::home_dir().unwrap_or_default().join(path));
                fs::read_to_string(in_home.unwrap_or(config_folder().join(path))).unwrap_or_default()
            }
            _ => format!("{{{inside}}}"),
        };
        resolved.extend([before, value.trim()]);
        rest = after;
    }
    Some(resolved + rest).filter(|text| !text.trim().is_empty())
}
