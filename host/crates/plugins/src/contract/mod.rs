//! What the daemon relies on in a plugin of each kind, checked without a daemon.

mod chat;
mod policies;
mod source;

pub use chat::chat;
pub use policies::{branch, trust};
use serde::Serialize;
pub use source::{Sample, source};

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Serialize)]
#[serde(tag = "outcome", content = "detail", rename_all = "camelCase")]
pub enum Outcome {
    /// With what was seen.
    Passed(String),
    Failed(String),
    /// With what it would take to run it.
    Skipped(String),
}

impl Check {
    pub fn of(name: &'static str, result: Result<String, String>) -> Check {
        Check { name, outcome: result.map_or_else(Outcome::Failed, Outcome::Passed) }
    }

    pub fn skipped(name: &'static str, why: &str) -> Check {
        Check { name, outcome: Outcome::Skipped(why.into()) }
    }
}

fn ensure(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
