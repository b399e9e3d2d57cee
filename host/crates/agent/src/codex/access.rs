//! Codex's settings and login, for a sandbox.

use std::path::Path;
use std::{fs, io};

use serde_json::json;
use toml::{Table, Value};

use crate::access::variable;
use crate::login::remove_signature;
use crate::providers::{OPENAI_ROUTES, OPENAI_URL};
use crate::state_dir::{AgentStateDir, filter_fields, operator_folder};
use crate::{AgentAccess, AgentDialect, ApiKey, ModelEndpoint, RouteGuard, StoredLogin};

const LOGIN_FILE: &str = "auth.json";
const SHARED_FILES: &str = "AGENTS.md AGENTS.override.md prompts rules skills";
/// Settings that begin with `model` are kept too. MCP servers are not, since their settings hold tokens.
const KEPT_SETTINGS: &str = "features personality developer_instructions review_model service_tier openai_base_url \
    project_doc_max_bytes project_doc_fallback_filenames tool_output_token_limit web_search";
const KEPT_OF_PROVIDER: &str = "name base_url wire_api env_key query_params request_max_retries stream_max_retries \
    stream_idle_timeout_ms requires_openai_auth supports_websockets";
/// Each of these features would call a host that the sandbox refuses.
const SWITCHED_OFF: &str = "check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false";
const CHATGPT_ROUTES: &str = "POST /backend-api/codex/responses, GET /backend-api/codex/responses, \
    POST /backend-api/codex/responses/compact, GET /backend-api/codex/models, GET /backend-api/wham/accounts/check, \
    GET /backend-api/wham/config/bundle";

pub fn configure(state: &AgentStateDir) -> io::Result<AgentAccess> {
    let mut access = AgentAccess::default();
    state.share(SHARED_FILES, &mut access)?;
    let mut keys = openai_login(state, &mut access)?;
    let mut settings = read_settings(&state.operator_folder)?;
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
    access.endpoints.insert(0, ModelEndpoint::below(&base, OPENAI_ROUTES, &keys)?);
    let extras = "GET /backend-api/wham/settings/**, GET /backend-api/ps/**, POST /backend-api/ps/**, \
        GET /backend-api/plugins/**, POST /backend-api/codex/analytics-events/**";
    let chatgpt = ModelEndpoint::on("chatgpt.com", &keys).with(RouteGuard::Open, CHATGPT_ROUTES);
    access.endpoints.push(chatgpt.with(RouteGuard::QuietlyRefused, extras));
    Ok(access)
}

/// The variables from which the model providers in the operator's settings take their keys.
pub fn provider_variables() -> Vec<String> {
    let settings = read_settings(&operator_folder(super::STATE_FOLDER, super::FOLDER_VARIABLE)).unwrap_or_default();
    let values = |table: Option<&Value>| table.and_then(Value::as_table).cloned().unwrap_or_default().into_iter();
    let of_provider = |(_, provider): (_, Value)| {
        values(provider.get("env_http_headers")).map(|(_, name)| name).chain(provider.get("env_key").cloned())
    };
    values(settings.get("model_providers")).flat_map(of_provider).filter_map(|name| name.try_into().ok()).collect()
}

/// The operator's settings, with the chosen profile in force.
fn read_settings(folder: &Path) -> io::Result<Table> {
    let file = folder.join("config.toml");
    let settings = fs::read_to_string(&file).unwrap_or_default().parse::<Table>();
    let mut settings =
        settings.map_err(|error| io::Error::other(format!("{}: {}", file.display(), error.message())))?;
    let profile =
        settings.get("profile").and_then(|name| settings.get("profiles")?.get(name.as_str()?)?.as_table()).cloned();
    settings.extend(profile.unwrap_or_default());
    Ok(settings)
}

fn openai_login(state: &AgentStateDir, access: &mut AgentAccess) -> io::Result<Vec<ApiKey>> {
    let mut keys: Vec<ApiKey> = access.mask("CODEX_API_KEY", "sk-", variable("CODEX_API_KEY")).into_iter().collect();
    let tokens = ["/tokens/access_token", "/tokens/refresh_token"];
    let mut inside = json!({});
    let file = state.operator_folder.join(LOGIN_FILE);
    if let Some((login, content)) = StoredLogin::find(AgentDialect::Codex, file, tokens, "") {
        inside = filter_fields(&content, |name| ["auth_mode", "tokens", "last_refresh"].contains(&name));
        inside.pointer_mut("/tokens/id_token").into_iter().for_each(remove_signature);
        keys.push(access.add_login(login, "auth.openai.com", "POST /oauth/token"));
    }
    if let Some(secret) = state.settings(LOGIN_FILE)["OPENAI_API_KEY"].as_str() {
        let key = ApiKey::new("sk-", secret.into());
        inside["OPENAI_API_KEY"] = key.placeholder.clone().into();
        keys.push(key);
    }
    if inside == json!({}) { state.remove(LOGIN_FILE) } else { state.write(LOGIN_FILE, inside) }.map(|()| keys)
}

fn provider_without_secrets(theirs: Table, keys: &mut Vec<ApiKey>, access: &mut AgentAccess) -> Table {
    let mut ours = theirs.clone();
    ours.retain(|name, _| KEPT_OF_PROVIDER.split_whitespace().any(|kept| kept == name));
    if let Some(name) = theirs.get("env_key").and_then(Value::as_str) {
        keys.extend(access.mask(name, "sk-", variable(name)));
    }
    if let Some(secret) = theirs.get("experimental_bearer_token").and_then(Value::as_str) {
        keys.push(ApiKey::new("sk-", secret.into()));
        ours.extend(keys.last().map(|key| ("experimental_bearer_token".to_owned(), key.placeholder.clone().into())));
    }
    let listed = |section| theirs.get(section).and_then(Value::as_table).into_iter().flatten();
    let written = listed("http_headers").filter_map(|(header, value)| Some((header, value.as_str()?.to_owned())));
    let named = listed("env_http_headers").filter_map(|(header, name)| Some((header, variable(name.as_str()?)?)));
    let mut headers = Table::new();
    for (header, secret) in written.chain(named) {
        keys.push(ApiKey::for_header(header, secret));
        headers.extend(keys.last().map(|key| (header.clone(), key.placeholder.clone().into())));
    }
    ours.insert("http_headers".into(), headers.into());
    ours
}
