//! The one comment that shows a session's status. Like the reaction, it is derived from the session. It may be public,
//! so it gives no causes.

use serde::{Deserialize, Serialize};

use crate::text::one_line;
use crate::{Policy, Review, Session, SessionEnding, SessionOutcome, SessionState};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusComment {
    /// `None` until the comment has been found among the subject's comments.
    pub id: Option<String>,
    pub text: String,
}

impl Session {
    /// The new text, if the comment is out of date. The comment begins with the first run, so a long queue costs no
    /// comments.
    pub fn status_comment_change(&self, policy: &Policy) -> Option<String> {
        let is_wanted = policy.rule(&self.rule)?.has_status_comment && self.runs.count > 0 && !self.is_pruned();
        is_wanted.then(|| self.status_text()).filter(|text| *text != self.indicators.status_comment.text)
    }

    /// The dedupe key in the comment's marker.
    pub fn status_comment_key(&self) -> String {
        format!("status-{}", self.id.0)
    }

    fn status_text(&self) -> String {
        let mut lines = vec![format!("**Status:** {}", self.status_phrase())];
        if let Some(Review::PullRequest { id, url }) = self.review.as_ref().filter(|_| self.subject.pull.is_none()) {
            lines.push(format!("**Pull request:** {}", one_line(url.as_ref().unwrap_or(id), 500)));
        }
        lines.push(format!("**Runs:** {}", self.runs.count));
        lines.join("\n\n")
    }

    fn status_phrase(&self) -> String {
        if let Some(repair) = self.stuck_repair() {
            return format!("needs a person for its {}", repair.problem());
        }
        match &self.state {
            _ if self.hold.is_some() => "taken over by the operator",
            SessionState::Pending if self.task.missing_approval.is_some() => "waiting for approval",
            SessionState::Pending if self.progress.since_launch.budget_announced => "paused, since its budget is spent",
            SessionState::Pending | SessionState::Preparing => "queued",
            SessionState::Starting(_) | SessionState::Running(_) | SessionState::Finishing => "working",
            SessionState::Retrying { .. } => "waiting for a retry",
            SessionState::Ended(SessionEnding {
                outcome: SessionOutcome::Completed | SessionOutcome::CompletedByAgent,
                ..
            }) => "done",
            SessionState::Ended(SessionEnding { outcome: SessionOutcome::Unmatched, .. }) => "ended",
            SessionState::Ended(SessionEnding {
                outcome: SessionOutcome::Failed | SessionOutcome::Refused, ..
            }) => "failed",
            _ if self.progress.round.limit_announced => "paused, at its limit of rounds of feedback",
            SessionState::WaitingForFeedback { .. } => "waiting for an answer",
            SessionState::WaitingForReview => "waiting for a review",
        }
        .into()
    }
}
