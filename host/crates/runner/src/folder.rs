//! A run's folder. Old shims outlive an update, so its layout has a version.
//!
//! | File | Written by | Means |
//! |---|---|---|
//! | `spec.json`, `prompt.md`, `bin/` | daemon | what to run |
//! | `lock` | shim | held for the shim's whole life |
//! | `agent.json` | shim | the agent was started |
//! | `output.log` | shim | what it printed, or on a terminal its last screen |
//! | `plugin/`, `prompt/` | daemon | Copilot's hook, and the prompt in parts that it can read |
//! | `agent-logs/`, `terminal.sock` | agent, shim | on a terminal, Copilot's log and the way to attach |
//! | `signalled`, `reminders`, `idle` | the agent's commands | whether it has said how the run ended |
//! | `account.json`, `usage.json` | shim, agent | what it has used |
//! | `stop` | anyone | please stop |
//! | `exit.json` | whoever holds the lock | no process is left, and none may start |

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use copilotd_system::Held;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::processes::Identity;
use crate::spec::Spec;
use crate::usage::Account;

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// It ended by itself or was killed.
    Ended(String),
    /// Its quota is spent or its login has failed.
    Unavailable(String),
    /// It was asked to stop, or its daemon died before starting it.
    Stopped,
    CouldNotStart(String),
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

    pub fn agent_logs(&self) -> PathBuf {
        self.0.join("agent-logs")
    }

    pub fn usage_file(&self) -> PathBuf {
        self.0.join("usage.json")
    }

    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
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
        read(&self.usage_file())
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
