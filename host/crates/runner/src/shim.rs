//! The process that stays with one run. It uses no async runtime, to stay small.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use copilotd_config::Home;
use copilotd_core::text::{one_line, redacted};
use copilotd_system::{Family, spawn_detached};

use crate::copilot::reminder::{MOST_REMINDERS, has_given_up};
use crate::events::Summary;
use crate::folder::{Exit, Mark, RunFolder, Started};
use crate::lease::Holder;
use crate::log;
use crate::processes::{self, Identity};
use crate::spec::Spec;
use crate::terminal::Terminal;
use crate::usage::Account;
use crate::watchdog::Watchdog;

/// The hidden subcommand that calls [`run`] with the run's folder.
pub const SUBCOMMAND: &str = "shim";
const STOP_CHECK: Duration = Duration::from_millis(100);
const ACCOUNT_INTERVAL: Duration = Duration::from_secs(10);
/// A process that escaped the sweep could hold the pipe for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub fn run(folder: PathBuf) -> io::Result<()> {
    // By a pipe, so that they are in no file, argument or environment.
    let secrets: Vec<String> = serde_json::from_reader(io::stdin()).unwrap_or_default();
    let folder = RunFolder(folder);
    let held = folder.lock()?;
    if folder.exit().is_some() || folder.started().is_some() {
        return Ok(());
    }
    let spec = folder.spec().ok_or_else(|| io::Error::other("the run folder has no readable spec.json"))?;
    let mut lease = spec.limits.lease_term.map(|term| Holder::new(Home::at(spec.home.clone()).lease(), term));
    let may_start = !lease.as_mut().is_some_and(Holder::has_lapsed);
    let family = Family::found()?;
    let exit = match may_start.then(|| start(&folder, &spec, secrets.clone())) {
        None => Exit::Stopped,
        Some(Ok(agent)) => supervise(&folder, &spec, &family, agent, lease, &secrets),
        Some(Err(error)) => {
            sweep(&spec, &family);
            Exit::CouldNotStart(format!("`{}` could not be run: {error}", spec.program))
        }
    };
    folder.write_exit(&exit, &held)?;
    drop(held);
    fs::write(&spec.doorbell, "")
}

struct RunningAgent {
    ended: Receiver<String>,
    drained: Receiver<()>,
    terminal: Option<Terminal>,
}

fn start(folder: &RunFolder, spec: &Spec, secrets: Vec<String>) -> io::Result<RunningAgent> {
    let (on_drained, drained) = mpsc::channel();
    let (terminal, agent, wait): (_, _, Box<dyn FnOnce() -> Option<u32> + Send>) = if spec.needs_terminal {
        let (terminal, mut agent) = Terminal::start(spec.terminal_command(folder)?, on_drained)?;
        let pid = agent.process_id().ok_or_else(|| io::Error::other("it has no process id"))?;
        (Some(terminal), pid, Box::new(move || Some(agent.wait().ok()?.exit_code())))
    } else {
        let (output, pipe) = io::pipe()?;
        let mut command = spec.command(folder)?;
        command.stdout(pipe.try_clone()?).stderr(pipe);
        let mut agent = spawn_detached(command)?;
        let log = folder.log();
        thread::spawn(move || {
            log::record(output, &log, &secrets);
            on_drained.send(())
        });
        (None, agent.id(), Box::new(move || agent.wait().ok()?.code().map(i32::cast_unsigned)))
    };
    folder.write_started(&Started { shim_pid: process::id(), agent: Identity::of(agent) })?;

    let (on_end, ended) = mpsc::channel();
    thread::spawn(move || Family::await_exit(agent, wait, |ending| drop(on_end.send(ending))));
    Ok(RunningAgent { ended, drained, terminal })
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
    // Copilot's screen never rests, so only its events count.
    let pulse = spec.events.as_ref().map_or(folder.log(), |events| events.tail.file.clone());
    let mut catch_up = |summary: &mut Summary| events.iter_mut().for_each(|events| summary.catch_up(events));
    let (began, mut accounted) = (Instant::now(), (Instant::now(), None));
    let account = |summary: &Summary| {
        let (millis, thread) = (began.elapsed().as_millis() as u64, summary.thread.clone());
        let _ = folder.write_account(&Account { millis, tokens: summary.tokens, thread });
        (Instant::now(), summary.thread.clone())
    };
    let ending = loop {
        match agent.ended.recv_timeout(STOP_CHECK) {
            Ok(ending) => break Some(ending),
            Err(RecvTimeoutError::Timeout)
                if !folder.has(Mark::Stop) && !lease.as_mut().is_some_and(Holder::has_lapsed) => {}
            Err(_) => break None,
        }
        if spec.session_key.is_none() {
            continue;
        }
        catch_up(&mut summary);
        if accounted.0.elapsed() > ACCOUNT_INTERVAL || accounted.1 != summary.thread {
            accounted = account(&summary);
        }
        let is_attended = agent.terminal.as_ref().is_some_and(Terminal::is_attached);
        if !is_attended && watchdog.is_out_of_budget(Instant::now()) {
            break None;
        }
        let size = fs::metadata(&pulse).map_or(0, |log| log.len());
        if let Some(why) = watchdog.check(size, &summary, is_attended, Instant::now()) {
            break Some(why);
        }
        // On a terminal Copilot never exits by itself.
        if agent.terminal.is_some() && !is_attended && has_given_up(folder, &pulse) {
            break Some(format!("it stopped despite {MOST_REMINDERS} reminders"));
        }
    };
    // Before the sweep, since Copilot clears its screen when it is told to end.
    let last_screen = agent.terminal.as_ref().map(Terminal::screen_text).filter(|screen| !screen.trim().is_empty());
    sweep(spec, family);
    let _ = agent.drained.recv_timeout(DRAIN_TIMEOUT);
    if let Some(terminal) = &agent.terminal {
        let _ = fs::write(folder.log(), redacted(&last_screen.unwrap_or_else(|| terminal.screen_text()), secrets));
    }
    catch_up(&mut summary);
    account(&summary);
    let Some(ending) = ending else { return Exit::Stopped };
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
