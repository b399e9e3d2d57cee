//! Sweeps: one request that gives a stamp for each of many repositories. A changed stamp only says which one to poll.

use std::time::Duration;

use copilotd_core::Timestamp;
use copilotd_core::ports::{MAX_REPOSITORIES_SWEPT, SourceResult};

use super::repository::{BUSY_FOR, PollPriority};
use super::{Answer, SourcePoller};
use crate::context::{DaemonOperation, LoopContext, RepoKey};
use crate::pace::{CHECK_SLOWDOWN, PollPace, RequestCap, sweep_round};
use crate::retry::RetryTimer;

pub type Stamps = SourceResult<Vec<Option<String>>>;

#[derive(Default)]
pub struct SweepTimer {
    next_at: Timestamp,
    retry: RetryTimer,
    /// How many sweeps have begun, which picks the batch of repositories for the next.
    count: usize,
}

impl SourcePoller {
    /// Sweeps are billed, so they are used only where they cover the repositories sooner than probes do.
    pub(super) fn uses_sweeps(&self, cx: &LoopContext, budget: &RequestCap) -> bool {
        cx.setup.sweep(&self.name).is_ok() && self.probe_round(cx, budget) > self.full_pace_sweep_round()
    }

    pub(super) fn full_pace_sweep_round(&self) -> Duration {
        sweep_round(self.own_repos().count())
    }

    fn sweep_round(&self, now: Timestamp) -> Duration {
        // A repository that cannot be polled has no stamp either, and is tried again by its own timer.
        let is_only_a_check = self.own_repos().all(|(_, repo)| repo.is_fed(now) || repo.retry.retry_at.is_some());
        self.full_pace_sweep_round() * if is_only_a_check { CHECK_SLOWDOWN } else { 1 }
    }

    /// After a reset, a repository that has a stamp waits for the first sweep rather than for a probe.
    pub(super) fn trust_saved_stamps(&mut self, cx: &LoopContext) {
        if matches!(cx.pace(&self.name), PollPace::Budgeted(budget) if self.uses_sweeps(cx, &budget)) {
            let until = cx.now + self.full_pace_sweep_round() * 2;
            self.repos.values_mut().filter(|repo| repo.position.stamp.is_some()).for_each(|it| it.swept_until = until);
        }
    }

    pub(super) fn start_sweep(&mut self, cx: &mut LoopContext, budget: &RequestCap) {
        if !cx.is_due(self.sweeps.retry.postpone(self.sweeps.next_at)) {
            return;
        }
        let batches = self.own_repos().count().div_ceil(MAX_REPOSITORIES_SWEPT).max(1);
        self.sweeps.next_at = cx.now + self.sweep_round(cx.now) / batches as u32;
        if !self.uses_sweeps(cx, budget) || !budget.may_spend_on_sweeps() {
            return cx.troubles.set(DaemonOperation::Sweeping(self.name.clone()), None, cx.now);
        }
        let batch = self.own_repos().skip(self.sweeps.count % batches * MAX_REPOSITORIES_SWEPT);
        let (keys, names): (Vec<_>, Vec<_>) =
            batch.take(MAX_REPOSITORIES_SWEPT).map(|(key, repo)| (key.clone(), repo.name.clone())).unzip();
        self.sweeps.count += 1;
        cx.wake_at(self.sweeps.next_at);
        let answer = |stamps| Answer::Sweep(keys, stamps);
        self.spawn(cx, answer, async move |setup, source| setup.sweep(&source)?.stamp_repositories(&names).await);
    }

    pub(super) fn sweep_finished(&mut self, cx: &mut LoopContext, keys: Vec<RepoKey>, stamps: Stamps) {
        let (round, now) = (self.sweep_round(cx.now), cx.now);
        self.sweeps.retry.note(stamps.as_ref().err(), self.full_pace_sweep_round() / 2, now);
        let problem = stamps.as_ref().err().map(|error| format!("{error} (probes stand in, more slowly)"));
        cx.troubles.set(DaemonOperation::Sweeping(self.name.clone()), problem, now);
        let stamps = stamps.unwrap_or_default().into_iter().chain(std::iter::repeat(None));
        for (key, stamp) in keys.into_iter().zip(stamps) {
            let repo = self.repo(&key);
            repo.swept_until = if stamp.is_some() { now + round * 2 } else { now };
            match (stamp, repo.new_stamp.as_ref().or(repo.position.stamp.as_ref())) {
                (None, _) => {}
                (Some(stamp), Some(known)) if stamp == *known => {
                    if repo.priority == PollPriority::Routine && !repo.is_polling {
                        self.set_health(cx, &key, true);
                    }
                }
                // Hundreds of repositories may wait for their first poll. A later change takes this one to the front.
                (stamp, None) => {
                    repo.new_stamp = stamp;
                    repo.add_to_backlog();
                }
                (stamp, Some(_)) => {
                    repo.new_stamp = stamp;
                    repo.hurry(now);
                    // The repository stays busy: its list may lag, and a second change in the same second gives no new
                    // stamp.
                    if !repo.is_fed(now) {
                        repo.busy_until = now + BUSY_FOR;
                    }
                }
            }
        }
    }
}
