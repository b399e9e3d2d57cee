//! The Codex CLI. It takes the prompt on standard input, prints its events, and names its conversation itself.

mod access;
mod events;

use std::io;
use std::time::SystemTime;

use async_trait::async_trait;
use copilotd_core::Launch;
use serde_json::Value;

use crate::events::printed_entries;
use crate::state_dir::AgentStateDir;
use crate::{
    AgentAccess, AgentDialect, AgentHarness, AgentInvocation, EventLog, EventSummary, RunContext, TranscriptEntry,
};

pub const STATE_FOLDER: &str = ".codex";
/// The second flag is how Codex is told that it is confined from outside. A login shell may reset the PATH.
const FLAGS: [&str; 3] = ["--json", "--dangerously-bypass-approvals-and-sandbox", "--config=allow_login_shell=false"];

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
        events::update_summary(summary, event)
    }

    fn entries(&self, line: String) -> Vec<TranscriptEntry> {
        printed_entries(line, events::entries)
    }

    fn record_renewal(&self, login: &mut Value, answer: &Value) {
        if answer["id_token"].is_string() {
            login["tokens"]["id_token"] = answer["id_token"].clone();
        }
        login["last_refresh"] = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().into();
    }
}
