//! The process that stays with one run, outside its sandbox.

use std::fs::File;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use copilotd_agent::{EventSummary, ModelEndpoint, RouteGuard};
use copilotd_config::Home;
use copilotd_core::text::{one_line, redacted};
use copilotd_system::processes::{self, ProcessIdentity};
use copilotd_system::{ProcessExit, ProcessTree, spawn_detached};
use serde::{Deserialize, Serialize};

use crate::boundary::{InnerStart, RunBoundary};
use crate::folder::{RunExit, RunFolder, STOP, StartedProcesses};
use crate::lease::LeaseWatcher;
use crate::log;
use crate::reminder::{MAX_REMINDERS, has_given_up};
use crate::spec::{RunRole, RunSpec};
use crate::terminal::PseudoTerminal;
use crate::usage::MeasuredUsage;
use crate::watchdog::Watchdog;

/// The hidden subcommand that calls [`run`] with the run's folder.
pub const SUBCOMMAND: &str = "shim";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const USAGE_SAVE_INTERVAL: Duration = Duration::from_secs(10);
/// How long to wait for the last output, since a process that could not be ended may hold the pipe for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(4);

/// What the daemon gives the shim by a pipe, so that it is in no file, argument or environment.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShimSecrets {
    /// To be masked in what the agent prints.
    pub secrets: Vec<String>,
    pub endpoints: Vec<ModelEndpoint>,
}

pub fn run(folder: PathBuf) -> io::Result<()> {
    let given: ShimSecrets = serde_json::from_reader(io::stdin())?;
    let (folder, secrets) = (RunFolder(folder), given.secrets.clone());
    let lock = folder.lock()?;
    if folder.exit().is_some() || folder.started().is_some() {
        return Ok(());
    }
    let spec = folder.spec().ok_or_else(|| io::Error::other("the run folder has no readable spec.json"))?;
    let mut lease = spec.limits.lease_term.map(|term| LeaseWatcher::new(Home::at(spec.home.clone()).lease(), term));
    let may_start = !lease.as_mut().is_some_and(LeaseWatcher::has_lapsed);
    let tree = ProcessTree::track()?;
    let may_renew =
        given.endpoints.iter().flat_map(|it| &it.routes).any(|route| matches!(route.guard, RouteGuard::Renews(_)));
    let exit = match may_start.then(|| start(&folder, &spec, given)) {
        None => RunExit::Stopped,
        Some(Ok(agent)) => {
            copilotd_system::memory::release_unused();
            supervise(&folder, &spec, &tree, agent, lease, &secrets)
        }
        Some(Err(error)) => {
            end_processes(&spec, &tree);
            RunExit::CouldNotStart(format!("`{}` could not be run: {error}", spec.program))
        }
    };
    let _no_renewal = may_renew.then(|| folder.lock_renewals());
    let _ = fs::remove_file(folder.certificates());
    folder.write_exit(&exit, &lock)?;
    drop(lock);
    fs::write(&spec.wake_file, "")
}

struct RunningAgent {
    ended: Receiver<ProcessExit>,
    drained: Receiver<()>,
    terminal: Option<PseudoTerminal>,
}

fn start(folder: &RunFolder, spec: &RunSpec, given: ShimSecrets) -> io::Result<RunningAgent> {
    let boundary = RunBoundary::open(spec, folder, given.endpoints)?;
    let (on_drained, drained) = mpsc::channel();
    let (terminal, agent, wait): (_, _, Box<dyn FnOnce() -> Option<u32> + Send>) = if spec.needs_terminal {
        let (terminal, mut agent) = PseudoTerminal::start(boundary.terminal_command()?, on_drained)?;
        let pid = agent.process_id().ok_or_else(|| io::Error::other("it has no process id"))?;
        (Some(terminal), pid, Box::new(move || Some(agent.wait().ok()?.exit_code())))
    } else {
        let (output, pipe) = io::pipe()?;
        let mut command = boundary.command();
        // The agent gets a copy of the prompt, since a process can open its standard input again for writing.
        let mut prompt = tempfile::tempfile_in(&folder.0)?;
        io::copy(&mut File::open(folder.prompt())?, &mut prompt).and_then(|_| io::Seek::rewind(&mut prompt))?;
        command.stdin(prompt).stdout(pipe.try_clone()?).stderr(pipe);
        let mut agent = spawn_detached(command)?;
        let log = folder.log();
        thread::spawn(move || {
            log::record(output, &log, &given.secrets);
            on_drained.send(())
        });
        (None, agent.id(), Box::new(move || agent.wait().ok()?.code().map(i32::cast_unsigned)))
    };
    let (on_end, ended) = mpsc::channel();
    thread::spawn(move || ProcessTree::await_exit(agent, wait, |ending| _ = on_end.send(ending)));
    let mut running = RunningAgent { ended, drained, terminal };
    let inner = boundary.inner_start.map(|start| running.await_inner_start(&start, folder)).transpose()?.flatten();
    let agent = ProcessIdentity::of(inner.unwrap_or(agent));
    folder.write_started(&StartedProcesses { shim_pid: process::id(), agent })?;
    Ok(running)
}

impl RunningAgent {
    /// Waits until the sandbox has started the agent, or has ended without starting it.
    fn await_inner_start(&mut self, inner_start: &InnerStart, folder: &RunFolder) -> io::Result<Option<u32>> {
        loop {
            if let Ok(entry) = inner_start.recv_timeout(POLL_INTERVAL) {
                return entry;
            }
            if let Ok(ending) = self.ended.try_recv() {
                // A short command can be over before its start is reported.
                let (again, ended) = mpsc::channel();
                (self.ended, _) = (ended, again.send(ending));
                return inner_start.recv_timeout(DRAIN_TIMEOUT).unwrap_or_else(|_| {
                    let screen = self.terminal.as_ref().map(PseudoTerminal::screen_text);
                    let output = screen.or_else(|| log::last_lines(&folder.log(), 3));
                    Err(io::Error::other(format!("its sandbox failed: {}", one_line(&output.unwrap_or_default(), 500))))
                });
            }
        }
    }
}

/// Watches the agent until it exits or must be stopped, and then ends all of the run's processes.
fn supervise(
    folder: &RunFolder,
    spec: &RunSpec,
    tree: &ProcessTree,
    agent: RunningAgent,
    mut lease: Option<LeaseWatcher>,
    secrets: &[String],
) -> RunExit {
    let (mut events, mut summary, began) = (spec.events.clone(), EventSummary::default(), Instant::now());
    let mut watchdog = Watchdog::new(spec.limits, began);
    // A terminal's screen never rests, so only events count as signs of life for an agent that has them.
    let log_size = || fs::metadata(folder.log()).map_or(0, |log| log.len());
    let log_length = || spec.events.as_ref().map_or_else(log_size, |events| events.tail.length());
    let mut catch_up = |summary: &mut EventSummary| events.iter_mut().for_each(|events| summary.catch_up(events));
    let save_usage = |summary: &EventSummary| {
        let (millis, thread) = (began.elapsed().as_millis() as u64, summary.thread.clone());
        let _ = folder.write_measured_usage(&MeasuredUsage {
            millis,
            tokens: summary.tokens,
            thread,
            resets_at: summary.resets_at,
        });
    };
    let (mut saved_at, mut saved_thread) = (began, None);
    let ending = loop {
        match agent.ended.recv_timeout(POLL_INTERVAL) {
            Ok(ProcessExit::Code(0)) if spec.role == RunRole::Hook => break Some(RunExit::Succeeded),
            Ok(ending) => break Some(RunExit::Ended(ending.to_string())),
            Err(RecvTimeoutError::Timeout)
                if !folder.has(STOP) && !lease.as_mut().is_some_and(LeaseWatcher::has_lapsed) => {}
            Err(_) => break None,
        }
        match spec.role {
            RunRole::Agent | RunRole::Reviewer => {}
            RunRole::Hook if watchdog.is_out_of_budget(Instant::now()) => break None,
            _ => continue,
        }
        catch_up(&mut summary);
        if saved_at.elapsed() > USAGE_SAVE_INTERVAL || saved_thread != summary.thread {
            save_usage(&summary);
            (saved_at, saved_thread) = (Instant::now(), summary.thread.clone());
        }
        let is_attended = agent.terminal.as_ref().is_some_and(PseudoTerminal::is_attached);
        if !is_attended && watchdog.is_out_of_budget(Instant::now()) {
            break None;
        }
        if let Some(why) = watchdog.check(log_length(), &summary, is_attended, Instant::now()) {
            break Some(RunExit::Ended(why));
        }
        // On a terminal an agent never exits by itself.
        let is_left_alone = agent.terminal.is_some() && !is_attended;
        if is_left_alone && spec.events.as_ref().is_some_and(|events| has_given_up(folder, events)) {
            break Some(RunExit::Ended(format!("it stopped despite {MAX_REMINDERS} reminders")));
        }
    };
    // A client is told first, so that it can cancel its agent's turn.
    if spec.client.is_some() && folder.started().is_some_and(|it| it.agent.ask_to_end()) {
        let _ = agent.ended.recv_timeout(CANCEL_TIMEOUT);
    }
    // The screen is read first, since an agent may clear it when it is told to end.
    let last_screen =
        agent.terminal.as_ref().map(PseudoTerminal::screen_text).filter(|screen| !screen.trim().is_empty());
    end_processes(spec, tree);
    let _ = agent.drained.recv_timeout(DRAIN_TIMEOUT);
    if let Some(terminal) = &agent.terminal {
        let _ = fs::write(folder.log(), redacted(&last_screen.unwrap_or_else(|| terminal.screen_text()), secrets));
    }
    catch_up(&mut summary);
    spec.events.iter().for_each(|events| summary.conclude(events));
    save_usage(&summary);
    let ending = match ending {
        Some(_) if summary.is_conversation_lost => return RunExit::ConversationLost,
        Some(RunExit::Ended(ending)) if spec.role != RunRole::Hook => ending,
        other => return other.unwrap_or(RunExit::Stopped),
    };
    let last_words = summary.last_message.map(|message| format!("its last words: {message}"));
    let last_output = || log::last_lines(&folder.log(), 1).map(|line| format!("its last output: {line}"));
    let cause = summary.error.or(last_words).or_else(last_output);
    // `env` starts and then finds no interpreter, as when Node has left the PATH.
    let lacks_interpreter =
        cause.as_ref().is_some_and(|it| it.contains("env: ") && it.ends_with("No such file or directory"));
    let short = |text: &str| one_line(&redacted(text, secrets), 300);
    let detail = cause.map_or(short(&ending), |cause| format!("{}; {}", short(&ending), short(&cause)));
    if summary.is_unavailable || lacks_interpreter { RunExit::Unavailable(detail) } else { RunExit::Ended(detail) }
}

/// Tries until no process is left. The run keeps its slot meanwhile.
fn end_processes(spec: &RunSpec, tree: &ProcessTree) {
    while !processes::end_all(&spec.run, tree.roots().into_iter().map(ProcessIdentity::of)) {}
}
