//! What survives a restart: the database, and the mailbox of requests that have not reached it yet.
//!
//! Queries go through sqlx's `Any` driver and use only what SQLite and PostgreSQL share. What differs is in
//! `dialect.rs`. `bridge.rs` reads another program's SQLite file.

mod audit;
pub mod bridge;
mod chat;
mod connect;
mod copy;
mod dialect;
mod exchange;
mod imports;
pub mod mailbox;
mod members;
mod notices;
mod outbox;
mod overview;
mod polling;
mod sessions;
mod spending;
mod troubles;

use std::borrow::Cow;

pub use audit::{AgentCall, PermissionAnswer};
pub use chat::Record;
pub use connect::{SCHEMA_VERSION, Store};
pub use dialect::Location;
pub use exchange::Counters;
pub use members::{Heartbeat, LeaseKind, Member, Presence, Profile};
pub use notices::Notice;
pub use outbox::Outgoing;
pub use polling::{Position, SourceHealth};
pub use sessions::{Basis, Change, Decision, Event};
pub use spending::Spending;
pub use troubles::Trouble;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("it has schema version {0}, which needs a newer copilotd")]
    Newer(i64),
    #[error("another machine has changed a session first")]
    Overtaken,
    #[error("another daemon is using this one's name, `{0}`")]
    NameInUse(String),
    #[error("its table `{0}` is not empty")]
    NotEmpty(&'static str),
    #[error("its table `{0}` does not read back as it was written")]
    Differs(&'static str),
    #[error("it does not answer")]
    Silent,
    #[error("{}", .0.as_database_error().map_or(.0.to_string(), |refusal| refusal.message().into()))]
    Database(sqlx::Error),
    #[error("a stored record is damaged: {0}")]
    Document(serde_json::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> StoreError {
        if matches!(error, sqlx::Error::PoolTimedOut) { StoreError::Silent } else { StoreError::Database(error) }
    }
}

impl StoreError {
    /// For a server, which can be restarted or out of reach.
    pub fn may_pass(&self) -> bool {
        // SQL's classes for a lost connection, a transaction cut short, a standby, a shortage and an intervention.
        let is_passing =
            |code: Cow<str>| ["08", "25", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class));
        match self {
            StoreError::Database(sqlx::Error::Database(refusal)) => refusal.code().is_some_and(is_passing),
            StoreError::Database(
                sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) | sqlx::Error::BeginFailed,
            )
            | StoreError::Silent => true,
            _ => false,
        }
    }
}

/// PostgreSQL refuses NUL in text.
fn storable(text: &str) -> String {
    text.replace('\0', "")
}

fn document(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(StoreError::Document)
}

fn parse<T: serde::de::DeserializeOwned>(document: &str) -> Result<T> {
    serde_json::from_str(document).map_err(StoreError::Document)
}

fn parse_all<T: serde::de::DeserializeOwned>(documents: Vec<String>) -> Result<Vec<T>> {
    documents.iter().map(|document| parse(document)).collect()
}
