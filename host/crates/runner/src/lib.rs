//! Starts agents and knows when they are gone.
//!
//! Each run has a folder and a shim: this same binary, detached, which holds the agent's pipes or terminal. Once it has
//! started, the daemon talks to it only through files, so it can die or be replaced, and adopt every run again.

mod claude;
mod codex;
pub mod copilot;
mod events;
mod folder;
mod hook;
mod inspect;
mod lease;
mod log;
mod processes;
mod runner;
pub mod shim;
mod spec;
mod tail;
mod terminal;
mod transcript;
mod usage;
mod watchdog;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use inspect::RunReport;
pub use processes::is_alive;
pub use runner::ShimRunner;
pub use terminal::Input;
pub use transcript::{Entry, Transcript};

/// The session's key, in an agent's environment.
pub const SESSION_VARIABLE: &str = "COPILOTD_SESSION";
/// The run's id, in an agent's environment. It also marks the run's processes.
pub const RUN_VARIABLE: &str = "COPILOTD_RUN";
/// The daemon's home folder, in the environment of agents in chat.
pub const CHAT_VARIABLE: &str = "COPILOTD_CHAT";
/// Where a command agent may write what it has used.
const USAGE_VARIABLE: &str = "COPILOTD_USAGE_FILE";

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
