//! What is kept for each polled repository and source, and how much of it outlasts a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use copilotd_core::text::same_name;
use copilotd_core::{Session, SessionId, SessionKey, State, Subject, Timestamp};
use copilotd_store::{Position, Result, SourceHealth, Trouble};

use super::backstops::Backstops;
use super::listings::Listing;
use super::pace::{Allowance, Budget, PULLS_STRETCH, Pace, SHORTEST_INTERVAL, sweep_round};
use super::polling::BUSY_FOR;
use super::sweeps::Rounds;
use super::{Engine, Job};
use crate::backoff::Backoff;

const LOCAL_INTERVAL: Duration = Duration::from_secs(1);
/// Catches what a probe cannot see, such as a renamed label or a row that appeared late.
const LISTING_INTERVAL: Duration = Duration::from_secs(15 * 60);
const RECORDING_INTERVAL: Duration = Duration::from_secs(5);
/// How long a question or a request for review makes an answer likely.
const AWAITED_FOR: Duration = Duration::from_secs(10 * 60);

/// The source, and the repository in lower case.
pub type WatchKey = (String, String);

#[derive(Default)]
pub struct Watch {
    /// As the config spells it.
    pub repo: String,
    pub position: Position,
    /// The checksum of the conditions in force.
    pub conditions: String,
    pub has_pull_rule: bool,
    /// Another machine polls it.
    is_elsewhere: bool,
    pub is_polling: bool,
    /// Its last poll succeeded. Until one has, nothing in the repository is launched.
    pub is_healthy: bool,
    pub urge: Urge,
    pub backoff: Backoff,
    pub listing: Listing,
    /// When the last poll began, and the last one that probed the pull requests. `None` before the first.
    pub began_at: Option<Timestamp>,
    pub pulls_began_at: Option<Timestamp>,
    pub fresh_at: Option<Timestamp>,
    pub awaited_until: Timestamp,
    pub busy_until: Timestamp,
    /// Until then, sweeps stand in for its probes.
    pub swept_until: Timestamp,
    /// From a sweep since the last poll began.
    pub new_stamp: Option<String>,
    pub echoes: Vec<(Timestamp, Subject)>,
    /// Ids from webhooks, which have no session.
    pub hints: BTreeSet<String>,
    pub is_following_hints: bool,
    /// Polls have asked for these to be read. Until they are, a restart must see the same changes again.
    pub unread: BTreeSet<SessionId>,
    is_stored: bool,
}

/// The most urgent first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urge {
    /// A sweep or a webhook says that something has changed.
    Prompted,
    #[default]
    Routine,
    /// It is due whatever a sweep says, but gives way to the others: it may be one of hundreds.
    Owed,
}

/// One source's share of the polling. No source waits for another.
#[derive(Default)]
pub struct Lane {
    pub probes: Allowance,
    pub hints: Allowance,
    pub backstops: Backstops,
    pub sweeps: Rounds,
    pub statuses: Rounds,
    /// What `status` shows of it is out of date.
    pub has_news: bool,
    sent: u64,
}

pub fn watch_key(key: &SessionKey) -> WatchKey {
    (key.source.clone(), key.repo.to_lowercase())
}

pub fn code_key(session: &Session) -> WatchKey {
    (session.code().0.into(), session.code().1.to_lowercase())
}

impl Watch {
    /// Its share of the probes.
    pub fn weight(&self, now: Timestamp) -> u32 {
        let tiers = [(self.awaited_until, 4), (self.busy_until, 2), (self.swept_until, 0)];
        tiers.into_iter().find(|(until, _)| now < *until).map_or(1, |(_, weight)| weight)
    }

    pub fn has_new_conditions(&self) -> bool {
        self.position.listed.as_ref().is_none_or(|(conditions, _)| *conditions != self.conditions)
    }

    pub fn listing_due(&self) -> Timestamp {
        self.position.listed.as_ref().map_or(Timestamp::default(), |(_, at)| *at + LISTING_INTERVAL)
    }

    pub fn move_to(&mut self, position: Position) {
        self.is_stored &= self.position == position;
        self.position = position;
    }

    pub fn list_again(&mut self) {
        self.position.listed = None;
        self.owe();
    }

    pub fn owe(&mut self) {
        self.urge = if self.urge == Urge::Prompted { Urge::Prompted } else { Urge::Owed };
    }
}

impl Engine {
    pub(super) async fn restore_watches(&mut self) -> Result<()> {
        let health = self.machine.store.source_health().await?;
        for position in self.machine.store.positions().await? {
            let key = (position.source.clone(), position.repo.clone());
            self.watches.insert(key, Watch { position, is_stored: true, ..Watch::default() });
        }
        for SourceHealth { source, polled_at, .. } in health {
            for (repo, at) in polled_at {
                self.watches.entry((source.clone(), repo)).or_default().fresh_at = Some(at);
            }
        }
        Ok(())
    }

    /// Each keeps its position, and is timed afresh.
    pub(super) fn update_watches(&mut self) {
        let (setup, mut earlier) = (self.setup.clone(), std::mem::take(&mut self.watches));
        let polled = setup.policy.polled();
        self.lanes = polled.iter().map(|(source, _)| (source.to_string(), Lane::default())).collect();
        let identity =
            |name: &String| (name.clone(), setup.source(name).map(|source| source.identity()).unwrap_or_default());
        let identities: BTreeMap<String, String> = self.lanes.keys().map(identity).collect();
        for (source, repo) in polled {
            let key = (source.to_owned(), repo.to_lowercase());
            let Watch { mut position, is_healthy, fresh_at, busy_until, unread, echoes, is_stored, .. } =
                earlier.remove(&key).unwrap_or_default();
            if position.identity != identities[source] || position.source.is_empty() {
                let (source, repo) = key.clone();
                position = Position { identity: identities[&source].clone(), source, repo, ..Position::default() };
            }
            // At a fixed pace nothing needs saving, and after the clock was set back the time is of no use.
            let is_fixed = matches!(self.pace(source), Pace::Fixed(_));
            position.listed = position.listed.filter(|(_, at)| !is_fixed && *at <= self.now);
            let for_pulls =
                setup.policy.rules.iter().filter(|rule| rule.is_for_pull_requests() && rule.source == source);
            let mut watch = Watch {
                repo: repo.into(),
                conditions: setup.policy.checksum_of_conditions(source, repo),
                has_pull_rule: for_pulls.flat_map(|rule| &rule.repos).any(|name| same_name(name, repo)),
                position,
                fresh_at,
                busy_until: busy_until.min(self.now + BUSY_FOR),
                unread,
                echoes,
                is_stored,
                ..Watch::default()
            };
            watch.is_elsewhere = self.fleet.as_ref().is_some_and(|fleet| !fleet.polls(&key));
            watch.is_healthy = watch.is_elsewhere || (is_healthy && !watch.has_new_conditions());
            if watch.has_new_conditions() {
                watch.owe();
            }
            self.watches.insert(key, watch);
        }
        for source in self.lanes.keys().filter(|source| self.is_swept(source)).cloned().collect::<Vec<_>>() {
            let until = self.now + sweep_round(self.watches_of(&source).count()) * 2;
            let stamped =
                self.watches.iter_mut().filter(|(key, watch)| key.0 == source && watch.position.stamp.is_some());
            stamped.for_each(|(_, watch)| watch.swept_until = until);
        }
        self.troubles.forget(|trouble| {
            [Trouble::POLLING, Trouble::LISTING, Trouble::SWEEPING].iter().any(|doing| trouble.about.starts_with(doing))
        });
    }

    /// Those that this machine polls.
    pub(super) fn watches_of(&self, source: &str) -> impl Iterator<Item = (&WatchKey, &Watch)> {
        self.watches
            .range((source.to_owned(), String::new())..)
            .take_while(move |(key, _)| key.0 == source)
            .filter(|(_, watch)| !watch.is_elsewhere)
    }

    pub(super) fn pace(&self, source: &str) -> Pace {
        let remote = self.setup.source(source).ok().filter(|source| source.is_remote());
        match (self.options.interval, remote) {
            (Some(interval), _) => Pace::Fixed(interval),
            (None, None) => Pace::Fixed(LOCAL_INTERVAL),
            (None, Some(source)) => {
                let budget = Budget::new(source.usage(), self.now).filter(|_| !self.options.once);
                budget.map_or(Pace::Fixed(SHORTEST_INTERVAL), Pace::Budgeted)
            }
        }
    }

    pub(super) fn interval(&self, source: &str) -> Duration {
        self.pace(source).unit()
    }

    /// What one poll costs on average.
    pub(super) fn probes_for(&self, key: &WatchKey, watch: &Watch) -> f64 {
        let has_pulls = watch.has_pull_rule || self.index.with_pulls_in(key).next().is_some();
        1.0 + f64::from(has_pulls) / f64::from(PULLS_STRETCH)
    }

    pub(super) fn set_health(&mut self, key: &WatchKey, is_healthy: bool) {
        let (Some(watch), Some(lane)) = (self.watches.get_mut(key), self.lanes.get_mut(&key.0)) else { return };
        self.has_news_for_queue |= std::mem::replace(&mut watch.is_healthy, is_healthy) != is_healthy;
        if is_healthy && watch.fresh_at.replace(self.now).is_none() {
            self.recording_due = self.now;
        }
        lane.has_news = true;
    }

    pub(super) fn await_answer(&mut self, id: &SessionId) {
        let session = &self.sessions[id].session;
        let key = match session.state {
            State::WaitingForFeedback => watch_key(&session.key),
            State::WaitingForReview => code_key(session),
            _ => return,
        };
        if let Some(watch) = self.watches.get_mut(&key) {
            watch.awaited_until = watch.awaited_until.max(session.updated_at.min(self.now) + AWAITED_FOR);
        }
    }

    pub(super) async fn record_polling_if_due(&mut self) -> Result<()> {
        for (name, lane) in &mut self.lanes {
            let sent = self.setup.source(name).map_or(0, |source| source.usage().sent);
            lane.has_news |= std::mem::replace(&mut lane.sent, sent) != sent;
        }
        if self.lanes.values().any(|lane| lane.has_news) && self.is_due(self.recording_due) {
            self.record_polling().await?;
        }
        Ok(())
    }

    pub(super) async fn record_polling(&mut self) -> Result<()> {
        let is_unread = |id: &SessionId| {
            self.sessions
                .get(id)
                .is_some_and(|tracked| tracked.reading.is_owed(self.now) || tracked.job == Some(Job::Read))
        };
        let mut positions = Vec::new();
        for watch in self.watches.values_mut().filter(|watch| !watch.is_elsewhere) {
            watch.unread.retain(is_unread);
            if !watch.is_stored && watch.unread.is_empty() && watch.echoes.is_empty() && !watch.is_polling {
                // While it is busy, a restart must not take its stamp to mean that all has been seen.
                watch.is_stored = watch.busy_until <= self.now || watch.position.stamp.is_none();
                let stamp = watch.position.stamp.clone().filter(|_| watch.is_stored);
                positions.push(Position { stamp, ..watch.position.clone() });
            }
        }
        let health = |source: &String| SourceHealth {
            source: source.clone(),
            polled_at: self
                .watches_of(source)
                .filter_map(|(key, watch)| Some((key.1.clone(), watch.fresh_at?)))
                .collect(),
            usage: self.setup.source(source).map(|source| source.usage()).unwrap_or_default(),
        };
        let sources: Vec<_> =
            self.lanes.iter().filter(|(_, lane)| lane.has_news).map(|(source, _)| health(source)).collect();
        self.lanes.values_mut().for_each(|lane| lane.has_news = false);
        self.recording_due = self.now + RECORDING_INTERVAL;
        self.machine.store.record_polling(self.setup.policy.fleet.name.as_deref(), &positions, &sources).await
    }
}
