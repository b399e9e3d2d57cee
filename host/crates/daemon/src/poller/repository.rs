//! What the poller keeps for one repository.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_core::{SessionId, Timestamp};
use copilotd_store::PollPosition;

use super::feeds::FeedCover;
use super::listings::RepoListing;
use super::rechecks::Rechecks;
use super::searches::RepoSearches;
use crate::context::{LoopContext, RepoKey};
use crate::observe::{RepoReader, SubjectKind};
use crate::pace::{PROBES_PER_PULL_PROBE, PollPace};
use crate::retry::RetryTimer;

/// A full listing catches what a probe cannot see, such as a renamed label or a row that appeared late.
const LISTING_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// How long after a question or a request for review an answer is likely.
const ANSWER_EXPECTED_FOR: Duration = Duration::from_secs(10 * 60);
/// One change is often followed by another, as when an issue is labelled and then assigned.
pub const BUSY_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct PolledRepo {
    /// As the config spells it.
    pub name: String,
    /// False if another machine of the fleet polls the repository.
    pub is_ours: bool,
    pub has_pull_rule: bool,
    /// The checksum of the rules' conditions that are in force.
    pub conditions: String,
    pub position: PollPosition,
    pub is_position_saved: bool,
    /// The sessions that polls have asked to be read. Until they are, a restart must see the same changes again.
    pub unread: BTreeSet<SessionId>,

    pub is_polling: bool,
    /// True if the last poll succeeded.
    pub is_healthy: bool,
    pub priority: PollPriority,
    pub retry: RetryTimer,
    /// When the last poll began, and the last one that probed the pull requests.
    pub began_at: Option<Timestamp>,
    pub pulls_began_at: Option<Timestamp>,
    /// When a poll, a sweep or a feed last found the repository readable and up to date.
    pub polled_at: Option<Timestamp>,
    pub answer_expected_until: Timestamp,
    pub busy_until: Timestamp,
    /// Until this time, sweeps take the place of probes.
    pub swept_until: Timestamp,
    /// The stamp from a sweep since the last poll began.
    pub new_stamp: Option<String>,
    pub feed: FeedCover,
    pub rechecks: Rechecks,

    pub listing: RepoListing,
    pub searches: RepoSearches,
    /// The ids that webhooks have named, and that have no session.
    pub hinted: BTreeSet<String>,
    pub is_reading_hinted: bool,
    /// When the last webhook came.
    pub hinted_at: Option<Timestamp>,
    pub first_hint_since_poll: Option<Timestamp>,
}

/// The most urgent first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PollPriority {
    /// A sweep, a feed or a webhook says that something has changed.
    Urgent,
    /// A sweep or a feed says so just after a webhook, which has probably brought that change already.
    Echo,
    #[default]
    Routine,
    /// The poll is due whatever a sweep says, but gives way to the others, since hundreds may be due in this way.
    Backlog,
}

impl PolledRepo {
    /// Keeps the position and what is known of the repository, and times everything afresh.
    pub fn renewed(self, cx: &LoopContext, key: &RepoKey, name: &str, is_ours: bool) -> PolledRepo {
        let identity = cx.setup.source(&key.source).map(|source| source.identity()).unwrap_or_default();
        let mut position = self.position;
        if position.identity != identity || position.source.is_empty() {
            let RepoKey { source, repo } = key.clone();
            position = PollPosition {
                identity,
                source,
                repo,
                changed_until: position.changed_until,
                ..PollPosition::default()
            };
        }
        // At a fixed pace a listing costs nothing that needs saving. A time in the future means that the clock was set
        // back.
        position.listed.take_if(|(_, at)| matches!(cx.pace(&key.source), PollPace::Fixed(_)) || *at > cx.now);
        let mut repo = PolledRepo {
            name: name.into(),
            is_ours,
            has_pull_rule: RepoReader::new(&cx.setup, &key.source, name).may_take(SubjectKind::PullRequests),
            conditions: cx.setup.policy.checksum_of_conditions(&key.source, name),
            position,
            is_position_saved: self.is_position_saved,
            unread: self.unread,
            polled_at: self.polled_at,
            busy_until: self.busy_until.min(cx.now + BUSY_FOR),
            rechecks: self.rechecks,
            searches: self.searches.renewed(),
            ..PolledRepo::default()
        };
        repo.is_healthy = !is_ours || (self.is_healthy && !repo.has_new_conditions());
        if repo.has_new_conditions() {
            repo.add_to_backlog();
        }
        repo
    }

    /// The repository's share of the probes.
    pub fn weight(&self, now: Timestamp) -> u32 {
        let tiers = [(self.answer_expected_until, 4), (self.busy_until, 2), (self.swept_until.max(self.feed.until), 0)];
        tiers.into_iter().find(|(until, _)| now < *until).map_or(1, |(_, weight)| weight)
    }

    pub fn is_fed(&self, now: Timestamp) -> bool {
        now < self.feed.until
    }

    /// Whether the next poll is likely to find something, or is the only way to find it.
    pub fn needs_probe(&self, now: Timestamp) -> bool {
        self.priority <= PollPriority::Echo
            || (self.priority == PollPriority::Routine && self.is_healthy && !self.is_fed(now))
            || (self.priority == PollPriority::Backlog && self.began_at.is_some())
            || self.retry.retry_at.is_some()
            || self.feed.named_at > self.began_at.unwrap_or_default()
            || now < self.busy_until
            || !self.rechecks.is_empty()
    }

    /// How many requests one poll takes on average.
    pub fn poll_cost(&self, cx: &LoopContext, key: &RepoKey) -> f64 {
        let has_pulls = self.has_pull_rule || cx.sessions.index.pulls_in(key).next().is_some();
        1.0 + f64::from(has_pulls) / f64::from(PROBES_PER_PULL_PROBE)
    }

    /// Whether the open subjects have yet to be matched against the present rules.
    pub fn has_new_conditions(&self) -> bool {
        self.position.listed.as_ref().is_none_or(|(conditions, _)| *conditions != self.conditions)
    }

    pub fn listing_due_at(&self) -> Timestamp {
        self.position.listed.as_ref().map_or(Timestamp::default(), |(_, at)| *at + LISTING_INTERVAL)
    }

    pub fn expect_answer(&mut self, asked_at: Timestamp) {
        self.answer_expected_until = self.answer_expected_until.max(asked_at + ANSWER_EXPECTED_FOR);
    }

    pub fn move_to(&mut self, position: PollPosition) {
        self.is_position_saved &= self.position == position;
        self.position = position;
    }

    pub fn list_again(&mut self) {
        self.position.listed = None;
        self.add_to_backlog();
    }

    pub fn add_to_backlog(&mut self) {
        if self.priority == PollPriority::Routine {
            self.priority = PollPriority::Backlog;
        }
    }
}
