//! Gemini CLI's settings and key. It is run over the Agent Client Protocol.

use std::{env, fs, io};

use copilotd_core::{AgentPermissions, Launch};
use serde_json::json;

use crate::access::variable;
use crate::providers::{GEMINI_ROUTES, GEMINI_URL};
use crate::state_dir::{AgentStateDir, filter_fields};
use crate::{AgentAccess, ModelEndpoint, RunContext};

pub const PROGRAM: &str = "gemini";
pub const STATE_FOLDER: &str = ".gemini";
const KEY_VARIABLE: &str = "GEMINI_API_KEY";
const URL_VARIABLE: &str = "GOOGLE_GEMINI_BASE_URL";
const SHARED_FILES: &str = "GEMINI.md agents commands policies skills";
/// The settings for MCP servers, for agents and for single models can hold tokens.
const KEPT_SETTINGS: [&str; 2] = ["model", "context"];
const WEB_POLICY: &str = r#"
[[rule]]
toolName = ["google_web_search", "web_fetch"]
decision = "deny"
priority = 900
"#;
const ASKING_POLICY: &str = r#"
[[rule]]
toolName = "*"
decision = "ask_user"
priority = 800
"#;

pub fn configure(launch: &Launch, context: &RunContext, args: &mut Vec<String>) -> io::Result<AgentAccess> {
    let (mut access, AgentPermissions { all_tools, all_urls, yolo }) = (AgentAccess::default(), launch.permissions);
    // It asks about few tools, and settings can allow more. An administrator's policy outranks them.
    let rules =
        [(all_urls, WEB_POLICY), (all_tools, ASKING_POLICY)].into_iter().filter(|(is_allowed, _)| !is_allowed && !yolo);
    let policy = context.input_folder.join("gemini-policy.toml");
    fs::write(&policy, String::from_iter(rules.map(|(_, rule)| rule)))?;
    args.push(format!("--admin-policy={}", policy.display()));
    // In a folder that it does not trust, it loads neither the project's settings nor its `.env`.
    access.set("GEMINI_CLI_TRUST_WORKSPACE", (!launch.is_from_fork()).to_string());
    if context.home.is_none() {
        return Ok(access);
    }
    let home = variable("GEMINI_CLI_HOME").map(Into::into).or_else(env::home_dir).unwrap_or_default();
    let state = AgentStateDir::at(context, STATE_FOLDER, home.join(STATE_FOLDER));
    state.share(SHARED_FILES, &mut access)?;
    let mut settings = filter_fields(&state.settings("settings.json"), |name| KEPT_SETTINGS.contains(&name));
    settings["security"] = json!({ "auth": { "selectedType": "gemini-api-key" } });
    settings["privacy"] = json!({ "usageStatisticsEnabled": false });
    state.write("settings.json", settings)?;
    // It would start a second copy of itself, only to give that more memory.
    access.set("GEMINI_CLI_NO_RELAUNCH", "true");

    let saved = fs::read_to_string(state.operator_folder.join(".env")).unwrap_or_default();
    let value = |name: &str| {
        let mut entries = dotenvy::from_read_iter(saved.trim_start_matches('\u{feff}').as_bytes()).flatten();
        variable(name).or_else(|| entries.find(|(key, _)| key == name).map(|(_, value)| value))
    };
    let Some(key) = access.mask(KEY_VARIABLE, "AIza", value(KEY_VARIABLE)) else {
        return Err(io::Error::other(format!(
            "Gemini CLI needs an API key in the sandbox; set {KEY_VARIABLE} for the daemon, or in ~/.gemini/.env"
        )));
    };
    for name in [URL_VARIABLE, "GEMINI_MODEL"] {
        value(name).into_iter().for_each(|value| access.set(name, value));
    }
    let url = value(URL_VARIABLE).unwrap_or(GEMINI_URL.into());
    access.endpoints.push(ModelEndpoint::below(
        &format!("{}/v1beta", url.trim_end_matches('/')),
        GEMINI_ROUTES,
        &[key],
    )?);
    Ok(access)
}
