//! Processes, signals and sockets on Linux and macOS.

use std::convert::Infallible;
use std::os::unix::fs::DirBuilderExt;
pub use std::os::unix::net::{UnixListener as LocalListener, UnixStream as LocalSocket};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use process_wrap::std::ChildWrapper;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};

use crate::{ProcessExit, ProcessGroup};

/// Starts a process in a session of its own, out of reach of Ctrl+C and a closing terminal, and unable to signal us.
pub fn spawn_detached(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    use process_wrap::std::{CommandWrap, ProcessSession};
    CommandWrap::from(command).wrap(ProcessSession).spawn().map(|child| child.into_inner())
}

/// Starts a process group with no terminal, so that it cannot ask for a passphrase.
#[allow(unsafe_code)]
pub fn spawn_group(command: tokio::process::Command) -> io::Result<ProcessGroup> {
    use process_wrap::tokio::{CommandWrap, ProcessGroup, ProcessSession};
    let mut command = CommandWrap::from(command);
    // Only a new session leaves a terminal behind, but it takes a `fork`, whose cost grows with this process's memory.
    if has_no_terminal() {
        command.wrap(ProcessGroup::leader())
    } else {
        command.wrap(ProcessSession)
    };
    match command.spawn() {
        // The C library gives a script without `#!` to the shell only after a `fork`, which any `pre_exec` forces.
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NOEXEC) => {
            // SAFETY: the closure does nothing.
            unsafe { command.command_mut().pre_exec(|| Ok(())) };
            command.spawn()
        }
        started => started,
    }
}

fn has_no_terminal() -> bool {
    fs::File::open("/dev/tty").is_err_and(|error| Errno::from_io_error(&error) == Some(Errno::NXIO))
}

/// Makes Ctrl+C reach only the daemon, which then ends the command in good order.
pub fn keep_from_terminal(command: &mut tokio::process::Command) {
    command.process_group(0);
}

/// Sends SIGTERM, so that the process can clean up.
pub fn ask_to_end(pid: u32) -> io::Result<()> {
    let pid = pid.try_into().ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(rustix::process::kill_process(pid, Signal::TERM)?)
}

pub fn end_group(group: &mut ProcessGroup) -> io::Result<()> {
    group.signal(Signal::TERM.as_raw())
}

/// Replaces this process with `command`, and returns only if that fails.
pub fn replace_process(mut command: Command) -> io::Result<Infallible> {
    Err(command.exec())
}

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).recursive(true).create(folder)
}

pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(program, link)
}

/// Puts `new` in the place of a program that may be running. The program is kept as `old`, which must not exist.
pub fn replace_program(program: &Path, new: &Path, old: &Path) -> io::Result<()> {
    fs::copy(program, old)?;
    fs::rename(new, program)
}

/// Every process that this one starts from now on.
pub struct ProcessTree(());

impl ProcessTree {
    /// On Linux this process becomes the parent of each orphaned descendant. macOS has no such thing.
    pub fn track() -> io::Result<ProcessTree> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        Ok(ProcessTree(()))
    }

    /// The processes that the others descend from.
    pub fn roots(&self) -> Vec<u32> {
        vec![std::process::id()]
    }

    /// Reports how `child` ended. The child's own `wait` goes unused here, since adopted orphans must be reaped too.
    pub fn await_exit(child: u32, _wait: impl FnOnce() -> Option<u32>, on_exit: impl Fn(ProcessExit)) {
        while let Ok(Some((pid, status))) = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty())) {
            if pid.as_raw_nonzero().get().unsigned_abs() == child {
                on_exit(match (status.exit_status(), status.terminating_signal()) {
                    (Some(code), _) => ProcessExit::Code(code.cast_unsigned()),
                    (_, signal) => ProcessExit::Signal(signal.unwrap_or_default()),
                });
            }
        }
    }
}

/// Ctrl+C and SIGTERM. From `listen` on, these signals no longer end this process.
pub struct Interrupts([tokio::signal::unix::Signal; 2]);

impl Interrupts {
    pub fn listen() -> io::Result<Interrupts> {
        Ok(Interrupts([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

/// The user's terminal, in raw mode, while it is attached to an agent's terminal.
pub struct RawConsole(tokio::signal::unix::Signal);

impl RawConsole {
    pub fn enter() -> io::Result<RawConsole> {
        signal(SignalKind::window_change()).map(RawConsole)
    }

    pub async fn may_have_resized(&mut self) {
        self.0.recv().await;
    }
}
