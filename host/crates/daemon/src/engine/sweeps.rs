//! One request for many repositories or pull requests. Its answer only says what to read.

use std::time::Duration;

use copilotd_core::ports::{MOST_PULL_REQUESTS_SWEPT, MOST_REPOSITORIES_SWEPT, SourceResult};
use copilotd_core::{SessionId, Timestamp};
use copilotd_store::Trouble;

use super::pace::{Budget, Pace, sweep_round};
use super::polling::BUSY_FOR;
use super::reads::is_followed;
use super::watch::{Urge, WatchKey};
use super::{Engine, Polling, Tracked};
use crate::backoff::Backoff;
use crate::describe;

/// A pull request's status is checked after a fifth of the time that it has been quiet, within these bounds.
const SHORTEST_STATUS_INTERVAL: Duration = Duration::from_secs(30);
const LONGEST_STATUS_INTERVAL: Duration = Duration::from_secs(15 * 60);

pub type Stamps = SourceResult<Vec<Option<String>>>;

#[derive(Default)]
pub struct Rounds {
    next_at: Timestamp,
    backoff: Backoff,
    /// How many have begun.
    count: usize,
}

#[derive(Default)]
pub struct PullStatus {
    stamp: Option<String>,
    checked_at: Timestamp,
    changed_at: Timestamp,
    has_defect: bool,
}

/// The wait before the next look at something that has not changed for `quiet`.
pub fn after_quiet(quiet: Duration, unit: Duration) -> Duration {
    (quiet / 5).clamp((unit * 10).min(SHORTEST_STATUS_INTERVAL), LONGEST_STATUS_INTERVAL)
}

impl PullStatus {
    /// A state that only a read has seen may be gone before the next stamp, which then equals the last one.
    pub fn note_read(&mut self, has_defect: bool) {
        if std::mem::replace(&mut self.has_defect, has_defect) != has_defect {
            self.stamp = None;
        }
    }

    /// For when the clock has been set back.
    pub fn keep_before(&mut self, now: Timestamp) {
        (self.checked_at, self.changed_at) = (self.checked_at.min(now), self.changed_at.min(now));
    }
}

impl Rounds {
    fn due(&self) -> Timestamp {
        self.next_at.max(self.backoff.until().unwrap_or_default())
    }

    fn note(&mut self, result: &Stamps, gap: Duration, now: Timestamp) {
        match result {
            Ok(_) => self.backoff = Backoff::default(),
            Err(error) => self.backoff.refused(error, gap, now),
        }
    }
}

impl Engine {
    /// Sweeps are billed, so they are used only where they get round sooner than probes.
    pub(super) fn is_swept(&self, source: &str) -> bool {
        let Pace::Budgeted(budget) = self.pace(source) else { return false };
        let probes = self.watches_of(source).map(|(key, watch)| self.probes_for(key, watch)).sum();
        self.can_sweep(source) && budget.time_for(probes) > sweep_round(self.watches_of(source).count())
    }

    pub(super) fn can_sweep(&self, source: &str) -> bool {
        self.setup.source(source).is_ok_and(|source| source.sweep().is_some())
    }

    pub(super) fn start_sweep(&mut self, source: &str, budget: &Budget) {
        if !self.is_due(self.lanes[source].sweeps.due()) {
            return;
        }
        let all: Vec<_> = self.watches_of(source).map(|(key, watch)| (key.clone(), watch.repo.clone())).collect();
        let (parts, sweeps) =
            (all.len().div_ceil(MOST_REPOSITORIES_SWEPT).max(1), self.is_swept(source) && budget.may_spend_on_sweeps());
        let Some(rounds) = self.lanes.get_mut(source).map(|lane| &mut lane.sweeps) else { return };
        rounds.next_at = self.now + sweep_round(all.len()) / parts as u32;
        if !sweeps {
            return self.troubles.clear(&format!("{} {source}", Trouble::SWEEPING));
        }
        let part = all.into_iter().skip(rounds.count % parts * MOST_REPOSITORIES_SWEPT).take(MOST_REPOSITORIES_SWEPT);
        let ((keys, repos), source): ((Vec<_>, Vec<_>), _) = (part.unzip(), source.to_owned());
        rounds.count += 1;
        self.next_turn = self.next_turn.min(rounds.next_at);
        self.spawn_polling(|setup| async move {
            let stamps = async { setup.sweep(&source)?.stamp_repositories(&repos).await }.await;
            Polling::Sweep { source, keys, stamps }
        });
    }

    pub(super) fn swept(&mut self, source: &str, keys: Vec<WatchKey>, stamps: Stamps) {
        let (round, about, now) =
            (sweep_round(self.watches_of(source).count()), format!("{} {source}", Trouble::SWEEPING), self.now);
        self.lanes.get_mut(source).into_iter().for_each(|lane| lane.sweeps.note(&stamps, round / 2, now));
        match &stamps {
            Ok(_) => self.troubles.clear(&about),
            Err(error) => {
                let message = format!("{} (probes stand in, more slowly)", describe(error));
                self.troubles.report(&about, None, message, now);
            }
        }
        let stamps = stamps.unwrap_or_default().into_iter().chain(std::iter::repeat(None));
        for (key, stamp) in keys.into_iter().zip(stamps) {
            let Some(watch) = self.watches.get_mut(&key) else { continue };
            watch.swept_until = if stamp.is_some() { now + round * 2 } else { now };
            // One that still waits for its first poll may be one of hundreds, and a change takes it to the front.
            match (stamp, watch.new_stamp.as_ref().or(watch.position.stamp.as_ref())) {
                (None, _) => {}
                (Some(stamp), Some(known)) if stamp == *known => {
                    if watch.urge == Urge::Routine && !watch.is_polling {
                        self.set_health(&key, true);
                    }
                }
                (stamp, None) => {
                    watch.new_stamp = stamp;
                    watch.owe();
                }
                // It stays busy, since the list may lag, and a second change in the same second gives no new stamp.
                (stamp, Some(_)) => {
                    (watch.new_stamp, watch.urge, watch.busy_until) = (stamp, Urge::Prompted, now + BUSY_FOR)
                }
            }
        }
    }

    pub(super) fn start_status_check(&mut self, source: &str, pace: &Pace) {
        if self.options.once || !self.can_sweep(source) || !self.is_due(self.lanes[source].statuses.due()) {
            return;
        }
        let shortest = after_quiet(Duration::ZERO, pace.unit());
        let due = |Tracked { session, status, .. }: &Tracked| {
            let quiet = status.checked_at.since(session.updated_at.max(status.changed_at));
            status.checked_at + after_quiet(quiet, pace.unit())
        };
        let followed = self.index.with_pulls_on(source).filter(|id| self.owns(id)).map(|id| &self.sessions[id]);
        let followed = followed.filter(|tracked| is_followed(&tracked.session, &self.setup.policy));
        let mut waiting: Vec<(Timestamp, SessionId)> =
            followed.map(|tracked| (due(tracked), tracked.session.id.clone())).collect();
        waiting.sort();
        // The request costs the same however full it is.
        waiting.truncate(MOST_PULL_REQUESTS_SWEPT);
        let now = self.now;
        self.lanes.get_mut(source).into_iter().for_each(|lane| lane.statuses.next_at = now + shortest / 2);
        let is_affordable =
            !matches!(pace, Pace::Budgeted(budget) if !budget.may_spend_on_sweeps() || !budget.has_room());
        if !is_affordable || waiting.first().is_none_or(|(due, _)| *due > now) {
            return;
        }
        if let Pace::Budgeted(budget) = pace {
            self.charge_backstops(source, 1, budget);
        }
        let ids: Vec<SessionId> = waiting.into_iter().map(|(_, id)| id).collect();
        let pull = |id: &SessionId| {
            let session = &self.sessions[id].session;
            (session.code().1.to_owned(), session.any_pull_request_id().unwrap_or_default().to_owned())
        };
        let (pulls, source): (Vec<_>, _) = (ids.iter().map(pull).collect(), source.to_owned());
        ids.iter().for_each(|id| self.tracked(id).status.checked_at = now);
        self.spawn_polling(|setup| async move {
            let stamps = async { setup.sweep(&source)?.stamp_pull_requests(&pulls).await }.await;
            Polling::Statuses { source, ids, stamps }
        });
    }

    pub(super) fn statuses_checked(&mut self, source: &str, ids: Vec<SessionId>, stamps: Stamps) {
        let (gap, now) = (self.interval(source) * 4, self.now);
        self.lanes.get_mut(source).into_iter().for_each(|lane| lane.statuses.note(&stamps, gap, now));
        let stamps =
            stamps.inspect_err(|error| tracing::debug!("{source}: no status of pull requests: {}", describe(error)));
        for (id, stamp) in ids.iter().zip(stamps.unwrap_or_default()) {
            if stamp.is_none() || self.sessions.get(id).is_none_or(|tracked| tracked.status.stamp == stamp) {
                continue;
            }
            let Tracked { session, status, reading, .. } = self.tracked(id);
            let had_stamp = std::mem::replace(&mut status.stamp, stamp).is_some();
            if had_stamp {
                status.changed_at = now;
            }
            // It may have changed between the last read and this first stamp. After a start, backstops cover the rest.
            reading.is_wanted |= had_stamp || now.since(session.updated_at) < LONGEST_STATUS_INTERVAL;
        }
    }
}
