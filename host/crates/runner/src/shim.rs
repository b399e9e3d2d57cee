//! The process that stays with one run. It uses no async runtime, to stay small.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fs, io, process, thread};

use copilotd_core::text::one_line;

use crate::folder::{Exit, RunFolder, Started};
use crate::processes::{self, Identity};
use crate::spec::Spec;
use crate::{log, os};

/// The hidden subcommand that calls [`run`] with the run's folder.
pub const SUBCOMMAND: &str = "shim";
const STOP_CHECK: Duration = Duration::from_millis(100);
/// A process that escaped the sweep could hold the pipe for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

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
}

fn start(folder: &RunFolder, spec: &Spec) -> io::Result<RunningAgent> {
    os::adopt_orphans()?;
    let (output, pipe) = io::pipe()?;
    let mut command = spec.command(folder)?;
    command.stdout(pipe.try_clone()?).stderr(pipe);
    // Its own session, so that an agent which signals its process group does not hit the shim.
    let agent = os::spawn_detached(command)?.id();
    folder.write_started(&Started { shim_pid: process::id(), agent: Identity::of(agent) })?;

    let (on_end, ended) = mpsc::channel();
    thread::spawn(move || {
        for (_, ending) in std::iter::from_fn(os::reap_child).filter(|(pid, _)| *pid == agent) {
            let _ = on_end.send(ending);
        }
    });
    let (on_drained, drained) = mpsc::channel();
    let log = folder.log();
    thread::spawn(move || {
        log::record(output, &log);
        on_drained.send(())
    });
    Ok(RunningAgent { ended, drained })
}

fn supervise(folder: &RunFolder, spec: &Spec, agent: RunningAgent) -> Exit {
    let ending = loop {
        match agent.ended.recv_timeout(STOP_CHECK) {
            Ok(ending) => break Some(ending),
            Err(RecvTimeoutError::Timeout) if !folder.is_stop_requested() => {}
            Err(_) => break None,
        }
    };
    sweep(spec);
    let _ = agent.drained.recv_timeout(DRAIN_TIMEOUT);
    let Some(ending) = ending else { return Exit::Stopped };
    let from_events = spec.events.as_ref().and_then(|events| events.summary().ok());
    let clue = match from_events {
        Some(summary) => summary.error.or(summary.last_message.map(|message| format!("its last words: {message}"))),
        None => log::last_line(&folder.log()).map(|line| format!("its last output: {line}")),
    };
    Exit::Ended(clue.map_or(ending.clone(), |clue| format!("{ending}; {}", one_line(&clue, 300))))
}

/// The run keeps its slot for as long as this takes.
fn sweep(spec: &Spec) {
    while !processes::end_all(&spec.run, Some(Identity::of(process::id()))) {}
}
