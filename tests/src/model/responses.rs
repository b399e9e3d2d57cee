//! OpenAI's Responses format, which Codex speaks.

use serde_json::{Value, json};

use super::Message;
use super::wire::{elements, events};
use crate::server::Reply;

pub(super) fn messages(request: &Value) -> Vec<Message> {
    let message = |item: &Value| {
        let parts = elements(&item["content"]).map(|part| &part["text"]).chain([&item["arguments"], &item["output"]]);
        let texts: Vec<_> = parts.filter_map(Value::as_str).collect();
        Message { role: item["role"].as_str().unwrap_or("tool").into(), text: texts.join("\n") }
    };
    elements(&request["input"]).map(message).collect()
}

pub(super) fn text(id: &str, text: &str) -> Reply {
    stream(
        id,
        json!({ "type": "message", "id": id, "role": "assistant", "content": [{ "type": "output_text", "text": text }] }),
    )
}

pub(super) fn shell(id: &str, command: &str) -> Reply {
    let arguments = json!({ "cmd": command, "yield_time_ms": 30_000 }).to_string();
    stream(id, json!({ "type": "function_call", "call_id": id, "name": "exec_command", "arguments": arguments }))
}

pub(super) fn sub_agent(id: &str, task: &str) -> Reply {
    let (namespace, arguments) = ("multi_agent_v1", json!({ "message": task }).to_string());
    stream(
        id,
        json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": "spawn_agent", "arguments": arguments }),
    )
}

fn stream(id: &str, item: Value) -> Reply {
    let usage = json!({ "input_tokens": 100, "output_tokens": 10, "total_tokens": 110 });
    events([
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}
