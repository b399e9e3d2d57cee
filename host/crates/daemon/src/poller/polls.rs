//! When each repository is probed for changes.

use std::cmp::Reverse;
use std::time::Duration;

use copilotd_core::Timestamp;
use copilotd_core::ports::SourceResult;
use copilotd_store::{PollPosition, Result};

use super::listings::undecided;
use super::repository::{BUSY_FOR, PollPriority, PolledRepo};
use super::{Answer, SourcePoller};
use crate::SubjectReader;
use crate::context::{DaemonOperation, LoopContext, RepoKey};
use crate::observe::{PollFindings, PollRequest, RepoReader};
use crate::pace::{
    CHECK_SLOWDOWN, CROWDED_DELAY, MIN_CHECK_INTERVAL, MIN_INTERVAL, PROBES_PER_PULL_PROBE, PollPace, RequestCap,
};

const BURST: Duration = Duration::from_secs(6);
/// The most requests that one poll is charged, so that the first listing of a large repository does not starve the
/// others.
const MAX_CHARGE: u64 = 15;
/// A feed will name the next change too, but its last answer may stand for more changes than the list shows yet.
const BUSY_AFTER_NAMING: Duration = Duration::from_secs(15);
/// A repository that keeps being urgent goes first only this often.
const PRECEDENCE_GAP: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
enum PollScope {
    /// The pull requests are probed only if the issues' probe shows a change on one.
    Issues,
    IssuesAndPulls,
    FullListing,
}

/// What was known when a poll began.
pub struct PollStart {
    key: RepoKey,
    stamp: Option<String>,
    at: Timestamp,
}

impl SourcePoller {
    pub(super) fn poll_at_intervals(&mut self, cx: &mut LoopContext, interval: Duration) {
        let mut due = Vec::new();
        for (key, repo) in self.own_repos().filter(|(_, repo)| !repo.is_polling) {
            let due_at = match repo.began_at {
                Some(_) if cx.options.once => continue,
                Some(began) if repo.priority != PollPriority::Urgent => began + interval,
                _ => cx.now,
            };
            let scope =
                if repo.listing_due_at() <= cx.now { PollScope::FullListing } else { PollScope::IssuesAndPulls };
            due.extend(cx.is_due(repo.retry.postpone(due_at)).then(|| (key.clone(), scope)));
        }
        due.into_iter().for_each(|(key, scope)| self.start_poll(cx, key, scope));
    }

    /// Starts at most one poll. Each repository gets probes in proportion to its weight.
    pub(super) fn poll_within_budget(&mut self, cx: &mut LoopContext, budget: &RequestCap) {
        let now = cx.now;
        let load = self.own_repos().map(|(key, repo)| f64::from(repo.weight(now)) * repo.poll_cost(cx, key));
        let round = budget.time_for(load.sum());
        let check_round = (budget.time_for(self.repos.len() as f64) * CHECK_SLOWDOWN).max(MIN_CHECK_INTERVAL);
        let is_crowded = !budget.has_room_beside_feed() && self.own_repos().any(|(_, repo)| repo.is_fed(now));
        if is_crowded {
            cx.wake_at(now + CROWDED_DELAY);
        }
        let idle = self.own_repos().filter(|(_, repo)| !repo.is_polling && (!is_crowded || repo.needs_probe(now)));
        let gives_way = |repo: &PolledRepo| repo.gives_way_until(now).filter(|_| budget.is_half_used());
        let due = idle
            .map(|(key, repo)| (key, repo, repo.next_poll(round, check_round, now)))
            .filter(|(_, repo, (at, _))| cx.is_due(gives_way(repo).map_or(*at, |until| until.max(*at))));
        // The longest wait goes first, so that a poll of the backlog that keeps giving way still gets its turn.
        let first = due.min_by_key(|(_, repo, (due_at, _))| match repo.priority {
            // What a feed has named last goes ahead of what is left of a change to many.
            PollPriority::Urgent if repo.began_at.is_none_or(|began| began + PRECEDENCE_GAP <= now) => {
                (Reverse(Some(repo.feed.named_at)), *due_at)
            }
            PollPriority::Urgent | PollPriority::Echo | PollPriority::Routine => (Reverse(None), *due_at),
            PollPriority::Backlog => (Reverse(None), now - MIN_INTERVAL),
        });
        let Some((key, _, (_, scope))) = first.filter(|_| cx.is_due(self.probes.ready_at)) else { return };
        if !budget.has_room() {
            return cx.wake_at(now + CROWDED_DELAY);
        }
        self.start_poll(cx, key.clone(), scope);
        self.charge_probes(1, budget, now);
        cx.wake_at(now);
    }

    pub(super) fn charge_probes(&mut self, requests: u64, budget: &RequestCap, now: Timestamp) {
        self.probes.charge(requests, budget.probes_per_minute(), BURST, now);
    }

    /// How long it would take to probe each repository once.
    pub(super) fn probe_round(&self, cx: &LoopContext, budget: &RequestCap) -> Duration {
        budget.time_for(self.own_repos().map(|(key, repo)| repo.poll_cost(cx, key)).sum())
    }

    fn start_poll(&mut self, cx: &mut LoopContext, key: RepoKey, scope: PollScope) {
        let repo = self.repo(&key);
        (repo.is_polling, repo.priority, repo.began_at) = (true, PollPriority::Routine, Some(cx.now));
        repo.first_hint_since_poll = None;
        let request = PollRequest {
            cursor: repo.position.cursor.clone(),
            pulls_cursor: repo.position.pulls_cursor.clone(),
            follows_pulls: cx.sessions.index.pulls_in(&key).next().is_some(),
            may_skip_pulls: scope == PollScope::Issues,
            list_everything: scope == PollScope::FullListing || repo.has_new_conditions(),
            rechecks: repo.rechecks.due(cx.now),
        };
        let (start, repo) = (PollStart { stamp: repo.new_stamp.take(), key, at: cx.now }, repo.name.clone());
        let answer = |result| Answer::Poll(start, result);
        self.spawn(cx, answer, async move |setup, source| RepoReader::new(&setup, &source, &repo).poll(request).await);
    }

    pub(super) async fn poll_finished(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        PollStart { key, stamp, at }: PollStart,
        result: SourceResult<PollFindings>,
    ) -> Result<()> {
        let (pace, now) = (cx.pace(&self.name), cx.now);
        if let (PollPace::Budgeted(budget), Ok(found)) = (&pace, &result) {
            self.charge_probes(found.requests.saturating_sub(1).min(MAX_CHARGE), budget, now);
        }
        self.set_health(cx, &key, result.is_ok());
        let repo = self.repo(&key);
        let operation = DaemonOperation::Polling(key.source.clone(), repo.name.clone());
        repo.is_polling = false;
        let mut found = match result {
            Ok(found) => found,
            Err(error) => {
                repo.add_to_backlog();
                repo.retry.source_failed(&error, pace.interval(), now);
                cx.troubles.set(operation, Some(error.to_string()), now);
                return Ok(());
            }
        };
        let (cursor, pulls_cursor) = (found.cursor.take(), found.pulls_cursor.take());
        let mut position = PollPosition { cursor, pulls_cursor, ..repo.position.clone() };
        repo.rechecks.update(&mut found, at, now);
        repo.pulls_began_at = if found.has_probed_pulls { Some(at) } else { repo.pulls_began_at };
        let has_news = !found.changed.is_empty() && !found.changes_were_missed;
        if has_news {
            repo.feed.note_change(now);
        }
        if !repo.rechecks.is_empty() || (has_news && !repo.is_fed(now)) {
            repo.busy_until = now + BUSY_FOR;
        } else if has_news && repo.priority == PollPriority::Routine {
            repo.busy_until = repo.busy_until.min(now + BUSY_AFTER_NAMING);
        }
        repo.retry.note(found.undecided.as_ref(), pace.interval(), now);
        if let Some(error) = &found.undecided {
            repo.add_to_backlog();
            found.warnings.push(undecided(error));
        } else {
            // Without a stamp, the next sweep calls for another poll.
            position.stamp = stamp.or(position.stamp).filter(|_| !found.has_missed_pulls);
            if found.is_complete {
                position.listed = Some((repo.conditions.clone(), now));
            }
        }
        repo.move_to(position);
        cx.troubles.set(operation, (!found.warnings.is_empty()).then(|| found.warnings.join("; ")), now);
        repo.take_findings(cx, reader, &key, found).await
    }
}

impl PolledRepo {
    /// `round` is the time between two probes of a repository of weight 1, and `check_round` of one that a feed covers.
    fn next_poll(&self, round: Duration, check_round: Duration, now: Timestamp) -> (Timestamp, PollScope) {
        let (weight, is_routine) = (self.weight(now), self.priority == PollPriority::Routine);
        let gap = round / weight.max(1);
        let due_at = match self.began_at {
            Some(began) if self.priority == PollPriority::Urgent => began + MIN_INTERVAL,
            _ if !is_routine => Timestamp::default(),
            _ if weight == 0 && now < self.swept_until => self.swept_until,
            Some(began) if weight == 0 => self.feed.until.min(began + check_round),
            began => began.map_or(Timestamp::default(), |began| began + gap.max(MIN_INTERVAL)),
        };
        let has_recent_pulls = self.pulls_began_at.is_some_and(|began| now < began + gap * PROBES_PER_PULL_PROBE);
        let scope = if has_recent_pulls && is_routine { PollScope::Issues } else { PollScope::IssuesAndPulls };
        (self.retry.postpone(due_at), scope)
    }
}
