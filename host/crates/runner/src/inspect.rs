//! What commands read from a run's folder, and the little that they leave there. None of it needs the daemon.

use std::path::PathBuf;
use std::{fs, io};

use copilotd_agent::{RemoteTask, Stop, Summary, Tail};
use copilotd_core::{RunId, Workspace};
use copilotd_system::{Socket, connect_socket};

use crate::folder::{Exit, Mark};
use crate::{Refusal, Role, ShimRunner, Transcript, reminder, terminal, usage};

/// Whom a run's socket speaks for, as the daemon wrote it down.
pub struct Identity {
    pub is_confined: bool,
    pub role: Role,
    pub session_key: Option<String>,
    pub workspace: Option<Workspace>,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReport {
    pub prompt: PathBuf,
    pub log: PathBuf,
    pub events: Option<PathBuf>,
    pub has_terminal: bool,
    /// Why it cannot be steered from GitHub, although its rule asks for that.
    pub note: Option<String>,
    pub last_message: Option<String>,
    /// What it is waiting for permission to do.
    pub dialog: Option<String>,
    /// Only while the run lasts.
    pub agent_pid: Option<u32>,
    pub shim_pid: Option<u32>,
    /// How it ended, unless it was stopped.
    pub ending: Option<String>,
    pub usage_problem: Option<String>,
    pub is_confined: bool,
    /// What its proxy has not let through.
    #[serde(skip)]
    pub refused: Vec<Refusal>,
    #[serde(skip)]
    pub task: Option<RemoteTask>,
}

impl ShimRunner {
    pub fn report(&self, run: &RunId) -> Option<RunReport> {
        let folder = self.folder(run);
        let (spec, exit) = (folder.spec()?, folder.exit());
        let summary = spec.events.clone().map(Summary::of).unwrap_or_default();
        let started = folder.started().filter(|_| exit.is_none());
        let task = summary.task.or_else(|| RemoteTask::in_logs(&folder.output()));
        let usage_problem = usage::problem(&folder).filter(|_| spec.events.is_none() && exit.is_some());
        Some(RunReport {
            usage_problem,
            is_confined: spec.confinement.is_some(),
            refused: folder.refusals(),
            prompt: folder.prompt(),
            log: folder.log(),
            events: spec.events.map(|events| events.tail.file),
            has_terminal: spec.needs_terminal,
            note: spec.note.or(summary.remote_problem.filter(|_| task.is_none())),
            last_message: summary.last_message,
            dialog: summary.dialog.filter(|_| started.is_some()),
            agent_pid: started.as_ref().map(|started| started.agent.pid),
            shim_pid: started.map(|started| started.shim_pid),
            ending: exit.and_then(|exit| match exit {
                Exit::Ended(detail) | Exit::Unavailable(detail) | Exit::CouldNotStart(detail) => Some(detail),
                Exit::Stopped | Exit::Succeeded => None,
            }),
            task,
        })
    }

    /// `next` is the session's following run, which may go on in the same event log.
    pub fn transcript(&self, run: &RunId, next: &RunId) -> Option<Transcript> {
        let folder = self.folder(run);
        let events = folder.spec()?.events;
        let dialect = events.as_ref().map(|events| events.dialect);
        let mut tail = events.map_or_else(|| Tail::new(folder.log(), 0), |events| events.tail);
        tail.end = self
            .folder(next)
            .spec()
            .and_then(|spec| Some(spec.events?.tail))
            .filter(|next| next.file == tail.file)
            .map(|next| next.offset);
        let prompt = fs::read_to_string(folder.prompt()).ok();
        Some(Transcript { folder, tail, dialect, prompt, has_passed_first_message: false })
    }

    pub fn attach(&self, run: &RunId) -> io::Result<Socket> {
        connect_socket(&self.folder(run).0.join(terminal::SOCKET))
    }

    /// `None` once it is over.
    pub fn identity(&self, run: &RunId) -> Option<Identity> {
        let folder = self.folder(run);
        let spec = folder.spec().filter(|_| folder.exit().is_none())?;
        Some(Identity {
            is_confined: spec.confinement.is_some(),
            role: spec.role,
            session_key: spec.session_key,
            workspace: spec.workspace,
        })
    }

    /// Counts one more read of the tracker, and returns how many the run has made.
    pub fn count_read(&self, run: &RunId) -> io::Result<u64> {
        let mut tally = fs::File::options().create(true).append(true).open(self.folder(run).0.join("reads"))?;
        io::Write::write_all(&mut tally, b".").and_then(|()| tally.metadata()).map(|about| about.len())
    }

    pub fn note_signal(&self, run: &RunId) -> io::Result<()> {
        self.folder(run).mark(Mark::Signalled)
    }

    /// What to tell an agent that is about to stop, if it is to go on.
    pub fn reminder(&self, run: &RunId, stop: &Stop) -> Option<&'static str> {
        reminder::answer(&self.folder(run), stop).ok().flatten()
    }
}
