//! What differs between agents: how each is started, what its events say, what it has used, and how it reaches its model.

mod access;
mod claude;
mod codex;
mod command;
pub mod copilot;
mod events;
mod login;
mod providers;
mod state;
mod tail;
mod usage;

use std::io;
use std::path::PathBuf;

pub use access::{Access, Endpoint, Guard, Key, Route};
use async_trait::async_trait;
pub use command::command_access;
pub use copilot::RemoteTask;
use copilotd_core::{Agent, Launch};
pub use events::{Dialect, Entry, Events, Stop, Summary};
pub use login::StoredLogin;
use serde_json::Value;
pub use tail::Tail;
pub use usage::Totals;

/// Where the presets keep their conversations in a home folder.
pub const STATE_FOLDERS: [&str; 3] = [copilot::STATE_FOLDER, claude::STATE_FOLDER, codex::STATE_FOLDER];

/// One kind of agent.
#[async_trait]
pub trait Harness: Sync {
    /// Writes the files that the run needs, and says how to start it.
    async fn invoke(&self, launch: &Launch, site: &Site) -> io::Result<Invocation>;

    /// Brings `summary` up to date with one of its events.
    fn take_in(&self, _summary: &mut Summary, _event: &Value) {}

    /// What a line of its events or its output adds to the transcript.
    fn entries(&self, line: String) -> Vec<Entry> {
        vec![Entry::Output { text: line }]
    }

    /// Notes in its login file what it keeps of a renewal, beside the two tokens.
    fn note_renewal(&self, _login: &mut Value, _answer: &Value) {}
}

/// The places that a run has been given.
pub struct Site {
    /// For files that the agent is to read.
    pub given: PathBuf,
    /// For those that it writes.
    pub output: PathBuf,
    /// Gets what it prints.
    pub log: PathBuf,
    pub usage_file: PathBuf,
    /// The session's private home folder. `None` with the sandbox off.
    pub home: Option<PathBuf>,
    /// The conversation's name, where the agent has chosen that in an earlier run.
    pub thread: Option<String>,
    /// That run was not confined.
    pub is_thread_from_outside: bool,
}

#[derive(Default)]
pub struct Invocation {
    pub args: Vec<String>,
    pub needs_terminal: bool,
    /// Why it is not run as the rule asks.
    pub note: Option<String>,
    pub events: Option<Events>,
    /// What it reports as used is for the whole conversation.
    pub reports_totals: bool,
    pub access: Access,
}

pub fn harness(agent: &Agent) -> &'static dyn Harness {
    match agent {
        Agent::Copilot => &copilot::Copilot,
        Agent::Claude => &claude::Claude,
        Agent::Codex => &codex::Codex,
        Agent::Command { .. } => &command::Command,
    }
}
