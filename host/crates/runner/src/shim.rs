//! The process that stays with one run, outside its sandbox.

use std::fs::File;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use copilotd_agent::{Endpoint, Guard, Summary};
use copilotd_config::Home;
use copilotd_core::text::{one_line, redacted};
use copilotd_system::processes::{self, Identity};
use copilotd_system::{Ending, Family, spawn_detached};
use serde::{Deserialize, Serialize};

use crate::boundary::Boundary;
use crate::folder::{Exit, Mark, RunFolder, Started};
use crate::lease::Holder;
use crate::reminder::{MOST_REMINDERS, has_given_up};
use crate::spec::{Role, Spec};
use crate::terminal::Terminal;
use crate::usage::Account;
use crate::watchdog::Watchdog;
use crate::{log, proxy};

/// The hidden subcommand that calls [`run`] with the run's folder.
pub const SUBCOMMAND: &str = "shim";
const STOP_CHECK: Duration = Duration::from_millis(100);
const ACCOUNT_INTERVAL: Duration = Duration::from_secs(10);
/// A process that escaped the sweep could hold the pipe for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// It comes by a pipe, so that it is in no file, argument or environment.
#[derive(Serialize, Deserialize)]
pub(crate) struct Confidential {
    /// To be masked in what the agent prints.
    pub secrets: Vec<String>,
    pub endpoints: Vec<Endpoint>,
}

pub fn run(folder: PathBuf) -> io::Result<()> {
    let Confidential { secrets, endpoints } = serde_json::from_reader(io::stdin())?;
    let folder = RunFolder(folder);
    let held = folder.lock()?;
    if folder.exit().is_some() || folder.started().is_some() {
        return Ok(());
    }
    let spec = folder.spec().ok_or_else(|| io::Error::other("the run folder has no readable spec.json"))?;
    let mut lease = spec.limits.lease_term.map(|term| Holder::new(Home::at(spec.home.clone()).lease(), term));
    let may_start = !lease.as_mut().is_some_and(Holder::has_lapsed);
    let family = Family::found()?;
    let may_renew = endpoints.iter().flat_map(|it| &it.routes).any(|route| matches!(route.guard, Guard::Renews(_)));
    let exit = match may_start.then(|| start(&folder, &spec, secrets.clone(), endpoints)) {
        None => Exit::Stopped,
        Some(Ok(agent)) => supervise(&folder, &spec, &family, agent, lease, &secrets),
        Some(Err(error)) => {
            sweep(&spec, &family);
            Exit::CouldNotStart(format!("`{}` could not be run: {error}", spec.program))
        }
    };
    let _no_renewal = may_renew.then(|| proxy::await_renewal(&folder));
    let _ = fs::remove_file(folder.certificates());
    folder.write_exit(&exit, &held)?;
    drop(held);
    fs::write(&spec.doorbell, "")
}

struct RunningAgent {
    ended: Receiver<Ending>,
    drained: Receiver<()>,
    terminal: Option<Terminal>,
}

fn start(folder: &RunFolder, spec: &Spec, secrets: Vec<String>, endpoints: Vec<Endpoint>) -> io::Result<RunningAgent> {
    let boundary = Boundary::open(spec, folder, endpoints)?;
    let (on_drained, drained) = mpsc::channel();
    let (terminal, agent, wait): (_, _, Box<dyn FnOnce() -> Option<u32> + Send>) = if spec.needs_terminal {
        let (terminal, mut agent) = Terminal::start(boundary.terminal_command()?, on_drained)?;
        let pid = agent.process_id().ok_or_else(|| io::Error::other("it has no process id"))?;
        (Some(terminal), pid, Box::new(move || Some(agent.wait().ok()?.exit_code())))
    } else {
        let (output, pipe) = io::pipe()?;
        let mut command = boundary.command();
        // A copy, since a process can open its standard input again for writing.
        let mut prompt = tempfile::tempfile_in(&folder.0)?;
        io::copy(&mut File::open(folder.prompt())?, &mut prompt).and_then(|_| io::Seek::rewind(&mut prompt))?;
        command.stdin(prompt).stdout(pipe.try_clone()?).stderr(pipe);
        let mut agent = spawn_detached(command)?;
        let log = folder.log();
        thread::spawn(move || {
            log::record(output, &log, &secrets);
            on_drained.send(())
        });
        (None, agent.id(), Box::new(move || agent.wait().ok()?.code().map(i32::cast_unsigned)))
    };
    let (on_end, ended) = mpsc::channel();
    thread::spawn(move || Family::await_exit(agent, wait, |ending| _ = on_end.send(ending)));
    let mut running = RunningAgent { ended, drained, terminal };
    let inner = boundary.entered.map(|entered| running.await_entry(&entered, folder)).transpose()?.flatten();
    folder.write_started(&Started { shim_pid: process::id(), agent: Identity::of(inner.unwrap_or(agent)) })?;
    Ok(running)
}

impl RunningAgent {
    /// Waits until the sandbox has started the agent, or has ended without.
    fn await_entry(
        &mut self,
        entered: &Receiver<io::Result<Option<u32>>>,
        folder: &RunFolder,
    ) -> io::Result<Option<u32>> {
        loop {
            if let Ok(entry) = entered.recv_timeout(STOP_CHECK) {
                return entry;
            }
            if let Ok(ending) = self.ended.try_recv() {
                // A short command can be over before its start is heard of.
                let (again, ended) = mpsc::channel();
                (self.ended, _) = (ended, again.send(ending));
                return entered.recv_timeout(DRAIN_TIMEOUT).unwrap_or_else(|_| {
                    let said =
                        self.terminal.as_ref().map(Terminal::screen_text).or_else(|| log::last_lines(&folder.log(), 3));
                    Err(io::Error::other(format!("its sandbox failed: {}", one_line(&said.unwrap_or_default(), 500))))
                });
            }
        }
    }
}

fn supervise(
    folder: &RunFolder,
    spec: &Spec,
    family: &Family,
    agent: RunningAgent,
    mut lease: Option<Holder>,
    secrets: &[String],
) -> Exit {
    let (mut events, mut summary, mut watchdog) =
        (spec.events.clone(), Summary::default(), Watchdog::new(spec.limits, Instant::now()));
    // A terminal's screen never rests, so where there are events only they count.
    let log_size = || fs::metadata(folder.log()).map_or(0, |log| log.len());
    let pulse = || spec.events.as_ref().map_or_else(log_size, |events| events.tail.length());
    let mut catch_up = |summary: &mut Summary| events.iter_mut().for_each(|events| summary.catch_up(events));
    let (began, mut accounted) = (Instant::now(), (Instant::now(), None));
    let account = |summary: &Summary| {
        let (millis, thread) = (began.elapsed().as_millis() as u64, summary.thread.clone());
        let _ = folder.write_account(&Account { millis, tokens: summary.tokens, thread });
        (Instant::now(), summary.thread.clone())
    };
    let ending = loop {
        match agent.ended.recv_timeout(STOP_CHECK) {
            Ok(Ending::Code(0)) if spec.role == Role::Hook => break Some(Exit::Succeeded),
            Ok(ending) => break Some(Exit::Ended(ending.to_string())),
            Err(RecvTimeoutError::Timeout)
                if !folder.has(Mark::Stop) && !lease.as_mut().is_some_and(Holder::has_lapsed) => {}
            Err(_) => break None,
        }
        match spec.role {
            Role::Agent => {}
            Role::Hook if watchdog.is_out_of_budget(Instant::now()) => break None,
            _ => continue,
        }
        catch_up(&mut summary);
        if accounted.0.elapsed() > ACCOUNT_INTERVAL || accounted.1 != summary.thread {
            accounted = account(&summary);
        }
        let is_attended = agent.terminal.as_ref().is_some_and(Terminal::is_attached);
        if !is_attended && watchdog.is_out_of_budget(Instant::now()) {
            break None;
        }
        if let Some(why) = watchdog.check(pulse(), &summary, is_attended, Instant::now()) {
            break Some(Exit::Ended(why));
        }
        // On a terminal an agent never exits by itself.
        if agent.terminal.is_some()
            && !is_attended
            && spec.events.as_ref().is_some_and(|events| has_given_up(folder, events))
        {
            break Some(Exit::Ended(format!("it stopped despite {MOST_REMINDERS} reminders")));
        }
    };
    // Before the sweep, since an agent may clear its screen when it is told to end.
    let last_screen = agent.terminal.as_ref().map(Terminal::screen_text).filter(|screen| !screen.trim().is_empty());
    sweep(spec, family);
    let _ = agent.drained.recv_timeout(DRAIN_TIMEOUT);
    if let Some(terminal) = &agent.terminal {
        let _ = fs::write(folder.log(), redacted(&last_screen.unwrap_or_else(|| terminal.screen_text()), secrets));
    }
    catch_up(&mut summary);
    account(&summary);
    let ending = match ending {
        Some(Exit::Ended(ending)) if spec.role != Role::Hook => ending,
        other => return other.unwrap_or(Exit::Stopped),
    };
    let last_words = summary.last_message.map(|message| format!("its last words: {message}"));
    let last_output = || log::last_lines(&folder.log(), 1).map(|line| format!("its last output: {line}"));
    let clue = summary.error.or(last_words).or_else(last_output);
    let short = |text: &str| one_line(&redacted(text, secrets), 300);
    let detail = clue.map_or(short(&ending), |clue| format!("{}; {}", short(&ending), short(&clue)));
    if summary.is_unavailable { Exit::Unavailable(detail) } else { Exit::Ended(detail) }
}

/// The run keeps its slot for as long as this takes.
fn sweep(spec: &Spec, family: &Family) {
    while !processes::end_all(&spec.run, family.roots().into_iter().map(Identity::of)) {}
}
