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
    /// A job whose condition did not hold.
    Skipped,
    /// A job that someone stopped.
    Cancelled,
    /// A job that ran out of time. It reads `cancelled`.
    TimedOut,
    /// A workflow whose file is not valid. It has no jobs.
    StartupFailure,
}

pub(crate) struct Check {
    pub id: u64,
    /// The id of its workflow run, or else its own.
    pub suite: u64,
    pub kind: CheckKind,
    pub commit: String,
    pub name: String,
    pub result: CheckResult,
    /// Its log, or its description.
    pub output: String,
    pub created: Stamp,
}

pub(crate) struct WorkflowRun {
    /// Of its check suite too.
    pub id: u64,
    pub workflow_id: u64,
    pub name: String,
    pub commit: String,
    pub pull: u64,
    pub is_in_merge_queue: bool,
    pub result: CheckResult,
    pub created: Stamp,
}

impl WorkflowRun {
    pub fn event(&self) -> &'static str {
        if self.is_in_merge_queue { "merge_group" } else { "pull_request" }
    }
}

impl CheckResult {
    pub(crate) fn annotation(self) -> Option<&'static str> {
        match self {
            Self::TimedOut => Some("The job has exceeded the maximum execution time of 10m0s"),
            Self::Cancelled => Some("The run was canceled by @maintainer."),
            _ => None,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Success => "success",
            Self::Failure => "failure",
            Self::Skipped => "skipped",
            Self::Cancelled | Self::TimedOut => "cancelled",
            Self::StartupFailure => "startup_failure",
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
