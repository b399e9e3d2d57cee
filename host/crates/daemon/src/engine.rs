//! Runs the parts of the loop in order, and connects them.

use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::{RunState, WebhookHint};
use copilotd_core::{Fact, Policy, Session, SessionId, SessionState, Timestamp};
use copilotd_store::{Result, Trouble};
use tokio::sync::oneshot;

use crate::context::{DaemonEnvironment, JobKind, JobResult, LoopContext, LoopOptions, SessionResult};
use crate::fleet::FleetMember;
use crate::housekeeper::Housekeeper;
use crate::indicators::IndicatorUpdater;
use crate::merge_watcher::MergeWatcher;
use crate::notifier::Notifier;
use crate::outbox::{self, Outbox};
use crate::poller::SavedPositions;
use crate::pull_actions::PullActor;
use crate::requests::RequestHandler;
use crate::schedules::IssueSchedules;
use crate::supervisor::Supervisor;
use crate::tasks::TaskRunner;
use crate::{DaemonSetup, Poller, Scheduler, SubjectReader, scheduler};

/// The longest that the loop sleeps, which bounds the harm of a lost wake-up or a jump of the clock.
const MAX_SLEEP: Duration = Duration::from_secs(15);
/// If the clock goes back further than this, everything is timed afresh.
const MAX_CLOCK_SETBACK: Duration = Duration::from_secs(1);
/// How long a stopping daemon waits for comments that are being posted. The rest are kept for the next start.
const LAST_POSTS_TIMEOUT: Duration = Duration::from_secs(5);

/// What the rest of the program can tell a running daemon.
pub enum DaemonCommand {
    /// A request may be waiting, a run may have ended, or the pause may have changed.
    Wake,
    /// A webhook of this source has reported a change.
    Hint(String, WebhookHint),
    /// An error leaves the last good config in force.
    Reconfigure(anyhow::Result<Box<DaemonSetup>>),
    Stop {
        keep_runs: bool,
    },
    /// Asks for the loop's sessions, which are quicker to copy than to read. No answer comes while the database is away.
    Snapshot(oneshot::Sender<SessionSnapshot>),
}

/// All sessions, with every change up to `revision` at least.
#[derive(Default)]
pub struct SessionSnapshot {
    pub sessions: Vec<Session>,
    pub revision: i64,
}

pub struct ExitReport {
    /// What was still going wrong.
    pub troubles: Vec<Trouble>,
    pub stopped_runs: bool,
}

/// The loop without its waiting: [`run`](crate::run) waits on real time, and a simulation on its own clock. Dropping an
/// engine is like a crash.
pub struct Engine {
    pub(crate) cx: LoopContext,
    poller: Poller,
    reader: SubjectReader,
    merge_watcher: MergeWatcher,
    scheduler: Scheduler,
    supervisor: Supervisor,
    tasks: TaskRunner,
    pull_actor: PullActor,
    housekeeper: Housekeeper,
    requests: RequestHandler,
    outbox: Outbox,
    indicators: IndicatorUpdater,
    schedules: IssueSchedules,
    notifier: Notifier,
    pub(crate) fleet: Option<FleetMember>,
    pub(crate) stopping: Option<Stopping>,
}

#[derive(Clone, Copy)]
pub(crate) struct Stopping {
    pub keep_runs: bool,
    pub since: Timestamp,
}

impl Engine {
    pub async fn load(env: DaemonEnvironment, setup: DaemonSetup, options: LoopOptions) -> Result<Engine> {
        let fleet = setup.policy.fleet.name.clone().map(|name| FleetMember::new(name, (env.new_id)()));
        Engine::restore(env, Arc::new(setup), options, fleet).await
    }

    pub(crate) async fn restore(
        env: DaemonEnvironment,
        setup: Arc<DaemonSetup>,
        options: LoopOptions,
        fleet: Option<FleetMember>,
    ) -> Result<Engine> {
        let mut engine = Engine {
            cx: LoopContext::load(env, setup, options).await?,
            poller: Poller::default(),
            reader: SubjectReader::default(),
            merge_watcher: MergeWatcher::default(),
            scheduler: Scheduler::default(),
            supervisor: Supervisor::default(),
            tasks: TaskRunner::default(),
            pull_actor: PullActor::default(),
            housekeeper: Housekeeper::default(),
            requests: RequestHandler::default(),
            outbox: Outbox::default(),
            indicators: IndicatorUpdater::default(),
            schedules: IssueSchedules::default(),
            notifier: Notifier::default(),
            fleet,
            stopping: None,
        };
        engine.reset(SavedPositions::load(&engine.cx.env.store).await?);
        engine.sync_fleet().await?;
        scheduler::interrupt_preparations(&mut engine.cx).await?;
        Ok(engine)
    }

    pub fn policy(&self) -> &Policy {
        &self.cx.setup.policy
    }

    /// How long the loop may sleep, if no job ends and no command comes.
    pub fn time_to_next_turn(&self) -> Duration {
        let now = self.cx.env.clock.now();
        if now < self.cx.now { Duration::ZERO } else { self.cx.next_turn.since(now) }
    }

    /// For a caller that sends requests without [`DaemonCommand::Wake`].
    pub fn look_for_requests(&mut self) {
        self.requests.look_now();
    }

    pub fn finished_job(&mut self) -> Option<JobResult> {
        self.cx.jobs.try_next()
    }

    /// Takes in what woke the loop and every other finished job, and then starts whatever has become due.
    pub async fn turn(&mut self, command: Option<DaemonCommand>, mut finished: Option<JobResult>) -> Result<()> {
        let before = std::mem::replace(&mut self.cx.now, self.cx.env.clock.now());
        if before.since(self.cx.now) > MAX_CLOCK_SETBACK {
            self.reset(SavedPositions::default());
        }
        if let Some(command) = command {
            self.handle_command(command).await?;
        }
        while let Some(result) = finished.take().or_else(|| self.finished_job()) {
            self.handle_result(result).await?;
        }
        self.cx.next_turn = self.cx.now + MAX_SLEEP;
        self.cx.agenda.begin_turn(self.cx.now);
        self.sync_fleet().await?;
        self.forget_departed();
        self.start_due_work().await?;
        self.cx.agenda.end_turn(self.cx.now).into_iter().for_each(|time| self.cx.wake_at(time));
        self.poller.save_if_due(&mut self.cx, &self.reader).await?;
        self.cx.troubles.store(&self.cx.env.store, self.cx.setup.policy.fleet.name.as_deref()).await
    }

    async fn start_due_work(&mut self) -> Result<()> {
        let Engine { cx, poller, reader, scheduler, housekeeper, fleet, stopping, .. } = self;
        cx.refresh_day().await?;
        // A run's last request must be taken before the run's end is.
        self.requests.take_all(cx, reader, poller).await?;
        let stops_all = stopping.is_some_and(|stopping| !stopping.keep_runs);
        self.supervisor.watch_runs(cx, stops_all, |id| !stops_all && self.requests.is_postponed(id)).await?;
        self.tasks.cancel_unwanted(cx);
        if stopping.is_none() {
            housekeeper.pass_time(cx, reader).await?;
            housekeeper.expire_caches(cx);
            scheduler.fill_slots(cx, reader, fleet.as_ref(), |session| poller.is_healthy(session)).await?;
            scheduler.start_preparations(cx);
            housekeeper.start_cleanups(cx, scheduler);
            self.tasks.start_due(cx, scheduler);
            housekeeper.start_rescue_expiries(cx);
            reader.start_due_reads(cx);
            poller.start_due_polls(cx, reader);
            self.merge_watcher.start_if_due(cx);
            self.indicators.start_next(cx, poller, fleet.as_ref().map_or(1, FleetMember::size)).await?;
            self.schedules.start_due(cx, poller).await?;
            self.notifier.start_next(cx).await?;
        } else {
            cx.agenda.take_queue();
        }
        self.outbox.start_posts(cx).await?;
        reader.forward_to_owners(cx).await
    }

    /// A turn must follow.
    pub async fn handle_command(&mut self, command: DaemonCommand) -> Result<()> {
        self.cx.wake_at(self.cx.now);
        match command {
            DaemonCommand::Wake => {
                self.wake();
                self.cx.refresh_pause().await?;
            }
            DaemonCommand::Hint(source, hint) => self.poller.take_hint(&mut self.cx, &mut self.reader, &source, hint),
            DaemonCommand::Reconfigure(Ok(setup)) => {
                self.cx.troubles.note_reload(None, self.cx.now);
                self.cx.setup = setup.into();
                self.cx.refresh_command_windows().await?;
                self.reset(SavedPositions::default());
            }
            DaemonCommand::Reconfigure(Err(error)) => self.cx.troubles.note_reload(Some(error), self.cx.now),
            DaemonCommand::Stop { keep_runs } => {
                self.stopping = Some(Stopping { keep_runs, since: self.cx.now });
                self.wake();
                scheduler::interrupt_preparations(&mut self.cx).await?;
            }
            DaemonCommand::Snapshot(reply) => {
                let table = &self.cx.sessions;
                let revision =
                    self.fleet.as_ref().map_or_else(|| table.latest_revision(), FleetMember::synced_revision);
                let _ = reply.send(SessionSnapshot { sessions: table.all().cloned().collect(), revision });
            }
        }
        Ok(())
    }

    async fn handle_result(&mut self, result: JobResult) -> Result<()> {
        match (result, &mut self.fleet) {
            (JobResult::Poller(result), _) => self.poller.finish(&mut self.cx, &mut self.reader, *result).await,
            (JobResult::Session(id, _, result), _) if self.cx.is_here(&id) => {
                self.cx.agenda.add(&id);
                self.handle_session_result(&id, *result).await
            }
            (JobResult::Session(id, kind, _), _) if self.cx.sessions.get(&id).is_some() => {
                // The session has moved to another machine meanwhile, so its result is dropped.
                self.cx.agenda.add(&id);
                match kind {
                    JobKind::Read => self.reader.want(&mut self.cx, &id),
                    JobKind::Comment | JobKind::Indicator => outbox::delete_duplicates(&mut self.cx, &id),
                    _ => {}
                }
                Ok(())
            }
            (JobResult::BaseStamps(stamps), _) => {
                self.merge_watcher.finish(&mut self.cx, &mut self.reader, stamps);
                Ok(())
            }
            (JobResult::Schedule(result), _) => self.schedules.finish(&mut self.cx, *result).await,
            (JobResult::Notified(id, result), _) => self.notifier.finish(&mut self.cx, &id, result).await,
            (JobResult::Stray(stray, result), Some(fleet)) => fleet.stray_cleaned(&mut self.cx, *stray, result).await,
            _ => Ok(()),
        }
    }

    async fn handle_session_result(&mut self, id: &SessionId, result: SessionResult) -> Result<()> {
        let Engine { cx, reader, scheduler, .. } = self;
        match result {
            SessionResult::Read(result) => {
                if result.as_ref().is_ok_and(|read| read.has_duplicate_comments) {
                    outbox::delete_duplicates(cx, id);
                }
                let Some(outcome) = reader.finish(cx, id, result).await? else { return Ok(()) };
                if cx.sessions.get(id).is_some_and(|session| session.state == SessionState::Pending) {
                    self.fleet.iter_mut().for_each(FleetMember::sync_before_admission);
                }
                outcome.has_defect.into_iter().for_each(|has_defect| self.poller.note_read(cx, id, has_defect));
                outcome.pull_actions.into_iter().for_each(|actions| self.pull_actor.start(cx, id, actions));
                let prepared = scheduler.read_finished(id, outcome.still_matches);
                self.launch(id, prepared).await
            }
            SessionResult::Prepare(result) => {
                let prepared = scheduler.preparation_finished(cx, reader, id, result);
                self.launch(id, prepared).await
            }
            SessionResult::CleanUp(result) => self.housekeeper.finish(cx, id, result).await,
            SessionResult::StartRun(fact) => cx.apply(id, fact).await.map(drop),
            SessionResult::CheckRun(run, result) => {
                if matches!(result, Ok(RunState::Ended(..))) {
                    self.requests.look_now();
                }
                self.supervisor.check_finished(cx, id, run, result).await
            }
            SessionResult::Request(request, result) => self.requests.finish(cx, reader, *request, result).await,
            SessionResult::Task(fact) => self.tasks.finish(cx, reader, id, fact).await,
            SessionResult::PullAction(result) => self.pull_actor.finish(cx, reader, id, result).await,
            SessionResult::Comment(result) => self.outbox.finish(cx, id, result).await,
            SessionResult::Indicator(result) => self.indicators.finish(cx, id, result).await,
        }
    }

    async fn launch(&mut self, id: &SessionId, prepared: Option<Fact>) -> Result<()> {
        let (Some(prepared), fleet) = (prepared, self.fleet.as_ref()) else { return Ok(()) };
        let is_draining = fleet.is_some_and(FleetMember::is_draining);
        if let Some(mut launch) = scheduler::launch(&mut self.cx, id, prepared, is_draining).await? {
            launch.limits.lease_term = fleet.map(FleetMember::lease_term);
            self.supervisor.start(&mut self.cx, id, launch);
        }
        Ok(())
    }

    async fn sync_fleet(&mut self) -> Result<()> {
        let Some(fleet) = self.fleet.as_mut().filter(|fleet| fleet.is_sync_due(&mut self.cx)) else { return Ok(()) };
        let news = fleet.sync(&mut self.cx, &mut self.reader, &self.poller, self.stopping.is_some()).await?;
        self.requests.set_shared(&self.cx, news.requests);
        if news.polls_other_repos {
            self.reset(SavedPositions::load(&self.cx.env.store).await?);
        }
        Ok(())
    }

    fn wake(&mut self) {
        self.fleet.iter_mut().for_each(FleetMember::sync_now);
        self.requests.look_now();
        self.supervisor.check_all_now(&mut self.cx);
    }

    /// Looks at every session again, and times everything afresh.
    fn reset(&mut self, saved: SavedPositions) {
        let Engine { cx, fleet, .. } = self;
        cx.sessions.rebuild_index(&cx.setup);
        cx.agenda.reset(cx.sessions.all().map(|session| session.id.clone()));
        fleet.iter_mut().for_each(FleetMember::renew_leases_now);
        self.poller.reset(cx, saved, |repo| fleet.as_ref().is_none_or(|fleet| fleet.polls(repo)));
        self.reader.reset(cx);
        self.merge_watcher.reset();
        self.housekeeper.reset();
        self.indicators.reset();
        self.schedules.reset();
        self.notifier.reset();
        self.outbox = Outbox::default();
        self.wake();
    }

    fn forget_departed(&mut self) {
        for id in std::mem::take(&mut self.cx.sessions.departed) {
            self.scheduler.forget(&id);
            self.supervisor.forget(&id);
            self.tasks.forget(&id);
            self.pull_actor.forget(&id);
            self.housekeeper.forget(&id);
            self.requests.forget(&id);
            self.outbox.forget(&id);
            self.indicators.forget(&id);
            if self.cx.sessions.get(&id).is_none() {
                self.reader.forget(&id);
                self.poller.forget(&id);
            }
        }
    }

    /// Whether `--once` has nothing left to do, or a stopping daemon nothing left to wait for.
    pub(crate) fn is_done(&self) -> bool {
        let cx = &self.cx;
        let Some(Stopping { keep_runs, since }) = self.stopping else {
            return cx.options.once && cx.jobs.is_empty() && cx.next_turn > cx.now;
        };
        if self.notifier.is_running() && cx.now.since(since) < LAST_POSTS_TIMEOUT {
            return false;
        }
        cx.sessions.all().filter(|session| cx.is_here(&session.id)).all(|session| {
            let must_finish = cx.jobs.has(&session.id, &[JobKind::StartRun, JobKind::CleanUp]);
            let is_posting = cx.jobs.has(&session.id, &[JobKind::Comment]) && cx.now.since(since) < LAST_POSTS_TIMEOUT;
            !must_finish && !is_posting && (keep_runs || session.live_run().is_none())
        })
    }

    pub(crate) async fn shut_down(&mut self) -> Result<()> {
        self.cx.jobs.abort_all().await;
        self.poller.save(&self.cx, &self.reader).await?;
        let Some(fleet) = &mut self.fleet else { return Ok(()) };
        scheduler::release_claims(&mut self.cx, |_| true).await?;
        fleet.leave(&self.cx, &self.poller).await
    }

    pub(crate) fn exit_report(&self) -> ExitReport {
        let stopped_runs = self.stopping.is_some_and(|stopping| !stopping.keep_runs);
        ExitReport { troubles: self.cx.troubles.all(), stopped_runs }
    }
}
