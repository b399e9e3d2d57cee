//! Claude Code. It takes the prompt on standard input, and prints its events.

mod access;
mod events;

use std::io;
use std::time::SystemTime;

use async_trait::async_trait;
use copilotd_core::{AgentPermissions, Launch, Timestamp};
use serde_json::Value;

use crate::events::printed_entries;
use crate::state_dir::AgentStateDir;
use crate::{AgentDialect, AgentHarness, AgentInvocation, EventLog, EventSummary, RunContext, TranscriptEntry};

pub const STATE_FOLDER: &str = ".claude";
const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

pub struct Claude;

#[async_trait]
impl AgentHarness for Claude {
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
        let (AgentPermissions { all_tools, all_urls, yolo }, is_confined) =
            (launch.permissions, context.home.is_some());
        let flags = [
            (true, "--print --output-format=stream-json --verbose"),
            // The agent's questions belong on the subject, where someone will see them.
            (true, "--disallowedTools=AskUserQuestion"),
            (yolo, "--permission-mode=bypassPermissions"),
            (!yolo && all_tools, "--permission-mode=acceptEdits --allowedTools=Bash"),
            (!yolo && !all_tools, "--permission-mode=dontAsk --allowedTools=Bash(copilotd:*)"),
            // The sandbox decides which paths the agent gets.
            (!yolo && all_tools && is_confined, "--allowedTools=Read,Edit,Write"),
            (all_urls, "--allowedTools=WebFetch,WebSearch"),
            (launch.is_from_fork(), "--setting-sources=user --strict-mcp-config"),
        ];
        let flags = flags.into_iter().filter(|(is_wanted, _)| *is_wanted).flat_map(|(_, flags)| flags.split(' '));
        let state = AgentStateDir::new(context, STATE_FOLDER, FOLDER_VARIABLE);
        // `--resume` fails for a new conversation, and `--session-id` for one that exists.
        let exists = state.import_conversation("projects", &format!("{}.jsonl", launch.conversation))?;
        let conversation = format!("--{}={}", if exists { "resume" } else { "session-id" }, launch.conversation);
        let model = launch.model.as_ref().map(|model| format!("--model={model}"));
        Ok(AgentInvocation {
            args: flags.map(String::from).chain([conversation]).chain(model).collect(),
            events: Some(EventLog::printed(context, AgentDialect::Claude)),
            access: access::configure(&state).await?,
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
        if let Some(seconds) = answer["expires_in"].as_i64() {
            login["claudeAiOauth"]["expiresAt"] = (Timestamp::from(SystemTime::now()).0 + seconds * 1000).into();
        }
    }
}
