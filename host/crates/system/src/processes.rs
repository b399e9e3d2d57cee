//! Finds and ends all processes of a run.
//!
//! Agents put their commands in new process groups and sessions, so neither identifies a run's processes. A process
//! belongs to a run if it or an ancestor carries the run's variable. A bare process id is never trusted.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// The run's id, in an agent's environment. It also marks the run's processes.
pub const RUN_VARIABLE: &str = "COPILOTD_RUN";
/// Bubblewrap exits on SIGTERM without passing it on. Left alone, it exits after the last process in the sandbox.
const SANDBOX_PROGRAM: &str = "bwrap";
/// Between asking a process to end and killing it.
const KILL_DELAY: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A process id with its start time, so that a reused id is not taken for the same process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessIdentity {
    pub pid: u32,
    started_at: u64,
}

impl ProcessIdentity {
    pub fn of(pid: u32) -> Self {
        let system = snapshot(ProcessesToUpdate::Some(&[Pid::from_u32(pid)]));
        Self { pid, started_at: system.process(Pid::from_u32(pid)).map_or(0, Process::start_time) }
    }

    /// Asks this process alone. Returns false if it has already ended.
    pub fn ask_to_end(&self) -> bool {
        Self::of(self.pid) == *self && self.started_at > 0 && crate::ask_to_end(self.pid).is_ok()
    }

    fn matches(&self, process: &Process) -> bool {
        process.pid().as_u32() == self.pid && process.start_time() == self.started_at
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessExit {
    Code(u32),
    Signal(i32),
    Unknown,
}

impl fmt::Display for ProcessExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ProcessExit::Code(code) => write!(f, "exit code {code}"),
            ProcessExit::Signal(signal) => write!(f, "killed by signal {signal}"),
            ProcessExit::Unknown => f.write_str("an unknown exit code"),
        }
    }
}

/// Whether the process that another program recorded is still alive. Programs differ a little on when one started.
pub fn is_alive(pid: u32, started_at_seconds: u64) -> bool {
    let now = ProcessIdentity::of(pid);
    now.started_at > 0 && now.started_at.abs_diff(started_at_seconds) <= 5
}

/// Ends the run's processes, and `roots` with their descendants, but never the caller. Returns whether all are gone.
pub fn end_all(run: &str, roots: impl IntoIterator<Item = ProcessIdentity>) -> bool {
    let mark = OsString::from(format!("{RUN_VARIABLE}={run}"));
    let began = Instant::now();
    // Members are remembered, since a child is no longer a descendant once its parent has gone.
    let mut known: Vec<ProcessIdentity> = roots.into_iter().collect();
    let mut asked = HashSet::new();
    while began.elapsed() < 2 * KILL_DELAY {
        let system = snapshot(ProcessesToUpdate::All);
        let is_anchor = |process: &Process| {
            process.environ().contains(&mark) || known.iter().any(|identity| identity.matches(process))
        };
        // Windows goes on naming a parent that has exited, whose id a younger process may have by now.
        let parent = |child: &&Process| {
            system.process(child.parent()?).filter(|parent| parent.start_time() <= child.start_time())
        };
        let ancestry = |process| std::iter::successors(Some(process), parent).take(1000);
        let belongs = |process: &&Process| {
            let is_alive = !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead);
            // On Windows conhost serves a console, perhaps the caller's, and ends with the console.
            let is_console_host = cfg!(windows) && process.name().eq_ignore_ascii_case("conhost.exe");
            is_alive
                && !is_console_host
                && process.pid().as_u32() != std::process::id()
                && ancestry(&system.processes()[&process.pid()]).any(is_anchor)
        };
        let mut members: Vec<&Process> = system.processes().values().filter(belongs).collect();
        // Parents first, or a shell whose command has been ended would go on to its next line.
        members.sort_by_cached_key(|process| ancestry(*process).count());
        if members.is_empty() {
            return true;
        }
        for process in members {
            if asked.insert(process.pid()) {
                known.push(ProcessIdentity { pid: process.pid().as_u32(), started_at: process.start_time() });
                // On Windows Ctrl+C reaches a whole console, and many programs quit at once on a second one.
                let was_reached = cfg!(windows) && parent(&process).is_some_and(|parent| asked.contains(&parent.pid()));
                if !was_reached && process.name() != SANDBOX_PROGRAM {
                    let _ = crate::ask_to_end(process.pid().as_u32());
                }
            }
            if began.elapsed() >= KILL_DELAY {
                process.kill();
            }
        }
        thread::sleep(POLL_INTERVAL);
    }
    false
}

/// Ends every process whose [`RUN_VARIABLE`] is `mark`, without blocking the runtime.
pub async fn end_marked(mark: &str) {
    let mark = mark.to_owned();
    let _ = tokio::task::spawn_blocking(move || end_all(&mark, None)).await;
}

fn snapshot(which: ProcessesToUpdate) -> System {
    let mut system = System::new();
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(which, true, details);
    system
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_reused_process_id_gets_no_signal() {
        let mut bystander = Command::new("git").args(["hash-object", "--stdin"]).stdin(Stdio::piped()).spawn().unwrap();
        let now = ProcessIdentity::of(bystander.id());

        assert!(end_all("no such run", Some(ProcessIdentity { started_at: now.started_at - 60, ..now })));
        assert!(bystander.try_wait().unwrap().is_none());

        let _input = bystander.stdin.take();
        assert!(end_all("no such run", Some(now)));
        assert!(!bystander.wait().unwrap().success());
    }

    #[test]
    #[cfg(unix)]
    fn a_shell_does_not_get_to_its_next_line() {
        use std::io::{BufRead, BufReader};

        for _ in 0..10 {
            let mut shell = Command::new("sh");
            shell.args(["-c", "sh -c 'echo begun; exec cat'; echo next"]).stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut shell = shell.spawn().unwrap();
            let (_input, mut lines) = (shell.stdin.take(), BufReader::new(shell.stdout.take().unwrap()).lines());
            assert_eq!(lines.next().unwrap().unwrap(), "begun");
            assert!(end_all("no such run", Some(ProcessIdentity::of(shell.id()))));
            assert!(lines.next().is_none() && !shell.wait().unwrap().success());
        }
    }
}
