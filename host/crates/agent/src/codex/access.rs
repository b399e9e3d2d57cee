//! Codex's settings and login, for a sandbox.

use std::{fs, io};

use serde_json::json;
use toml::{Table, Value};

use crate::access::variable;
use crate::login::remove_signature;
use crate::providers::{OPENAI_ROUTES, OPENAI_URL};
use crate::state::{State, only};
use crate::{Access, Dialect, Endpoint, Guard, Key, StoredLogin};

const LOGIN_FILE: &str = "auth.json";
const SHARED: &str = "AGENTS.md AGENTS.override.md prompts rules skills";
/// Beside all that begin with `model`. MCP servers are not among them, since their settings hold tokens.
const KEPT_SETTINGS: &str = "features personality developer_instructions review_model service_tier openai_base_url \
    project_doc_max_bytes project_doc_fallback_filenames tool_output_token_limit web_search";
const KEPT_OF_PROVIDER: &str = "name base_url wire_api env_key query_params request_max_retries stream_max_retries \
    stream_idle_timeout_ms requires_openai_auth supports_websockets";
/// Each would call a host that the sandbox refuses.
const SWITCHED_OFF: &str = "check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false";
const CHATGPT_ROUTES: &str = "POST /backend-api/codex/responses, GET /backend-api/codex/responses, \
    POST /backend-api/codex/responses/compact, GET /backend-api/codex/models, GET /backend-api/wham/accounts/check, \
    GET /backend-api/wham/config/bundle";

pub fn furnish(state: &State) -> io::Result<Access> {
    let mut access = Access::default();
    state.share(SHARED, &mut access)?;
    let mut keys = openai_login(state, &mut access)?;
    let mut settings = read_settings(state)?;
    let text = |table: &Table, name: &str| table.get(name).and_then(Value::as_str).map(String::from);
    let mut base = text(&settings, "openai_base_url").unwrap_or(OPENAI_URL.into());
    let chosen = text(&settings, "model_provider").unwrap_or_default();
    let provider = settings.remove("model_providers").and_then(|all| all.get(&chosen)?.as_table().cloned());
    if let Some(theirs) = provider {
        if theirs.get("requires_openai_auth").and_then(Value::as_bool) != Some(true) {
            keys.clear();
        }
        base = text(&theirs, "base_url").unwrap_or(base);
        let ours = provider_without_secrets(theirs, &mut keys, &mut access);
        settings.insert("model_providers".into(), Table::from_iter([(chosen, ours.into())]).into());
    }
    settings.retain(|name, _| name.starts_with("model") || KEPT_SETTINGS.split_whitespace().any(|kept| kept == name));
    settings.extend(SWITCHED_OFF.parse::<Table>().map_err(io::Error::other)?);
    if let Value::Table(features) = settings.entry("features").or_insert(Table::new().into()) {
        features.extend(["plugins", "apps"].map(|name| (name.to_owned(), false.into())));
    }
    state.write("config.toml", settings)?;
    access.endpoints.insert(0, Endpoint::below(&base, OPENAI_ROUTES, &keys)?);
    let extras = "GET /backend-api/wham/settings/**, GET /backend-api/ps/**, POST /backend-api/ps/**, \
        GET /backend-api/plugins/**, POST /backend-api/codex/analytics-events/**";
    access
        .endpoints
        .push(Endpoint::on("chatgpt.com", &keys).with(Guard::Open, CHATGPT_ROUTES).with(Guard::Needless, extras));
    Ok(access)
}

/// With the chosen profile's settings in force.
fn read_settings(state: &State) -> io::Result<Table> {
    let file = state.operators.join("config.toml");
    let settings = fs::read_to_string(&file).unwrap_or_default().parse::<Table>();
    let mut settings =
        settings.map_err(|error| io::Error::other(format!("{}: {}", file.display(), error.message())))?;
    let profile =
        settings.get("profile").and_then(|name| settings.get("profiles")?.get(name.as_str()?)?.as_table()).cloned();
    settings.extend(profile.unwrap_or_default());
    Ok(settings)
}

fn openai_login(state: &State, access: &mut Access) -> io::Result<Vec<Key>> {
    let mut keys: Vec<Key> = access.replace("CODEX_API_KEY", "sk-", variable("CODEX_API_KEY")).into_iter().collect();
    let tokens = ["/tokens/access_token", "/tokens/refresh_token"];
    let mut inside = json!({});
    if let Some((login, content)) = StoredLogin::find(Dialect::Codex, state.operators.join(LOGIN_FILE), tokens, "") {
        inside = only(&content, |name| ["auth_mode", "tokens", "last_refresh"].contains(&name));
        inside.pointer_mut("/tokens/id_token").into_iter().for_each(remove_signature);
        keys.push(Key::of_login(&login));
        access.endpoints.push(Endpoint::on("auth.openai.com", &[]).with(Guard::Renews(login), "POST /oauth/token"));
    }
    if let Some(secret) = state.settings(LOGIN_FILE)["OPENAI_API_KEY"].as_str() {
        let key = Key::new("sk-", secret.into());
        inside["OPENAI_API_KEY"] = key.placeholder.clone().into();
        keys.push(key);
    }
    if inside == json!({}) { state.remove(LOGIN_FILE) } else { state.write(LOGIN_FILE, inside) }.map(|()| keys)
}

fn provider_without_secrets(theirs: Table, keys: &mut Vec<Key>, access: &mut Access) -> Table {
    let mut ours = theirs.clone();
    ours.retain(|name, _| KEPT_OF_PROVIDER.split_whitespace().any(|kept| kept == name));
    if let Some(name) = theirs.get("env_key").and_then(Value::as_str) {
        keys.extend(access.replace(name, "sk-", variable(name)));
    }
    if let Some(secret) = theirs.get("experimental_bearer_token").and_then(Value::as_str) {
        keys.push(Key::new("sk-", secret.into()));
        ours.extend(keys.last().map(|key| ("experimental_bearer_token".to_owned(), key.placeholder.clone().into())));
    }
    let listed = |section| theirs.get(section).and_then(Value::as_table).into_iter().flatten();
    let written = listed("http_headers").filter_map(|(header, value)| Some((header, value.as_str()?.to_owned())));
    let named = listed("env_http_headers").filter_map(|(header, name)| Some((header, variable(name.as_str()?)?)));
    let mut headers = Table::new();
    for (header, secret) in written.chain(named) {
        keys.push(Key::for_header(header, secret));
        headers.extend(keys.last().map(|key| (header.clone(), key.placeholder.clone().into())));
    }
    ours.insert("http_headers".into(), headers.into());
    ours
}
