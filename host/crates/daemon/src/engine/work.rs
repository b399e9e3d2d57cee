//! Worktrees, their hooks, and what the passing of time brings.

use std::time::Duration;

use copilotd_core::ports::SourceResult;
use copilotd_core::{Duty, Fact, SessionId, State, holder_of};
use copilotd_store::{Result, StoreError};

use super::{Done, Engine, Job};
use crate::backoff::Backoff;
use crate::describe;
use crate::gather::{plan, prepare, run_hook};

const CLEANUP_BACKOFF: Duration = Duration::from_secs(30);

impl Engine {
    pub(super) async fn interrupt_preparations(&mut self) -> Result<()> {
        for id in self.ids_where(|tracked| tracked.session.state == State::Preparing) {
            self.apply(&id, Fact::Interrupted).await?;
        }
        Ok(())
    }

    pub(super) async fn pass_time(&mut self) -> Result<()> {
        for id in self.ids_where(|tracked| !tracked.session.is_pruned()) {
            let deadline = self.sessions[&id].session.next_deadline(&self.setup.policy);
            if deadline.is_some_and(|deadline| self.is_due_for(&id, deadline)) {
                self.apply(&id, Fact::TimePassed).await?;
            }
        }
        for id in self.any_ids_where(|tracked| tracked.session.is_pruned() && !tracked.run.is_purged) {
            self.tracked(&id).run.is_purged = true;
            if let Err(problem) = self.machine.runner.purge_session(&id, self.sessions[&id].session.run_count).await {
                tracing::warn!("a run's folder could not be deleted: {problem}");
            }
        }
        let is_idle = |tracked: &super::Tracked| {
            tracked.outbox.queue.is_empty()
                && !tracked.reading.is_wanted
                && tracked.job.is_none()
                && self.sign_pace.busy_with.as_ref() != Some(&tracked.session.id)
        };
        for id in self.ids_where(|tracked| tracked.session.can_be_forgotten() && is_idle(tracked)) {
            match self.machine.store.forget(&self.sessions[&id].session, self.basis(&id, false)).await {
                Err(StoreError::Overtaken) => self.note_overtaken(&id),
                outcome => outcome.map(|()| self.drop_session(&id))?,
            }
        }
        Ok(())
    }

    pub(super) fn start_duties(&mut self) {
        let is_free = |tracked: &super::Tracked| tracked.job.is_none() && tracked.prepared.is_none();
        let is_due = |tracked: &super::Tracked| !tracked.is_checking_request && tracked.session.duty().is_some();
        for id in self.ids_where(|tracked| is_free(tracked) && is_due(tracked)) {
            let session = self.sessions[&id].session.clone();
            let may_clean_up = self.may_try_for(&id, self.sessions[&id].cleanup.until());
            match session.duty() {
                Some(Duty::Plan) => {
                    self.tracked(&id).job = Some(Job::Prepare);
                    self.spawn(&id, |setup, session| async move { Done::Prepare(plan(&setup, &session).await) });
                }
                Some(Duty::Prepare(workspace)) => {
                    self.tracked(&id).job = Some(Job::Prepare);
                    let (workspace, new_id) = (workspace.clone(), (self.machine.new_id)());
                    let runner = self.machine.runner.clone();
                    self.spawn(&id, |setup, session| async move {
                        Done::Prepare(prepare(&setup, &*runner, &session, &workspace, new_id).await)
                    });
                }
                Some(Duty::Hook(hook)) => {
                    self.tracked(&id).job = Some(Job::CleanUp);
                    let (runner, call) = (self.machine.runner.clone(), session.hook_call(hook, &self.setup.policy));
                    self.spawn(&id, |setup, _| async move { Done::Hook(run_hook(&setup, &*runner, hook, call).await) });
                }
                Some(Duty::CleanUp(workspace)) if may_clean_up => {
                    self.tracked(&id).job = Some(Job::CleanUp);
                    let (workspace, runner) = (workspace.clone(), self.machine.runner.clone());
                    self.spawn(&id, |setup, session| async move {
                        let removing = async {
                            runner.end_hook(&session.id).await?;
                            setup.worktrees.remove(&workspace, &session.id).await
                        };
                        Done::CleanUp(removing.await)
                    });
                }
                Some(Duty::Reclaim(workspace)) if may_clean_up => {
                    self.tracked(&id).job = Some(Job::CleanUp);
                    let (workspace, runner) = (workspace.clone(), self.machine.runner.clone());
                    self.spawn(&id, |setup, session| async move {
                        let reclaiming = async {
                            runner.end_hook(&session.id).await?;
                            setup.worktrees.reclaim(&workspace).await
                        };
                        Done::Reclaim(reclaiming.await)
                    });
                }
                Some(Duty::CleanUp(_) | Duty::Reclaim(_) | Duty::LastLook) | None => {}
            }
        }
    }

    pub(super) fn start_expiries(&mut self) {
        for id in self.ids_where(|tracked| tracked.job.is_none() && !tracked.session.rescues.is_empty()) {
            let first = self.sessions[&id].session.rescue_expiries(&self.setup.policy).map(|(_, expiry)| expiry).min();
            if first.is_some_and(|first| self.is_due_for(&id, first))
                && self.may_try_for(&id, self.sessions[&id].cleanup.until())
            {
                let expired = self.sessions[&id].session.expired_rescues(&self.setup.policy, self.now);
                self.tracked(&id).job = Some(Job::CleanUp);
                self.spawn(&id, |setup, _| async move {
                    let deleting = async {
                        for rescue in &expired {
                            setup.worktrees.delete_rescue(rescue).await?;
                        }
                        Ok(expired)
                    };
                    Done::Expiry(deleting.await)
                });
            }
        }
    }

    pub(super) async fn prepared(&mut self, id: &SessionId, result: SourceResult<Fact>) -> Result<()> {
        let (interval, now) = (self.interval(&self.sessions[id].session.key.source), self.now);
        self.tracked(id).job = None;
        let fact = match result {
            Ok(Fact::Planned(workspace)) => {
                let others = self.sessions.values().map(|tracked| &tracked.session).filter(|other| other.id != *id);
                match holder_of(&workspace, others) {
                    Some(other) => {
                        let detail = format!("{} belongs to {}", workspace.path.display(), other.key.qualified());
                        Fact::LaunchFailed { detail }
                    }
                    None => Fact::Planned(workspace),
                }
            }
            Ok(fact @ Fact::Prepared(_)) if !self.sessions[id].reading.is_recent(now) => {
                let tracked = self.tracked(id);
                (tracked.prepared, tracked.reading.is_wanted) = (Some(fact), true);
                return Ok(());
            }
            Ok(fact @ Fact::Prepared(_)) => return self.launch(id, fact).await,
            Ok(fact) => fact,
            Err(error) => {
                let reading = &mut self.tracked(id).reading;
                reading.backoff.refused(&error, interval * 4, now);
                reading.is_wanted = true;
                self.troubles.set("reading", &self.sessions[id].session, Some(describe(&error)), now);
                Fact::Interrupted
            }
        };
        self.apply(id, fact).await
    }

    pub(super) async fn finish_preparation(&mut self, id: &SessionId, still_matches: bool) -> Result<()> {
        match self.tracked(id).prepared.take() {
            Some(prepared) if still_matches => self.launch(id, prepared).await,
            Some(_) => self.apply(id, Fact::Interrupted).await,
            None => Ok(()),
        }
    }

    pub(super) async fn cleaned_up(&mut self, id: &SessionId, result: std::result::Result<Fact, String>) -> Result<()> {
        let now = self.now;
        self.troubles.set("cleaning up", &self.sessions[id].session, result.clone().err(), now);
        let tracked = self.tracked(id);
        tracked.job = None;
        let Ok(fact) = result else {
            tracked.cleanup.failed(CLEANUP_BACKOFF, now);
            return Ok(());
        };
        tracked.cleanup = Backoff::default();
        self.apply(id, fact).await
    }
}
