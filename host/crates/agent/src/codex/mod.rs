//! The Codex CLI. It takes the prompt on standard input, prints its events, and names its conversation itself.

mod access;

use std::io;
use std::time::SystemTime;

use async_trait::async_trait;
use copilotd_core::Launch;
use serde_json::Value;

use crate::events::{sum, text};
use crate::state_dir::AgentStateDir;
use crate::{
    AgentAccess, AgentDialect, AgentHarness, AgentInvocation, EventLog, EventSummary, RunContext, TranscriptEntry,
};

pub const STATE_FOLDER: &str = ".codex";
/// The second flag is how Codex is told that it is confined from outside. A login shell may reset the PATH.
const FLAGS: [&str; 3] = ["--json", "--dangerously-bypass-approvals-and-sandbox", "--config=allow_login_shell=false"];
/// Codex's errors have no kind, only a message.
const SIGNS_OF_UNAVAILABILITY: [&str; 5] =
    ["401 unauthorized", "429 too many", "usage limit", "quota exceeded", "sign in again"];

pub struct Codex;

#[async_trait]
impl AgentHarness for Codex {
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
        let state = AgentStateDir::new(context, STATE_FOLDER, "CODEX_HOME");
        let mut thread = context.thread.clone();
        if let Some(ending) = thread.as_ref().map(|thread| format!("{thread}.jsonl")) {
            // A name that a confined agent printed must not fetch one of the operator's own conversations.
            if context.is_thread_from_outside {
                state.import_conversation("sessions", &ending)?;
            }
            thread.take_if(|_| !state.has_conversation("sessions", &ending));
        }
        let mut args = vec!["exec".into()];
        args.extend(thread.as_ref().map(|_| "resume".into()));
        args.extend(FLAGS.map(String::from));
        args.extend(launch.model.as_ref().map(|model| format!("--model={model}")));
        Ok(AgentInvocation {
            args: args.into_iter().chain(["--".into()]).chain(thread).chain(["-".into()]).collect(),
            events: Some(EventLog::printed(context, AgentDialect::Codex)),
            reports_totals: true,
            access: if context.home.is_some() { access::configure(&state)? } else { AgentAccess::default() },
            ..AgentInvocation::default()
        })
    }

    fn update_summary(&self, summary: &mut EventSummary, event: &Value) {
        let item = &event["item"];
        match (event["type"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or_default()) {
            ("thread.started", _) => summary.thread = text(&event["thread_id"]),
            ("turn.completed", _) => summary.tokens = Some(sum(&event["usage"], &["input_tokens", "output_tokens"])),
            ("turn.failed", _) => {
                let why = error(event);
                summary.is_unavailable = SIGNS_OF_UNAVAILABILITY.iter().any(|sign| why.to_lowercase().contains(sign));
                summary.error = Some(why);
            }
            ("item.completed", "agent_message") => summary.note_message(&item["text"]),
            ("item.started", "command_execution" | "mcp_tool_call") => summary.open_tool_calls += 1,
            ("item.completed", "command_execution" | "mcp_tool_call") => {
                summary.open_tool_calls = summary.open_tool_calls.saturating_sub(1);
            }
            _ => {}
        }
    }

    fn entries(&self, event: &Value) -> Vec<TranscriptEntry> {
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

    fn record_renewal(&self, login: &mut Value, answer: &Value) {
        if answer["id_token"].is_string() {
            login["tokens"]["id_token"] = answer["id_token"].clone();
        }
        login["last_refresh"] = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().into();
    }
}

fn error(event: &Value) -> String {
    format!("Codex error: {}", text(&event["error"]["message"]).unwrap_or_default())
}
