//! The hooks by which an agent asks copilotd during a run. Each runs `copilotd session event NAME`.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const TIMEOUT_SECONDS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AgentHook {
    /// Copilot wants to stop. An answer sends it back to work.
    CopilotStop,
    /// This and the next come after each tool call. An answer goes to the model with the tool's result.
    CopilotToolUse,
    ClaudeToolUse,
    /// This and the next are asked by copilotd's own client of the Agent Client Protocol. An answer is the next prompt.
    AcpToolUse,
    AcpTurnEnd,
}

/// What matters of a hook's input.
#[derive(Default, Serialize, Deserialize)]
pub struct HookInput {
    #[serde(rename = "sessionId")]
    conversation: Option<String>,
    agent_id: Option<String>,
    stop_hook_active: Option<bool>,
}

impl HookInput {
    /// Copilot gives a sub-agent a conversation of its own, and Claude Code an id.
    pub fn is_from_sub_agent(&self, conversation: &str) -> bool {
        self.agent_id.is_some() || self.conversation.as_ref().is_some_and(|id| id != conversation)
    }

    pub fn follows_reminder(&self) -> bool {
        self.stop_hook_active != Some(false)
    }
}

impl AgentHook {
    pub fn named(name: &str) -> Option<AgentHook> {
        let all = [Self::CopilotStop, Self::CopilotToolUse, Self::ClaudeToolUse, Self::AcpToolUse, Self::AcpTurnEnd];
        all.into_iter().find(|hook| hook.name() == name)
    }

    pub fn delivers_feedback(self) -> bool {
        self != Self::CopilotStop
    }

    /// Whether an agent that has not signalled is sent back to work.
    pub fn reminds(self) -> bool {
        matches!(self, Self::CopilotStop | Self::AcpTurnEnd)
    }

    pub fn response(self, answer: Option<&str>) -> Value {
        match (self, answer) {
            (Self::CopilotStop, None) => json!({ "decision": "allow" }),
            (Self::CopilotStop, Some(reason)) => json!({ "decision": "block", "reason": reason }),
            (_, None) => json!({}),
            (Self::CopilotToolUse, Some(text)) => json!({ "additionalContext": text }),
            (Self::AcpToolUse | Self::AcpTurnEnd, Some(text)) => json!({ "prompt": text }),
            (Self::ClaudeToolUse, Some(text)) => {
                json!({ "hookSpecificOutput": { "hookEventName": "PostToolUse", "additionalContext": text } })
            }
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::CopilotStop => "agent-stop",
            Self::CopilotToolUse => "copilot-tool-use",
            Self::ClaudeToolUse => "claude-tool-use",
            Self::AcpToolUse => "acp-tool-use",
            Self::AcpTurnEnd => "acp-turn-end",
        }
    }

    fn command(self) -> String {
        format!("copilotd session event {}", self.name())
    }
}

/// Writes Copilot's hooks as a plugin for this launch only, so that the worktree and Copilot's settings stay untouched.
pub(crate) fn write_copilot_plugin(folder: &Path, takes_context: bool) -> io::Result<()> {
    let entry = |hook: AgentHook| json!([{ "type": "command", "bash": hook.command(), "powershell": hook.command(), "timeoutSec": TIMEOUT_SECONDS }]);
    let mut hooks = json!({ "agentStop": entry(AgentHook::CopilotStop) });
    if takes_context {
        hooks["postToolUse"] = entry(AgentHook::CopilotToolUse);
    }
    fs::create_dir_all(folder)?;
    fs::write(folder.join("plugin.json"), json!({ "name": "copilotd", "version": "1.0.0" }).to_string())?;
    fs::write(folder.join("hooks.json"), json!({ "version": 1, "hooks": hooks }).to_string())
}

/// Writes the file for Claude Code's `--settings`, which adds to its other settings.
pub(crate) fn write_claude_settings(file: &Path) -> io::Result<()> {
    let hook = json!({ "type": "command", "command": AgentHook::ClaudeToolUse.command(), "timeout": TIMEOUT_SECONDS });
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(file, json!({ "hooks": { "PostToolUse": [{ "hooks": [hook] }] } }).to_string())
}
