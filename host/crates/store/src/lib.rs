//! What survives a restart: the database, and the mailbox of requests that have not reached it yet.
//!
//! Queries go through sqlx's `Any` driver and use only what SQLite and PostgreSQL share. What is particular to SQLite
//! is in `connect.rs`, and in `bridge.rs`, which reads another program's file.

mod audit;
pub mod bridge;
mod chat;
mod connect;
mod imports;
pub mod mailbox;
mod notices;
mod outbox;
mod overview;
mod polling;
mod sessions;
mod spending;
mod troubles;

pub use audit::{AgentCall, PermissionAnswer};
pub use chat::Record;
pub use connect::{SCHEMA_VERSION, Store};
pub use notices::Notice;
pub use outbox::Outgoing;
pub use polling::{Position, SourceHealth};
pub use sessions::{Change, Decision, Event};
pub use spending::Spending;
pub use troubles::Trouble;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("it has schema version {0}, which needs a newer copilotd")]
    Newer(i64),
    #[error("{0}")]
    Database(sqlx::Error),
    #[error("a stored record is damaged: {0}")]
    Document(serde_json::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> StoreError {
        StoreError::Database(error)
    }
}

/// PostgreSQL refuses NUL in text.
fn storable(text: &str) -> String {
    text.replace('\0', "")
}

fn parse_all<T: serde::de::DeserializeOwned>(documents: Vec<String>) -> Result<Vec<T>> {
    documents.into_iter().map(|document| serde_json::from_str(&document).map_err(StoreError::Document)).collect()
}
