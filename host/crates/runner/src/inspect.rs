//! What commands read from a run's folder, and the little that they leave there. None of it needs the daemon.

use std::path::PathBuf;
use std::{fs, io};

use copilotd_agent::{AgentDialect, EventSummary, FileTail, HookInput, RemoteTask, TranscriptEntry};
use copilotd_core::{RunId, Workspace};
use copilotd_system::{LocalSocket, connect_socket};

use crate::folder::{CONVERSATION_LOST, RunExit, RunFolder, SIGNALLED};
use crate::spec::RunSpec;
use crate::{ProxyRefusal, RunRole, ShimRunner, reminder, terminal, usage};

/// Whom a run's socket speaks for, as the daemon wrote it in the run's spec.
pub struct RunIdentity {
    pub is_confined: bool,
    pub role: RunRole,
    pub session_key: Option<String>,
    pub workspace: Option<Workspace>,
}

/// What `status`, `session info` and the dashboard show of a run.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReport {
    pub prompt: PathBuf,
    pub log: PathBuf,
    pub events: Option<PathBuf>,
    pub has_terminal: bool,
    /// Why the agent cannot be steered from GitHub, although its rule asks for that.
    pub note: Option<String>,
    pub last_message: Option<String>,
    /// What the agent is waiting for permission to do.
    pub dialog: Option<String>,
    /// The process ids are set only while the run lasts.
    pub agent_pid: Option<u32>,
    pub shim_pid: Option<u32>,
    /// How the run ended, unless it was stopped.
    pub ending: Option<String>,
    pub usage_problem: Option<String>,
    pub is_confined: bool,
    /// What the run's proxy has refused.
    #[serde(skip)]
    pub refused: Vec<ProxyRefusal>,
    #[serde(skip)]
    pub task: Option<RemoteTask>,
}

/// What an agent said and did, whichever kind it is.
pub struct Transcript {
    folder: RunFolder,
    tail: FileTail,
    /// `None` for plain output.
    dialect: Option<AgentDialect>,
    /// The run's prompt, until it has been read.
    prompt: Option<String>,
    has_passed_first_message: bool,
}

impl ShimRunner {
    pub fn report(&self, run: &RunId) -> Option<RunReport> {
        let folder = self.folder(run);
        let (mut spec, exit) = (folder.spec()?, folder.exit());
        let mut summary = EventSummary::default();
        spec.events.iter_mut().for_each(|events| summary.catch_up(events));
        let started = folder.started().filter(|_| exit.is_none());
        let task = summary.task.or_else(|| RemoteTask::in_logs(&folder.output()));
        Some(RunReport {
            usage_problem: exit.as_ref().and_then(|_| usage::problem(&folder)),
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
                RunExit::Ended(detail) | RunExit::Unavailable(detail) | RunExit::CouldNotStart(detail) => Some(detail),
                RunExit::ConversationLost => Some(CONVERSATION_LOST.into()),
                RunExit::Stopped | RunExit::Succeeded => None,
            }),
            task,
        })
    }

    /// `next` is the session's following run, which may go on in the same event log.
    pub fn transcript(&self, run: &RunId, next: &RunId) -> Option<Transcript> {
        let folder = self.folder(run);
        let events = folder.spec()?.events;
        let dialect = events.as_ref().map(|events| events.dialect);
        let mut tail = events.map_or_else(|| FileTail::new(folder.log()), |events| events.tail);
        let next_tail = self.folder(next).spec().and_then(|spec| Some(spec.events?.tail));
        tail.end = next_tail.filter(|next| next.file == tail.file).map(|next| next.offset);
        let prompt = fs::read_to_string(folder.prompt()).ok();
        Some(Transcript { folder, tail, dialect, prompt, has_passed_first_message: false })
    }

    pub fn attach(&self, run: &RunId) -> io::Result<LocalSocket> {
        connect_socket(&self.folder(run).0.join(terminal::SOCKET))
    }

    /// `None` once the run is over.
    pub fn identity(&self, run: &RunId) -> Option<RunIdentity> {
        let folder = self.folder(run);
        let RunSpec { confinement, role, session_key, workspace, .. } = folder.spec()?;
        let is_confined = confinement.is_some();
        folder.exit().is_none().then_some(RunIdentity { is_confined, role, session_key, workspace })
    }

    /// Counts one more read of the tracker, and returns how many the run has made.
    pub fn count_read(&self, run: &RunId) -> io::Result<u64> {
        let mut tally = fs::File::options().create(true).append(true).open(self.folder(run).0.join("reads"))?;
        io::Write::write_all(&mut tally, b".").and_then(|()| tally.metadata()).map(|metadata| metadata.len())
    }

    pub fn record_signal(&self, run: &RunId) -> io::Result<()> {
        self.folder(run).mark(SIGNALLED)
    }

    /// What to tell an agent that is about to stop, if it is to go on.
    pub fn reminder(&self, run: &RunId, stop: &HookInput) -> Option<&'static str> {
        reminder::next(&self.folder(run), stop).ok().flatten()
    }
}

impl Transcript {
    /// The entries since the last call, and whether the transcript is complete.
    pub fn read_new(&mut self) -> (impl Iterator<Item = TranscriptEntry>, bool) {
        let (is_finished, dialect) = (self.folder.exit().is_some(), self.dialect);
        self.tail.is_finished = is_finished;
        let read = move |line: String| match dialect {
            Some(dialect) => dialect.entries(line),
            None => vec![TranscriptEntry::Output { text: line }],
        };
        // An agent's first message may be the prompt again, or only say where that is.
        let is_new = |entry: &TranscriptEntry| {
            !matches!(entry, TranscriptEntry::Prompt { .. })
                || std::mem::replace(&mut self.has_passed_first_message, true)
        };
        let prompt = self.prompt.take().map(|text| TranscriptEntry::Prompt { text });
        (prompt.into_iter().chain(self.tail.new_lines().flat_map(read).filter(is_new)), is_finished)
    }
}
