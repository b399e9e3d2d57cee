//! How users see a session: its status, and the group that lists put it in.

use std::fmt;

use serde::Serialize;

use crate::{GateStage, HostTask, RetryCause, Session, SessionEnding, SessionOutcome, SessionState};

/// These names appear in JSON, and programs rely on the set being closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum SessionStatus {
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

/// Says more than the status, where a session is between the ordinary runs of its agent. This set may grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SessionStage {
    PlanApproval,
    Split,
    Verify,
    Review,
    Publish,
}

impl SessionStage {
    pub fn in_words(self) -> &'static str {
        match self {
            SessionStage::PlanApproval => "waiting for its proposal to be approved",
            SessionStage::Split => "opening smaller issues",
            SessionStage::Verify => "verifying its commit",
            SessionStage::Review => "being reviewed by a second agent",
            SessionStage::Publish => "handing in its commit",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListGroup {
    Active,
    Queued,
    Completed,
    Failed,
    Pruned,
}

impl SessionStatus {
    pub const ALL: [SessionStatus; 10] = [
        Self::WaitingForApproval,
        Self::Pending,
        Self::Dispatching,
        Self::Running,
        Self::WaitingForFeedback,
        Self::WaitingForReview,
        Self::Orphaned,
        Self::Held,
        Self::Completed,
        Self::Failed,
    ];
}

impl fmt::Display for SessionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ListGroup {
    pub const ALL: [ListGroup; 5] = [Self::Active, Self::Queued, Self::Completed, Self::Failed, Self::Pruned];

    /// The name in the database.
    pub fn name(self) -> &'static str {
        match self {
            ListGroup::Active => "active",
            ListGroup::Queued => "queued",
            ListGroup::Completed => "completed",
            ListGroup::Failed => "failed",
            ListGroup::Pruned => "pruned",
        }
    }
}

impl Session {
    pub fn status(&self) -> SessionStatus {
        use SessionOutcome::{Failed, Refused};
        match &self.state {
            _ if self.hold.is_some() => SessionStatus::Held,
            SessionState::Pending if self.task.missing_approval.is_some() => SessionStatus::WaitingForApproval,
            SessionState::Pending => SessionStatus::Pending,
            SessionState::Preparing | SessionState::Starting(_) => SessionStatus::Dispatching,
            SessionState::Running(_) | SessionState::Performing(_) => SessionStatus::Running,
            SessionState::WaitingForPlanApproval => SessionStatus::WaitingForApproval,
            SessionState::WaitingForFeedback { .. } => SessionStatus::WaitingForFeedback,
            SessionState::WaitingForReview => SessionStatus::WaitingForReview,
            SessionState::Retrying { cause: RetryCause::Outage, .. } => SessionStatus::Pending,
            SessionState::Retrying { cause: RetryCause::Orphaned, .. } => SessionStatus::Orphaned,
            SessionState::Retrying { cause: RetryCause::LaunchFailed, .. } => SessionStatus::Failed,
            SessionState::Ended(SessionEnding { outcome: Failed | Refused, .. }) => SessionStatus::Failed,
            SessionState::Finishing | SessionState::Ended(_) => SessionStatus::Completed,
        }
    }

    pub fn stage(&self) -> Option<SessionStage> {
        match self.candidate().map(|candidate| &candidate.stage) {
            Some(GateStage::Verify) => Some(SessionStage::Verify),
            Some(GateStage::Review) => Some(SessionStage::Review),
            Some(GateStage::Publish(_)) => Some(SessionStage::Publish),
            None if self.host_task() == Some(HostTask::Split) => Some(SessionStage::Split),
            None => (self.state == SessionState::WaitingForPlanApproval).then_some(SessionStage::PlanApproval),
        }
    }

    pub fn group(&self) -> ListGroup {
        match (self.status(), self.ending()) {
            _ if self.is_pruned() => ListGroup::Pruned,
            (SessionStatus::Pending, _) if self.runs.count == 0 => ListGroup::Queued,
            (SessionStatus::Failed, Some(_)) => ListGroup::Failed,
            (SessionStatus::Completed, Some(_)) => ListGroup::Completed,
            _ => ListGroup::Active,
        }
    }

    /// Whether nothing more happens until someone acts. A spent budget is not counted, since that depends on the
    /// config.
    pub fn needs_person(&self) -> bool {
        use SessionStatus::{Completed, Dispatching, Orphaned, Pending, Running};
        match self.status() {
            SessionStatus::WaitingForApproval | SessionStatus::Held => true,
            SessionStatus::WaitingForFeedback | SessionStatus::WaitingForReview => self.conversation.debounce.is_none(),
            SessionStatus::Failed => {
                self.ending().is_some_and(|ending| !ending.released && !ending.pruned && !ending.is_dismissed)
            }
            Pending | Dispatching | Running | Orphaned | Completed => false,
        }
    }
}
