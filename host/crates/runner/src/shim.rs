//! The process that stays with one run. It uses no async runtime, to stay small.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use copilotd_core::text::one_line;

use crate::copilot::events::Summary;
use crate::copilot::reminder::{MOST_REMINDERS, has_given_up};
use crate::folder::{Exit, Mark, RunFolder, Started};
use crate::processes::{self, Identity};
use crate::spec::Spec;
use crate::terminal::Terminal;
use crate::{log, os};

/// The hidden subcommand that calls [`run`] with the run's folder.
pub const SUBCOMMAND: &str = "shim";
const STOP_CHECK: Duration = Duration::from_millis(100);
/// A process that escaped the sweep could hold the pipe for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// Copilot may get past an error by itself, for example by switching models.
const ERROR_GRACE: Duration = Duration::from_secs(5);

pub fn run(folder: PathBuf) -> io::Result<()> {
    let folder = RunFolder(folder);
    let held = folder.lock()?;
    if folder.exit().is_some() || folder.started().is_some() {
        return Ok(());
    }
    let spec = folder.spec().ok_or_else(|| io::Error::other("the run folder has no readable spec.json"))?;
    let exit = match start(&folder, &spec) {
        Ok(agent) => supervise(&folder, &spec, agent),
        Err(error) => {
            sweep(&spec);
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

fn start(folder: &RunFolder, spec: &Spec) -> io::Result<RunningAgent> {
    os::adopt_orphans()?;
    let (on_drained, drained) = mpsc::channel();
    let (terminal, agent) = if spec.needs_terminal {
        let (terminal, agent) = Terminal::start(spec.terminal_command(folder)?, on_drained)?;
        (Some(terminal), agent)
    } else {
        let (output, pipe) = io::pipe()?;
        let mut command = spec.command(folder)?;
        command.stdout(pipe.try_clone()?).stderr(pipe);
        // Its own session, so that an agent which signals its process group does not hit the shim.
        let agent = os::spawn_detached(command)?.id();
        let log = folder.log();
        thread::spawn(move || {
            log::record(output, &log);
            on_drained.send(())
        });
        (None, agent)
    };
    folder.write_started(&Started { shim_pid: process::id(), agent: Identity::of(agent) })?;

    let (on_end, ended) = mpsc::channel();
    thread::spawn(move || {
        for (_, ending) in std::iter::from_fn(os::reap_child).filter(|(pid, _)| *pid == agent) {
            let _ = on_end.send(ending);
        }
    });
    Ok(RunningAgent { ended, drained, terminal })
}

fn supervise(folder: &RunFolder, spec: &Spec, agent: RunningAgent) -> Exit {
    let (mut events, mut summary, mut failing_since) = (spec.events.clone(), Summary::default(), None);
    let mut catch_up = |summary: &mut Summary| events.iter_mut().for_each(|events| summary.catch_up(events));
    let ending = loop {
        match agent.ended.recv_timeout(STOP_CHECK) {
            Ok(ending) => break Some(ending),
            Err(RecvTimeoutError::Timeout) if !folder.has(Mark::Stop) => {}
            Err(_) => break None,
        }
        // On a terminal Copilot never exits by itself. With nobody at it, it would hold its slot for ever.
        if spec.session_key.is_some() && agent.terminal.as_ref().is_some_and(|terminal| !terminal.is_attached()) {
            catch_up(&mut summary);
            failing_since = summary.error.as_ref().map(|_| failing_since.unwrap_or_else(Instant::now));
            if failing_since.is_some_and(|since| since.elapsed() > ERROR_GRACE) {
                break Some("it stopped at an error".into());
            }
            if spec.events.as_ref().is_some_and(|events| has_given_up(folder, &events.file)) {
                break Some(format!("it stopped despite {MOST_REMINDERS} reminders"));
            }
        }
    };
    // Before the sweep, since Copilot clears its screen when it is told to end.
    let last_screen = agent.terminal.as_ref().map(Terminal::screen_text).filter(|screen| !screen.trim().is_empty());
    sweep(spec);
    let _ = agent.drained.recv_timeout(DRAIN_TIMEOUT);
    if let Some(terminal) = &agent.terminal {
        let _ = fs::write(folder.log(), last_screen.unwrap_or_else(|| terminal.screen_text()));
    }
    let Some(ending) = ending else { return Exit::Stopped };
    catch_up(&mut summary);
    let last_words = summary.last_message.map(|message| format!("its last words: {message}"));
    let last_output = || log::last_line(&folder.log()).map(|line| format!("its last output: {line}"));
    let clue = summary.error.or(last_words).or_else(last_output);
    Exit::Ended(clue.map_or(ending.clone(), |clue| format!("{ending}; {}", one_line(&clue, 300))))
}

/// The run keeps its slot for as long as this takes.
fn sweep(spec: &Spec) {
    while !processes::end_all(&spec.run, Some(Identity::of(process::id()))) {}
}
