//! `copilotd plugin test`: what the daemon relies on in a plugin of each kind, checked without a daemon.

mod chat;
mod policies;
mod source;

use std::fmt::Display;

pub use chat::chat;
pub use policies::{branch, trust};
use serde::Serialize;
pub use source::source;

#[derive(Serialize)]
pub struct ContractCheck {
    pub name: &'static str,
    #[serde(flatten)]
    pub outcome: ContractOutcome,
}

#[derive(Serialize)]
#[serde(tag = "outcome", content = "detail", rename_all = "camelCase")]
pub enum ContractOutcome {
    /// The text says what was seen.
    Passed(String),
    Failed(String),
    /// The text says what the check needs in order to run.
    Skipped(String),
}

impl ContractCheck {
    pub fn of(name: &'static str, result: Result<String, impl Display>) -> ContractCheck {
        result.map_or_else(|why| ContractCheck::failed(name, why), |seen| ContractCheck::passed(name, seen))
    }

    pub fn passed(name: &'static str, seen: String) -> ContractCheck {
        ContractCheck { name, outcome: ContractOutcome::Passed(seen) }
    }

    pub fn failed(name: &'static str, why: impl Display) -> ContractCheck {
        ContractCheck { name, outcome: ContractOutcome::Failed(format!("{why:#}")) }
    }

    pub fn skipped(name: &'static str, why: &str) -> ContractCheck {
        ContractCheck { name, outcome: ContractOutcome::Skipped(why.into()) }
    }
}
