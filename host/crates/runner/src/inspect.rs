//! What commands read from a run's folder, and the little that they leave there. None of it needs the daemon.

use std::path::PathBuf;
use std::{env, io};

use copilotd_core::RunId;
use copilotd_system::Socket;
use serde_json::Value;

use crate::copilot::{RemoteTask, reminder};
use crate::events::Summary;
use crate::folder::{Exit, Mark};
use crate::tail::Tail;
use crate::{ShimRunner, Transcript, terminal, usage};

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
    #[serde(skip)]
    pub task: Option<RemoteTask>,
}

impl ShimRunner {
    pub fn report(&self, run: &RunId) -> Option<RunReport> {
        let folder = self.folder(run);
        let (spec, exit) = (folder.spec()?, folder.exit());
        let summary = spec.events.clone().map(Summary::of).unwrap_or_default();
        let started = folder.started().filter(|_| exit.is_none());
        let task = summary.task.or_else(|| RemoteTask::in_logs(&folder.agent_logs()));
        let usage_problem = usage::problem(&folder).filter(|_| spec.events.is_none() && exit.is_some());
        Some(RunReport {
            usage_problem,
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
                Exit::Stopped => None,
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
        let prompt = std::fs::read_to_string(folder.prompt()).ok();
        Some(Transcript { folder, tail, dialect, prompt, has_passed_first_message: false })
    }

    /// Changes this process's current folder.
    pub fn attach(&self, run: &RunId) -> io::Result<Socket> {
        env::set_current_dir(self.folder(run).0)?;
        Socket::connect(terminal::SOCKET)
    }

    /// `None` once it is over, or is to be.
    pub fn worktree_of(&self, run: &RunId) -> Option<PathBuf> {
        let folder = self.folder(run);
        folder.spec().filter(|_| folder.exit().is_none() && !folder.has(Mark::Stop)).map(|spec| spec.worktree)
    }

    pub fn note_signal(&self, run: &RunId) -> io::Result<()> {
        self.folder(run).mark(Mark::Signalled)
    }

    /// The answer to Copilot's `agentStop` hook.
    pub fn agent_stopped(&self, run: &RunId, event: &Value) -> Value {
        reminder::answer(&self.folder(run), event).unwrap_or_else(|_| reminder::allow())
    }
}
