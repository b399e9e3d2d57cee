//! A run's folder. Old shims outlive an update, so its layout has a version.
//!
//! | File | Written by | Means |
//! |---|---|---|
//! | `spec.json`, `prompt.md` | daemon | what to run |
//! | `given/` | daemon, shim | all that the sandbox can read here: `bin/`, the socket, certificates, the agent's own files |
//! | `out/` | agent | all that the sandbox can write here: `usage.json` and its logs |
//! | `lock` | shim | held for the shim's whole life |
//! | `agent.json` | shim | the agent was started |
//! | `output.log` | shim | what the agent printed, or on a terminal its last screen |
//! | `terminal.sock` | shim | on a terminal, the way to attach |
//! | `signalled`, `reminders`, `idle` | relays | whether the agent has said how the run ended |
//! | `account.json`, `refused.json` | shim | what the agent has used, and what the proxy has refused |
//! | `stop` | anyone outside | please stop |
//! | `exit.json` | whoever holds the lock | no process is left, and none may start |

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use copilotd_sandbox::UntrustedDir;
use copilotd_system::FileLock;
use copilotd_system::processes::ProcessIdentity;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ProxyRefusal;
use crate::spec::RunSpec;
use crate::usage::MeasuredUsage;

pub const VERSION: u32 = 2;
pub const STOP: &str = "stop";
pub const SIGNALLED: &str = "signalled";
const USAGE_FILE: &str = "usage.json";

pub const CONVERSATION_LOST: &str = "the agent no longer has its conversation";

/// How a run ended, as stored in `exit.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunExit {
    /// The agent exited by itself or was killed.
    Ended(String),
    /// The agent's quota is spent, or its login has failed.
    Unavailable(String),
    /// The agent no longer has the conversation that it was to resume.
    ConversationLost,
    /// The run was asked to stop, or the daemon died before starting it.
    Stopped,
    CouldNotStart(String),
    /// A hook exited with 0.
    Succeeded,
}

/// The processes of a run that has started, as stored in `agent.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartedProcesses {
    pub shim_pid: u32,
    pub agent: ProcessIdentity,
}

#[derive(Clone)]
pub struct RunFolder(pub PathBuf);

impl RunFolder {
    pub fn prompt(&self) -> PathBuf {
        self.0.join("prompt.md")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("output.log")
    }

    pub fn given(&self) -> PathBuf {
        self.0.join("given")
    }

    /// In version 1 the agent wrote to the folder itself.
    pub fn output(&self) -> PathBuf {
        if self.given().exists() { self.0.join("out") } else { self.0.clone() }
    }

    pub fn socket(&self) -> PathBuf {
        self.given().join("socket")
    }

    pub fn certificates(&self) -> PathBuf {
        self.given().join("certificates.pem")
    }

    pub fn usage_file(&self) -> PathBuf {
        self.output().join(USAGE_FILE)
    }

    pub fn bin(&self) -> PathBuf {
        self.given().join("bin")
    }

    /// Waits for the lock, since the daemon briefly takes it to see whether a shim is alive.
    pub fn lock(&self) -> io::Result<FileLock> {
        FileLock::acquire(&self.0.join("lock"))
    }

    /// `None` while the shim lives.
    pub fn try_lock(&self) -> io::Result<Option<FileLock>> {
        FileLock::try_acquire(File::create(self.0.join("lock"))?)
    }

    /// Renewals of a login take turns among all runs: each spends the token, so its response is stored before the next.
    pub fn lock_renewals(&self) -> io::Result<FileLock> {
        FileLock::acquire(&self.0.with_file_name("renewal.lock"))
    }

    /// Creates the empty file [`STOP`] or [`SIGNALLED`].
    pub fn mark(&self, marker: &str) -> io::Result<()> {
        fs::write(self.0.join(marker), "")
    }

    pub fn has(&self, marker: &str) -> bool {
        self.0.join(marker).exists()
    }

    pub fn spec(&self) -> Option<RunSpec> {
        self.read("spec.json")
    }

    pub fn started(&self) -> Option<StartedProcesses> {
        self.read("agent.json")
    }

    pub fn exit(&self) -> Option<RunExit> {
        self.read("exit.json")
    }

    pub fn measured_usage(&self) -> Option<MeasuredUsage> {
        self.read("account.json")
    }

    pub fn usage(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&UntrustedDir::open(&self.output()).ok()?.read(USAGE_FILE).ok()?).ok()
    }

    pub fn refusals(&self) -> Vec<ProxyRefusal> {
        self.read("refused.json").unwrap_or_default()
    }

    pub fn write_refusals(&self, refusals: &[ProxyRefusal]) -> io::Result<()> {
        self.write("refused.json", &refusals)
    }

    pub fn write_measured_usage(&self, account: &MeasuredUsage) -> io::Result<()> {
        self.write("account.json", account)
    }

    pub fn write_spec(&self, spec: &RunSpec) -> io::Result<()> {
        self.write("spec.json", spec)
    }

    pub fn write_started(&self, started: &StartedProcesses) -> io::Result<()> {
        self.write("agent.json", started)
    }

    pub fn write_exit(&self, exit: &RunExit, _proof: &FileLock) -> io::Result<()> {
        self.write("exit.json", exit)
    }

    fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.0)?;
        fs::write(&file, serde_json::to_vec_pretty(value)?)?;
        file.persist(self.0.join(name))?;
        Ok(())
    }

    /// A file that a power cut left empty counts as not written.
    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.join(name)).ok()?).ok()
    }
}
