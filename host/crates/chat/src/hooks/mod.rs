//! The operator's commands at points in a conversation, in the format of Copilot's `hooks.json`.

mod run;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use copilotd_agent::copilot;
pub(crate) use run::{HookVerdict, decide, notify};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::workspace::{plugin_folders, read_json};

pub const PRE_TOOL_USE: &str = "preToolUse";
pub const TYPES: [&str; 6] =
    [PRE_TOOL_USE, "postToolUse", "userPromptSubmitted", "sessionStart", "sessionEnd", "errorOccurred"];
const FIELDS: [&str; 7] = ["type", "bash", "powershell", "cwd", "timeoutSec", "env", "comment"];
const SHELL: &str = if cfg!(windows) { "powershell" } else { "bash" };
const IN_WORKSPACE: [&str; 3] = [".github/hooks/hooks.json", ".github/hooks.json", "hooks.json"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatHook {
    #[serde(rename = "type")]
    _kind: HookKind,
    bash: Option<String>,
    powershell: Option<String>,
    #[serde(default)]
    cwd: PathBuf,
    timeout_sec: Option<f64>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum HookKind {
    Command,
}

fn files<'a>(workspaces: impl IntoIterator<Item = &'a Path>) -> Vec<PathBuf> {
    let shared = plugin_folders().into_iter().chain([copilot::home()]).map(|folder| folder.join("hooks.json"));
    shared.chain(workspaces.into_iter().filter_map(workspace_file)).collect()
}

/// Plugins also write `PreToolUse`, and a guard must not be lost to a capital.
fn is_type(typed: &str, of_type: &str) -> bool {
    typed.replace(['_', '-'], "").eq_ignore_ascii_case(of_type)
}

/// The hooks of one type, in the order they run. The files are read each time, so an edit applies at once.
pub fn find<'a>(of_type: &str, workspaces: impl IntoIterator<Item = &'a Path>) -> Result<Vec<ChatHook>> {
    let mut hooks = Vec::new();
    for file in files(workspaces) {
        let Some(content) = read_json(&file)? else { continue };
        let wrong = |why: String| anyhow!("{}: {why}", file.display());
        let by_type = content["hooks"].as_object().ok_or_else(|| wrong("it needs an object `hooks`".into()))?;
        for (name, listed) in by_type.iter().filter(|(name, _)| is_type(name, of_type)) {
            let listed: Vec<ChatHook> =
                serde_path_to_error::deserialize(listed).map_err(|error| wrong(format!("{name}{error}")))?;
            for hook in listed {
                ensure!(hook.line().is_some(), wrong(format!("a hook under `{name}` needs `{SHELL}` on this system")));
                hooks.push(ChatHook { file: file.clone(), ..hook });
            }
        }
    }
    Ok(hooks)
}

/// A warning for each hook type and field in the files that has no effect.
pub fn warnings(workspace: Option<&Path>) -> Vec<String> {
    let mut warnings = Vec::new();
    for file in files(workspace) {
        let content = read_json(&file).ok().flatten().unwrap_or_default();
        for (name, listed) in content["hooks"].as_object().into_iter().flatten() {
            if !TYPES.iter().any(|known| is_type(name, known)) {
                warnings.push(format!("{name} in {} is not run; the types are {}", file.display(), TYPES.join(", ")));
            }
            let fields = listed.as_array().into_iter().flatten().filter_map(Value::as_object).flat_map(Map::keys);
            let unknown = fields.filter(|field| !FIELDS.contains(&field.as_str()));
            warnings.extend(unknown.map(|field| format!("the field {field} in {} is ignored", file.display())));
        }
    }
    warnings
}

pub fn workspace_file(workspace: &Path) -> Option<PathBuf> {
    IN_WORKSPACE.iter().map(|name| workspace.join(name)).find(|file| file.exists())
}
