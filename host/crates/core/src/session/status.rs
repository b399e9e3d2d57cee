//! How users see a session: its status, and the group that lists put it in.

use std::fmt;

use serde::Serialize;

use crate::{Ending, Outcome, RetryCause, Session, State};

/// These names appear in JSON, and programs rely on the set being closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Status {
    WaitingForApproval,
    Pending,
    Dispatching,
    Running,
    WaitingForFeedback,
    WaitingForReview,
    Orphaned,
    Held,
    Completed,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Active,
    Queued,
    Completed,
    Failed,
    Pruned,
}

impl Status {
    pub const ALL: [Status; 10] = [
        Status::WaitingForApproval,
        Status::Pending,
        Status::Dispatching,
        Status::Running,
        Status::WaitingForFeedback,
        Status::WaitingForReview,
        Status::Orphaned,
        Status::Held,
        Status::Completed,
        Status::Failed,
    ];
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Standing {
    pub const ALL: [Standing; 5] =
        [Standing::Active, Standing::Queued, Standing::Completed, Standing::Failed, Standing::Pruned];

    /// The name in the database.
    pub fn name(self) -> &'static str {
        match self {
            Standing::Active => "active",
            Standing::Queued => "queued",
            Standing::Completed => "completed",
            Standing::Failed => "failed",
            Standing::Pruned => "pruned",
        }
    }
}

impl Session {
    pub fn status(&self) -> Status {
        match &self.state {
            _ if self.hold.is_some() => Status::Held,
            State::Pending if self.task.missing_approval.is_some() => Status::WaitingForApproval,
            State::Pending | State::Retrying { cause: RetryCause::AgentPaused, .. } => Status::Pending,
            State::Preparing | State::Starting(_) => Status::Dispatching,
            State::Running(_) => Status::Running,
            State::WaitingForFeedback { .. } => Status::WaitingForFeedback,
            State::WaitingForReview => Status::WaitingForReview,
            State::Retrying { cause: RetryCause::Orphaned, .. } => Status::Orphaned,
            State::Retrying { cause: RetryCause::LaunchFailed, .. } => Status::Failed,
            State::Ended(Ending { outcome: Outcome::Failed | Outcome::Refused, .. }) => Status::Failed,
            State::Finishing | State::Ended(_) => Status::Completed,
        }
    }

    pub fn group(&self) -> Standing {
        match (self.status(), self.ending()) {
            _ if self.is_pruned() => Standing::Pruned,
            (Status::Pending, _) if self.runs.count == 0 => Standing::Queued,
            (Status::Failed, Some(_)) => Standing::Failed,
            (Status::Completed, Some(_)) => Standing::Completed,
            _ => Standing::Active,
        }
    }

    /// Whether nothing more happens until someone acts. A spent budget is not counted, since that depends on the config.
    pub fn needs_person(&self) -> bool {
        match self.status() {
            Status::WaitingForApproval | Status::Held => true,
            Status::WaitingForFeedback | Status::WaitingForReview => self.conversation.debounce.is_none(),
            Status::Failed => self.ending().is_some_and(|ending| !ending.released && !ending.pruned),
            Status::Pending | Status::Dispatching | Status::Running | Status::Orphaned | Status::Completed => false,
        }
    }
}
