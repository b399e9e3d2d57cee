//! What a shim is to run. It holds no secret: the shim inherits the daemon's environment, and gets the keys by a pipe.

use std::path::PathBuf;

use copilotd_agent::{Events, Totals};
use copilotd_core::{HostPattern, RunLimits, Workspace};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub version: u32,
    pub run: String,
    pub role: Role,
    pub session_key: Option<String>,
    pub conversation: String,
    pub home: PathBuf,
    pub worktree: PathBuf,
    pub workspace: Option<Workspace>,
    /// This program.
    pub copilotd: PathBuf,
    pub program: String,
    pub args: Vec<String>,
    /// Added to its environment.
    pub variables: Vec<(String, String)>,
    /// Left out of it.
    pub secret_variables: Vec<String>,
    /// `None` with the sandbox off.
    pub confinement: Option<Confinement>,
    pub needs_terminal: bool,
    pub note: Option<String>,
    pub events: Option<Events>,
    pub reported_before: Totals,
    pub limits: RunLimits,
    /// Written when the run has ended, to wake the daemon.
    pub doorbell: PathBuf,
}

/// Whom a run's socket speaks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Agent,
    Control,
    Hook,
    /// A command that the operator tries in a sandbox.
    Trial,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub temporary: PathBuf,
    /// Names of the daemon's variables that it gets, beside the usual ones.
    pub passed_variables: Vec<String>,
    pub network: Network,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Network {
    /// By the operator, so they may be private.
    pub listed: Vec<HostPattern>,
    /// By `afterCreate`.
    pub learnt: Vec<HostPattern>,
    pub allows_public_hosts: bool,
    pub learning: Option<Learning>,
    /// The file with the ids of what its model's service has made for this session.
    pub owned_ids: Option<PathBuf>,
}

/// Opens every public host, and notes those that are used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Learning {
    /// The file that lists them.
    pub into: PathBuf,
    /// It ends once this file exists: the run may then load an agent's code from the caches.
    pub until: PathBuf,
}
