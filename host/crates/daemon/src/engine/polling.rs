//! When each repository is polled.

use std::sync::Arc;
use std::time::Duration;

use copilotd_core::Timestamp;
use copilotd_core::ports::SourceResult;
use copilotd_store::{Position, Result, Trouble};

use super::listings::undecided;
use super::pace::{Budget, PULLS_STRETCH, Pace, SHORTEST_INTERVAL};
use super::reads::ECHO;
use super::watch::{Urge, WatchKey};
use super::{Engine, Polling};
use crate::backoff::Backoff;
use crate::describe;
use crate::gather::{PollRequest, Polled, poll};

/// One change is often followed by another, as when an issue is labelled and then assigned.
pub const BUSY_FOR: Duration = Duration::from_secs(60);
const BURST: Duration = Duration::from_secs(6);
/// For one poll. The other repositories need not go unprobed to make up for the first listing of a large one.
const MOST_CHARGED: u64 = 15;
/// A repository that keeps being prompted goes first only this often.
const PRECEDENCE_GAP: Duration = Duration::from_secs(15);
/// How soon a crowded budget is looked at again.
pub const CROWDED_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// The pull requests only if the issues' probe shows a change on one.
    Issues,
    Probes,
    Listing,
}

/// What a poll began with.
pub struct Begun {
    key: WatchKey,
    stamp: Option<String>,
    at: Timestamp,
}

impl Engine {
    pub(super) fn start_polls(&mut self, source: &str, pace: &Pace) {
        match pace {
            Pace::Fixed(interval) => self.poll_at_intervals(source, *interval),
            Pace::Budgeted(budget) => self.poll_within(source, budget),
        }
    }

    fn poll_at_intervals(&mut self, source: &str, interval: Duration) {
        let idle = self.watches_of(source).filter(|(_, watch)| !watch.is_polling);
        let due = idle.filter_map(|(key, watch)| {
            let due = match watch.began_at {
                Some(_) if self.options.once => return None,
                Some(began) if watch.urge != Urge::Prompted => began + interval,
                _ => self.now,
            };
            let lists = watch.listing_due() <= self.now;
            Some((key.clone(), due, watch.backoff.until(), if lists { Extent::Listing } else { Extent::Probes }))
        });
        for (key, due, backoff, extent) in due.collect::<Vec<_>>() {
            if self.is_due(due) && self.may_try(backoff) {
                self.start_poll(key, extent);
            }
        }
    }

    /// Each repository gets probes in proportion to its weight.
    fn poll_within(&mut self, source: &str, budget: &Budget) {
        let now = self.now;
        let load =
            self.watches_of(source).map(|(key, watch)| f64::from(watch.weight(now)) * self.probes_for(key, watch));
        let round = budget.time_for(load.sum());
        let idle = self.watches_of(source).filter(|(_, watch)| !watch.is_polling);
        let waiting = idle.map(|(key, watch)| {
            let weight = watch.weight(now);
            let share = round / weight.max(1);
            let due = match watch.began_at {
                Some(began) if watch.urge == Urge::Prompted => began + SHORTEST_INTERVAL,
                _ if watch.urge != Urge::Routine => Timestamp::default(),
                _ if weight == 0 => watch.swept_until,
                began => began.map_or(Timestamp::default(), |began| began + share.max(SHORTEST_INTERVAL)),
            };
            let has_pulls = watch.pulls_began_at.is_some_and(|began| now < began + share * PULLS_STRETCH);
            let extent = if has_pulls && watch.urge == Urge::Routine { Extent::Issues } else { Extent::Probes };
            (due.max(watch.backoff.until().unwrap_or_default()), watch.urge, watch.began_at, key, extent)
        });
        let (due, later): (Vec<_>, Vec<_>) = waiting.partition(|(due, ..)| *due <= now);
        // The longest wait goes first, so that an owed poll that keeps giving way still gets its turn.
        let rank = |(due, urge, began, ..): &&(Timestamp, Urge, Option<Timestamp>, _, _)| match urge {
            Urge::Prompted if began.is_none_or(|began| began + PRECEDENCE_GAP <= now) => (false, *due),
            Urge::Prompted | Urge::Routine => (true, *due),
            Urge::Owed => (true, now - SHORTEST_INTERVAL),
        };
        let first = due.iter().min_by_key(rank).map(|(.., key, extent)| ((*key).clone(), *extent));
        let next = later.iter().map(|(due, ..)| *due).min();
        next.into_iter().for_each(|next| self.wake_at(next));
        let Some((key, extent)) = first.filter(|_| self.is_due(self.lanes[source].probes.ready_at)) else { return };
        if !budget.has_room() {
            return self.wake_at(now + CROWDED_PAUSE);
        }
        self.charge_probes(source, 1, budget);
        self.start_poll(key, extent);
        self.wake_at(now);
    }

    fn charge_probes(&mut self, source: &str, requests: u64, budget: &Budget) {
        if let Some(lane) = self.lanes.get_mut(source) {
            lane.probes.charge(requests, budget.probes_a_minute(), BURST, self.now);
        }
    }

    fn start_poll(&mut self, key: WatchKey, extent: Extent) {
        let (follows_pulls, now) = (self.index.with_pulls_in(&key).next().is_some(), self.now);
        let Some(watch) = self.watches.get_mut(&key) else { return };
        (watch.is_polling, watch.urge, watch.began_at) = (true, Urge::Routine, Some(now));
        let request = PollRequest {
            source: key.0.clone(),
            repo: watch.repo.clone(),
            cursor: watch.position.cursor.clone(),
            pulls_cursor: watch.position.pulls_cursor.clone(),
            follows_pulls,
            may_skip_pulls: extent == Extent::Issues,
            list_everything: extent == Extent::Listing || watch.has_new_conditions(),
            echoes: watch.echoes.extract_if(.., |(due, _)| *due <= now).map(|(_, subject)| subject).collect(),
        };
        let begun = Begun { stamp: watch.new_stamp.take(), key, at: now };
        self.spawn_polling(|setup: Arc<_>| async move { Polling::Poll(begun, poll(&setup, request).await) });
    }

    pub(super) async fn polled(&mut self, begun: Begun, result: SourceResult<Polled>) -> Result<()> {
        let Begun { key, stamp, at } = begun;
        let (pace, now) = (self.pace(&key.0), self.now);
        if let (Pace::Budgeted(budget), Ok(polled)) = (&pace, &result) {
            self.charge_probes(&key.0, polled.requests.saturating_sub(1).min(MOST_CHARGED), budget);
        }
        self.set_health(&key, result.is_ok());
        let Some(watch) = self.watches.get_mut(&key) else { return Ok(()) };
        let about = format!("{} {}:{}", Trouble::POLLING, key.0, watch.repo);
        watch.is_polling = false;
        let mut polled = match result {
            Ok(polled) => polled,
            Err(error) => {
                watch.owe();
                watch.backoff.refused(&error, pace.unit(), now);
                self.troubles.report(&about, None, describe(&error), now);
                return Ok(());
            }
        };
        let (cursor, pulls_cursor) = (polled.cursor.take(), polled.pulls_cursor.take());
        let mut position = Position { cursor, pulls_cursor, ..watch.position.clone() };
        watch.echoes.retain(|(_, waiting)| !polled.changed.contains(&waiting.id.to_lowercase()));
        watch.echoes.extend(polled.echoes.drain(..).map(|subject| (now + ECHO, subject)));
        watch.pulls_began_at = if polled.has_probed_pulls { Some(at) } else { watch.pulls_began_at };
        if !polled.changed.is_empty() && !polled.changes_were_missed || !watch.echoes.is_empty() {
            watch.busy_until = now + BUSY_FOR;
        }
        if let Some(error) = &polled.undecided {
            watch.owe();
            watch.backoff.refused(error, pace.unit(), now);
            polled.warnings.push(undecided(error));
        } else {
            watch.backoff = Backoff::default();
            // Without a stamp, the next sweep prompts another poll.
            position.stamp = stamp.or(position.stamp).filter(|_| !polled.has_missed_pulls);
            if polled.is_complete {
                position.listed = Some((watch.conditions.clone(), now));
            }
        }
        watch.move_to(position);
        match polled.warnings.as_slice() {
            [] => self.troubles.clear(&about),
            warnings => self.troubles.report(&about, None, warnings.join("; "), now),
        }
        self.take_sightings(&key, polled).await
    }
}
