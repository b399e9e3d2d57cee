//! The states of the session state machine. Users see the coarser [`SessionStatus`](super::SessionStatus).

use serde::{Deserialize, Serialize};

use crate::{RunId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SessionState {
    /// Queued for a slot.
    #[default]
    Pending,
    /// The session has a slot, and its worktree is being made ready.
    Preparing,
    /// Stored before the shim is spawned, so that no crash can lose track of a run.
    Starting(RunId),
    Running(RunId),
    WaitingForFeedback {
        /// The start of what the agent asked, if it asked something.
        question: Option<String>,
    },
    WaitingForReview,
    /// For someone with write access to approve its proposal.
    WaitingForPlanApproval,
    /// The session has a slot for work that needs no agent.
    Performing(HostTask),
    Retrying {
        cause: RetryCause,
        detail: String,
        at: Timestamp,
    },
    /// The agent said that it is done. One more read looks for feedback that the agent never saw.
    Finishing,
    Ended(SessionEnding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostTask {
    Verify,
    /// Push the commit that has passed the gate, and see that a pull request shows it.
    Publish,
    /// Open the issues of an approved split.
    Split,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RetryCause {
    /// The fault was not the session's, so the retry is not counted.
    Outage,
    /// The run ended without a signal.
    Orphaned,
    LaunchFailed,
}

/// How and when a session ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionEnding {
    pub outcome: SessionOutcome,
    pub reason: String,
    pub at: Timestamp,
    /// True once the subject has been seen not to match. Only then does a match start the session again.
    pub released: bool,
    /// Hidden from lists. The record stays while it names a rescue or a review, or keeps the subject from starting
    /// again.
    pub pruned: bool,
    /// True once the subject has been told that comments no longer reach the agent.
    #[serde(default)]
    pub is_announced: bool,
    /// True once the operator has said that a failure needs no attention.
    #[serde(default)]
    pub is_dismissed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SessionOutcome {
    /// The operator completed the session, or the pull request that it was about is no longer open.
    Completed,
    Merged,
    /// An issue's pull request was closed without a merge. The session goes on if that is undone before its pruning.
    ReviewClosed,
    /// A pull request's session that ended this way starts again on a new head commit.
    CompletedByAgent,
    Unmatched,
    /// By `/copilotd stop`.
    Stopped,
    Failed,
    /// The branch strategy or the source refused the subject, so a retry would not help.
    Refused,
}

impl SessionState {
    /// Whether feedback would wake the session.
    pub fn is_waiting(&self) -> bool {
        use SessionState::{WaitingForFeedback, WaitingForPlanApproval, WaitingForReview};
        matches!(self, WaitingForFeedback { .. } | WaitingForReview | WaitingForPlanApproval)
    }
}

impl SessionOutcome {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            SessionOutcome::Merged => "merged",
            SessionOutcome::ReviewClosed => "rejected",
            SessionOutcome::Completed | SessionOutcome::CompletedByAgent | SessionOutcome::Stopped => "completed",
            SessionOutcome::Unmatched => "unmatched",
            SessionOutcome::Failed | SessionOutcome::Refused => "failed",
        }
    }
}
