//! A conversation's `events.jsonl`.

use serde_json::Value;

use super::RemoteTask;
use crate::TranscriptEntry;
use crate::events::{EventSummary, describe_arguments, text};

pub fn update_summary(summary: &mut EventSummary, event: &Value) {
    let data = &event["data"];
    match event["type"].as_str().unwrap_or_default() {
        "assistant.turn_start" => (summary.error, summary.is_unavailable, summary.open_tool_calls) = (None, false, 0),
        "tool.execution_start" => summary.open_tool_calls += 1,
        "tool.execution_complete" => summary.open_tool_calls = summary.open_tool_calls.saturating_sub(1),
        "assistant.message" => summary.last_message = text(&data["content"]).or(summary.last_message.take()),
        "session.error" => {
            summary.is_unavailable =
                matches!(data["errorType"].as_str(), Some("quota" | "rate_limit" | "authentication" | "authorization"));
            summary.error = Some(error(data));
        }
        "permission.requested" => summary.dialog = Some(describe_arguments(&data["permissionRequest"])),
        "permission.completed" | "abort" | "session.shutdown" => summary.dialog = None,
        "session.info" if data["infoType"] == "remote" => {
            summary.task = data["url"].as_str().and_then(RemoteTask::at).or(summary.task.take());
        }
        "session.warning" => {
            let about_remote = text(&data["message"]).filter(|message| message.contains("--remote"));
            summary.remote_problem = about_remote.or(summary.remote_problem.take());
        }
        _ => {}
    }
}

pub fn entry(event: &Value) -> Option<TranscriptEntry> {
    let data = &event["data"];
    Some(match event["type"].as_str()? {
        "user.message" => TranscriptEntry::Prompt { text: text(&data["content"])? },
        "assistant.message" => TranscriptEntry::Message { text: text(&data["content"])? },
        "tool.execution_start" => TranscriptEntry::tool_call(text(&data["toolName"])?, &data["arguments"]),
        "tool.execution_complete" if data["success"] == true => {
            TranscriptEntry::ToolResult { text: text(&data["result"]["content"])? }
        }
        "tool.execution_complete" => TranscriptEntry::Error { text: text(&data["error"]["message"])? },
        "session.error" => TranscriptEntry::Error { text: error(data) },
        _ => return None,
    })
}

fn error(data: &Value) -> String {
    let kind = text(&data["errorType"]).unwrap_or_else(|| "unknown".into());
    format!("Copilot error ({kind}): {}", text(&data["message"]).unwrap_or_default())
}
