//! Claude Code. It takes the prompt on standard input, and prints its events.

mod access;
mod events;

use std::io;
use std::time::SystemTime;

use async_trait::async_trait;
use copilotd_core::{Launch, Permissions, Timestamp};
use serde_json::Value;

use crate::events::printed_entries;
use crate::state::{State, operators_folder};
use crate::{Access, Dialect, Entry, Events, Harness, Invocation, Site, Summary};

pub const STATE_FOLDER: &str = ".claude";
const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

pub struct Claude;

#[async_trait]
impl Harness for Claude {
    async fn invoke(&self, launch: &Launch, site: &Site) -> io::Result<Invocation> {
        let (Permissions { all_tools, all_urls, yolo }, is_confined) = (launch.permissions, site.home.is_some());
        let flags = [
            (true, "--print --output-format=stream-json --verbose"),
            // Its questions belong on the subject, where someone will see them.
            (true, "--disallowedTools=AskUserQuestion"),
            (yolo, "--permission-mode=bypassPermissions"),
            (!yolo && all_tools, "--permission-mode=acceptEdits --allowedTools=Bash"),
            (!yolo && !all_tools, "--permission-mode=dontAsk --allowedTools=Bash(copilotd:*)"),
            // The sandbox decides which paths it gets.
            (!yolo && all_tools && is_confined, "--allowedTools=Read,Edit,Write"),
            (all_urls, "--allowedTools=WebFetch,WebSearch"),
            (launch.is_foreign(), "--setting-sources=user --strict-mcp-config"),
        ];
        let flags = flags.into_iter().filter(|(is_wanted, _)| *is_wanted).flat_map(|(_, flags)| flags.split(' '));
        let state = State::new(site, STATE_FOLDER, operators_folder(STATE_FOLDER, FOLDER_VARIABLE));
        // Each of the two fails where the other is needed.
        let exists = state.take_up_conversation("projects", &format!("{}.jsonl", launch.conversation))?;
        let conversation = format!("--{}={}", if exists { "resume" } else { "session-id" }, launch.conversation);
        let model = launch.model.as_ref().map(|model| format!("--model={model}"));
        Ok(Invocation {
            args: flags.map(String::from).chain([conversation]).chain(model).collect(),
            events: Some(Events::printed(site, Dialect::Claude)),
            access: match &site.home {
                Some(home) => access::furnish(&state, &home.join(STATE_FOLDER)).await?,
                None => Access::default(),
            },
            ..Invocation::default()
        })
    }

    fn take_in(&self, summary: &mut Summary, event: &Value) {
        events::take_in(summary, event)
    }

    fn entries(&self, line: String) -> Vec<Entry> {
        printed_entries(line, events::entries)
    }

    fn note_renewal(&self, login: &mut Value, answer: &Value) {
        if let Some(seconds) = answer["expires_in"].as_i64() {
            login["claudeAiOauth"]["expiresAt"] = (Timestamp::from(SystemTime::now()).0 + seconds * 1000).into();
        }
    }
}
