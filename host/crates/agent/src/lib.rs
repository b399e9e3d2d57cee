//! What differs between agents: how each is started, what its events say, what it has used, and how it reaches its
//! model.

mod access;
pub mod acp;
mod claude;
mod codex;
mod command;
pub mod copilot;
mod events;
mod gemini;
mod hooks;
mod login;
mod opencode;
mod providers;
mod state_dir;
mod tail;

use std::io;
use std::path::PathBuf;

pub use access::{AgentAccess, ApiKey, ModelEndpoint, ModelRoute, RouteGuard};
use async_trait::async_trait;
pub use codex::provider_variables;
pub use command::command_access;
pub use copilot::RemoteTask;
use copilotd_core::{AgentKind, Launch};
pub use events::{AgentDialect, EventLog, EventSummary, TranscriptEntry, UsageTotals};
pub use hooks::{AgentHook, HookInput};
pub use login::StoredLogin;
use serde_json::Value;
pub use state_dir::ConversationFolder;
pub use tail::FileTail;

/// Where the presets keep their conversations in a home folder.
pub const STATE_FOLDERS: [&str; 4] =
    [copilot::STATE_FOLDER, claude::STATE_FOLDER, codex::STATE_FOLDER, gemini::STATE_FOLDER];

/// How the names of the variables begin that hold the presets' settings and logins.
pub const VARIABLE_PREFIXES: [&str; 9] =
    ["COPILOT_", "CLAUDE_", "ANTHROPIC_", "CODEX_", "OPENAI_", "GEMINI_", "GOOGLE_GEMINI_", "OPENCODE_", "OPENROUTER_"];

/// All that copilotd must know about one kind of agent.
#[async_trait]
pub trait AgentHarness: Sync {
    /// Writes the files that the run needs, and says how to start it.
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation>;

    /// Updates `summary` with one of the agent's events.
    fn update_summary(&self, _summary: &mut EventSummary, _event: &Value) {}

    /// What one of the agent's events adds to the transcript.
    fn entries(&self, _event: &Value) -> Vec<TranscriptEntry> {
        Vec::new()
    }

    /// The tokens of a conversation and of its sub-agents, going by the files in which the agent keeps them.
    fn stored_tokens(&self, _folder: &ConversationFolder, _thread: &str) -> Option<u64> {
        None
    }

    /// Stores what the agent keeps of a renewal's response, beside the two tokens, in its login file.
    fn record_renewal(&self, _login: &mut Value, _answer: &Value) {}
}

/// The paths that a run has been given, and what it takes over from earlier runs.
pub struct RunContext {
    /// The folder for files that the agent is to read.
    pub input_folder: PathBuf,
    /// The folder for files that the agent writes.
    pub output_folder: PathBuf,
    /// The file that gets what the agent prints.
    pub log: PathBuf,
    pub usage_file: PathBuf,
    /// The session's private home folder. `None` with the sandbox off.
    pub home: Option<PathBuf>,
    /// The conversation's id, if the agent chose it in an earlier run.
    pub thread: Option<String>,
    /// True if the run that chose `thread` was not confined.
    pub is_thread_from_outside: bool,
}

/// How to start an agent for one run.
#[derive(Default)]
pub struct AgentInvocation {
    pub args: Vec<String>,
    /// The arguments with which copilotd itself starts the agent and talks to it, if it does.
    pub client: Option<Vec<String>>,
    pub needs_terminal: bool,
    /// Why the agent is not run as the rule asks.
    pub note: Option<String>,
    pub events: Option<EventLog>,
    /// True if the agent reports the usage of the whole conversation, and not of this run alone.
    pub reports_totals: bool,
    /// True if the agent has no such conversation, and would begin it.
    pub begins_conversation: bool,
    pub access: AgentAccess,
}

pub fn harness(agent: &AgentKind) -> &'static dyn AgentHarness {
    match agent {
        AgentKind::Copilot => &copilot::Copilot,
        AgentKind::Claude => &claude::Claude,
        AgentKind::Codex => &codex::Codex,
        AgentKind::Acp { .. } => &acp::AcpAgent,
        AgentKind::Command { .. } => &command::CommandAgent,
    }
}
