//! Claude Code's events.

use serde_json::Value;

use crate::TranscriptEntry;
use crate::events::{EventSummary, sum, text};

const TOKEN_FIELDS: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

pub fn update_summary(summary: &mut EventSummary, event: &Value) {
    let (message, tokens) = (&event["message"], |of: &Value| sum(&of["usage"], &TOKEN_FIELDS));
    match event["type"].as_str().unwrap_or_default() {
        "assistant" => {
            summary.is_unavailable =
                matches!(event["error"].as_str(), Some("authentication_failed" | "billing_error" | "rate_limit"));
            // Counted here for a run that is stopped before its result. A message comes once for each of its parts.
            if std::mem::replace(&mut summary.last_counted_message, text(&message["id"])) != text(&message["id"]) {
                summary.tokens = Some(summary.tokens.unwrap_or(0).saturating_add(tokens(message)));
            }
        }
        "result" => {
            summary.tokens = summary.tokens.max(Some(tokens(event)));
            let why = text(&event["result"]).or(text(&event["errors"][0])).or(text(&event["subtype"]));
            summary.error = why.filter(|_| event["is_error"] == true).map(|why| format!("Claude Code error: {why}"));
        }
        _ => {}
    }
    for part in parts(event) {
        match part["type"].as_str().unwrap_or_default() {
            "text" if event["type"] == "assistant" => {
                summary.last_message = text(&part["text"]).or(summary.last_message.take())
            }
            "tool_use" => summary.open_tool_calls += 1,
            "tool_result" => summary.open_tool_calls = summary.open_tool_calls.saturating_sub(1),
            _ => {}
        }
    }
}

pub fn entries(event: &Value) -> Vec<TranscriptEntry> {
    let entry = |part: &Value| {
        let result = || text(&part["content"]).or(text(&part["content"][0]["text"]));
        Some(match part["type"].as_str()? {
            "text" if event["error"].is_string() => TranscriptEntry::Error { text: text(&part["text"])? },
            "text" if event["type"] == "assistant" => TranscriptEntry::Message { text: text(&part["text"])? },
            "tool_use" => TranscriptEntry::tool_call(text(&part["name"])?, &part["input"]),
            "tool_result" if part["is_error"] == true => TranscriptEntry::Error { text: result()? },
            "tool_result" => TranscriptEntry::ToolResult { text: result()? },
            _ => return None,
        })
    };
    parts(event).filter_map(entry).collect()
}

fn parts(event: &Value) -> impl Iterator<Item = &Value> {
    event["message"]["content"].as_array().into_iter().flatten()
}
