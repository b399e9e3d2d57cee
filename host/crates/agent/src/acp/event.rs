//! What the client prints, one line of JSON each.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(tag = "copilotd", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum ClientEvent {
    /// The agent's id for the conversation.
    Thread {
        id: String,
    },
    Prompt {
        text: String,
    },
    Message {
        text: String,
    },
    ToolCall {
        tool: String,
        text: String,
    },
    ToolResult {
        text: String,
    },
    ToolError {
        text: String,
    },
    /// The agent has sent something, or the count has changed.
    Alive {
        open_tool_calls: u32,
    },
    /// The run's failure is about the agent's quota or login.
    AccountRefused,
    Failed {
        text: String,
    },
    ConversationLost {
        text: String,
    },
}

impl ClientEvent {
    pub fn print(self) {
        print_line(&serde_json::json!(self).to_string());
    }
}

pub(super) fn print_line(line: &str) {
    let _ = writeln!(io::stdout().lock(), "{line}");
}
