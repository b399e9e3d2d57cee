//! Small helpers that every layer uses.

use std::time::SystemTime;

use copilotd_core::Timestamp;
use tokio::task::JoinHandle;
use tracing::Instrument;

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// An id that people type.
pub fn short_id() -> String {
    new_id()[..6].into()
}

/// A failing database must not end the conversations that are under way.
pub fn ok_or_log<T>(result: copilotd_store::Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::error!("the chat cannot use the database: {error}")).ok()
}

/// Untrusted text as Markdown inline code, which the text cannot break out of.
pub fn code(text: &str) -> String {
    format!("`{}`", copilotd_core::text::one_line(text, 300).replace('`', "'"))
}

/// Spawns a task whose log lines carry the current bot and channel.
pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(task.in_current_span())
}
