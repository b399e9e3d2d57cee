//! Makes whole events of an agent's updates, which come in pieces.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use super::event::ClientEvent;
use crate::events::{describe_arguments, text};

/// Updates that add nothing to the transcript are still signs of life.
const ALIVE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct TranscriptWriter {
    message: String,
    open_calls: HashMap<String, OpenCall>,
    /// When the last [`ClientEvent::Alive`] was printed, and its count.
    last_alive: Option<(Instant, usize)>,
}

#[derive(Default)]
struct OpenCall {
    /// An update has only the fields that have changed.
    fields: Map<String, Value>,
    is_printed: bool,
}

impl TranscriptWriter {
    /// Returns true if the update has ended the last tool call that was under way.
    pub fn update(&mut self, update: &Value) -> bool {
        let mut has_ended_calls = false;
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => {
                self.message += update["content"]["text"].as_str().unwrap_or_default();
                if self.message.len() > MAX_TEXT_BYTES {
                    self.end_message();
                }
            }
            "tool_call" | "tool_call_update" => {
                let has_ended = matches!(update["status"].as_str(), Some("completed" | "failed"));
                let call = self.merge(update, has_ended || update["status"] == "in_progress");
                if has_ended {
                    self.open_calls.remove(&update["toolCallId"].to_string());
                    print_result(&call);
                    has_ended_calls = self.open_calls.is_empty();
                }
            }
            _ => {}
        }
        self.show_life();
        has_ended_calls
    }

    /// Returns all that is known of a call that the agent asks permission for.
    pub fn permission_asked(&mut self, call: &Value) -> Value {
        let call = self.merge(call, true);
        self.show_life();
        call
    }

    pub fn end_turn(&mut self) {
        self.end_message();
        self.open_calls.clear();
        self.show_life();
    }

    /// A call is printed once it `is_whole`: its first update may come before its arguments.
    fn merge(&mut self, update: &Value, is_whole: bool) -> Value {
        self.end_message();
        let call = self.open_calls.entry(update["toolCallId"].to_string()).or_default();
        call.fields.extend(update.as_object().cloned().into_iter().flatten().filter(|(_, value)| !value.is_null()));
        let known = Value::Object(call.fields.clone());
        if is_whole && !std::mem::replace(&mut call.is_printed, true) {
            let arguments = known["rawInput"].is_object().then(|| describe_arguments(&known["rawInput"]));
            let tool = text(&known["name"]).or(text(&known["kind"])).unwrap_or("tool".into());
            ClientEvent::ToolCall { tool, text: cut(arguments.or(text(&known["title"])).unwrap_or_default()) }.print();
        }
        known
    }

    fn end_message(&mut self) {
        let text = std::mem::take(&mut self.message);
        if !text.trim().is_empty() {
            ClientEvent::Message { text }.print();
        }
    }

    fn show_life(&mut self) {
        let count = self.open_calls.len();
        if self.last_alive.is_none_or(|(at, shown)| shown != count || at.elapsed() >= ALIVE_INTERVAL) {
            self.last_alive = Some((Instant::now(), count));
            ClientEvent::Alive { open_tool_calls: count as u32 }.print();
        }
    }
}

fn print_result(call: &Value) {
    let parts = call["content"].as_array().into_iter().flatten().filter_map(|part| text(&part["content"]["text"]));
    let Some(text) = parts.reduce(|all, part| all + "\n" + &part).or(text(&call["rawOutput"]["message"])).map(cut)
    else {
        return;
    };
    if call["status"] == "failed" { ClientEvent::ToolError { text } } else { ClientEvent::ToolResult { text } }.print();
}

fn cut(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    text
}
