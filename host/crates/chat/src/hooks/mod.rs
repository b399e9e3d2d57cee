//! The operator's commands at points in a conversation, in the format of Copilot's `hooks.json`.

mod run;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use copilotd_runner::copilot;
pub(crate) use run::{Ruling, notify, rule};
use serde::Deserialize;

use crate::workspace::{plugin_folders, read_json};

pub const PRE_TOOL_USE: &str = "preToolUse";
pub const TYPES: [&str; 6] =
    [PRE_TOOL_USE, "postToolUse", "userPromptSubmitted", "sessionStart", "sessionEnd", "errorOccurred"];
const IN_WORKSPACE: [&str; 3] = [".github/hooks/hooks.json", ".github/hooks.json", "hooks.json"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    #[serde(rename = "type")]
    _only_kind: Kind,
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
enum Kind {
    Command,
}

/// In the order they run. They are read anew each time, so an edit holds at once.
pub fn find(of_type: &str, workspace: Option<&Path>) -> Result<Vec<Hook>, String> {
    let shared = plugin_folders().into_iter().chain([copilot::home()]).map(|folder| folder.join("hooks.json"));
    let mut hooks = Vec::new();
    for file in shared.chain(workspace.and_then(workspace_file)) {
        let Some(content) = read_json(&file)? else { continue };
        let wrong = |why: String| format!("{}: {why}", file.display());
        let by_type = content["hooks"].as_object().ok_or_else(|| wrong("it needs an object `hooks`".into()))?;
        // Plugins also write `PreToolUse`, and a guard must not be lost to a capital.
        for (name, listed) in
            by_type.iter().filter(|(name, _)| name.replace(['_', '-'], "").eq_ignore_ascii_case(of_type))
        {
            for hook in Vec::<Hook>::deserialize(listed).map_err(|error| wrong(format!("`{name}`: {error}")))? {
                if hook.bash.is_none() && hook.powershell.is_none() {
                    return Err(wrong(format!("a hook under `{name}` needs `bash`")));
                }
                hooks.push(Hook { file: file.clone(), ..hook });
            }
        }
    }
    Ok(hooks)
}

pub fn workspace_file(workspace: &Path) -> Option<PathBuf> {
    IN_WORKSPACE.iter().map(|name| workspace.join(name)).find(|file| file.exists())
}
