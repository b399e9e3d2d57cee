//! Copilot's settings and logins, for a sandbox.
//!
//! Copilot's token is a GitHub token that may be able to push anywhere, so the proxy uses it only on the routes below.

use std::path::PathBuf;
use std::{env, io};

use copilotd_core::{Launch, LaunchTarget};
use serde_json::json;

use super::query::{self, GitHubAccount};
use super::{conversations, login_variable};
use crate::access::{key_from_command, variable};
use crate::providers::{ANTHROPIC_ROUTES, AZURE_ROUTES, OPENAI_ROUTES};
use crate::state_dir::{AgentStateDir, filter_fields};
use crate::{AgentAccess, ApiKey, ModelEndpoint, RouteGuard};

/// `mcp-config.json` and `providers.json` are left out, since they hold tokens.
const SHARED_FILES: &str = "copilot-instructions.md instructions agents skills hooks lsp-config.json";
const SETTING_VARIABLES: &str = "COPILOT_MODEL COPILOT_OFFLINE COPILOT_TASK_WAIT_TIMEOUT_SECONDS COPILOT_PROVIDER_BASE_URL \
    COPILOT_PROVIDER_TYPE COPILOT_PROVIDER_WIRE_API COPILOT_PROVIDER_TRANSPORT COPILOT_PROVIDER_AZURE_API_VERSION \
    COPILOT_PROVIDER_MODEL_ID COPILOT_PROVIDER_MODEL_LIMITS_ID COPILOT_PROVIDER_WIRE_MODEL \
    COPILOT_PROVIDER_MAX_PROMPT_TOKENS COPILOT_PROVIDER_MAX_OUTPUT_TOKENS";
/// The last two routes serve an organisation's policy.
const ACCOUNT_ROUTES: &str =
    "GET /copilot_internal/user, GET /copilot_internal/managed_settings, GET /copilot_internal/content_exclusion";
const REFUSED_ACCOUNT_ROUTES: &str = "GET /copilot_internal/team_customizations, GET /repos/github/copilot-cli/**, \
    GET /repos/*/*/copilot_internal/**, GET /repos/*/*/pulls";
const MODEL_ROUTES: &str = "GET /models, POST /models/session/**, POST /auto, POST /chat/completions, POST /v1/messages, \
    POST /responses, GET /responses, POST /embeddings";
/// The built-in MCP server would read any repository and any stranger's comment.
const REFUSED_MODEL_ROUTES: &str = "POST /telemetry, GET /agents/swe/**, GET /agents/tasks/*, POST /mcp/**";
/// The same host has routes that start cloud agents and steer other sessions.
const REMOTE_ROUTES: &str =
    "GET /agents/sessions/{own}, POST /agents/sessions/{own}/events, GET /agents/sessions/{own}/commands";

pub async fn confined(
    launch: &Launch,
    state: &AgentStateDir,
    is_trusted: bool,
    is_remote: bool,
) -> io::Result<AgentAccess> {
    let mut access = AgentAccess::default();
    state.share(SHARED_FILES, &mut access)?;
    // The address of Copilot's own proxy may hold a password, and its own sandbox cannot work within ours.
    let is_kept = |name: &str| !["proxy", "sandbox"].iter().any(|word| name.to_lowercase().contains(word));
    state.write("settings.json", filter_fields(&state.settings("settings.json"), is_kept))?;
    let trusted: Vec<&PathBuf> = is_trusted.then_some(&launch.worktree).into_iter().collect();
    state.write("config.json", json!({ "trustedFolders": trusted }))?;
    access.pass(SETTING_VARIABLES);
    // `copilot --version` has unpacked Copilot there. A copy inside would take 235 MB and be open to other sessions.
    access.set("COPILOT_PKG_CACHE_HOME", package_cache().to_string_lossy());
    access.readable.push(package_cache().join("pkg"));
    add_own_model(&mut access).await?;
    access.withheld_variables.extend(super::LOGIN_VARIABLES.map(String::from));
    add_github(launch, is_remote, &mut access).await;
    Ok(access)
}

/// With the sandbox off, a login that is also a source's token is still kept from the agent.
pub async fn unconfined(launch: &Launch, is_remote: bool) -> AgentAccess {
    let mut access = AgentAccess::default();
    if login_variable().is_some_and(|(name, _)| launch.sandbox.secret_variables.iter().any(|it| it == name)) {
        add_github(launch, is_remote, &mut access).await;
    }
    access
}

/// Adds GitHub's endpoints, unless Copilot is offline or logged out.
async fn add_github(launch: &Launch, is_remote: bool, access: &mut AgentAccess) {
    if variable("COPILOT_OFFLINE").is_some_and(|value| value == "true") {
        return;
    }
    let Some(GitHubAccount { host, token, .. }) = query::account().await else { return };
    access.set("COPILOT_GH_HOST", &host);
    let keys: Vec<ApiKey> = access.mask("COPILOT_GITHUB_TOKEN", "gho_", Some(token)).into_iter().collect();
    let fields = |names: &str| names.split(' ').map(String::from).collect();
    let mut api = ModelEndpoint::on(&format!("api.{host}"), &keys).with(RouteGuard::Open, ACCOUNT_ROUTES);
    if let LaunchTarget::Session { repo, .. } = &launch.purpose {
        // The full response has a token for cloning.
        api = api.with(RouteGuard::Shows(fields("id name full_name owner private")), &format!("GET /repos/{repo}"));
    }
    let apis = [api, ModelEndpoint::on("api.github.com", &[])];
    access.endpoints.extend(apis.map(|api| api.with(RouteGuard::QuietlyRefused, REFUSED_ACCOUNT_ROUTES)));
    for name in ["*.githubcopilot.com".into(), format!("copilot-api.{host}")] {
        let mut models = ModelEndpoint::on(&name, &keys).with(RouteGuard::Open, MODEL_ROUTES);
        if is_remote {
            let creation =
                RouteGuard::Creates { id_fields: fields("id agent_task_id"), other_fields: fields("owner_id repo_id") };
            models = models.with(creation, "POST /agents/sessions").with(RouteGuard::Open, REMOTE_ROUTES);
            models.owned_ids.extend(conversations::remote_id(&launch.conversation));
            models.owned_ids.push(launch.conversation.clone());
        }
        access.endpoints.push(models.with(RouteGuard::QuietlyRefused, REFUSED_MODEL_ROUTES));
    }
}

async fn add_own_model(access: &mut AgentAccess) -> io::Result<()> {
    let Some(base) = variable("COPILOT_PROVIDER_BASE_URL") else { return Ok(()) };
    let api_key =
        key_from_command(variable("COPILOT_PROVIDER_API_KEY_COMMAND")).await?.or(variable("COPILOT_PROVIDER_API_KEY"));
    let mut keys: Vec<ApiKey> = access.mask("COPILOT_PROVIDER_API_KEY", "sk-", api_key).into_iter().collect();
    keys.extend(access.mask("COPILOT_PROVIDER_BEARER_TOKEN", "sk-", variable("COPILOT_PROVIDER_BEARER_TOKEN")));
    if let Some(headers) = variable("COPILOT_PROVIDER_HEADERS").map(|headers| headers.replace("\\n", "\n")) {
        let mut lines = String::new();
        for (header, secret) in headers.lines().filter_map(|line| line.split_once(':')) {
            let key = ApiKey::for_header(header.trim(), secret.trim().into());
            lines += &format!("{header}: {}\n", key.placeholder);
            keys.push(key);
        }
        access.set("COPILOT_PROVIDER_HEADERS", lines.trim_end());
    }
    let endpoint = ModelEndpoint::below(&base, &format!("{OPENAI_ROUTES}, {ANTHROPIC_ROUTES}"), &keys)?;
    access.endpoints.push(endpoint.with(RouteGuard::Open, AZURE_ROUTES));
    Ok(())
}

/// The folder whose `pkg` Copilot unpacks itself into.
fn package_cache() -> PathBuf {
    let home = env::home_dir().unwrap_or_default();
    let caches = match env::consts::OS {
        "macos" => home.join("Library/Caches"),
        _ => variable("XDG_CACHE_HOME").map_or(home.join(".cache"), PathBuf::from),
    };
    variable("COPILOT_PKG_CACHE_HOME").or(variable("COPILOT_CACHE_HOME")).map_or(caches.join("copilot"), PathBuf::from)
}
