//! When a session's subject is read directly.

use std::time::Duration;

use copilotd_core::ports::SourceResult;
use copilotd_core::{Duty, Fact, Fit, Policy, Review, Session, SessionId, State, Timestamp};
use copilotd_store::Result;

use super::polling::watch_key;
use super::{Done, Engine, Job};
use crate::backoff::Backoff;
use crate::describe;
use crate::gather::observe;

/// Catches what a probe cannot see, such as a deleted or transferred issue.
const BACKSTOP: Duration = Duration::from_secs(5 * 60);
/// A forge's timestamps have whole seconds, so a second change within one may show in no probe.
pub const ECHO: Duration = Duration::from_secs(3);
/// How old a read may be when a run is launched on it.
const FRESH_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Reading {
    pub is_wanted: bool,
    pub backoff: Backoff,
    /// The read under way began before the session last changed, so its result is dropped.
    is_outdated: bool,
    wants_echo: bool,
    again_at: Option<Timestamp>,
    fresh_until: Option<Timestamp>,
    read_at: Timestamp,
}

impl Reading {
    pub fn start_over(&mut self, is_followed: bool) {
        *self = Reading { is_wanted: self.is_wanted || is_followed, is_outdated: true, ..Reading::default() };
    }

    pub fn saw_change(&mut self) {
        (self.is_wanted, self.wants_echo, self.fresh_until) = (true, true, None);
    }

    pub fn outdate(&mut self) {
        (self.is_outdated, self.fresh_until) = (true, None);
    }

    /// Unlike freshness, this lasts through the session's own steps toward a launch.
    pub fn is_recent(&self, now: Timestamp) -> bool {
        !self.is_wanted && now <= self.read_at + FRESH_FOR
    }

    pub fn is_fresh(&self, now: Timestamp) -> bool {
        self.fresh_until.is_some_and(|until| now <= until)
    }
}

/// A queued session is read when its turn comes, so that a long queue costs no requests.
pub fn is_followed(session: &Session, policy: &Policy) -> bool {
    session.ending().is_none()
        && !(session.state == State::Pending && session.objection.is_none() && session.is_covered(policy))
}

impl Engine {
    pub(super) fn start_reads(&mut self) {
        for id in self.ids_where(|tracked| tracked.job.is_none()) {
            let tracked = &self.sessions[&id];
            let is_wanted = tracked.reading.is_wanted || tracked.session.duty() == Some(Duty::LastLook);
            let backoff = tracked.reading.backoff.until();
            let is_followed = !self.options.once && is_followed(&tracked.session, &self.setup.policy);
            let again_at = tracked.reading.again_at.filter(|_| is_followed);
            if !(is_wanted || again_at.is_some_and(|time| self.is_due(time))) || !self.may_try(backoff) {
                continue;
            }
            let tracked = self.tracked(&id);
            (tracked.job, tracked.reading.is_wanted, tracked.reading.is_outdated) = (Some(Job::Read), false, false);
            self.spawn(&id, |setup, session| async move { Done::Read(observe(&setup, &session).await) });
        }
    }

    pub(super) async fn read(&mut self, id: &SessionId, result: SourceResult<Fact>) -> Result<()> {
        let source = &self.sessions[id].session.key.source;
        let (interval, is_remote, now) = (self.interval(source), self.setup.is_remote(source), self.now);
        let session = &self.sessions[id].session;
        let is_abandoned = session.ending().is_some() && !self.watches.contains_key(&watch_key(&session.key));
        let tracked = self.tracked(id);
        tracked.job = None;
        let reading = &mut tracked.reading;
        let fact = match result {
            _ if is_abandoned => {
                *reading = Reading::default();
                self.troubles.set("reading", &self.sessions[id].session, None, now);
                return Ok(());
            }
            _ if reading.is_outdated => {
                reading.is_wanted = true;
                return Ok(());
            }
            Ok(fact) => fact,
            Err(error) => {
                reading.is_wanted = true;
                reading.backoff.refused(&error, interval, now);
                self.troubles.set("reading", &self.sessions[id].session, Some(describe(&error)), now);
                return self.finish_preparation(id, false).await;
            }
        };
        let (open_question, fit) = match &fact {
            Fact::Observed(seen) => (seen.open_question(), Some(&seen.fit)),
            _ => (None, None),
        };
        let has_changed_since = reading.is_wanted && reading.wants_echo;
        let still_matches = matches!(fit, Some(Fit::Matches { .. }));
        reading.fresh_until = (still_matches && !has_changed_since).then(|| now + FRESH_FOR);
        if open_question.is_some() {
            reading.is_wanted = true;
            reading.backoff.failed(interval, now);
        } else {
            reading.backoff = Backoff::default();
        }
        let wants_echo = !has_changed_since && std::mem::take(&mut reading.wants_echo);
        // No source reports a merge in the clone, so it has to be looked for.
        let wait = match tracked.session.review {
            Some(Review::Branch { .. }) => interval * 2,
            _ if wants_echo && is_remote => ECHO,
            _ => BACKSTOP,
        };
        (reading.again_at, reading.read_at) = (Some(now + wait), now);
        let rule_deleted = (fit == Some(&Fit::RuleDeleted)).then(|| {
            let (rule, key) = (&tracked.session.rule, tracked.session.key.for_shell());
            format!("on hold, since its rule `{rule}` is gone; restore the rule, or run `copilotd session reset {key}`")
        });
        self.troubles.set("reading", &self.sessions[id].session, open_question.or(rule_deleted), now);
        self.apply(id, fact).await?;
        self.finish_preparation(id, still_matches).await
    }
}
