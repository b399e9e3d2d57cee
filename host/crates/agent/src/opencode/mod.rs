//! OpenCode's settings. It is run over the Agent Client Protocol.

mod providers;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use copilotd_core::{AgentPermissions, Launch};
use copilotd_sandbox::UntrustedDir;
use serde_json::{Value, json};
use url::Url;

use crate::access::variable;
use crate::state_dir::{filter_fields, read_settings};
use crate::{AgentAccess, RunContext};

pub const PROGRAM: &str = "opencode";
/// A later file overrides an earlier one.
const CONFIG_FILES: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];
const SHARED_FILES: [&str; 6] = ["AGENTS.md", "agent", "agents", "command", "commands", "skills"];
/// `mcp` is left out since it holds tokens, and `plugin` since it is downloaded.
const KEPT_SETTINGS: &str = "model small_model provider agent default_agent permission compaction formatter enabled_providers disabled_providers";

pub fn configure(launch: &Launch, context: &RunContext) -> io::Result<AgentAccess> {
    let (mut access, folder) = (AgentAccess::default(), context.input_folder.join(PROGRAM));
    let plugin = folder.join("copilotd.js");
    fs::create_dir_all(&folder).and_then(|()| fs::write(&plugin, include_str!("plugin.js")))?;
    let plugin = Url::from_file_path(plugin).map_err(|()| io::ErrorKind::InvalidInput)?;
    let added = json!({ "plugin": [plugin.as_str()], "share": "disabled", "autoupdate": false });
    access.set("OPENCODE_CONFIG_CONTENT", added.to_string());
    access.set("COPILOTD_OPENCODE_PERMISSION", permissions(launch.permissions).to_string());
    if launch.is_from_fork() {
        access.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    }
    let Some(home) = &context.home else { return Ok(access) };

    let mut config = filter_fields(&operators_config(), |name| KEPT_SETTINGS.split(' ').any(|kept| kept == name));
    // A prompt may name a file that is not in the sandbox.
    let agents = config.get_mut("agent").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut());
    for prompt in agents.filter_map(|agent| agent.get_mut("prompt")) {
        *prompt = providers::resolve(prompt).unwrap_or_default().into();
    }
    providers::replace_keys(&mut config, launch.model.as_deref(), &mut access)?;
    // Without these two, OpenCode would want to write them.
    config["$schema"] = "https://opencode.ai/config.json".into();
    fs::write(folder.join(".gitignore"), "")?;
    fs::write(folder.join("opencode.json"), config.to_string())?;
    for shared in SHARED_FILES.map(|name| config_folder().join(name)).into_iter().filter(|path| path.exists()) {
        UntrustedDir::open(&folder)?.link(shared.file_name().unwrap_or_default().as_ref(), &shared)?;
        access.readable.push(shared);
    }
    // The folder is read-only in the sandbox, which also keeps OpenCode from downloading packages into it.
    UntrustedDir::open(home)?.link(Path::new(".config/opencode"), &folder)?;
    ["OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD"]
        .into_iter()
        .for_each(|name| access.set(name, "1"));
    let models = operators_folder("XDG_CACHE_HOME", ".cache").join("models.json");
    if models.is_file() {
        access.set("OPENCODE_MODELS_PATH", models.to_string_lossy());
        access.readable.push(models);
    }
    Ok(access)
}

/// OpenCode would use any tool without asking. The plugin puts these after all that its settings say.
fn permissions(AgentPermissions { all_tools, all_urls, yolo }: AgentPermissions) -> Value {
    let mut rules = match all_tools || yolo {
        true => json!({ "external_directory": "allow" }),
        false => json!({ "*": "deny", "read": "allow", "glob": "allow", "grep": "allow", "bash": "ask" }),
    };
    for tool in ["webfetch", "websearch"] {
        rules[tool] = if all_urls || yolo { "allow" } else { "deny" }.into();
    }
    rules
}

fn operators_config() -> Value {
    let files = CONFIG_FILES.map(|name| config_folder().join(name)).into_iter();
    let mut config = json!({});
    for file in files.chain(variable("OPENCODE_CONFIG").map(PathBuf::from)) {
        Some(read_settings(&file))
            .filter(Value::is_object)
            .iter()
            .for_each(|more| json_patch::merge(&mut config, more));
    }
    config
}

fn config_folder() -> PathBuf {
    operators_folder("XDG_CONFIG_HOME", ".config")
}

/// OpenCode uses the XDG folders on every system.
fn operators_folder(variable_name: &str, default: &str) -> PathBuf {
    variable(variable_name)
        .map_or_else(|| env::home_dir().unwrap_or_default().join(default), PathBuf::from)
        .join(PROGRAM)
}
