//! Pull requests whose review decision is to be looked up once more, since a review may have come in the same second as
//! the change that a probe showed.

use copilotd_core::{Subject, Timestamp};

use crate::observe::PollFindings;
use crate::pace::RECHECK_DELAY;

/// Each with the time at which it is due.
#[derive(Default)]
pub struct Rechecks(Vec<(Timestamp, Subject)>);

impl Rechecks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn due(&self, now: Timestamp) -> Vec<Subject> {
        self.0.iter().filter(|(due, _)| *due <= now).map(|(_, subject)| subject.clone()).collect()
    }

    /// A recheck stays until a poll has tried it, or has seen a newer state of its pull request.
    pub fn update(&mut self, found: &mut PollFindings, began: Timestamp, now: Timestamp) {
        self.0.retain(|(due, subject)| {
            let id = subject.id.to_lowercase();
            // The issues' probe can name a pull request without showing it.
            *due > began && !(found.changed.contains(&id) && found.sightings.contains_key(&id))
        });
        self.0.extend(found.rechecks.drain(..).map(|subject| (now + RECHECK_DELAY, subject)));
    }
}

#[cfg(test)]
mod tests {
    use copilotd_core::{RuleMatch, SessionKey};

    use super::*;
    use crate::observe::Sighting;

    const START: Timestamp = Timestamp(0);

    fn pull() -> Subject {
        Subject { id: "1".into(), ..Subject::default() }
    }

    fn seen() -> PollFindings {
        let key = SessionKey { source: "github".into(), repo: "acme/app".into(), id: "1".into() };
        let sighting = Sighting { key, subject: pull(), rule_match: RuleMatch::NeedsReviewDecision };
        PollFindings { sightings: [("1".into(), sighting)].into(), ..PollFindings::default() }
    }

    fn outlasts(mut found: PollFindings, began: Timestamp) -> bool {
        let mut rechecks = Rechecks::default();
        rechecks.update(&mut PollFindings { rechecks: vec![pull()], ..seen() }, START, START);
        rechecks.update(&mut found, began, began);
        rechecks.due(START + RECHECK_DELAY) == [pull()]
    }

    #[test]
    fn a_recheck_outlasts_a_poll_that_only_names_its_pull_request() {
        assert!(outlasts(PollFindings { changed: ["1".into()].into(), ..PollFindings::default() }, START));
        assert!(outlasts(seen(), START));
    }

    #[test]
    fn a_recheck_ends_once_it_is_tried_or_outdated() {
        assert!(!outlasts(PollFindings::default(), START + RECHECK_DELAY));
        assert!(!outlasts(PollFindings { changed: ["1".into()].into(), ..seen() }, START));
    }
}
