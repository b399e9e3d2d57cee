//! Starts runs, watches them, and has them stopped.

use std::collections::BTreeMap;
use std::time::Duration;

use copilotd_core::ports::RunState;
use copilotd_core::{Fact, FaultOwner, Launch, RunEnd, RunId, SessionId, SessionState, Timestamp};
use copilotd_store::Result;

use crate::context::{JobKind, LoopContext, SessionResult};

/// A shim wakes the daemon when its run ends. The checks are for a shim that was killed.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Supervisor {
    runs: BTreeMap<SessionId, WatchedRun>,
}

#[derive(Default)]
struct WatchedRun {
    check_at: Timestamp,
    stop_sent_to: Option<RunId>,
    /// The run's end, held back until the requests that the run left behind have been taken.
    end: Option<Fact>,
}

impl Supervisor {
    pub fn forget(&mut self, id: &SessionId) {
        self.runs.remove(id);
    }

    pub fn check_all_now(&mut self, cx: &mut LoopContext) {
        self.runs.values_mut().for_each(|run| run.check_at = Timestamp::default());
        cx.sessions.index.in_slots.iter().for_each(|id| cx.agenda.add(id));
    }

    pub fn start(&mut self, cx: &mut LoopContext, id: &SessionId, launch: Launch) {
        self.forget(id);
        let (runner, run) = (cx.env.runner.clone(), launch.run.clone());
        let started = move |result: anyhow::Result<()>| match result {
            Ok(()) => SessionResult::StartRun(Fact::RunStarted(run)),
            Err(error) => SessionResult::StartRun(Fact::LaunchFailed(FaultOwner::Agent.by_default(error))),
        };
        cx.spawn(id, JobKind::StartRun, started, async move |setup, session| {
            let started = runner.start(launch, setup.secrets()).await;
            if started.is_err() {
                runner.check_disks(session.checkout.folder()).await?;
            }
            started
        });
    }

    /// `has_request` says whether a request of the session is waiting out a fault.
    pub async fn watch_runs(
        &mut self,
        cx: &mut LoopContext,
        stops_all: bool,
        has_request: impl Fn(&SessionId) -> bool,
    ) -> Result<()> {
        for id in cx.select(|session| session.live_run().is_some() && !cx.jobs.has(&session.id, &[JobKind::StartRun])) {
            let watched = self.runs.entry(id.clone()).or_default();
            if watched.end.is_none() {
                watched.stop_or_check(cx, &id, stops_all).await;
            } else if let Some(end) =
                watched.end.take_if(|_| !cx.jobs.has(&id, &[JobKind::Request]) && !has_request(&id))
            {
                self.forget(&id);
                cx.apply(&id, end).await?;
            }
        }
        Ok(())
    }

    pub async fn check_finished(
        &mut self,
        cx: &mut LoopContext,
        id: &SessionId,
        run: RunId,
        result: anyhow::Result<RunState>,
    ) -> Result<()> {
        cx.set_trouble("watching", id, result.as_ref().err());
        match result {
            Ok(RunState::Ended(end, spend)) => {
                self.runs.entry(id.clone()).or_default().end = Some(Fact::RunEnded(run, end, spend));
            }
            // The daemon that started the run died before storing that it had.
            Ok(RunState::Alive) if matches!(cx.sessions[id].state, SessionState::Starting(_)) => {
                cx.apply(id, Fact::RunStarted(run)).await?;
            }
            Ok(RunState::Alive) | Err(_) => {}
        }
        Ok(())
    }
}

impl WatchedRun {
    async fn stop_or_check(&mut self, cx: &mut LoopContext, id: &SessionId, stops_all: bool) {
        let (session, runner) = (&cx.sessions[id], cx.env.runner.clone());
        let Some(run) = session.live_run().cloned() else { return };
        let stop_at = session.runs.exiting.as_ref().map(|exiting| exiting.stop_at);
        let must_stop = stops_all || stop_at.is_some_and(|time| cx.is_due_for(id, time));
        if must_stop && self.stop_sent_to.as_ref() != Some(&run) {
            let sent = runner.stop(&run).await;
            self.stop_sent_to = sent.is_ok().then(|| run.clone());
            cx.set_trouble("stopping", id, sent.err());
        }
        if !cx.jobs.has(id, &[JobKind::CheckRun]) && cx.is_due_for(id, self.check_at) {
            self.check_at = cx.now + CHECK_INTERVAL;
            let checked = run.clone();
            let wrap = move |result| SessionResult::CheckRun(checked, result);
            cx.spawn(id, JobKind::CheckRun, wrap, async move |_, session| {
                Ok(match runner.check(&run).await? {
                    // An agent dies of a full disk in many ways.
                    RunState::Ended(RunEnd::Exited { .. }, spend)
                        if session.working_run().is_some()
                            && let Err(fault) = runner.check_disks(session.checkout.folder()).await =>
                    {
                        RunState::Ended(RunEnd::Faulted(fault), spend)
                    }
                    state => state,
                })
            });
        }
    }
}
