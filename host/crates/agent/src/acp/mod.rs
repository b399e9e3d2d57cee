//! Agents that speak the Agent Client Protocol, version 1.
//!
//! The protocol's client is this program, in the sandbox with the agent. It takes the prompt on standard input and
//! prints events, so the rest of copilotd sees an agent like any other.

mod client;
mod connection;
mod event;
mod permission;
mod transcript;
mod usage;

use std::path::{Path, PathBuf};
use std::{fs, io};

use async_trait::async_trait;
pub use client::run;
use copilotd_core::{AgentPermissions, Launch};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::event::ClientEvent;
use crate::{
    AgentAccess, AgentDialect, AgentHarness, AgentInvocation, EventLog, EventSummary, RunContext, TranscriptEntry,
    command_access, copilot, gemini, opencode,
};

/// The hidden subcommand that calls [`run`], with the file of a [`ClientPlan`] and the agent's command line.
pub const SUBCOMMAND: &str = "acp-client";

pub(crate) struct AcpAgent;

/// The programs whose settings, keys and quirks are known, under whatever name the config gives them.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum KnownProgram {
    Copilot,
    Gemini,
    OpenCode,
}

/// What the client is to do in one run.
#[derive(Serialize, Deserialize)]
struct ClientPlan {
    program: Option<KnownProgram>,
    /// The agent's id for the conversation that is to go on.
    thread: Option<String>,
    model: Option<String>,
    /// Relative to the worktree.
    images: Vec<String>,
    permissions: AgentPermissions,
    usage_file: PathBuf,
}

impl KnownProgram {
    fn of(program: &str) -> Option<Self> {
        match Path::new(program).file_stem()?.to_str()? {
            copilot::PROGRAM => Some(Self::Copilot),
            gemini::PROGRAM => Some(Self::Gemini),
            opencode::PROGRAM => Some(Self::OpenCode),
            _ => None,
        }
    }

    /// Gemini CLI takes a cancelled turn out of its conversation, with all that it has done in it.
    fn remembers_cancelled_turns(self) -> bool {
        self != Self::Gemini
    }
}

#[async_trait]
impl AgentHarness for AcpAgent {
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
        let mut args = launch.agent.args().to_vec();
        let program = KnownProgram::of(launch.agent.program());
        let access = match program {
            Some(KnownProgram::Copilot) => copilot::configure_for_acp(launch, context, &mut args).await?,
            Some(KnownProgram::Gemini) => gemini::configure(launch, context, &mut args)?,
            Some(KnownProgram::OpenCode) => opencode::configure(launch, context)?,
            None if context.home.is_some() => command_access(&launch.sandbox)?,
            None => AgentAccess::default(),
        };
        let plan = ClientPlan {
            program,
            thread: context.thread.clone(),
            model: launch.model.clone(),
            images: launch.images.clone(),
            permissions: launch.permissions,
            usage_file: context.usage_file.clone(),
        };
        let file = context.input_folder.join("acp.json");
        fs::write(&file, serde_json::to_vec(&plan)?)?;
        Ok(AgentInvocation {
            args,
            client: Some(vec![SUBCOMMAND.into(), file.display().to_string()]),
            events: Some(EventLog::printed(context, AgentDialect::Acp)),
            begins_conversation: plan.thread.is_none(),
            access,
            ..AgentInvocation::default()
        })
    }

    fn update_summary(&self, summary: &mut EventSummary, event: &Value) {
        match ClientEvent::deserialize(event) {
            Ok(ClientEvent::Thread { id }) => summary.thread = Some(id),
            Ok(ClientEvent::Message { text }) => summary.last_message = Some(text),
            Ok(ClientEvent::Alive { open_tool_calls }) => summary.open_tool_calls = open_tool_calls,
            Ok(ClientEvent::Failed { text }) => summary.error = Some(text),
            Ok(ClientEvent::AccountRefused) => summary.is_unavailable = true,
            Ok(ClientEvent::ConversationLost { .. }) => summary.is_conversation_lost = true,
            _ => {}
        }
    }

    fn entries(&self, event: &Value) -> Vec<TranscriptEntry> {
        vec![match ClientEvent::deserialize(event) {
            Ok(ClientEvent::Prompt { text }) => TranscriptEntry::Prompt { text },
            Ok(ClientEvent::Message { text }) => TranscriptEntry::Message { text },
            Ok(ClientEvent::ToolCall { tool, text }) => TranscriptEntry::ToolCall { tool, text },
            Ok(ClientEvent::ToolResult { text }) => TranscriptEntry::ToolResult { text },
            Ok(
                ClientEvent::ToolError { text } | ClientEvent::Failed { text } | ClientEvent::ConversationLost { text },
            ) => TranscriptEntry::Error { text },
            Ok(ClientEvent::Thread { .. } | ClientEvent::Alive { .. } | ClientEvent::AccountRefused) => {
                return Vec::new();
            }
            Err(_) => TranscriptEntry::Output { text: event.to_string() },
        }]
    }
}
