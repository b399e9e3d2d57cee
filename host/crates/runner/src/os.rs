//! What differs between operating systems.

use std::io;
pub use std::os::unix::net::{UnixListener as Listener, UnixStream as Socket};
use std::path::Path;
use std::process::Command;

use process_wrap::std::{ChildWrapper, CommandWrap, ProcessSession};

/// In a session of its own, so that closing the terminal or pressing Ctrl+C does not reach it.
pub fn spawn_detached(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    CommandWrap::from(command).wrap(ProcessSession).spawn().map(|child| child.into_inner())
}

/// So that Ctrl+C reaches only the daemon, which then ends it in good order.
pub(crate) fn keep_from_terminal(command: &mut tokio::process::Command) {
    command.process_group(0);
}

/// With whatever it starts in one group, which killing it ends too.
pub fn spawn_group(command: tokio::process::Command) -> io::Result<Box<dyn process_wrap::tokio::ChildWrapper>> {
    use process_wrap::tokio::{CommandWrap, KillOnDrop, ProcessGroup};
    CommandWrap::from(command).wrap(ProcessGroup::leader()).wrap(KillOnDrop).spawn()
}

pub(crate) fn shell(line: &str) -> tokio::process::Command {
    let mut command = tokio::process::Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

/// It will hold prompts, and a way to type at the agent.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700).recursive(true).create(folder)
}

pub(crate) fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(program, link)
}

/// Makes this process the parent of descendants whose own parent has exited, so that they can still be found.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// Waits for any child, adopted ones included. Returns its id and how it ended.
pub(crate) fn reap_child() -> Option<(u32, String)> {
    let (pid, status) =
        rustix::io::retry_on_intr(|| rustix::process::wait(rustix::process::WaitOptions::empty())).ok()??;
    let ending = match (status.exit_status(), status.terminating_signal()) {
        (Some(code), _) => format!("exit code {code}"),
        (_, signal) => format!("killed by signal {}", signal.unwrap_or_default()),
    };
    Some((pid.as_raw_nonzero().get().unsigned_abs(), ending))
}
