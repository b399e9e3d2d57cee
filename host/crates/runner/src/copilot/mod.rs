//! The GitHub Copilot CLI.
//!
//! It exits with 0 when it is killed or denied its tools, and its screen never rests. So what happened is read from its
//! event log.

mod conversations;
pub(crate) mod events;
pub(crate) mod invocation;
mod probe;
pub mod reminder;
mod server;
pub(crate) mod task;
pub mod trust;

use std::env;
use std::path::PathBuf;

pub use conversations::find_named;
pub use probe::{CONNECTS_SINCE, Login, login, version};
pub use server::{Incoming, Server};
pub use task::RemoteTask;

pub const PROGRAM: &str = "copilot";

pub const LOGIN_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];

pub fn home() -> PathBuf {
    let named = env::var_os("COPILOT_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    named.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".copilot"))
}

fn conversations_folder() -> PathBuf {
    home().join("session-state")
}
