//! Those of Copilot's events that people get to see.

use serde::Deserialize;
use serde_json::Value;

use crate::code;
use crate::records::Mode;

pub enum Happening {
    /// More of the message with this id.
    Writing {
        id: String,
        text: String,
    },
    /// All of it.
    Said {
        id: String,
        text: String,
    },
    Calls(String),
    Failed {
        message: String,
        is_model_unavailable: bool,
    },
    Context {
        used: u64,
        limit: u64,
    },
    Entered(Mode),
    Idle,
}

impl Happening {
    pub fn of(event: &Value) -> Option<Happening> {
        let data = &event["data"];
        let text = |field: &str| data[field].as_str().unwrap_or_default().to_owned();
        Some(match event["type"].as_str()? {
            "tool.execution_start" => {
                let detail = ["command", "path", "url", "pattern", "query", "target"]
                    .iter()
                    .find_map(|key| data["arguments"][key].as_str());
                Happening::Calls(format!("{} {}", code(&text("toolName")), detail.map(code).unwrap_or_default()))
            }
            // What a sub-agent says is for the agent that started it.
            _ if !event["agentId"].is_null() => return None,
            "assistant.message_delta" => Happening::Writing { id: text("messageId"), text: text("deltaContent") },
            "assistant.message" => Happening::Said { id: text("messageId"), text: text("content") },
            "session.task_complete" => Happening::Said { id: "summary".into(), text: text("summary") },
            "session.error" => {
                Happening::Failed { message: text("message"), is_model_unavailable: is_model_unavailable(data) }
            }
            "session.usage_info" => {
                Happening::Context { used: data["currentTokens"].as_u64()?, limit: data["tokenLimit"].as_u64()? }
            }
            "session.mode_changed" => Happening::Entered(Mode::deserialize(&data["newMode"]).ok()?),
            "session.idle" => Happening::Idle,
            _ => return None,
        })
    }
}

fn is_model_unavailable(error: &Value) -> bool {
    matches!(error["statusCode"].as_u64(), Some(402 | 404 | 429 | 500..))
        || matches!(error["errorType"].as_str(), Some("rate_limit" | "quota"))
        || lacks_model(error["message"].as_str().unwrap_or_default())
}

/// For an error of Copilot's that comes without a status.
pub fn lacks_model(message: &str) -> bool {
    let message = message.to_lowercase();
    let is_missing =
        ["not supported", "not available", "unavailable", "not found"].iter().any(|words| message.contains(words));
    (message.contains("model") && is_missing) || message.contains("could not connect")
}
