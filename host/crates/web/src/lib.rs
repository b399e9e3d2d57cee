//! What the daemon serves over HTTP.

mod server;
mod webhooks;

pub use webhooks::{Inbox, Sender};
