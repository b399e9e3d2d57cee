//! The Codex CLI. It takes the prompt on standard input, prints its events, and names its conversation itself.

mod access;
mod limits;

use std::io;
use std::time::SystemTime;

pub use access::provider_variables;
use async_trait::async_trait;
use copilotd_core::Launch;
use serde_json::Value;

use crate::events::{sum, text};
use crate::state_dir::AgentStateDir;
use crate::{
    AgentAccess, AgentDialect, AgentHarness, AgentInvocation, ConversationFolder, EventLog, EventSummary, FileTail,
    RunContext, TranscriptEntry,
};

pub const STATE_FOLDER: &str = ".codex";
const FOLDER_VARIABLE: &str = "CODEX_HOME";
/// The second flag is how Codex is told that it is confined from outside. A login shell may reset the PATH.
const FLAGS: [&str; 3] = ["--json", "--dangerously-bypass-approvals-and-sandbox", "--config=allow_login_shell=false"];
const TOKEN_FIELDS: [&str; 2] = ["input_tokens", "output_tokens"];
const CONVERSATIONS: &str = "sessions";

pub struct Codex;

#[async_trait]
impl AgentHarness for Codex {
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
        let state = AgentStateDir::new(context, STATE_FOLDER, FOLDER_VARIABLE);
        let mut thread = context.thread.clone();
        if let Some(ending) = thread.as_ref().map(|thread| format!("{thread}.jsonl")) {
            // A name that a confined agent printed must not fetch one of the operator's own conversations.
            if context.is_thread_from_outside {
                state.import_conversation(CONVERSATIONS, &ending)?;
            }
            thread.take_if(|_| !state.has_conversation(CONVERSATIONS, &ending));
        }
        let (mut args, begins_conversation) = (vec!["exec".into()], thread.is_none());
        let conversations = Some(state.conversations(CONVERSATIONS));
        args.extend(thread.as_ref().map(|_| "resume".into()));
        args.extend(FLAGS.map(String::from));
        args.extend(launch.model.as_ref().map(|model| format!("--model={model}")));
        Ok(AgentInvocation {
            args: args.into_iter().chain(["--".into()]).chain(thread).chain(["-".into()]).collect(),
            events: Some(EventLog { conversations, ..EventLog::printed(context, AgentDialect::Codex) }),
            begins_conversation,
            reports_totals: true,
            access: if context.home.is_some() { access::configure(&state)? } else { AgentAccess::default() },
            ..AgentInvocation::default()
        })
    }

    fn update_summary(&self, summary: &mut EventSummary, event: &Value) {
        let item = &event["item"];
        match (event["type"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or_default()) {
            ("thread.started", _) => summary.thread = text(&event["thread_id"]),
            ("turn.completed", _) => summary.tokens = Some(sum(&event["usage"], &TOKEN_FIELDS)),
            ("turn.failed", _) => {
                let why = error(event);
                (summary.is_unavailable, summary.resets_at) = (limits::is_about_account(&why), limits::reset_in(&why));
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

    /// Each sub-agent has a file of its own, whose first line names the thread that began it all.
    fn stored_tokens(&self, folder: &ConversationFolder, thread: &str) -> Option<u64> {
        // A file's name ends in its thread's id, and later threads have greater ids.
        let is_as_new = |name: &str| {
            let stem = name.strip_suffix(".jsonl").unwrap_or_default();
            stem.get(stem.len().saturating_sub(thread.len())..).is_some_and(|id| id >= thread)
        };
        let total = |mut file: FileTail| {
            let mut lines = file.new_lines();
            serde_json::from_str(&lines.next()?)
                .ok()
                .filter(|first: &Value| first["payload"]["session_id"] == thread)?;
            let counts = lines.filter(|line| line.contains(r#""total_token_usage""#));
            let counts = counts.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
            counts.map(|line| sum(&line["payload"]["info"]["total_token_usage"], &TOKEN_FIELDS)).max()
        };
        folder.files(is_as_new).into_iter().filter_map(total).reduce(u64::saturating_add)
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
