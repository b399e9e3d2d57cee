//! Starts agents in their sandbox, and knows when they are gone.
//!
//! Each run has a folder and a shim: this same binary, detached, which stays outside the sandbox. It holds the agent's
//! pipes or terminal, its keys, its proxy and its socket. Once it has started, the daemon talks to it only through files,
//! so it can die or be replaced, and adopt every run again.

mod boundary;
mod folder;
mod hook;
mod inspect;
mod lease;
mod log;
mod private;
mod proxy;
mod reminder;
mod runner;
pub mod shim;
pub mod socket;
mod spec;
mod terminal;
mod transcript;
mod trial;
mod usage;
mod watchdog;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use copilotd_system::processes::RUN_VARIABLE;
pub use inspect::{Identity, RunReport};
pub use proxy::Refusal;
pub use runner::ShimRunner;
pub use spec::Role;
pub use terminal::Input;
pub use transcript::Transcript;

/// The session's key, in an agent's environment.
pub const SESSION_VARIABLE: &str = "COPILOTD_SESSION";
/// The daemon's home folder, in the environment of agents in chat.
pub const CHAT_VARIABLE: &str = "COPILOTD_CHAT";
/// Where a command agent may write what it has used.
const USAGE_VARIABLE: &str = "COPILOTD_USAGE_FILE";

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
