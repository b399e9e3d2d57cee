//! Wires the other crates into a running daemon, and answers the queries of its front ends.
//!
//! | To | See |
//! |---|---|
//! | Start, reload, find or stop the daemon | [`daemon`], beginning at [`daemon::serve`] |
//! | Read sessions, status and usage, for a command or a page | [`queries`] |
//! | Ask the daemon to change a session | [`requests`] |
//! | Serve the dashboard | [`dashboard`] |
//! | Answer a call from inside a run's sandbox | [`relay`] |
//! | Open an issue for an agent | [`tasks`] |
//! | Let agents reach a host | [`sandbox_lists`] |
//! | Check the setup | [`doctor`], [`folder_trust`] |
//! | Find, copy or back up the database | [`database`] |
//! | Keep logs, and update this program | [`logs`], [`update`] |
//!
//! Nothing here parses a command line or prints to a terminal. Results and [`Failure`]s are returned, and what users
//! are to be told on the way goes to a [`Reporter`].

pub mod clock;
pub mod daemon;
pub mod dashboard;
pub mod database;
pub mod doctor;
mod failure;
pub mod folder_trust;
pub mod github_app;
pub mod logs;
pub mod queries;
pub mod relay;
pub mod requests;
pub mod sandbox_lists;
pub mod tasks;
pub mod update;

pub use failure::{Context, Failure, Result};

/// Shows users what happens during an operation. The front end decides how.
pub trait Reporter: Sync {
    /// Part of the operation's result.
    fn say(&self, text: &str);
    /// A side effect, which must not mix with the result.
    fn note(&self, text: &str);
    fn warn(&self, text: &str);
}

/// Runs `work` on a new runtime.
pub fn block_on<T, E: Into<Failure>>(work: impl Future<Output = std::result::Result<T, E>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.context("the runtime could not start")?;
    let result = runtime.block_on(work);
    // Dropping the runtime would wait for a blocked thread, such as a hung name lookup.
    runtime.shutdown_background();
    result.map_err(E::into)
}
