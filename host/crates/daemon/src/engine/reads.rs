//! When a session's subject is read directly.

use std::cmp::Reverse;
use std::time::Duration;

use copilotd_core::ports::SourceResult;
use copilotd_core::{Duty, Fact, Finding, Fit, Policy, Review, Session, SessionId, State, Timestamp};
use copilotd_store::Result;

use super::pace::Pace;
use super::sweeps::after_quiet;
use super::watch::watch_key;
use super::{Done, Engine, Job, Tracked};
use crate::backoff::Backoff;
use crate::describe;
use crate::gather::observe;

/// Catches what a probe cannot see, such as a deleted or transferred issue.
const BACKSTOP: Duration = Duration::from_secs(5 * 60);
/// A forge's timestamps have whole seconds, so a second change within one may show in no probe.
pub const ECHO: Duration = Duration::from_secs(3);
/// How old a read may be when a run is launched on it.
const FRESH_FOR: Duration = Duration::from_secs(10);
/// After a start or an edit of the config, only the latest to have changed are read at once. The others are backstops.
const READ_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reason {
    #[default]
    Wanted,
    Backstop,
}

#[derive(Default)]
pub struct Reading {
    pub is_wanted: bool,
    pub backoff: Backoff,
    /// The read under way began before the session last changed, so its result is dropped.
    is_outdated: bool,
    wants_echo: bool,
    /// Of the read under way.
    reason: Reason,
    echo_at: Option<Timestamp>,
    backstop_at: Option<Timestamp>,
    fresh_until: Option<Timestamp>,
    read_at: Timestamp,
}

impl Reading {
    pub fn saw_change(&mut self) {
        (self.is_wanted, self.wants_echo, self.fresh_until) = (true, true, None);
    }

    /// Another machine has been asked to read it.
    pub fn pass_on(&mut self) {
        (self.is_wanted, self.wants_echo, self.echo_at) = (false, false, None);
    }

    pub fn outdate(&mut self) {
        (self.is_outdated, self.fresh_until) = (true, None);
    }

    /// Unlike freshness, this lasts through the session's own steps toward a launch.
    pub fn is_recent(&self, now: Timestamp) -> bool {
        !self.is_wanted && now <= self.read_at + FRESH_FOR
    }

    pub fn is_owed(&self, now: Timestamp) -> bool {
        self.is_wanted || self.echo_at.is_some_and(|due| now < due)
    }

    pub fn is_fresh(&self, now: Timestamp) -> bool {
        self.fresh_until.is_some_and(|until| now <= until)
    }
}

/// A queued session is read when its turn comes, so that a long queue costs no requests.
pub fn is_followed(session: &Session, policy: &Policy) -> bool {
    session.ending().is_none()
        && !(session.state == State::Pending
            && session.objection.is_none()
            && session.blockers.is_empty()
            && session.is_covered(policy))
}

impl Engine {
    pub(super) fn read_all_again(&mut self) {
        let mut all: Vec<_> = self.sessions.values_mut().filter(|it| it.session.is_here(&self.setup.policy)).collect();
        all.sort_by_key(|tracked| {
            (!is_followed(&tracked.session, &self.setup.policy), Reverse(tracked.session.updated_at))
        });
        for (rank, Tracked { session, reading, job, .. }) in all.into_iter().enumerate() {
            let is_urgent =
                rank < READ_AT_ONCE || session.live_run().is_some() || !session.is_covered(&self.setup.policy);
            let was_wanted = reading.is_wanted
                || reading.echo_at.is_some()
                || (*job == Some(Job::Read) && reading.reason == Reason::Wanted);
            *reading = Reading {
                is_wanted: was_wanted || (is_urgent && is_followed(session, &self.setup.policy)),
                is_outdated: true,
                backstop_at: Some(reading.backstop_at.map_or(self.now, |due| due.min(self.now))),
                ..Reading::default()
            };
        }
    }

    pub(super) fn start_reads(&mut self) {
        for id in self.ids_where(|tracked| tracked.job.is_none()) {
            let Tracked { session, reading, .. } = &self.sessions[&id];
            let (source, backoff) = (session.key.source.clone(), reading.backoff.until());
            // It has no backstop, and gets no slot until a read has succeeded.
            let is_held_back = session.state == State::Pending && backoff.is_some();
            let is_wanted = reading.is_wanted || is_held_back || session.duty() == Some(Duty::LastLook);
            let is_followed = is_followed(session, &self.setup.policy);
            let [echo_at, backstop_at] =
                [reading.echo_at, reading.backstop_at].map(|time| time.filter(|_| is_followed));
            // A single pass waits for nothing.
            let mut is_due =
                |time: &Timestamp| if self.options.once { *time <= self.began_at } else { self.is_due_for(&id, *time) };
            let (echo_at, backstop_at) = (echo_at.filter(&mut is_due), backstop_at.filter(&mut is_due));
            if !(is_wanted || echo_at.is_some() || backstop_at.is_some()) || !self.may_try_for(&id, backoff) {
                continue;
            }
            let is_budgeted = matches!(self.pace(&source), Pace::Budgeted(_));
            match (backstop_at, self.lanes.get_mut(&source)) {
                (Some(due), Some(lane)) if is_budgeted && !is_wanted && echo_at.is_none() => {
                    lane.backstops.reads.insert((due, id));
                }
                _ => self.start_read(&id, Reason::Wanted),
            }
        }
    }

    /// Whether its backstop is still waiting. One that has to wait for something else is queued again afterwards.
    pub(super) fn is_read_due_since(&self, id: &SessionId, due: Timestamp) -> bool {
        self.sessions.get(id).is_some_and(|Tracked { session, reading, job, .. }| {
            job.is_none()
                && self.owns(id)
                && !reading.is_wanted
                && reading.backstop_at == Some(due)
                && is_followed(session, &self.setup.policy)
        })
    }

    pub(super) fn start_read(&mut self, id: &SessionId, reason: Reason) {
        let Tracked { job, reading, .. } = self.tracked(id);
        (*job, reading.reason, reading.is_wanted, reading.is_outdated) = (Some(Job::Read), reason, false, false);
        (reading.echo_at, reading.backstop_at) = (None, None);
        self.spawn(id, |setup, session| async move { Done::Read(observe(&setup, &session).await) });
    }

    pub(super) async fn read(&mut self, id: &SessionId, result: SourceResult<Fact>) -> Result<()> {
        let source = &self.sessions[id].session.key.source;
        let (interval, is_remote, now) = (self.interval(source), self.setup.is_remote(source), self.now);
        let session = &self.sessions[id].session;
        let is_abandoned = session.ending().is_some() && !self.watches.contains_key(&watch_key(&session.key));
        let can_sweep = self.can_sweep(session.code().0);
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
                // Or an outage would end with every session wanting a read at once.
                reading.is_wanted |= reading.reason == Reason::Wanted;
                reading.backoff.refused(&error, interval, now);
                reading.backstop_at = reading.backoff.until();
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
        let is_in_clone = matches!(tracked.session.review, Some(Review::Branch { .. }));
        let wait = match is_in_clone {
            true => interval * 2,
            false if hangs_on_the_unannounced(&fact, can_sweep) => {
                after_quiet(now.since(tracked.session.updated_at), interval).min(BACKSTOP)
            }
            false => BACKSTOP,
        };
        reading.echo_at = (wants_echo && is_remote).then(|| now + ECHO);
        (reading.backstop_at, reading.read_at) = (Some(now + wait), now);
        tracked.status.note_read(findings(&fact).any(|finding| matches!(finding, Finding::Present(_))));
        let rule_deleted = (fit == Some(&Fit::RuleDeleted)).then(|| {
            let (rule, key) = (&tracked.session.rule, tracked.session.key.for_shell());
            format!("on hold, since its rule `{rule}` is gone; restore the rule, or run `copilotd session reset {key}`")
        });
        self.troubles.set("reading", &self.sessions[id].session, open_question.or(rule_deleted), now);
        let unreadable = findings(&fact).find_map(|finding| match finding {
            Finding::Unreadable(why) => Some(why.clone()),
            _ => None,
        });
        self.troubles.set("looking for failed checks and conflicts of", &self.sessions[id].session, unreadable, now);
        self.apply(id, fact).await?;
        self.finish_preparation(id, still_matches).await
    }
}

fn findings(fact: &Fact) -> impl Iterator<Item = &Finding> {
    let findings = if let Fact::Observed(seen) = fact { Some(&seen.findings) } else { None };
    findings.into_iter().flat_map(|findings| [&findings.checks, &findings.conflict])
}

/// No probe shows that checks have finished, that a base has moved or that a blocker was unlinked. A sweep shows the
/// first two, but not the end of the last check once another has failed.
fn hangs_on_the_unannounced(fact: &Fact, can_sweep: bool) -> bool {
    let is_open = |finding: &Finding| match finding {
        Finding::NotAsked => false,
        Finding::Awaited | Finding::Unreadable(_) => true,
        Finding::Absent | Finding::Present(_) => !can_sweep,
    };
    findings(fact).any(is_open) || matches!(fact, Fact::Observed(seen) if !seen.blockers.is_empty())
}
