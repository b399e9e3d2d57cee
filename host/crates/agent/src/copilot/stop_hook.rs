//! Copilot's `agentStop` hook, by which an agent that stops without signalling is sent back to work.

use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use crate::StopHookQuery;

/// Writes the hook as a plugin for this launch only, so that the worktree and Copilot's settings stay untouched.
pub(super) fn write_plugin(folder: &Path) -> io::Result<()> {
    let command = "copilotd session event agent-stop";
    let hook = json!({ "type": "command", "bash": command, "powershell": command, "timeoutSec": 30 });
    fs::create_dir_all(folder)?;
    fs::write(folder.join("plugin.json"), json!({ "name": "copilotd", "version": "1.0.0" }).to_string())?;
    fs::write(folder.join("hooks.json"), json!({ "version": 1, "hooks": { "agentStop": [hook] } }).to_string())
}

pub fn parse_request(event: &Value) -> StopHookQuery {
    let conversation = event["sessionId"].as_str().map(String::from);
    StopHookQuery { conversation, follows_reminder: event["stop_hook_active"] != false }
}

pub fn response(reminder: Option<&str>) -> Value {
    reminder.map_or(json!({ "decision": "allow" }), |reason| json!({ "decision": "block", "reason": reason }))
}
