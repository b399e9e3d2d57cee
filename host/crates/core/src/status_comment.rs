//! The one comment that shows a session's status. Like the reaction, it is derived from the session. It may be public,
//! so it gives no causes.

use serde::{Deserialize, Serialize};

use crate::text::one_line;
use crate::{Ending, Outcome, Policy, Review, Session, State};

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
            State::Pending if self.task.missing_approval.is_some() => "waiting for approval",
            State::Pending if self.progress.since_launch.budget_announced => "paused, since its budget is spent",
            State::Pending | State::Preparing => "queued",
            State::Starting(_) | State::Running(_) | State::Finishing => "working",
            State::Retrying { .. } => "waiting for a retry",
            State::Ended(Ending { outcome: Outcome::Completed | Outcome::CompletedByAgent, .. }) => "done",
            State::Ended(Ending { outcome: Outcome::Unmatched, .. }) => "ended",
            State::Ended(Ending { outcome: Outcome::Failed | Outcome::Refused, .. }) => "failed",
            _ if self.progress.round.limit_announced => "paused, at its limit of rounds of feedback",
            State::WaitingForFeedback { .. } => "waiting for an answer",
            State::WaitingForReview => "waiting for a review",
        }
        .into()
    }
}
