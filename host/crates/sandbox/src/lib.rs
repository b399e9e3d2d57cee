//! Confines a process to a list of files, with no network: bubblewrap on Linux, Seatbelt on macOS.
//!
//! Every confined command begins as the copilotd binary, in [`entry`], which then becomes the command.

mod bubblewrap;
pub mod entry;
mod environment;
mod mounts;
mod seatbelt;
mod self_test;
#[cfg(target_os = "linux")]
mod syscalls;
mod toolchains;
mod untrusted_dir;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

pub use cap_std::fs::DirEntry;
pub use environment::{CA_VARIABLES, inherited_environment};
pub use self_test::{SELF_TEST_SUBCOMMAND, SandboxUnavailable, self_test, self_test_inside};
pub use toolchains::{Toolchains, installation_of};
pub use untrusted_dir::{UntrustedDir, remove_tree};

use crate::entry::ShimLink;

/// The name of this system's sandbox, for messages.
pub const MECHANISM: &str = if cfg!(target_os = "macos") { "Seatbelt" } else { "bubblewrap" };

/// What a confined process can reach beside the system's own files. A path that does not exist is skipped.
#[derive(Clone, Debug, Default)]
pub struct ProcessSandbox {
    /// The copilotd binary.
    pub program: PathBuf,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Folders within a writable folder that the process cannot rename or replace.
    pub pinned: Vec<PathBuf>,
    /// Paths that are left out of a visible folder. A path that is listed below one of them is still visible.
    pub hidden: Vec<PathBuf>,
    /// The folder that serves as `/tmp`. Without one, Linux provides an empty `/tmp` that ends with the process.
    pub temporary: Option<PathBuf>,
    pub link: Option<ShimLink>,
    /// True if the process has no terminal, and ends when the thread that started it does.
    pub is_tied_to_caller: bool,
}

impl ProcessSandbox {
    /// The command line that runs `words` in the sandbox, in `folder`. The environment is passed through as it is.
    pub fn wrap(&self, folder: &Path, words: impl IntoIterator<Item = OsString>) -> io::Result<Vec<OsString>> {
        let mut wrapped = match std::env::consts::OS {
            "linux" => bubblewrap::arguments(self, folder)?,
            "macos" => seatbelt::arguments(self)?,
            other => return Err(io::Error::other(format!("there is no sandbox on {other}"))),
        };
        wrapped.extend(entry::arguments(self, folder).into_iter().chain(words));
        Ok(wrapped)
    }

    /// What `TMPDIR` is inside.
    pub fn temporary_inside(&self) -> PathBuf {
        self.temporary.clone().filter(|_| !cfg!(target_os = "linux")).unwrap_or_else(|| "/tmp".into())
    }
}
