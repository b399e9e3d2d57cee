//! Tidies up between and after runs: deadlines, hooks, worktrees, expired rescues and sessions that are no longer
//! needed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use copilotd_core::{Fact, PendingWork, Session, SessionId, Timestamp};
use copilotd_store::Result;

use crate::context::{JobKind, LoopContext, SessionResult, span_of};
use crate::retry::RetryTimer;
use crate::{Scheduler, SubjectReader, effects};

const FIRST_RETRY: Duration = Duration::from_secs(30);
const CACHE_CHECK_INTERVAL: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct Housekeeper {
    retries: BTreeMap<SessionId, RetryTimer>,
    /// The pruned sessions whose run folders have been deleted.
    purged: BTreeSet<SessionId>,
    caches_checked_at: Timestamp,
}

impl Housekeeper {
    pub fn reset(&mut self) {
        self.retries.clear();
    }

    pub fn forget(&mut self, id: &SessionId) {
        self.retries.remove(id);
        self.purged.remove(id);
    }

    pub async fn pass_time(&mut self, cx: &mut LoopContext, reader: &SubjectReader) -> Result<()> {
        for id in cx.select(|session| !session.is_pruned()) {
            if cx.sessions[&id].next_deadline(&cx.setup.policy).is_some_and(|deadline| cx.is_due_for(&id, deadline)) {
                cx.apply(&id, Fact::TimePassed).await?;
            }
        }
        for session in cx.on_agenda().filter(|session| session.is_pruned() && self.purged.insert(session.id.clone())) {
            if let Err(error) = cx.env.runner.purge_session(&session.id, session.runs.count).await {
                span_of(session).in_scope(|| tracing::warn!("a run's folder could not be deleted: {error:#}"));
            }
        }
        let is_idle = |id| !cx.sessions.has_unposted_comments(id) && !reader.is_wanted(id) && !cx.jobs.has_any(id);
        let unneeded = cx.select(Session::can_be_forgotten);
        for id in unneeded.iter().filter(|id| is_idle(id)).collect::<Vec<_>>() {
            if cx.is_due_for(id, cx.sessions[id].commands.remembered_until) {
                cx.delete_session(id).await?;
            }
        }
        Ok(())
    }

    /// The sessions of a repository share its caches, so this waits for a moment at which nothing can be using any.
    pub fn expire_caches(&mut self, cx: &LoopContext) {
        let is_in_use = || {
            let has_run = |session: &Session| session.is_here(&cx.setup.policy) && session.live_run().is_some();
            [JobKind::Prepare, JobKind::CleanUp, JobKind::Task].into_iter().any(|kind| cx.jobs.is_running(kind))
                || cx.sessions.all().any(has_run)
        };
        if cx.now.since(self.caches_checked_at) >= CACHE_CHECK_INTERVAL {
            self.caches_checked_at = cx.now;
            if !is_in_use()
                && let Err(error) = cx.env.runner.expire_caches()
            {
                tracing::warn!("an old package cache could not be deleted: {error:#}");
            }
        }
    }

    pub fn start_cleanups(&self, cx: &mut LoopContext, scheduler: &Scheduler) {
        for id in cx.select(|session| session.pending_work().is_some() && scheduler.is_idle(cx, &session.id)) {
            let may_retry = cx.may_try(&id, self.retries.get(&id));
            let is_due = match cx.sessions[&id].pending_work() {
                Some(PendingWork::Hook(_)) => true,
                work => may_retry && matches!(work, Some(PendingWork::CleanUp(_) | PendingWork::Reclaim(_))),
            };
            if is_due {
                let runner = cx.env.runner.clone();
                cx.spawn(&id, JobKind::CleanUp, SessionResult::CleanUp, async move |setup, session| {
                    effects::clean_up(&setup, &*runner, &session).await
                });
            }
        }
    }

    pub fn start_rescue_expiries(&self, cx: &mut LoopContext) {
        for id in cx.select(|session| !session.rescues.is_empty() && !cx.jobs.has_exclusive(&session.id)) {
            let first = cx.sessions[&id].rescue_expiries(&cx.setup.policy).map(|(_, expiry)| expiry).min();
            if first.is_some_and(|first| cx.is_due_for(&id, first)) && cx.may_try(&id, self.retries.get(&id)) {
                let expired = cx.sessions[&id].expired_rescues(&cx.setup.policy, cx.now);
                cx.spawn(&id, JobKind::CleanUp, SessionResult::CleanUp, async move |setup, _| {
                    effects::delete_rescues(&setup, expired).await
                });
            }
        }
    }

    pub async fn finish(&mut self, cx: &mut LoopContext, id: &SessionId, result: anyhow::Result<Fact>) -> Result<()> {
        cx.set_trouble("cleaning up", id, result.as_ref().err());
        let Ok(fact) = result else {
            self.retries.entry(id.clone()).or_default().failed(FIRST_RETRY, cx.now);
            return Ok(());
        };
        self.retries.remove(id);
        cx.apply(id, fact).await.map(drop)
    }
}
