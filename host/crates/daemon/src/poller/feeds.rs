//! Feeds: one request that names the changed repositories of an owner. A name only says which one to poll.
//!
//! While a feed covers a repository, its sweeps and probes slow down and serve as a check. A change that they find and
//! the feed has not named brings them back to their full pace.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use copilotd_core::Timestamp;
use copilotd_core::ports::{ChangedRepositories, SourceError, SourceResult, owner_of};

use super::repository::{BUSY_FOR, PollPriority, PolledRepo};
use super::{Answer, SourcePoller};
use crate::context::{LoopContext, RepoKey};
use crate::pace::{CROWDED_DELAY, MIN_FEED_INTERVAL, MIN_SWEEP_ROUND, PollPace, RequestCap};
use crate::retry::RetryTimer;

/// How long a feed is not asked after it was found not to exist, and not relied on after it has missed a change.
const SET_ASIDE_FOR: Duration = Duration::from_secs(60 * 60);
/// A feed has missed a change if it names the repository neither this long before the change is found, nor this long
/// after.
const NAMED_BEFORE: Duration = Duration::from_secs(3 * 60);
const NAMED_AFTER: Duration = Duration::from_secs(10);
/// The rest of an answer's repositories join the backlog, so that a change to hundreds holds up no later one.
const MOST_URGENT: usize = 5;
/// A feed waits this many times as long as its answer took, since forges also limit the time that they spend.
const WAIT_PER_ANSWER_TIME: u32 = 3;

#[derive(Default)]
pub struct Feeds {
    by_owner: BTreeMap<String, Feed>,
}

#[derive(Default)]
struct Feed {
    cursor: Option<String>,
    /// The feed has missed nothing since this time.
    complete_since: Timestamp,
    is_running: bool,
    next_at: Timestamp,
    retry: RetryTimer,
    distrusted_until: Timestamp,
}

/// What a feed has to do with one repository.
#[derive(Default)]
pub struct FeedCover {
    /// Until this time, the feed takes the place of probes.
    pub until: Timestamp,
    pub named_at: Timestamp,
    /// When a poll found a change that the feed has yet to name.
    unnamed_change_at: Option<Timestamp>,
    /// The feed has missed a change here, and has not named the repository since. It may know it by another name.
    is_overlooked: bool,
}

impl FeedCover {
    pub fn note_change(&mut self, now: Timestamp) {
        if now < self.until && self.named_at + NAMED_BEFORE < now {
            self.unnamed_change_at.get_or_insert(now);
        }
    }
}

impl Feeds {
    pub fn of<'a>(repos: impl Iterator<Item = &'a RepoKey>) -> Feeds {
        Feeds { by_owner: repos.map(|key| (owner_of(&key.repo).into(), Feed::default())).collect() }
    }

    /// The time between two requests for one feed. All machines' feeds together take at most half of the probes' share.
    fn round(&self, budget: &RequestCap) -> Duration {
        budget.time_for(2.0 * self.by_owner.len() as f64 * f64::from(budget.machines())).max(MIN_FEED_INTERVAL)
    }
}

impl SourcePoller {
    /// How long a change would go unseen at most without feeds. `None` where feeds are not to be used: a source that can
    /// sweep uses them only in the place of sweeps, since its probes are as quick for a few repositories.
    fn round_to_beat(&self, cx: &LoopContext, budget: &RequestCap) -> Option<Duration> {
        cx.setup.change_feed(&self.name).ok()?;
        let round = match cx.setup.sweep(&self.name) {
            Ok(_) => self.uses_sweeps(cx, budget).then(|| self.full_pace_sweep_round())?,
            Err(_) => self.probe_round(cx, budget).max(MIN_FEED_INTERVAL),
        };
        (self.feeds.round(budget) <= round).then_some(round)
    }

    /// Starts at most one request.
    pub(super) fn start_feed(&mut self, cx: &mut LoopContext, budget: &RequestCap) {
        let idle = self.feeds.by_owner.iter().filter(|(_, feed)| !feed.is_running);
        let first = idle.map(|(owner, feed)| (feed.retry.postpone(feed.next_at), owner)).min();
        let Some(owner) = first.filter(|(due, _)| cx.is_due(*due)).map(|(_, owner)| owner.clone()) else { return };
        if self.round_to_beat(cx, budget).is_none() || !budget.may_spend_on_reads() {
            return self.feeds.by_owner.values_mut().for_each(|feed| feed.next_at = cx.now + MIN_SWEEP_ROUND);
        }
        if !budget.has_room() {
            return cx.wake_at(cx.now + CROWDED_DELAY);
        }
        self.charge_probes(1, budget, cx.now);
        let (feed, began) = (self.feeds.by_owner.entry(owner.clone()).or_default(), cx.now);
        feed.is_running = true;
        let (cursor, asked) = (feed.cursor.clone(), owner.clone());
        cx.wake_at(began);
        self.spawn(
            cx,
            move |found| Answer::Feed(owner, began, found),
            async move |setup, source| {
                setup.change_feed(&source)?.changed_repositories(&asked, cursor.as_deref()).await
            },
        );
    }

    pub(super) fn feed_finished(
        &mut self,
        cx: &mut LoopContext,
        owner: String,
        began: Timestamp,
        result: SourceResult<ChangedRepositories>,
    ) {
        let (PollPace::Budgeted(budget), now) = (cx.pace(&self.name), cx.now) else {
            return drop(self.feeds.by_owner.insert(owner, Feed::default()));
        };
        let (round, round_to_beat) = (self.feeds.round(&budget), self.round_to_beat(cx, &budget));
        let noisy_wait = MIN_SWEEP_ROUND * self.feeds.by_owner.len() as u32;
        let feed = self.feeds.by_owner.entry(owner.clone()).or_default();
        feed.is_running = false;
        feed.retry.note(result.as_ref().err(), round, now);
        let found = match result {
            Ok(found) => found,
            Err(error) => {
                tracing::debug!("{}: no feed of the changes of {owner}: {error}", self.name);
                if error.is_final() || matches!(error, SourceError::NotVisible(_)) {
                    feed.next_at = now + SET_ASIDE_FOR;
                }
                return;
            }
        };
        let (is_first, has_moved) = (feed.cursor.is_none(), feed.cursor.as_ref() != Some(&found.cursor));
        feed.cursor = Some(found.cursor);
        if is_first || found.incomplete {
            feed.complete_since = now;
        }
        let mut named = BTreeSet::new();
        for key in found.repos.iter().filter(|_| !is_first).map(|repo| RepoKey::new((&self.name, repo))) {
            if let Some(repo) = self.repos.get_mut(&key).filter(|_| named.insert(key)) {
                repo.take_naming(named.len() <= MOST_URGENT, now);
            }
        }
        let is_noise = !is_first && has_moved && named.is_empty();
        // Answers without news of a watched repository must not cost more of a quota than sweeps would.
        let wait = if is_noise && budget.has_quota() { noisy_wait.max(round) } else { round };
        let wait = wait.max(now.since(began) * WAIT_PER_ANSWER_TIME);
        feed.next_at = began + wait;

        let mut owned: Vec<_> = self.repos.iter_mut().filter(|(key, _)| owner_of(&key.repo) == owner).collect();
        for (_, repo) in &mut owned {
            if repo.feed.unnamed_change_at.take_if(|at| *at + NAMED_AFTER < began).is_some() {
                tracing::info!("{}: the feed of {owner} has missed a change in {}", self.name, repo.name);
                (feed.distrusted_until, repo.feed.is_overlooked) = (now + SET_ASIDE_FOR, true);
            }
        }
        let is_relied_on = feed.distrusted_until <= now && round_to_beat.is_some_and(|slowest| wait <= slowest);
        for (_, repo) in owned {
            // What changed before the feed began is for a poll or a sweep to find.
            let is_caught_up = repo.is_healthy && repo.polled_at > Some(feed.complete_since);
            let is_covered = is_relied_on && is_caught_up && !repo.feed.is_overlooked;
            repo.feed.until = if is_covered { feed.next_at + round * 2 } else { now };
            if is_covered && repo.priority == PollPriority::Routine && !repo.is_polling {
                (repo.polled_at, self.has_unsaved_health) = (Some(now), true);
            }
        }
    }
}

impl PolledRepo {
    /// The repository is busy until a poll has found the change, since its own list may lag behind the feed.
    fn take_naming(&mut self, is_urgent: bool, now: Timestamp) {
        self.feed = FeedCover { until: self.feed.until, named_at: now, ..FeedCover::default() };
        if is_urgent {
            self.busy_until = now + BUSY_FOR;
            self.hurry(now);
        } else {
            self.add_to_backlog();
        }
    }
}
