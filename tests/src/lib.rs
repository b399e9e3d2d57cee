//! Stand-in servers and small tools for the end-to-end tests.
//!
//! Everything here is synchronous, listens on loopback only, and panics on misuse, as suits a `#[test]` function.

mod bare;
pub mod chat;
pub mod fleet_load;
pub mod gitea;
pub mod github;
pub mod internet;
pub mod model;
pub mod page;
pub mod ports;
pub mod postgres;
pub mod real;
pub mod relay;
mod server;
pub mod tracker;
pub mod trackers;
pub mod wait;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning, so that a failing test reports its own panic and not a second one from a server.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn variables<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<(String, String)> {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
