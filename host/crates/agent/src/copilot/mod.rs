//! The GitHub Copilot CLI.
//!
//! It exits with 0 when it is killed or denied its tools, and its screen never rests. So what happened is read from its
//! event log.

mod access;
mod conversations;
mod events;
mod invocation;
mod probe;
mod server;
pub mod stop_hook;
mod task;
pub mod trust;

use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
pub use conversations::find_named;
use copilotd_core::Launch;
pub use probe::{CONNECTS_SINCE, Login, login, version};
use serde_json::Value;
pub use server::{Incoming, Server};
pub use task::RemoteTask;

use crate::access::variable;
use crate::state::operators_folder;
use crate::{Entry, Harness, Invocation, Site, Summary};

pub const PROGRAM: &str = "copilot";
/// In the order in which it looks at them.
pub const LOGIN_VARIABLES: [&str; 3] = ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
pub(crate) const STATE_FOLDER: &str = ".copilot";
const CONVERSATIONS: &str = "session-state";

pub(crate) struct Copilot;

#[async_trait]
impl Harness for Copilot {
    async fn invoke(&self, launch: &Launch, site: &Site) -> io::Result<Invocation> {
        invocation::prepare(launch, site).await
    }

    fn take_in(&self, summary: &mut Summary, event: &Value) {
        events::take_in(summary, event)
    }

    fn entries(&self, line: String) -> Vec<Entry> {
        serde_json::from_str(&line).ok().and_then(|event| events::entry(&event)).into_iter().collect()
    }
}

/// The operator's.
pub fn home() -> PathBuf {
    operators_folder(STATE_FOLDER, "COPILOT_HOME")
}

/// The variable that it would log in with, and its token. It takes no classic one.
fn login_variable() -> Option<(&'static str, String)> {
    LOGIN_VARIABLES
        .into_iter()
        .find_map(|name| Some((name, variable(name).filter(|token| !token.starts_with("ghp_"))?)))
}
