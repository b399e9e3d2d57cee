//! Anthropic's Messages format, which Claude Code speaks.

use serde_json::{Value, json};

use super::wire::{elements, events};
use super::{MODEL, Message};
use crate::server::Reply;

pub(super) fn messages(request: &Value) -> Vec<Message> {
    let message = |message: &Value| {
        let parts =
            elements(&message["content"]).flat_map(|part| [&part["text"], &part["content"], &part["input"]["command"]]);
        let texts: Vec<_> = parts.chain([&message["content"]]).filter_map(Value::as_str).collect();
        Message { role: message["role"].as_str().unwrap_or_default().into(), text: texts.join("\n") }
    };
    // System messages are Claude Code's own notes, except those that pass on a hook's answer.
    let is_told = |message: &Message| message.role != "system" || message.text.contains("hook additional context");
    elements(&request["messages"]).map(message).filter(is_told).collect()
}

pub(super) fn text(id: &str, text: &str) -> Reply {
    stream(id, json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
}

pub(super) fn tool_call(id: &str, tool: &str, arguments: Value) -> Reply {
    let input = json!({ "type": "input_json_delta", "partial_json": arguments.to_string() });
    stream(id, json!({ "type": "tool_use", "id": id, "name": tool, "input": {} }), input, "tool_use")
}

fn stream(id: &str, block: Value, delta: Value, stop_reason: &str) -> Reply {
    let usage = json!({ "input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1 });
    let message =
        json!({ "id": id, "type": "message", "role": "assistant", "model": MODEL, "content": [], "usage": usage });
    events([
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": { "output_tokens": 10 } }),
        json!({ "type": "message_stop" }),
    ])
}
