//! What survives a restart: the database, and the mailbox of requests that have not reached it yet.
//!
//! Queries go through sqlx's `Any` driver and use only what SQLite and PostgreSQL share. What differs is in
//! `dialect.rs`. `bridge.rs` reads another program's SQLite file.

mod audit;
pub mod bridge;
mod chat;
mod command_windows;
mod commit;
mod connect;
mod copy;
mod deletions;
mod dialect;
mod driver;
mod fleet;
mod imports;
pub mod mailbox;
mod members;
mod notifications;
mod outbox;
mod outcomes;
mod polling;
mod schedules;
mod session_record;
mod sessions;
mod spending;
mod timeline;
mod troubles;

use std::borrow::Cow;

pub use audit::{AgentCall, PermissionAnswer};
pub use chat::ChatRecord;
pub use commit::{Precondition, RequestVerdict, SessionChange};
pub use connect::{SCHEMA_VERSION, Store};
pub use dialect::DatabaseLocation;
pub use fleet::{ChangeCounters, StrayReport};
pub use members::{Heartbeat, LeaseKind, MemberPresence, MemberProfile, MemberRecord};
pub use outbox::{ChatNotice, OutboxEntry};
pub use polling::{PollPosition, SourceHealth};
pub use schedules::{ScheduleRecord, TurnStage};
pub use sessions::DamagedSession;
pub use spending::{SPENDING_DAYS, SpendRecord};
pub use timeline::TimelineEntry;
pub use troubles::Trouble;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("it has schema version {0}, which needs a newer copilotd")]
    Newer(i64),
    #[error("another machine has changed a session first")]
    Conflict,
    #[error("another daemon is using this one's name, `{0}`")]
    NameInUse(String),
    #[error("its table `{0}` is not empty")]
    NotEmpty(&'static str),
    #[error("its table `{0}` does not read back as it was written")]
    Differs(&'static str),
    #[error("it does not answer")]
    Timeout,
    #[error("{}", .0.as_database_error().map_or(.0.to_string(), |refusal| refusal.message().into()))]
    Database(sqlx::Error),
    #[error("a stored record is damaged: {0}")]
    Document(serde_json::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> StoreError {
        if matches!(error, sqlx::Error::PoolTimedOut) { StoreError::Timeout } else { StoreError::Database(error) }
    }
}

impl StoreError {
    /// Whether a write failed for lack of room on this machine.
    pub fn is_full(&self) -> bool {
        const SQLITE_FULL: &str = "13";
        match self {
            StoreError::Database(sqlx::Error::Database(refusal)) => refusal.code().as_deref() == Some(SQLITE_FULL),
            StoreError::Io(error) => error.kind() == std::io::ErrorKind::StorageFull,
            _ => false,
        }
    }

    /// Whether the error may go away by itself, as when a server is restarted or out of reach.
    pub fn is_transient(&self) -> bool {
        use sqlx::Error::{BeginFailed, Io, Protocol, Tls};
        // SQL's classes for a lost connection, a transaction cut short, a standby, a shortage and an intervention.
        let is_transient =
            |code: Cow<str>| ["08", "25", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class));
        match self {
            StoreError::Database(sqlx::Error::Database(refusal)) => refusal.code().is_some_and(is_transient),
            StoreError::Database(Io(_) | Tls(_) | Protocol(_) | BeginFailed) | StoreError::Timeout => true,
            _ => false,
        }
    }
}

/// PostgreSQL refuses NUL in text.
fn without_nul(text: &str) -> String {
    text.replace('\0', "")
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(StoreError::Document)
}

fn from_json<T: serde::de::DeserializeOwned>(document: &str) -> Result<T> {
    serde_json::from_str(document).map_err(StoreError::Document)
}

/// For records that the daemon can make again, so that a damaged one is simply left out.
fn readable<T: serde::de::DeserializeOwned>(documents: Vec<String>) -> Vec<T> {
    documents.iter().filter_map(|document| from_json(document).ok()).collect()
}
