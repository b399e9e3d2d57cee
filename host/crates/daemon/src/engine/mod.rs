//! The task that owns the sessions. Each turn takes in what has finished and starts what has become due.

mod agenda;
mod apply;
mod backstops;
mod due;
mod fleet;
mod index;
mod jobs;
mod listings;
mod outbox;
mod pace;
mod polling;
mod reads;
mod requests;
mod runs;
mod sightings;
mod signs;
mod slots;
mod stepped;
mod sweeps;
mod troubles;
mod watch;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::{Clock, Hint, Runner};
use copilotd_core::{Brakes, Fact, Session, SessionId, Timestamp};
use copilotd_store::mailbox::Mailbox;
use copilotd_store::{Result, Store, StoreError, Trouble};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use self::agenda::Agenda;
use self::apply::log;
use self::fleet::Fleet;
use self::index::Index;
use self::jobs::{Done, Finished, Polling};
use self::outbox::Outbox;
use self::pace::Pace;
use self::reads::Reading;
use self::runs::RunWatch;
pub use self::stepped::Stepped;
use self::sweeps::PullStatus;
use self::troubles::Troubles;
use self::watch::{Lane, Watch, WatchKey};
use crate::Setup;
use crate::backoff::Backoff;

/// The longest the loop sleeps, which bounds the harm of a lost wake-up or a jump of the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(15);
/// The clock may go back this far before all that was timed by it is timed again.
const TOLERATED_SETBACK: Duration = Duration::from_secs(1);
/// How long a stopping daemon waits for comments that are on their way. They are kept for the next start.
const LAST_DELIVERIES: Duration = Duration::from_secs(5);

/// A server that has vanished may never close its connection.
const LONGEST_TURN: Duration = Duration::from_secs(120);

/// What stays the same while the daemon runs.
#[derive(Clone)]
pub struct Machine {
    pub store: Store,
    pub mailbox: Mailbox,
    /// Its computer and home folder, by which a fleet tells a restart from a copy.
    pub place: String,
    pub runner: Arc<dyn Runner>,
    pub clock: Arc<dyn Clock>,
    /// Makes UUIDs that nobody can guess.
    pub new_id: fn() -> String,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// `None` adapts to the request budget.
    pub interval: Option<Duration>,
    /// Poll once, do what follows from it, and return with the runs still going.
    pub once: bool,
}

pub enum Command {
    /// A request may be waiting, a run may have ended, or the pause may have changed.
    Wake,
    /// From a webhook of this source.
    Hint(String, Hint),
    /// An error leaves the last good config in force.
    Reconfigure(std::result::Result<Box<Setup>, String>),
    Stop {
        keep_runs: bool,
    },
}

struct Engine {
    machine: Machine,
    options: Options,
    setup: Arc<Setup>,
    sessions: BTreeMap<SessionId, Tracked>,
    agenda: Agenda,
    index: Index,
    watches: BTreeMap<WatchKey, Watch>,
    lanes: BTreeMap<String, Lane>,
    fleet: Option<Fleet>,
    generation: u64,
    brakes: Brakes,
    /// The brakes or the health of a repository have changed since the slots were last filled.
    has_news_for_queue: bool,
    recording_due: Timestamp,
    mail_due: Timestamp,
    troubles: Troubles,
    sign_pace: signs::Pace,
    jobs: JoinSet<Finished>,
    stopping: Option<Stopping>,
    began_at: Timestamp,
    now: Timestamp,
    next_turn: Timestamp,
}

struct Stopping {
    keep_runs: bool,
    since: Timestamp,
}

/// A session, and what is under way for it. None of the latter needs to survive a restart.
struct Tracked {
    session: Session,
    /// Of the stored session that this is a copy of.
    revision: i64,
    /// One at a time, so that work on a session never overlaps itself.
    job: Option<Job>,
    reading: Reading,
    status: PullStatus,
    run: RunWatch,
    outbox: Outbox,
    /// A preparation that took long or was overtaken by a change, and waits for one more read.
    prepared: Option<Fact>,
    cleanup: Backoff,
    signing: Backoff,
    is_checking_request: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
    Read,
    Prepare,
    CleanUp,
}

pub struct Parting {
    /// What was still going wrong.
    pub troubles: Vec<Trouble>,
    pub stopped_runs: bool,
}

/// If the store fails, it returns at once and the runs carry on. A member of a fleet waits for it to come back.
pub async fn run(
    machine: Machine,
    setup: Setup,
    options: Options,
    mut commands: UnboundedReceiver<Command>,
) -> Result<Parting> {
    let mut engine = Engine::load(machine, setup, options).await?;
    loop {
        let Err(error) = engine.serve(&mut commands).await else { return Ok(engine.parting()) };
        if let Some(parting) = engine.outlast(error, &mut commands).await? {
            return Ok(parting);
        }
    }
}

async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(LONGEST_TURN, work).await.unwrap_or(Err(StoreError::Silent))
}

/// In place of [`run`], for a daemon that only chats. It touches no session, and tells `status` about a broken config.
pub async fn stand_by(machine: Machine, mut commands: UnboundedReceiver<Command>) -> Result<Parting> {
    let mut troubles = Troubles::new();
    loop {
        if !machine.store.is_shared() {
            troubles.publish(&machine.store, None).await?;
        }
        match commands.recv().await {
            Some(Command::Wake | Command::Hint(..)) => {}
            Some(Command::Reconfigure(setup)) => troubles.note_reload(setup.err(), machine.clock.now()),
            Some(Command::Stop { .. }) | None => return Ok(Parting { troubles: troubles.all(), stopped_runs: false }),
        }
    }
}

impl Tracked {
    fn is_busy(&self) -> bool {
        self.job.is_some() || self.run.is_busy() || self.outbox.is_delivering || self.is_checking_request
    }

    fn new(session: Session, revision: i64) -> Tracked {
        Tracked {
            session,
            revision,
            job: None,
            reading: Reading::default(),
            status: PullStatus::default(),
            run: RunWatch::default(),
            outbox: Outbox::default(),
            prepared: None,
            cleanup: Backoff::default(),
            signing: Backoff::default(),
            is_checking_request: false,
        }
    }
}

impl Engine {
    async fn load(machine: Machine, setup: Setup, options: Options) -> Result<Engine> {
        let fleet = setup.policy.fleet.name.clone().map(|name| Fleet::new(name, (machine.new_id)()));
        Engine::restore(machine, Arc::new(setup), options, fleet).await
    }

    async fn restore(machine: Machine, setup: Arc<Setup>, options: Options, fleet: Option<Fleet>) -> Result<Engine> {
        let stored = machine.store.sessions_after(0).await?.into_iter();
        let mut sessions: BTreeMap<_, _> =
            stored.map(|(session, revision)| (session.id.clone(), Tracked::new(session, revision))).collect();
        for comment in machine.store.outbox().await? {
            let own = sessions.get_mut(&comment.session).filter(|tracked| tracked.session.is_here(&setup.policy));
            own.into_iter().for_each(|tracked| tracked.outbox.queue.push_back(comment.clone()));
        }
        let now = machine.clock.now();
        let brakes = machine.store.brakes(now).await?;
        let mut engine = Engine {
            machine,
            options,
            setup,
            fleet,
            sessions,
            agenda: Agenda::default(),
            index: Index::default(),
            watches: BTreeMap::new(),
            lanes: BTreeMap::new(),
            generation: 0,
            brakes,
            has_news_for_queue: false,
            recording_due: now,
            mail_due: now,
            troubles: Troubles::new(),
            sign_pace: signs::Pace::default(),
            jobs: JoinSet::new(),
            stopping: None,
            began_at: now,
            now,
            next_turn: now,
        };
        engine.restore_watches().await?;
        engine.look_at_everything_again();
        engine.sync_if_due().await?;
        engine.interrupt_preparations().await?;
        Ok(engine)
    }

    async fn serve(&mut self, commands: &mut UnboundedReceiver<Command>) -> Result<()> {
        let (mut command, mut finished) = (None, None);
        loop {
            let is_member = self.fleet.is_some();
            let turn = async {
                if let Some(command) = command {
                    self.obey(command).await?;
                }
                self.take_in_all(finished).await?;
                self.turn().await
            };
            if is_member {
                patiently(turn).await?
            } else {
                turn.await?
            };
            if self.is_done() {
                self.jobs.shutdown().await;
                self.record_polling().await?;
                return self.leave_fleet().await;
            }
            let sleep = tokio::time::sleep(self.next_turn.since(self.machine.clock.now()).min(LONGEST_SLEEP));
            (command, finished) = tokio::select! {
                Some(command) = commands.recv() => (Some(command), None),
                Some(finished) = self.jobs.join_next() => (None, Some(finished)),
                () = sleep => (None, None),
            };
            self.read_clock();
        }
    }

    fn parting(&self) -> Parting {
        let stopped_runs = self.stopping.as_ref().is_some_and(|stopping| !stopping.keep_runs);
        Parting { troubles: self.troubles.all(), stopped_runs }
    }

    async fn turn(&mut self) -> Result<()> {
        self.next_turn = self.now + LONGEST_SLEEP;
        self.agenda.begin_turn(self.now);
        self.sync_if_due().await?;
        self.follow_calendar().await?;
        // In this order: a run's last request must be taken before its end is.
        self.take_requests().await?;
        self.tend_runs().await?;
        if self.stopping.is_none() {
            self.pass_time().await?;
            self.fill_slots().await?;
            self.start_duties();
            self.start_expiries();
            self.start_reads();
            self.start_polling();
            self.start_sign().await?;
        }
        self.start_deliveries().await?;
        self.pass_on_reads().await?;
        self.agenda.end_turn(self.now).into_iter().for_each(|time| self.wake_at(time));
        self.record_polling_if_due().await?;
        self.troubles.publish(&self.machine.store, self.setup.policy.fleet.name.as_deref()).await
    }

    fn start_polling(&mut self) {
        for source in self.lanes.keys().cloned().collect::<Vec<_>>() {
            let pace = self.pace(&source);
            if let Pace::Budgeted(budget) = &pace {
                self.start_sweep(&source, budget);
                self.start_backstop(&source, budget);
            }
            self.start_polls(&source, &pace);
            self.start_status_check(&source, &pace);
        }
    }

    fn is_done(&self) -> bool {
        let Some(Stopping { keep_runs, since }) = self.stopping else {
            return self.options.once && self.jobs.is_empty() && self.next_turn > self.now;
        };
        self.sessions.values().filter(|tracked| tracked.session.is_here(&self.setup.policy)).all(|tracked| {
            let must_finish = tracked.run.is_starting || tracked.job == Some(Job::CleanUp);
            let is_posting = tracked.outbox.is_delivering && self.now.since(since) < LAST_DELIVERIES;
            !must_finish && !is_posting && (keep_runs || tracked.session.live_run().is_none())
        })
    }

    async fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Wake => {
                self.wake();
                self.read_pause().await?;
            }
            Command::Hint(source, hint) => self.take_hint(&source, hint),
            Command::Reconfigure(Ok(setup)) => {
                self.troubles.note_reload(None, self.now);
                self.setup = setup.into();
                self.look_at_everything_again();
            }
            Command::Reconfigure(Err(problem)) => self.troubles.note_reload(Some(problem), self.now),
            Command::Stop { keep_runs } => {
                self.stopping = Some(Stopping { keep_runs, since: self.now });
                self.wake();
                self.interrupt_preparations().await?;
            }
        }
        Ok(())
    }

    fn wake(&mut self) {
        self.fleet.iter_mut().for_each(Fleet::sync_now);
        self.mail_due = self.now;
        self.index.in_slots.clone().iter().for_each(|id| self.tracked(id).run.check_now());
    }

    fn read_clock(&mut self) {
        let before = std::mem::replace(&mut self.now, self.machine.clock.now());
        // Every time that was set for later is now too far away.
        if before.since(self.now) > TOLERATED_SETBACK {
            self.look_at_everything_again();
        }
    }

    fn look_at_everything_again(&mut self) {
        (self.index, self.agenda, self.generation) = (Index::default(), Agenda::default(), self.generation + 1);
        (self.mail_due, self.recording_due) = (self.now, self.now);
        self.fleet.iter_mut().for_each(Fleet::renew_leases_now);
        for tracked in self.sessions.values_mut() {
            self.index.insert(&tracked.session, &self.setup);
            self.agenda.add(&tracked.session.id);
            tracked.run.check_now();
            tracked.status.keep_before(self.now);
            tracked.outbox.backoff = Backoff::default();
            (tracked.cleanup, tracked.signing) = Default::default();
        }
        self.update_watches();
        self.any_ids_where(|_| true).iter().for_each(|id| self.await_answer(id));
        self.read_all_again();
    }

    /// Among this machine's sessions that are on the agenda.
    fn ids_where(&self, wanted: impl Fn(&Tracked) -> bool) -> Vec<SessionId> {
        self.any_ids_where(|tracked| wanted(tracked) && self.owns(&tracked.session.id))
    }

    fn drop_session(&mut self, id: &SessionId) {
        self.troubles.forget(|trouble| trouble.session.as_ref() == Some(id));
        self.sessions.remove(id).into_iter().for_each(|tracked| self.index.remove(&tracked.session));
    }

    fn any_ids_where(&self, wanted: impl Fn(&Tracked) -> bool) -> Vec<SessionId> {
        self.agenda.ids().filter(|id| self.sessions.get(*id).is_some_and(&wanted)).cloned().collect()
    }

    /// Whatever is changed through this is looked at in the present or coming turn.
    fn tracked(&mut self, id: &SessionId) -> &mut Tracked {
        self.agenda.add(id);
        self.sessions.get_mut(id).expect("ids come from the sessions, or are checked against them")
    }
}
