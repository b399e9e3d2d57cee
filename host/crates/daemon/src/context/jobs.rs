//! Work that runs beside the loop. A job that panics ends with an error, like any other failed job.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::anyhow;
use copilotd_core::ports::{RunState, SourceResult};
use copilotd_core::{Fact, Fault, RunId, Session, SessionId};
use copilotd_store::StrayReport;
use futures_util::FutureExt;
use tokio::task::{JoinError, JoinSet};
use tracing::{Instrument, Span};

use super::{LoopContext, span_of};
use crate::DaemonSetup;
use crate::merge_watcher::BaseStamps;
use crate::observe::SubjectRead;
use crate::poller::PollerResult;
use crate::requests::OpenRequest;
use crate::schedules::ScheduleResult;

/// A session has at most one job of each kind at a time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobKind {
    Read,
    Prepare,
    CleanUp,
    StartRun,
    CheckRun,
    Request,
    Comment,
    Indicator,
    Task,
    PullAction,
}

pub enum JobResult {
    Poller(Box<PollerResult>),
    Session(SessionId, JobKind, Box<SessionResult>),
    BaseStamps(BaseStamps),
    Schedule(Box<ScheduleResult>),
    /// With the notification's id.
    Notified(String, anyhow::Result<()>),
    Stray(Box<Session>, anyhow::Result<StrayReport>),
    /// Of a job whose outcome changes nothing in the loop.
    None,
}

pub enum SessionResult {
    Read(SourceResult<SubjectRead>),
    Prepare(Result<Fact, Fault>),
    CleanUp(anyhow::Result<Fact>),
    StartRun(Fact),
    CheckRun(RunId, anyhow::Result<RunState>),
    Request(Box<OpenRequest>, anyhow::Result<Fact>),
    Comment(SourceResult<()>),
    Indicator(SourceResult<Fact>),
    /// `None` if the task was cancelled.
    Task(Option<Fact>),
    PullAction(SourceResult<Fact>),
}

#[derive(Default)]
pub struct Jobs {
    tasks: JoinSet<JobResult>,
    running: BTreeSet<(SessionId, JobKind)>,
}

impl Jobs {
    pub(crate) fn spawn<T, E: From<anyhow::Error>>(
        &mut self,
        span: Span,
        job: impl Future<Output = Result<T, E>> + Send + 'static,
        wrap: impl FnOnce(Result<T, E>) -> JobResult + Send + 'static,
    ) {
        let guarded = AssertUnwindSafe(job).catch_unwind().map(|outcome| {
            outcome.unwrap_or_else(|panic| {
                let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Err(anyhow!("a bug in copilotd, please report it: {}", message.unwrap_or("a panic")).into())
            })
        });
        self.tasks.spawn(guarded.map(wrap).instrument(span));
    }

    /// Waits for a job to finish. Returns `None` at once if there is no job.
    pub async fn next(&mut self) -> Option<JobResult> {
        self.tasks.join_next().await.map(|joined| self.finish(joined))
    }

    pub(crate) fn try_next(&mut self) -> Option<JobResult> {
        self.tasks.try_join_next().map(|joined| self.finish(joined))
    }

    fn finish(&mut self, joined: Result<JobResult, JoinError>) -> JobResult {
        let result = joined.expect("a job catches its own panic");
        if let JobResult::Session(id, kind, _) = &result {
            self.running.remove(&(id.clone(), *kind));
        }
        result
    }

    pub(crate) async fn abort_all(&mut self) {
        self.tasks.shutdown().await;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(crate) fn has(&self, id: &SessionId, kinds: &[JobKind]) -> bool {
        self.kinds_of(id).any(|kind| kinds.contains(&kind))
    }

    pub(crate) fn has_any(&self, id: &SessionId) -> bool {
        self.kinds_of(id).next().is_some()
    }

    /// A read, a preparation and a cleanup of one session must not overlap.
    pub(crate) fn has_exclusive(&self, id: &SessionId) -> bool {
        self.has(id, &[JobKind::Read, JobKind::Prepare, JobKind::CleanUp])
    }

    pub(crate) fn is_running(&self, wanted: JobKind) -> bool {
        self.running.iter().any(|(_, kind)| *kind == wanted)
    }

    fn kinds_of(&self, id: &SessionId) -> impl Iterator<Item = JobKind> {
        self.running.range((id.clone(), JobKind::Read)..).take_while(move |(of, _)| of == id).map(|(_, kind)| *kind)
    }
}

impl LoopContext {
    /// Runs `job` on a copy of the session. `wrap` names the part that gets the result.
    pub(crate) fn spawn<T, E: From<anyhow::Error>, F: Future<Output = Result<T, E>> + Send + 'static>(
        &mut self,
        id: &SessionId,
        kind: JobKind,
        wrap: impl FnOnce(Result<T, E>) -> SessionResult + Send + 'static,
        job: impl FnOnce(Arc<DaemonSetup>, Session) -> F,
    ) {
        let (session, id) = (&self.sessions[id], id.clone());
        self.jobs.running.insert((id.clone(), kind));
        let wrap = move |result| JobResult::Session(id, kind, Box::new(wrap(result)));
        self.jobs.spawn(span_of(session), job(self.setup.clone(), session.clone()), wrap);
    }
}
