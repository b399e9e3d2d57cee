//! Starts agents in their sandbox, and knows when they are gone.
//!
//! Each run has a folder and a shim: this same binary, detached, which stays outside the sandbox. The shim holds the
//! agent's pipes or terminal, its keys, its proxy and its socket. After the start the daemon talks to a shim only
//! through files, so the daemon can die or be replaced, and then adopt every run again.

mod boundary;
mod folder;
mod hook;
mod inspect;
mod lease;
mod log;
mod notify;
mod proxy;
mod reminder;
mod runner;
mod sandbox_folders;
pub mod shim;
pub mod socket;
mod spec;
mod terminal;
mod trial;
mod usage;
mod watchdog;

pub use copilotd_system::processes::RUN_VARIABLE;
pub use inspect::{RunIdentity, RunReport, Transcript};
pub use proxy::{ProxyRefusal, ProxyTarget, is_route};
pub use runner::{ShimRunner, check_disk};
pub use spec::RunRole;
pub use terminal::TerminalInput;

/// The session's key, in an agent's environment.
pub const SESSION_VARIABLE: &str = "COPILOTD_SESSION";
/// The daemon's home folder, in the environment of agents in chat.
pub const CHAT_VARIABLE: &str = "COPILOTD_CHAT";
/// Where a command agent may write what it has used.
const USAGE_VARIABLE: &str = "COPILOTD_USAGE_FILE";
