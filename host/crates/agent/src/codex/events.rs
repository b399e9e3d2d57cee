//! Codex's events.

use serde_json::Value;

use crate::TranscriptEntry;
use crate::events::{EventSummary, sum, text};

/// Codex's errors have no kind, only a message.
const SIGNS_OF_UNAVAILABILITY: [&str; 5] =
    ["401 unauthorized", "429 too many", "usage limit", "quota exceeded", "sign in again"];

pub fn update_summary(summary: &mut EventSummary, event: &Value) {
    let item = &event["item"];
    match (event["type"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or_default()) {
        ("thread.started", _) => summary.thread = text(&event["thread_id"]),
        ("turn.completed", _) => summary.tokens = Some(sum(&event["usage"], &["input_tokens", "output_tokens"])),
        ("turn.failed", _) => {
            let why = error(event);
            summary.is_unavailable = SIGNS_OF_UNAVAILABILITY.iter().any(|sign| why.to_lowercase().contains(sign));
            summary.error = Some(why);
        }
        ("item.completed", "agent_message") => {
            summary.last_message = text(&item["text"]).or(summary.last_message.take())
        }
        ("item.started", "command_execution" | "mcp_tool_call") => summary.open_tool_calls += 1,
        ("item.completed", "command_execution" | "mcp_tool_call") => {
            summary.open_tool_calls = summary.open_tool_calls.saturating_sub(1);
        }
        _ => {}
    }
}

pub fn entries(event: &Value) -> Vec<TranscriptEntry> {
    let item = &event["item"];
    let call = |tool: &str, details| Some(TranscriptEntry::tool_call(tool.into(), details));
    let entry = match (event["type"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or_default()) {
        ("turn.failed", _) => Some(TranscriptEntry::Error { text: error(event) }),
        ("item.completed", "agent_message") => text(&item["text"]).map(|text| TranscriptEntry::Message { text }),
        ("item.started", "command_execution") => call("shell", item),
        ("item.completed", "command_execution") => {
            text(&item["aggregated_output"]).map(|text| TranscriptEntry::ToolResult { text })
        }
        ("item.started", "mcp_tool_call") => call(item["tool"].as_str().unwrap_or("mcp"), &item["arguments"]),
        ("item.completed", "web_search") => call("search", item),
        ("item.completed", "file_change") => {
            let changes = item["changes"].as_array().into_iter().flatten();
            return changes.filter_map(|change| call("edit", change)).collect();
        }
        _ => None,
    };
    entry.into_iter().collect()
}

fn error(event: &Value) -> String {
    format!("Codex error: {}", text(&event["error"]["message"]).unwrap_or_default())
}
