//! What CI says about a commit.

use super::{Repo, Stamp};

/// Which of GitHub's systems reports a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckKind {
    /// A check run of GitHub Actions, which has a log.
    Job,
    /// A commit status, which has only a description.
    Status,
}

/// How one attempt of a check stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckResult {
    /// Not finished.
    Pending,
    /// Green.
    Success,
    /// Red.
    Failure,
}

pub(crate) struct Check {
    pub id: u64,
    pub kind: CheckKind,
    pub commit: String,
    pub name: String,
    pub result: CheckResult,
    /// Its log, or its description.
    pub output: String,
    pub created: Stamp,
}

impl CheckResult {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Success => "success",
            Self::Failure => "failure",
        }
    }

    /// One failure decides it, even while others are pending.
    pub(crate) fn of_all(checks: &[&Check]) -> Option<CheckResult> {
        [Self::Failure, Self::Pending, Self::Success]
            .into_iter()
            .find(|result| checks.iter().any(|it| it.result == *result))
    }
}

impl Repo {
    pub fn latest_checks(&self, commit: &str) -> Vec<&Check> {
        let all = || self.checks.iter().filter(|check| check.commit == commit);
        all()
            .filter(|check| {
                !all().any(|later| later.id > check.id && (later.kind, &later.name) == (check.kind, &check.name))
            })
            .collect()
    }
}
