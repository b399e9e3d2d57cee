//! Windows. Each process started here gets a hidden console of its own, since Ctrl+C reaches a whole console.

// For the console's functions, which take only numbers and the handles that the system has just returned.
#![allow(unsafe_code)]

use std::convert::Infallible;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use process_wrap::std::ChildWrapper;
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};
pub use uds_windows::{UnixListener as LocalListener, UnixStream as LocalSocket};
use win32job::{ExtendedLimitInfo, Job};
use windows::Win32::Foundation::{HANDLE_FLAG_INHERIT, HANDLE_FLAGS, SetHandleInformation};
use windows::Win32::System::Console::{
    AttachConsole, CONSOLE_MODE, CTRL_C_EVENT, ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING,
    GenerateConsoleCtrlEvent, GetConsoleMode, GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE,
    STD_OUTPUT_HANDLE, SetConsoleMode,
};
use windows::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW, CREATE_SUSPENDED, DETACHED_PROCESS,
};

use crate::{ProcessExit, ProcessGroup};

/// The hidden subcommand that calls [`interrupt_console`].
pub const INTERRUPT_SUBCOMMAND: &str = "interrupt-console";
const RESIZE_POLL_INTERVAL: Duration = Duration::from_millis(250);

pub fn spawn_detached(mut command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    // The child would otherwise hold our caller's pipes open.
    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        let _ = unsafe {
            GetStdHandle(stream).and_then(|handle| SetHandleInformation(handle, HANDLE_FLAG_INHERIT.0, HANDLE_FLAGS(0)))
        };
    }
    // A terminal's job object would end the child. A job that lets nothing leave, as in `ProcessTree`, refuses the
    // flag.
    let free = command.creation_flags((CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB).0).spawn();
    Ok(Box::new(free.or_else(|_| command.creation_flags(CREATE_NO_WINDOW.0).spawn())?))
}

pub fn spawn_group(command: tokio::process::Command) -> io::Result<ProcessGroup> {
    use process_wrap::tokio::{CommandWrap, JobObject};
    // The job's wrapper overwrites flags that are set any earlier. It resumes the process once that is in the job.
    let flags = (CREATE_NO_WINDOW | CREATE_SUSPENDED).0;
    CommandWrap::from(command).wrap(JobObject).spawn_with(|command| command.creation_flags(flags).spawn())
}

pub fn keep_from_terminal(command: &mut tokio::process::Command) {
    command.creation_flags(CREATE_NO_WINDOW.0);
}

/// Goes through a helper process, since only a process with no console can join the console of `pid`.
pub fn ask_to_end(pid: u32) -> io::Result<()> {
    let mut helper = Command::new(env::current_exe()?);
    helper.args([INTERRUPT_SUBCOMMAND, &pid.to_string()]).creation_flags(DETACHED_PROCESS.0);
    helper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().map(drop)
}

/// Sends Ctrl+C to all on the console of `pid`, the caller included.
pub fn interrupt_console(pid: u32) -> io::Result<()> {
    Ok(unsafe { AttachConsole(pid).and_then(|()| GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0)) }?)
}

pub fn end_group(group: &mut ProcessGroup) -> io::Result<()> {
    group.start_kill()
}

pub fn replace_process(mut command: Command) -> io::Result<Infallible> {
    // Ctrl+C reaches both processes, and is meant for the child.
    let _ignored = ctrl_c()?;
    std::process::exit(command.status()?.code().unwrap_or(1))
}

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("powershell");
    command.args(["-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command", line]);
    command
}

/// The folder inherits its permissions, and a user's profile is private.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

/// A symlink needs a privilege, and a hard link the same volume.
pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    let link = link.with_extension("exe");
    fs::hard_link(program, &link).or_else(|_| fs::copy(program, &link).map(drop))
}

/// A running program can be renamed but not replaced, so for a moment there is none.
pub fn replace_program(program: &Path, new: &Path, old: &Path) -> io::Result<()> {
    fs::rename(program, old)?;
    fs::rename(new, program).inspect_err(|_| drop(fs::rename(old, program)))
}

/// A job object that holds this process too, so that all its members end if this process is killed.
pub struct ProcessTree(&'static Job);

impl ProcessTree {
    pub fn track() -> io::Result<ProcessTree> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        // Closing the job would end this process.
        let job = Box::leak(Box::new(job));
        job.assign_current_process()?;
        Ok(ProcessTree(job))
    }

    pub fn roots(&self) -> Vec<u32> {
        let members = self.0.query_process_id_list().unwrap_or_default();
        members.into_iter().filter_map(|pid| pid.try_into().ok()).chain([std::process::id()]).collect()
    }

    pub fn await_exit(_child: u32, wait: impl FnOnce() -> Option<u32>, on_exit: impl Fn(ProcessExit)) {
        on_exit(wait().map_or(ProcessExit::Unknown, ProcessExit::Code));
    }
}

pub struct Interrupts(CtrlC, CtrlBreak, CtrlClose);

impl Interrupts {
    pub fn listen() -> io::Result<Interrupts> {
        Ok(Interrupts(ctrl_c()?, ctrl_break()?, ctrl_close()?))
    }

    pub async fn next(&mut self) {
        tokio::select! { _ = self.0.recv() => {}, _ = self.1.recv() => {}, _ = self.2.recv() => {} }
    }
}

/// Passes keys and output as escape sequences. The field is the input's earlier mode.
pub struct RawConsole(CONSOLE_MODE);

impl RawConsole {
    pub fn enter() -> io::Result<RawConsole> {
        change_mode(STD_OUTPUT_HANDLE, |mode| mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING)?;
        change_mode(STD_INPUT_HANDLE, |mode| mode | ENABLE_VIRTUAL_TERMINAL_INPUT).map(RawConsole)
    }

    /// A console reports a resize only among its key events, which are being read as text.
    pub async fn may_have_resized(&mut self) {
        tokio::time::sleep(RESIZE_POLL_INTERVAL).await;
    }
}

impl Drop for RawConsole {
    fn drop(&mut self) {
        let _ = change_mode(STD_INPUT_HANDLE, |_| self.0);
    }
}

/// Returns the earlier mode.
fn change_mode(stream: STD_HANDLE, change: impl FnOnce(CONSOLE_MODE) -> CONSOLE_MODE) -> io::Result<CONSOLE_MODE> {
    let mut mode = CONSOLE_MODE::default();
    unsafe {
        let handle = GetStdHandle(stream)?;
        GetConsoleMode(handle, &mut mode)?;
        SetConsoleMode(handle, change(mode))?;
    }
    Ok(mode)
}
