//! Confines a process to a list of files, with no network: bubblewrap on Linux, Seatbelt on macOS.
//!
//! Every confined command begins as this same program, in [`entry`], which then becomes the command.

mod agent_dir;
mod bubblewrap;
pub mod entry;
mod environment;
mod mounts;
mod proof;
mod seatbelt;
#[cfg(target_os = "linux")]
mod syscalls;
mod toolchains;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use agent_dir::{AgentDir, remove_tree};
pub use cap_std::fs::DirEntry;
pub use environment::{CA_VARIABLES, inherited_environment};
pub use proof::{PROBE_SUBCOMMAND, Unavailable, probe, prove};
pub use toolchains::{Toolchains, installation_of};

use crate::entry::Link;

/// The name of what confines on this system.
pub const MECHANISM: &str = if cfg!(target_os = "macos") { "Seatbelt" } else { "bubblewrap" };

/// What a process can reach beside the system's own files. A path that does not exist is passed over.
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    /// This program.
    pub program: PathBuf,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Folders in a writable one that cannot be renamed or replaced.
    pub pinned: Vec<PathBuf>,
    /// Left out of any folder that they are in. What is named within them is still there.
    pub hidden: Vec<PathBuf>,
    /// Without one, Linux gives it an empty `/tmp` that ends with it.
    pub temporary: Option<PathBuf>,
    pub link: Option<Link>,
    /// It has no terminal, and ends when the thread that started it does.
    pub is_tied_to_caller: bool,
}

impl Sandbox {
    /// The words of a command that runs `words` inside, in `folder`. The environment is passed through as it is.
    pub fn wrap(&self, folder: &Path, words: impl IntoIterator<Item = OsString>) -> io::Result<Vec<OsString>> {
        let mut wrapped = match std::env::consts::OS {
            "linux" => bubblewrap::words(self, folder)?,
            "macos" => seatbelt::words(self)?,
            other => return Err(io::Error::other(format!("there is no sandbox on {other}"))),
        };
        wrapped.extend(entry::words(self, folder).into_iter().chain(words));
        Ok(wrapped)
    }

    /// With an empty environment.
    pub fn command(&self, folder: &Path, words: impl IntoIterator<Item = OsString>) -> io::Result<Command> {
        let words = self.wrap(folder, words)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env_clear().current_dir("/");
        Ok(command)
    }

    /// What `TMPDIR` is inside.
    pub fn temporary_inside(&self) -> PathBuf {
        self.temporary.clone().filter(|_| !cfg!(target_os = "linux")).unwrap_or_else(|| "/tmp".into())
    }
}
