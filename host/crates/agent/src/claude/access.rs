//! Claude Code's settings and login, for a sandbox.

use std::{env, io};

use serde_json::json;

use super::FOLDER_VARIABLE;
use crate::access::{key_from_command, variable};
use crate::providers::{ANTHROPIC_ROUTES, ANTHROPIC_URL};
use crate::state_dir::{AgentStateDir, filter_fields};
use crate::{AgentAccess, AgentDialect, ApiKey, ModelEndpoint, RouteGuard, StoredLogin};

const LOGIN_FILE: &str = ".credentials.json";
const SHARED_FILES: &str = "CLAUDE.md agents commands rules skills output-styles";
const KEPT_SETTINGS: &str =
    "model effortLevel alwaysThinkingEnabled outputStyle permissions attribution includeCoAuthoredBy language";
const SETTING_VARIABLES: &str = "ANTHROPIC_BASE_URL ANTHROPIC_MODEL ANTHROPIC_SMALL_FAST_MODEL ANTHROPIC_DEFAULT_OPUS_MODEL \
    ANTHROPIC_DEFAULT_SONNET_MODEL ANTHROPIC_DEFAULT_HAIKU_MODEL CLAUDE_CODE_SUBAGENT_MODEL CLAUDE_CODE_MAX_RETRIES \
    CLAUDE_CODE_MAX_OUTPUT_TOKENS MAX_THINKING_TOKENS API_TIMEOUT_MS BASH_DEFAULT_TIMEOUT_MS BASH_MAX_TIMEOUT_MS";
/// The first two routes serve an organisation's policy.
const ACCOUNT_ROUTES: &str =
    "GET /api/claude_code/settings, GET /api/claude_code/policy_limits, GET /api/oauth/profile";
const MANAGED_SETTINGS: [&str; 2] = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];

/// Writes Claude Code's settings into the private home, and replaces its keys. Does nothing with the sandbox off.
pub async fn configure(state: &AgentStateDir) -> io::Result<AgentAccess> {
    let Some(folder) = state.private_folder() else { return Ok(AgentAccess::default()) };
    let (mut access, settings) = (AgentAccess::default(), state.settings("settings.json"));
    state.share(SHARED_FILES, &mut access)?;
    state.write("settings.json", filter_fields(&settings, |name| KEPT_SETTINGS.split(' ').any(|kept| kept == name)))?;
    access.readable.extend(MANAGED_SETTINGS.map(Into::into));
    access.set(FOLDER_VARIABLE, folder.to_string_lossy());
    // `IS_SANDBOX` lets Claude Code skip its own permission checks as root.
    ["IS_SANDBOX", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"].into_iter().for_each(|name| access.set(name, "1"));
    let value = |name: &str| settings["env"][name].as_str().map(String::from).or_else(|| variable(name));
    for (name, value) in SETTING_VARIABLES.split_whitespace().filter_map(|name| Some((name, value(name)?))) {
        access.set(name, value);
    }

    let account_file = match variable(FOLDER_VARIABLE) {
        Some(_) => state.operator_folder.join(".claude.json"),
        None => env::home_dir().unwrap_or_default().join(".claude.json"),
    };
    let api_key = match value("ANTHROPIC_API_KEY") {
        None => key_from_command(settings["apiKeyHelper"].as_str().map(String::from)).await?,
        given => given,
    };
    let api_key = api_key.or_else(|| state.settings(account_file)["primaryApiKey"].as_str().map(String::from));
    let mut keys: Vec<ApiKey> = access.mask("ANTHROPIC_API_KEY", "sk-ant-api03-", api_key).into_iter().collect();
    for name in ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"] {
        keys.extend(access.mask(name, "sk-ant-oat01-", value(name)));
    }
    let tokens = ["/claudeAiOauth/accessToken", "/claudeAiOauth/refreshToken"];
    match StoredLogin::find(AgentDialect::Claude, state.operator_folder.join(LOGIN_FILE), tokens, "sk-ant-oat01-") {
        Some((login, content)) => {
            state.write(LOGIN_FILE, json!({ "claudeAiOauth": content["claudeAiOauth"] }))?;
            keys.push(access.add_login(login, "platform.claude.com", "POST /v1/oauth/token"));
        }
        None => state.remove(LOGIN_FILE)?,
    }
    let base = value("ANTHROPIC_BASE_URL").unwrap_or(ANTHROPIC_URL.into());
    let model = ModelEndpoint::below(&base, ANTHROPIC_ROUTES, &keys)?.with(RouteGuard::Open, ACCOUNT_ROUTES);
    let extras = "GET /api/**, POST /api/eval/**, POST /api/event_logging/**, HEAD /api/**";
    let endpoints = [model, ModelEndpoint::on("api.anthropic.com", &[])];
    access.endpoints.extend(endpoints.map(|endpoint| endpoint.with(RouteGuard::QuietlyRefused, extras)));
    Ok(access)
}
