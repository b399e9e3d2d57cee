//! The chat completions format, which Copilot speaks, and what the others share with it.

use serde_json::{Value, json};

use super::{MODEL, Message};
use crate::server::Reply;

pub(super) fn messages(request: &Value) -> Vec<Message> {
    elements(&request["messages"])
        .map(|message| {
            let content = &message["content"];
            let parts = elements(content).flat_map(|part| [&part["text"], &part["image_url"]["url"]]);
            let calls = elements(&message["tool_calls"]).map(|call| &call["function"]["arguments"]);
            let texts: Vec<_> = [content].into_iter().chain(parts).chain(calls).filter_map(Value::as_str).collect();
            Message { role: message["role"].as_str().unwrap_or_default().to_owned(), text: texts.join("\n") }
        })
        .collect()
}

pub(super) fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A stream in which each event is named by its `type`.
pub(super) fn events<const N: usize>(events: [Value; N]) -> Reply {
    let named = |event: Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default());
    Reply::new(200, "text/event-stream", events.map(named).concat())
}

pub(super) fn text(text: &str, streaming: bool) -> Reply {
    completion(json!({ "role": "assistant", "content": text }), "stop", streaming)
}

/// The first event of a stream, without those that end it.
pub(super) fn beginning(words: &str) -> Reply {
    let mut reply = text(words, true);
    reply.body.truncate(reply.body.windows(2).position(|pair| pair == b"\n\n").expect("an event") + 2);
    reply
}

pub(super) fn tool_call(id: &str, tool: &str, arguments: Value, streaming: bool) -> Reply {
    let arguments = arguments.to_string();
    let call =
        json!({ "index": 0, "id": id, "type": "function", "function": { "name": tool, "arguments": arguments } });
    completion(json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls", streaming)
}

pub(super) fn error(status: u16) -> Reply {
    Reply::json(status, &json!({ "error": { "message": format!("scripted status {status}"), "type": "scripted" } }))
}

fn completion(message: Value, finish_reason: &str, streaming: bool) -> Reply {
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110 });
    let envelope = |object: &str, choice: Value, usage: Option<Value>| {
        json!({
            "id": "completion",
            "object": object,
            "created": 1,
            "model": MODEL,
            "choices": [choice],
            "copilot_usage": usage.as_ref().map(|_| json!({ "token_details": [], "total_nano_aiu": 1_500_000_000 })),
            "usage": usage,
        })
    };
    if !streaming {
        let choice = json!({ "index": 0, "message": message, "finish_reason": finish_reason });
        return Reply::json(200, &envelope("chat.completion", choice, Some(usage)));
    }
    let chunk = "chat.completion.chunk";
    let first = envelope(chunk, json!({ "index": 0, "delta": message, "finish_reason": null }), None);
    let last = envelope(chunk, json!({ "index": 0, "delta": {}, "finish_reason": finish_reason }), Some(usage));
    Reply::new(200, "text/event-stream", format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n"))
}
