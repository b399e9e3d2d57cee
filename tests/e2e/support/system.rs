//! Processes and links, on any system.

use std::path::Path;
use std::sync::LazyLock;

pub use sysinfo::Signal;
use sysinfo::{Pid, Process, ProcessStatus, ProcessesToUpdate, System};

/// `pid` is of a process that this test or its daemon has started.
pub fn send(pid: impl ToString, signal: Signal) {
    assert_eq!(with_process(pid, |process| process.kill_with(signal)), Some(Some(true)), "{signal} was not sent");
}

pub fn kill(pid: &serde_json::Value) {
    send(pid, Signal::Kill);
}

pub fn is_running(pid: &str) -> bool {
    with_process(pid, Process::status).is_some_and(|status| status != ProcessStatus::Zombie)
}

fn with_process<T>(pid: impl ToString, act: impl FnOnce(&Process) -> T) -> Option<T> {
    let (pid, mut system) = (Pid::from_u32(pid.to_string().trim().parse().unwrap()), System::new());
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).map(act)
}

pub fn symlink(file: impl AsRef<Path>, link: impl AsRef<Path>) {
    #[cfg(unix)]
    std::os::unix::fs::symlink(file, link).unwrap();
    #[cfg(windows)]
    std::os::windows::fs::symlink_file(file, link).unwrap();
}

/// Whether the tests' agents run in the sandbox. `.ci/run` sets the variable, so that there they cannot do without.
pub fn is_confined() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| match copilotd_sandbox::self_test(super::BINARY.as_ref()) {
        Err(why) if std::env::var_os("COPILOTD_TEST_CONFINED").is_some() => panic!("{why}"),
        proof => proof.is_ok(),
    });
    *ANSWER
}
