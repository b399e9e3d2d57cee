//! Google's `generateContent` format, which Gemini CLI speaks.

use serde_json::{Value, json};

use super::Message;
use super::wire::elements;
use crate::server::Reply;

pub(super) fn messages(request: &Value) -> Vec<Message> {
    let message = |content: &Value| {
        let parts = elements(&content["parts"]).flat_map(|part| {
            let (call, result) = (&part["functionCall"]["args"], &part["functionResponse"]["response"]);
            [&part["text"], &part["inlineData"]["data"], &call["command"], &result["output"], &result["error"]]
        });
        let text = Vec::from_iter(parts.filter_map(Value::as_str)).join("\n");
        Message { role: content["role"].as_str().unwrap_or_default().replace("model", "assistant"), text }
    };
    elements(&request["contents"]).map(message).collect()
}

pub(super) fn text(text: &str) -> Reply {
    stream(json!({ "text": text }))
}

pub(super) fn shell(command: &str) -> Reply {
    stream(json!({ "functionCall": { "name": "run_shell_command", "args": { "command": command } } }))
}

fn stream(part: Value) -> Reply {
    let candidate = json!({ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" });
    let usage = json!({ "promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110 });
    let chunk = json!({ "candidates": [candidate], "usageMetadata": usage });
    Reply::new(200, "text/event-stream", format!("data: {chunk}\n\n"))
}
