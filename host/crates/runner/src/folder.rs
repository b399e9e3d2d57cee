//! A run's folder. Old shims outlive an update, so its layout has a version.
//!
//! | File | Written by | Means |
//! |---|---|---|
//! | `spec.json`, `prompt.md` | daemon | what to run |
//! | `given/` | daemon, shim | all that the sandbox can read here: `bin/`, the socket, certificates, the agent's own files |
//! | `out/` | agent | all that it can write here: `usage.json` and its logs |
//! | `lock` | shim | held for the shim's whole life |
//! | `agent.json` | shim | the agent was started |
//! | `output.log` | shim | what it printed, or on a terminal its last screen |
//! | `terminal.sock` | shim | on a terminal, the way to attach |
//! | `signalled`, `reminders`, `idle` | relays | whether it has said how the run ended |
//! | `account.json`, `refused.json` | shim | what it has used, and what its proxy has refused |
//! | `stop` | anyone outside | please stop |
//! | `exit.json` | whoever holds the lock | no process is left, and none may start |

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use copilotd_sandbox::AgentDir;
use copilotd_system::Held;
use copilotd_system::processes::Identity;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Refusal;
use crate::spec::Spec;
use crate::usage::Account;

pub const VERSION: u32 = 2;
const USAGE_FILE: &str = "usage.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// It ended by itself or was killed.
    Ended(String),
    /// Its quota is spent or its login has failed.
    Unavailable(String),
    /// It was asked to stop, or its daemon died before starting it.
    Stopped,
    CouldNotStart(String),
    /// Only of a hook.
    Succeeded,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Started {
    pub shim_pid: u32,
    pub agent: Identity,
}

#[derive(Clone, Copy)]
pub enum Mark {
    Stop,
    Signalled,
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

    /// The daemon looks at the lock by taking it, so a shim must wait its turn.
    pub fn lock(&self) -> io::Result<Held> {
        let file = File::create(self.0.join("lock"))?;
        file.lock().map(|()| Held(file))
    }

    /// `None` while the shim lives.
    pub fn try_lock(&self) -> io::Result<Option<Held>> {
        let file = File::create(self.0.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Held(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn mark(&self, mark: Mark) -> io::Result<()> {
        fs::write(self.marker(mark), "")
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marker(mark).exists()
    }

    fn marker(&self, mark: Mark) -> PathBuf {
        self.0.join(match mark {
            Mark::Stop => "stop",
            Mark::Signalled => "signalled",
        })
    }

    pub fn spec(&self) -> Option<Spec> {
        read(&self.0.join("spec.json"))
    }

    pub fn started(&self) -> Option<Started> {
        read(&self.0.join("agent.json"))
    }

    pub fn exit(&self) -> Option<Exit> {
        read(&self.0.join("exit.json"))
    }

    pub fn account(&self) -> Option<Account> {
        read(&self.0.join("account.json"))
    }

    pub fn usage(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&AgentDir::open(&self.output()).ok()?.read(USAGE_FILE).ok()?).ok()
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        read(&self.0.join("refused.json")).unwrap_or_default()
    }

    pub fn write_refusals(&self, refusals: &[Refusal]) -> io::Result<()> {
        self.write("refused.json", &refusals)
    }

    pub fn write_account(&self, account: &Account) -> io::Result<()> {
        self.write("account.json", account)
    }

    pub fn write_spec(&self, spec: &Spec) -> io::Result<()> {
        self.write("spec.json", spec)
    }

    pub fn write_started(&self, started: &Started) -> io::Result<()> {
        self.write("agent.json", started)
    }

    pub fn write_exit(&self, exit: &Exit, _proof: &Held) -> io::Result<()> {
        self.write("exit.json", exit)
    }

    fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.0)?;
        fs::write(&file, serde_json::to_vec_pretty(value)?)?;
        file.persist(self.0.join(name))?;
        Ok(())
    }
}

/// A file that a power cut left empty counts as not written.
fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
