//! The GitHub Copilot CLI.
//!
//! Copilot exits with 0 when it is killed or denied its tools, and its screen never rests. So what happened is read
//! from its event log.

mod access;
mod conversations;
mod events;
mod invocation;
mod query;
mod server;
pub mod stop_hook;
mod task;
pub mod trust;

use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
pub use conversations::find_named;
use copilotd_core::Launch;
pub use query::{CONNECTS_SINCE, LoginStatus, login, version};
use serde_json::Value;
pub use server::{CopilotMessage, CopilotServer};
pub use task::RemoteTask;

use crate::access::variable;
use crate::state_dir::operator_folder;
use crate::{AgentHarness, AgentInvocation, EventSummary, RunContext, TranscriptEntry};

pub const PROGRAM: &str = "copilot";
/// Copilot's login variables, in the order in which it tries them.
pub const LOGIN_VARIABLES: [&str; 3] = ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
pub(crate) const STATE_FOLDER: &str = ".copilot";
const FOLDER_VARIABLE: &str = "COPILOT_HOME";
const CONVERSATIONS: &str = "session-state";

pub(crate) struct Copilot;

#[async_trait]
impl AgentHarness for Copilot {
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
        invocation::prepare(launch, context).await
    }

    fn update_summary(&self, summary: &mut EventSummary, event: &Value) {
        events::update_summary(summary, event)
    }

    fn entries(&self, line: String) -> Vec<TranscriptEntry> {
        serde_json::from_str(&line).ok().and_then(|event| events::entry(&event)).into_iter().collect()
    }
}

/// The operator's own Copilot folder.
pub fn home() -> PathBuf {
    operator_folder(STATE_FOLDER, FOLDER_VARIABLE)
}

/// The variable that Copilot would log in with, and its token. Copilot takes no classic token.
fn login_variable() -> Option<(&'static str, String)> {
    LOGIN_VARIABLES
        .into_iter()
        .find_map(|name| Some((name, variable(name).filter(|token| !token.starts_with("ghp_"))?)))
}
