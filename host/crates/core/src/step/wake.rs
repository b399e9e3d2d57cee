//! When feedback starts another run.

use std::mem;

use super::Transition;
use crate::{
    BudgetScope, Debounce, ExhaustedBudget, Feedback, FeedbackRound, NotificationKind, SelfCommentStatus, Session,
    SessionState, Timestamp,
};

/// A steady trickle of feedback delays a run by at most this many times the delay.
const MAX_DELAYS: u32 = 4;

impl Transition<'_> {
    /// Adds feedback to the inbox. The delay counts from `written_at`, which may be well before the feedback was
    /// noticed.
    pub(super) fn receive(&mut self, feedback: Feedback, written_at: Option<Timestamp>) {
        if feedback.wakes() {
            let delay = self.policy.feedback_delay;
            let until = written_at.unwrap_or(self.now).min(self.now) + delay;
            let first = Debounce { until, at_most_until: self.now + delay * MAX_DELAYS };
            let debounce = self.session.conversation.debounce.get_or_insert(first);
            debounce.until = until.max(debounce.until).min(debounce.at_most_until);
        }
        self.session.conversation.inbox.push(feedback);
    }

    pub(super) fn wake_on_feedback(&mut self) {
        // A wait that ends further away than the delay was timed before the clock was set back.
        let (now, latest) = (self.now, self.now + self.policy.feedback_delay);
        self.session.conversation.debounce.take_if(|debounce| debounce.until <= now || debounce.until > latest);
        let Session { conversation, runs, hold, progress, .. } = &*self.session;
        let waking: Vec<&Feedback> = conversation.inbox.iter().filter(|feedback| feedback.wakes()).collect();
        if waking.is_empty() || runs.exiting.is_some() || hold.is_some() || conversation.debounce.is_some() {
            return;
        }
        let limit = self.policy.max_redispatches;
        if waking.iter().all(|feedback| feedback.message.defect().is_some()) {
            // Repairs have caps of their own, and count as no round.
            self.wake(false, "queued to repair its pull request");
        } else if progress.round.number < limit {
            self.session.progress.round = FeedbackRound {
                number: progress.round.number + 1,
                woken_by: self.session.comment_to_react_to(waking.iter().copied()),
                is_answering_itself: waking.iter().all(|feedback| feedback.self_comment == SelfCommentStatus::First),
                limit_announced: false,
            };
            // People have given new directions, so the gate's limits begin again.
            (self.session.progress.gate.fixes, self.session.progress.gate.findings) = (0, Vec::new());
            self.wake(true, "queued to answer feedback");
        } else if !mem::replace(&mut self.session.progress.round.limit_announced, true) {
            self.log(format!("not woken: it has reached the limit of {limit} rounds of feedback"));
            self.call_for(
                NotificationKind::NeedsPerson,
                format!("It is paused, at its limit of {limit} rounds of feedback."),
            );
            self.announce(&format!("I have reached my limit of {limit} rounds of feedback, so I am pausing here."));
        }
    }

    fn wake(&mut self, began_round: bool, reason: &str) {
        let since_launch = &mut self.session.progress.since_launch;
        (since_launch.woken_from, since_launch.began_round) = (Some(self.session.state.clone()), began_round);
        self.enter(SessionState::Pending, reason);
    }

    /// Undoes a waking whose cause has gone, unless the run has begun. After a waking for a repair, whatever else is in
    /// the inbox wakes the session again.
    pub(super) fn go_back_to_waiting(&mut self) {
        let Session { state, progress, conversation, .. } = &mut *self.session;
        let began_round = progress.since_launch.began_round;
        let is_queued =
            matches!(state, SessionState::Pending | SessionState::Preparing | SessionState::Retrying { .. });
        if !is_queued || (began_round && conversation.inbox.iter().any(Feedback::wakes)) {
            return;
        }
        let Some(waiting) = progress.since_launch.woken_from.take() else { return };
        (*state, progress.failures.outage) = (waiting, None);
        if began_round {
            progress.round = FeedbackRound { number: progress.round.number.saturating_sub(1), ..Default::default() };
        }
    }

    pub(super) fn over_budget(&mut self, exhausted: ExhaustedBudget) {
        if self.session.state != SessionState::Pending
            || mem::replace(&mut self.session.progress.since_launch.budget_announced, true)
        {
            return;
        }
        let spent = exhausted.description();
        self.log(format!("not started: the budget {spent}"));
        self.call_for(NotificationKind::BudgetSpent, format!("It is paused, since the budget {spent}."));
        let retry =
            if exhausted.scope == BudgetScope::Session { " To start afresh, comment `/copilotd retry`." } else { "" };
        self.comment(format!(
            "My budget {spent}, so I am pausing here. Whoever runs copilotd can raise `{}`.{retry}",
            exhausted.key()
        ));
    }
}
