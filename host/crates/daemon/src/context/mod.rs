//! What all parts of the loop share: the sessions, the time, the jobs and the list of troubles.

mod agenda;
mod command_windows;
mod commit;
mod index;
mod jobs;
mod sessions;
mod troubles;

use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::{Clock, Runner};
use copilotd_core::{AdmissionState, Day, Session, SessionId, Timestamp};
use copilotd_store::mailbox::Mailbox;
use copilotd_store::{Result, Store};

use self::agenda::Agenda;
pub use self::command_windows::CommandWindows;
pub use self::commit::{log, span_of};
pub use self::index::{LocalBase, RepoKey};
pub use self::jobs::{JobKind, JobResult, Jobs, SessionResult};
use self::sessions::SessionTable;
pub use self::troubles::{DaemonOperation, Troubles};
use crate::DaemonSetup;
use crate::retry::RetryTimer;

/// What stays the same while the daemon runs.
#[derive(Clone)]
pub struct DaemonEnvironment {
    pub store: Store,
    pub mailbox: Mailbox,
    /// This computer and home folder, by which a fleet tells a restarted daemon from a copy.
    pub location: String,
    pub runner: Arc<dyn Runner>,
    pub clock: Arc<dyn Clock>,
    /// Makes UUIDs that nobody can guess.
    pub new_id: fn() -> String,
}

/// The flags of `copilotd run`.
#[derive(Clone, Copy, Default)]
pub struct LoopOptions {
    /// The time between polls. `None` adapts to the request budget.
    pub interval: Option<Duration>,
    /// Poll once, do what follows from that, and return with the runs still going.
    pub once: bool,
}

pub struct LoopContext {
    pub(crate) env: DaemonEnvironment,
    pub(crate) options: LoopOptions,
    pub(crate) setup: Arc<DaemonSetup>,
    pub(crate) sessions: SessionTable,
    pub(crate) admission: AdmissionState,
    pub(crate) command_windows: CommandWindows,
    /// True if the store may have notifications that the notifier has not seen.
    pub(crate) has_notifications: bool,
    pub(crate) agenda: Agenda,
    pub jobs: Jobs,
    pub(crate) troubles: Troubles,
    /// The time at which the present turn began.
    pub(crate) now: Timestamp,
    /// The loop sleeps until this time, unless a job ends or a command comes.
    pub(crate) next_turn: Timestamp,
}

impl LoopContext {
    pub async fn load(env: DaemonEnvironment, setup: Arc<DaemonSetup>, options: LoopOptions) -> Result<LoopContext> {
        let now = env.clock.now();
        let mut cx = LoopContext {
            admission: env.store.admission_state(now).await?,
            env,
            options,
            setup,
            sessions: SessionTable::default(),
            command_windows: CommandWindows::default(),
            has_notifications: true,
            agenda: Agenda::default(),
            jobs: Jobs::default(),
            troubles: Troubles::default(),
            now,
            next_turn: now,
        };
        cx.load_sessions_after(0).await?;
        cx.load_outbox(None).await?;
        cx.refresh_command_windows().await?;
        Ok(cx)
    }

    /// Whether this machine may change the session, as far as it knows.
    pub(crate) fn owns(&self, id: &SessionId) -> bool {
        self.is_here(id) && !self.sessions.conflicts.contains(id)
    }

    pub(crate) fn is_here(&self, id: &SessionId) -> bool {
        self.sessions.get(id).is_some_and(|session| session.is_here(&self.setup.policy))
    }

    /// The sessions that this turn looks at, of any machine.
    pub(crate) fn on_agenda(&self) -> impl Iterator<Item = &Session> {
        self.agenda.ids().filter_map(|id| self.sessions.get(id))
    }

    /// Selects among the sessions that this turn looks at and that this machine owns.
    pub(crate) fn select(&self, is_wanted: impl Fn(&Session) -> bool) -> Vec<SessionId> {
        self.on_agenda().filter(|it| is_wanted(it) && self.owns(&it.id)).map(|session| session.id.clone()).collect()
    }

    pub(crate) fn wake_at(&mut self, time: Timestamp) {
        self.next_turn = self.next_turn.min(time);
    }

    /// Whether `time` has come. If it has not, the loop will wake for it.
    pub(crate) fn is_due(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.wake_at(time);
        }
        time <= self.now
    }

    /// Like `is_due`, and the turn at that time looks at the session.
    pub(crate) fn is_due_for(&mut self, id: &SessionId, time: Timestamp) -> bool {
        if time > self.now {
            self.agenda.add_at(time, id);
        }
        time <= self.now
    }

    /// Whether a job for the session may be tried now. `--once` tries everything only once.
    pub(crate) fn may_try(&mut self, id: &SessionId, retry: Option<&RetryTimer>) -> bool {
        retry.and_then(|retry| retry.retry_at).is_none_or(|time| !self.options.once && self.is_due_for(id, time))
    }

    /// A new day refills the daily budgets.
    pub(crate) async fn refresh_day(&mut self) -> Result<()> {
        if Day::of(self.now) != self.admission.spend_today.day {
            self.admission = self.env.store.admission_state(self.now).await?;
            self.agenda.add_queue();
        }
        Ok(())
    }

    pub(crate) async fn refresh_pause(&mut self) -> Result<()> {
        let since = self.env.store.paused_since().await?;
        if std::mem::replace(&mut self.admission.paused_since, since).is_some() != since.is_some() {
            tracing::info!("new runs are {}", if since.is_some() { "paused" } else { "resumed" });
            self.agenda.add_queue();
            // Whoever resumes may just have changed a subject.
            for (_, id) in self.sessions.index.queue.clone() {
                self.sessions.invalidate_reads(&id);
                self.agenda.add(&id);
            }
        }
        Ok(())
    }
}
