//! What the daemon serves over HTTP.

pub mod dashboard;
mod server;
mod webhooks;

pub use webhooks::{Inbox, Sender};
