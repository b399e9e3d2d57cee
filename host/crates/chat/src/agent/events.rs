//! The events of a conversation that the chat shows or acts on.

use serde::Deserialize;
use serde_json::Value;

use crate::records::AgentMode;
use crate::util::code;

pub enum AgentEvent {
    TextDelta { message_id: String, text: String },
    TextComplete { message_id: String, text: String },
    ToolStarted { summary: String },
    Failed { message: String, is_model_unavailable: bool },
    TokenUsage { used: u64, limit: u64 },
    ModeChanged(AgentMode),
    Idle,
}

impl AgentEvent {
    pub fn parse(event: &Value) -> Option<AgentEvent> {
        let data = &event["data"];
        let text = |field: &str| data[field].as_str().unwrap_or_default().to_owned();
        let count = |field: &str| data[field].as_u64();
        Some(match event["type"].as_str()? {
            "tool.execution_start" => {
                let keys = ["command", "path", "url", "pattern", "query", "target"];
                let detail = keys.iter().find_map(|key| data["arguments"][key].as_str()).map(code).unwrap_or_default();
                Self::ToolStarted { summary: format!("{} {detail}", code(&text("toolName"))) }
            }
            // What a sub-agent says is for the agent that started it.
            _ if !event["agentId"].is_null() => return None,
            "assistant.message_delta" => Self::TextDelta { message_id: text("messageId"), text: text("deltaContent") },
            "assistant.message" => Self::TextComplete { message_id: text("messageId"), text: text("content") },
            "session.task_complete" => Self::TextComplete { message_id: "summary".into(), text: text("summary") },
            "session.error" => Self::Failed { message: text("message"), is_model_unavailable: blames_model(data) },
            "session.usage_info" => Self::TokenUsage { used: count("currentTokens")?, limit: count("tokenLimit")? },
            "session.mode_changed" => Self::ModeChanged(AgentMode::deserialize(&data["newMode"]).ok()?),
            "session.idle" => Self::Idle,
            _ => return None,
        })
    }
}

fn blames_model(error: &Value) -> bool {
    matches!(error["statusCode"].as_u64(), Some(402 | 404 | 429 | 500..))
        || matches!(error["errorType"].as_str(), Some("rate_limit" | "quota"))
        || lacks_model(error["message"].as_str().unwrap_or_default())
}

/// Whether an error of Copilot's that has no status code says that the model is unavailable.
pub fn lacks_model(message: &str) -> bool {
    let message = message.to_lowercase();
    let is_missing =
        ["not supported", "not available", "unavailable", "not found"].iter().any(|words| message.contains(words));
    (message.contains("model") && is_missing) || message.contains("could not connect")
}
