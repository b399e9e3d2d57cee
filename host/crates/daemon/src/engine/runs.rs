//! Starting runs, watching them, and having them stopped.

use std::time::Duration;

use copilotd_core::ports::RunState;
use copilotd_core::{Fact, Launch, RunId, SessionId, State, Timestamp};
use copilotd_store::Result;

use super::{Done, Engine, Fleet};

/// A shim rings when it is done. This is for one that was killed.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct RunWatch {
    pub is_starting: bool,
    pub is_purged: bool,
    pub is_checking: bool,
    check_at: Timestamp,
    stop_sent_to: Option<RunId>,
    /// Held back until the requests that the run left behind have been taken.
    end: Option<Fact>,
}

impl RunWatch {
    pub fn is_busy(&self) -> bool {
        self.is_starting || self.is_checking
    }

    pub fn forget_end(&mut self) {
        self.end = None;
    }

    pub fn check_now(&mut self) {
        self.check_at = Timestamp::default();
    }
}

impl Engine {
    pub(super) fn start_run(&mut self, id: &SessionId, mut launch: Launch) {
        launch.limits.lease_term = self.fleet.as_ref().map(Fleet::term);
        self.tracked(id).run = RunWatch { is_starting: true, ..RunWatch::default() };
        let runner = self.machine.runner.clone();
        self.spawn(id, |setup, _| async move {
            Done::Start(launch.run.clone(), runner.start(launch, setup.secrets()).await)
        });
    }

    pub(super) async fn started(
        &mut self,
        id: &SessionId,
        run: RunId,
        result: std::result::Result<(), String>,
    ) -> Result<()> {
        self.tracked(id).run.is_starting = false;
        self.apply(id, result.map_or_else(|detail| Fact::LaunchFailed { detail }, |()| Fact::RunStarted(run))).await
    }

    pub(super) async fn tend_runs(&mut self) -> Result<()> {
        for id in self.ids_where(|tracked| tracked.session.live_run().is_some() && !tracked.run.is_starting) {
            let tracked = self.tracked(&id);
            if tracked.run.end.is_none() {
                self.tend_live_run(&id).await?;
            } else if let Some(ended) = tracked.run.end.take_if(|_| !tracked.is_checking_request) {
                self.apply(&id, ended).await?;
            }
        }
        Ok(())
    }

    async fn tend_live_run(&mut self, id: &SessionId) -> Result<()> {
        let session = &self.sessions[id].session;
        let Some(run) = session.live_run().cloned() else { return Ok(()) };
        let stop_at = session.leaving.as_ref().map(|leaving| leaving.stop_at);
        let stops_all = self.stopping.as_ref().is_some_and(|stopping| !stopping.keep_runs);
        let must_stop = stops_all || stop_at.is_some_and(|time| self.is_due_for(id, time));
        if must_stop && self.sessions[id].run.stop_sent_to.as_ref() != Some(&run) {
            let sent = self.machine.runner.stop(&run).await;
            self.tracked(id).run.stop_sent_to = sent.is_ok().then(|| run.clone());
            self.troubles.set("stopping", &self.sessions[id].session, sent.err(), self.now);
        }
        if !self.sessions[id].run.is_checking && self.is_due_for(id, self.sessions[id].run.check_at) {
            let (runner, next) = (self.machine.runner.clone(), self.now + CHECK_INTERVAL);
            let watch = &mut self.tracked(id).run;
            (watch.is_checking, watch.check_at) = (true, next);
            self.spawn(id, |_, _| async move { Done::RunCheck(run.clone(), runner.check(&run).await) });
        }
        Ok(())
    }

    pub(super) async fn run_checked(
        &mut self,
        id: &SessionId,
        run: RunId,
        result: std::result::Result<RunState, String>,
    ) -> Result<()> {
        self.troubles.set("watching", &self.sessions[id].session, result.clone().err(), self.now);
        if matches!(result, Ok(RunState::Ended(..))) {
            self.mail_due = self.now;
        }
        let tracked = self.tracked(id);
        tracked.run.is_checking = false;
        match result {
            Ok(RunState::Ended(end, spend)) => tracked.run.end = Some(Fact::RunEnded(run, end, spend)),
            // The daemon that started it died before storing that.
            Ok(RunState::Alive) if matches!(tracked.session.state, State::Starting(_)) => {
                self.apply(id, Fact::RunStarted(run)).await?;
            }
            Ok(RunState::Alive) | Err(_) => {}
        }
        Ok(())
    }
}
