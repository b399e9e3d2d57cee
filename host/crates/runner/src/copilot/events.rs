//! A conversation's `events.jsonl`.

use std::fs;

use serde_json::Value;

use super::RemoteTask;
use crate::Entry;
use crate::tail::Tail;

/// From its present end, which is where the next run's part begins.
pub fn from_now(conversation: &str) -> Tail {
    let file = super::conversations_folder().join(conversation).join("events.jsonl");
    let length = fs::metadata(&file).map_or(0, |metadata| metadata.len());
    Tail::new(file, length)
}

/// How a run stands after the events so far.
#[derive(Default)]
pub struct Summary {
    pub last_message: Option<String>,
    /// One that it has not got past.
    pub error: Option<String>,
    /// That error is about its quota or its login.
    pub is_unavailable: bool,
    pub open_tool_calls: u32,
    /// What it is waiting for permission to do.
    pub dialog: Option<String>,
    pub task: Option<RemoteTask>,
    /// Why it cannot be steered from GitHub, in its own words.
    pub remote_problem: Option<String>,
}

impl Summary {
    pub fn of(mut events: Tail) -> Summary {
        let mut summary = Summary::default();
        summary.catch_up(&mut events);
        summary
    }

    pub fn catch_up(&mut self, events: &mut Tail) {
        for line in events.new_lines() {
            let event: Value = serde_json::from_str(&line).unwrap_or_default();
            let data = &event["data"];
            match event["type"].as_str().unwrap_or_default() {
                "assistant.turn_start" => (self.error, self.is_unavailable, self.open_tool_calls) = (None, false, 0),
                "tool.execution_start" => self.open_tool_calls += 1,
                "tool.execution_complete" => self.open_tool_calls = self.open_tool_calls.saturating_sub(1),
                "assistant.message" => self.last_message = text(&data["content"]).or(self.last_message.take()),
                "session.error" => {
                    self.is_unavailable = matches!(
                        data["errorType"].as_str(),
                        Some("quota" | "rate_limit" | "authentication" | "authorization")
                    );
                    self.error = Some(error(data));
                }
                "permission.requested" => self.dialog = Some(gist(&data["permissionRequest"])),
                "permission.completed" | "abort" | "session.shutdown" => self.dialog = None,
                "session.info" if data["infoType"] == "remote" => {
                    self.task = data["url"].as_str().and_then(RemoteTask::at).or(self.task.take());
                }
                "session.warning" => {
                    let about_remote = text(&data["message"]).filter(|message| message.contains("--remote"));
                    self.remote_problem = about_remote.or(self.remote_problem.take());
                }
                _ => {}
            }
        }
    }
}

pub fn entry(line: &str) -> Option<Entry> {
    let event: Value = serde_json::from_str(line).ok()?;
    let data = &event["data"];
    Some(match event["type"].as_str()? {
        "user.message" => Entry::Prompt { text: text(&data["content"])? },
        "assistant.message" => Entry::Message { text: text(&data["content"])? },
        "tool.execution_start" => Entry::ToolCall { tool: text(&data["toolName"])?, text: gist(&data["arguments"]) },
        "tool.execution_complete" if data["success"] == true => {
            Entry::ToolResult { text: text(&data["result"]["content"])? }
        }
        "tool.execution_complete" => Entry::Error { text: text(&data["error"]["message"])? },
        "session.error" => Entry::Error { text: error(data) },
        _ => return None,
    })
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(String::from)
}

fn error(data: &Value) -> String {
    let kind = text(&data["errorType"]).unwrap_or_else(|| "unknown".into());
    format!("Copilot error ({kind}): {}", text(&data["message"]).unwrap_or_default())
}

/// The field that says most about a tool's arguments, or about a request for permission.
fn gist(details: &Value) -> String {
    let telling = ["command", "fullCommandText", "pattern", "path", "fileName", "url", "intention"];
    telling.into_iter().find_map(|field| text(&details[field])).unwrap_or_else(|| details.to_string())
}
