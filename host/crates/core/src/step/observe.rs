//! What a read of the subject changes.

use super::Machine;
use crate::{
    ActivityKind, Brief, Checkout, Ending, Feedback, Fit, Judged, Message, Observation, Review, ReviewState, State,
    Subject, Verdict,
};

impl Machine<'_> {
    pub(super) fn observed(&mut self, observation: Observation) {
        let settled = observation.open_question().is_none();
        let Observation { subject, fit, brief, review, activity } = observation;
        let starts_again =
            matches!(fit, Fit::Matches { .. }) && self.session.ending().is_some_and(|ending| ending.released);
        if starts_again {
            self.start_over("queued: it matches again");
        }
        let is_as_before = subject.open && subject == self.session.subject;
        self.take_text(brief, subject);
        if self.session.ending().is_none() {
            self.follow_review(review, starts_again);
        }
        match fit {
            // The rules changed, not the subject. Mending a typo in one must not run finished work again.
            Fit::Unmatched { .. } if is_as_before && self.session.ending().is_some() => return,
            Fit::Unmatched { why } => return self.stopped_matching(format!("ended because {why}")),
            Fit::Matches { rule } if rule != self.session.rule && self.session.ending().is_none() => {
                self.because(format!("now under the rule `{rule}`"));
                self.session.rule = rule;
            }
            _ => {}
        }
        if self.session.ending().is_some() {
            return;
        }
        for judged in activity {
            self.take_activity(judged);
        }
        if self.session.state == State::Finishing && self.session.leaving.is_none() && settled {
            self.finish();
        }
    }

    pub(super) fn stopped_matching(&mut self, reason: String) {
        match self.session.state {
            State::Ended(Ending { released: true, .. }) => {}
            State::Ended(_) => {
                self.discard_worktree();
                self.because("no longer matches, so it starts again if it ever does");
            }
            _ => self.complete(reason),
        }
        if let State::Ended(ending) = &mut self.session.state {
            ending.released = true;
        }
    }

    fn take_text(&mut self, brief: Brief, subject: Subject) {
        let current = Brief::of(&subject);
        if brief != current && current != Brief::of(&self.session.subject) && self.session.ending().is_none() {
            self.because("ignored an edit of the title or body: its editor is not known to be trusted");
        }
        self.session.brief = brief;
        self.session.subject = subject;
    }

    fn follow_review(&mut self, state: ReviewState, starts_again: bool) {
        let name = match self.session.pull_request_id() {
            Some(id) => format!("pull request {id}"),
            None => "its branch".into(),
        };
        match state {
            ReviewState::NotOpened => {
                if !self.session.has_begun() && !matches!(self.session.checkout, Checkout::InUse(_)) {
                    self.discard_branch();
                }
            }
            ReviewState::Open(review) => {
                if let (None, Review::PullRequest { id, .. }) = (&self.session.review, &review) {
                    self.because(format!("found pull request {id} on its branch"));
                }
                self.session.review = Some(review);
            }
            ReviewState::Merged | ReviewState::Closed if starts_again || !self.session.has_begun() => {
                self.session.review = None;
                self.discard_branch();
                self.because(format!("starts on a new branch, since {name} is no longer open"));
            }
            ReviewState::Merged | ReviewState::Closed => {
                let verb = if state == ReviewState::Merged { "merged" } else { "closed" };
                self.complete(format!("{name} was {verb}"));
                self.discard_branch();
            }
            ReviewState::Missing => {
                self.session.review = None;
                self.because(format!("{name} does not exist"));
                self.tell_agent(format!(
                    "You reported {name}, but it does not exist. Check that it was created, and report the right one."
                ));
            }
        }
    }

    fn take_activity(&mut self, Judged { place, activity, verdict }: Judged) {
        let (trusted, why) = match verdict {
            Verdict::Unknown(_) => return,
            Verdict::Allow(why) => (true, why),
            Verdict::Deny(why) => (false, why),
        };
        if !self.session.judged.insert(place.tag(&activity)) {
            return;
        }
        let who = activity.author.as_ref().map_or("a deleted account", |author| &author.login);
        if !trusted {
            self.because(format!("ignored a comment by {who}: {why}"));
        } else if !activity.body.trim().is_empty() || activity.kind == ActivityKind::ChangesRequested {
            self.because(format!("feedback from {who}"));
            self.session.inbox.push(Feedback { message: Message::Written(place, activity), carried: false });
        }
    }

    fn finish(&mut self) {
        if self.session.inbox.iter().any(Feedback::wakes) {
            self.enter(State::WaitingForFeedback, "not complete yet: there is feedback that the agent has not seen");
        } else {
            self.complete("completed by the agent".into());
        }
    }
}
