//! Work that runs beside the loop, and where each result goes.

use std::sync::Arc;

use copilotd_core::ports::{RunState, SourceResult};
use copilotd_core::{Fact, Rescue, RunId, Session, SessionId};
use copilotd_store::Result;
use copilotd_store::mailbox::Request;
use tokio::task::JoinError;

use super::Engine;
use super::listings::ListedPage;
use super::polling::Begun;
use super::sweeps::Stamps;
use super::watch::WatchKey;
use crate::Setup;
use crate::gather::{Cleared, Polled, look_for_repeats};

pub(super) enum Finished {
    /// With the number of times that the watches had been replaced when it began.
    Polling(u64, Box<Polling>),
    Session(SessionId, Box<Done>),
    Stray(Box<Session>, std::result::Result<Cleared, String>),
    Errand,
}

pub(super) enum Polling {
    Poll(Begun, SourceResult<Polled>),
    Hinted(WatchKey, SourceResult<Polled>),
    Page(WatchKey, ListedPage),
    Sweep { source: String, keys: Vec<WatchKey>, stamps: Stamps },
    Statuses { source: String, ids: Vec<SessionId>, stamps: Stamps },
}

pub(super) enum Done {
    Read(SourceResult<Fact>),
    Prepare(SourceResult<Fact>),
    CleanUp(std::result::Result<Vec<Rescue>, String>),
    Reclaim(std::result::Result<Vec<String>, String>),
    Expiry(std::result::Result<Vec<Rescue>, String>),
    Start(RunId, std::result::Result<(), String>),
    RunCheck(RunId, std::result::Result<RunState, String>),
    RequestCheck { request_id: String, request: Request, result: std::result::Result<Fact, String> },
    Sign(SourceResult<Fact>),
    Hook(Fact),
    Delivery(SourceResult<()>),
}

impl Engine {
    pub(super) fn spawn_polling<F>(&mut self, job: impl FnOnce(Arc<Setup>) -> F)
    where
        F: Future<Output = Polling> + Send + 'static,
    {
        let (running, generation) = (job(self.setup.clone()), self.generation);
        self.jobs.spawn(async move { Finished::Polling(generation, Box::new(running.await)) });
    }

    /// Runs `job` beside the loop, on a copy of the session.
    pub(super) fn spawn<F>(&mut self, id: &SessionId, job: impl FnOnce(Arc<Setup>, Session) -> F)
    where
        F: Future<Output = Done> + Send + 'static,
    {
        let (running, id) = (job(self.setup.clone(), self.sessions[id].session.clone()), id.clone());
        self.jobs.spawn(async move { Finished::Session(id, Box::new(running.await)) });
    }

    pub(super) async fn take_in_all(
        &mut self,
        mut first: Option<std::result::Result<Finished, JoinError>>,
    ) -> Result<()> {
        while let Some(job) = first.take().or_else(|| self.jobs.try_join_next()) {
            self.take_in(job.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))).await?;
        }
        Ok(())
    }

    async fn take_in(&mut self, finished: Finished) -> Result<()> {
        let (id, done) = match finished {
            Finished::Polling(generation, done) if generation == self.generation => {
                return self.take_in_polling(*done).await;
            }
            // It was matched against rules that may since have been replaced.
            Finished::Polling(..) | Finished::Errand => return Ok(()),
            Finished::Stray(session, result) => return self.stray_cleared(*session, result).await,
            Finished::Session(id, done) => (id, *done),
        };
        if self.sessions.get(&id).is_none_or(|tracked| !tracked.session.is_here(&self.setup.policy)) {
            self.discard(&id, done);
            return Ok(());
        }
        match done {
            Done::Read(result) => self.read(&id, result).await,
            Done::Prepare(result) => self.prepared(&id, result).await,
            Done::CleanUp(result) => self.cleaned_up(&id, result.map(Fact::CleanedUp)).await,
            Done::Reclaim(result) => self.cleaned_up(&id, result.map(|remarks| Fact::Reclaimed { remarks })).await,
            Done::Expiry(result) => self.cleaned_up(&id, result.map(Fact::RescuesExpired)).await,
            Done::Start(run, result) => self.started(&id, run, result).await,
            Done::RunCheck(run, result) => self.run_checked(&id, run, result).await,
            Done::RequestCheck { request_id, request, result } => {
                self.request_checked(request_id, request, result).await
            }
            Done::Sign(result) => self.sign_shown(&id, result).await,
            Done::Hook(ran) => self.cleaned_up(&id, Ok(ran)).await,
            Done::Delivery(result) => self.delivered(&id, result).await,
        }
    }

    /// For a session that has been forgotten, or has moved to another machine.
    fn discard(&mut self, id: &SessionId, done: Done) {
        self.sign_pace.busy_with.take_if(|_| matches!(done, Done::Sign(_)));
        let Some(tracked) = self.sessions.get_mut(id) else { return };
        match done {
            Done::Read(_) => (tracked.job, tracked.reading.is_wanted) = (None, true),
            Done::Prepare(_) | Done::CleanUp(_) | Done::Reclaim(_) | Done::Expiry(_) | Done::Hook(_) => {
                tracked.job = None
            }
            Done::Start(..) => tracked.run.is_starting = false,
            Done::RunCheck(..) => tracked.run.is_checking = false,
            Done::RequestCheck { .. } => tracked.is_checking_request = false,
            Done::Sign(_) => {}
            Done::Delivery(_) => tracked.outbox.is_delivering = false,
        }
        self.agenda.add(id);
        if matches!(done, Done::Sign(_) | Done::Delivery(_)) {
            self.remove_repeats(id);
        }
    }

    pub(super) fn remove_repeats(&mut self, id: &SessionId) {
        let (setup, session) = (self.setup.clone(), self.sessions[id].session.clone());
        self.jobs.spawn(async move {
            look_for_repeats(&setup, &session).await;
            Finished::Errand
        });
    }

    async fn take_in_polling(&mut self, done: Polling) -> Result<()> {
        match done {
            Polling::Poll(begun, result) => self.polled(begun, result).await?,
            Polling::Hinted(key, result) => self.hints_followed(key, result).await?,
            Polling::Page(key, page) => self.page_listed(key, page).await?,
            Polling::Sweep { source, keys, stamps } => self.swept(&source, keys, stamps),
            Polling::Statuses { source, ids, stamps } => self.statuses_checked(&source, ids, stamps),
        }
        Ok(())
    }
}
