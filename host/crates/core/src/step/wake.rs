//! When feedback starts another run.

use std::mem;

use super::Machine;
use crate::{ActivityKind, Anchor, Echo, Feedback, Gathering, Message, Place, Shortfall, State, Timestamp};

/// A steady trickle of feedback delays a run by at most this many times the delay.
const MOST_DELAYS: u32 = 4;

impl Machine<'_> {
    /// `written_at` may be well before it was noticed, and then part of the delay has passed.
    pub(super) fn receive(&mut self, feedback: Feedback, written_at: Option<Timestamp>) {
        if feedback.wakes() {
            let delay = self.policy.feedback_delay;
            let until = written_at.unwrap_or(self.now).min(self.now) + delay;
            let earlier =
                self.session.gathering.unwrap_or(Gathering { until, at_most_until: self.now + delay * MOST_DELAYS });
            self.session.gathering =
                Some(Gathering { until: until.max(earlier.until).min(earlier.at_most_until), ..earlier });
        }
        self.session.inbox.push(feedback);
    }

    pub(super) fn wake_on_feedback(&mut self) {
        // One that ends further away than the delay was timed before the clock was set back.
        let (now, latest) = (self.now, self.now + self.policy.feedback_delay);
        self.session.gathering.take_if(|gathering| gathering.until <= now || gathering.until > latest);
        let is_busy = self.session.leaving.is_some() || self.session.hold.is_some() || self.session.gathering.is_some();
        if is_busy || !self.session.inbox.iter().any(Feedback::wakes) {
            return;
        }
        let limit = self.policy.max_redispatches;
        if self.session.inbox.iter().all(|feedback| !feedback.wakes() || feedback.message.defect().is_some()) {
            // Repairs have caps of their own.
            self.session.woken_from = Some(self.session.state.clone());
            self.enter(State::Pending, "queued to repair its pull request");
        } else if self.session.redispatch_count < limit {
            self.session.redispatch_count += 1;
            self.session.redispatch_limit_announced = false;
            self.session.is_answering_itself =
                self.session.inbox.iter().all(|feedback| !feedback.wakes() || feedback.echo == Echo::First);
            self.session.woken_by = self.latest_comment();
            self.enter(State::Pending, "queued to answer feedback");
        } else if !mem::replace(&mut self.session.redispatch_limit_announced, true) {
            self.because(format!("not woken: it has reached the limit of {limit} rounds of feedback"));
            self.notify(format!("It is paused, at its limit of {limit} rounds of feedback."));
            self.announce(&format!("I have reached my limit of {limit} rounds of feedback, so I am pausing here."));
        }
    }

    /// Undoes a waking for a repair, unless its run has begun. Whatever else is in the inbox wakes it again.
    pub(super) fn go_back_to_waiting(&mut self) {
        if matches!(self.session.state, State::Pending | State::Preparing)
            && let Some(waiting) = self.session.woken_from.take()
        {
            self.session.state = waiting;
        }
    }

    pub(super) fn over_budget(&mut self, shortfall: Shortfall) {
        if self.session.state != State::Pending || mem::replace(&mut self.session.budget_announced, true) {
            return;
        }
        let spent = shortfall.description();
        self.because(format!("not started: the budget {spent}"));
        self.notify(format!("It is paused, since the budget {spent}."));
        self.comment(format!(
            "My budget {spent}, so I am pausing here. Whoever runs copilotd can see how to go on with `copilotd explain {}`.",
            self.session.key.for_shell()
        ));
    }

    /// A review as a whole comes last, since not every forge can put a reaction on one.
    fn latest_comment(&self) -> Option<Anchor> {
        let waking = self.session.inbox.iter().filter(|feedback| feedback.wakes());
        let written = waking.filter_map(|feedback| match &feedback.message {
            // A reaction is on the subject's source.
            Message::Written(Place::PullRequest(_), _) if self.session.code_home.is_some() => None,
            Message::Written(place, activity) => Some((place, activity)),
            _ => None,
        });
        let is_comment = |kind: &ActivityKind| matches!(kind, ActivityKind::Comment | ActivityKind::InlineComment(_));
        let (place, activity) = written.max_by_key(|(_, activity)| is_comment(&activity.kind))?;
        let id = match place {
            Place::Issue => &self.session.key.id,
            Place::PullRequest(id) => id,
        };
        Some(Anchor { id: id.clone(), activity: Some(activity.id.clone()) })
    }
}
