//! `spec.json`: what a shim is to run. It holds no secret: keys come by a pipe, and the environment is inherited.

use std::path::PathBuf;

use copilotd_agent::{EventLog, UsageTotals};
use copilotd_core::{HostPattern, RunLimits, Workspace};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub version: u32,
    pub run: String,
    pub role: RunRole,
    pub session_key: Option<String>,
    pub conversation: String,
    pub home: PathBuf,
    pub worktree: PathBuf,
    pub workspace: Option<Workspace>,
    /// The copilotd binary.
    pub copilotd: PathBuf,
    pub program: String,
    pub args: Vec<String>,
    /// The arguments with which copilotd itself starts `program` and talks to it, if it does.
    pub client: Option<Vec<String>>,
    /// Variables that are added to the run's environment.
    pub variables: Vec<(String, String)>,
    /// Variables that are left out of the run's environment.
    pub secret_variables: Vec<String>,
    /// `None` with the sandbox off.
    pub confinement: Option<Confinement>,
    pub needs_terminal: bool,
    /// Why the agent is not run as its rule asks.
    pub note: Option<String>,
    pub events: Option<EventLog>,
    /// The conversation's usage before this run, for an agent that reports totals.
    pub reported_before: UsageTotals,
    pub limits: RunLimits,
    /// Written when the run has ended, to wake the daemon.
    #[serde(rename = "doorbell")]
    pub wake_file: PathBuf,
}

/// Whom a run's socket speaks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunRole {
    #[default]
    Agent,
    Reviewer,
    Control,
    Hook,
    /// A command that the operator tries in a sandbox.
    Trial,
}

impl RunRole {
    /// Whether the run is one of a session's numbered runs, which are watched and charged.
    pub fn is_of_session(self) -> bool {
        matches!(self, RunRole::Agent | RunRole::Reviewer)
    }
}

/// What a confined run may reach.
#[derive(Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub temporary: PathBuf,
    /// Names of the daemon's variables that the run gets, beside the usual ones.
    pub passed_variables: Vec<String>,
    pub network: NetworkPolicy,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NetworkPolicy {
    /// Hosts that the operator has listed, which may therefore be private.
    pub listed: Vec<HostPattern>,
    /// Hosts that `afterCreate` has used.
    pub learnt: Vec<HostPattern>,
    pub allows_public_hosts: bool,
    pub learning: Option<HostLearning>,
    /// The file with the ids of what the model's service has made for this session.
    pub owned_ids: Option<PathBuf>,
}

/// Opens every public host, and records the hosts that are used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostLearning {
    /// The file that lists the hosts.
    pub into: PathBuf,
    /// Learning ends once this file exists: the run may then load an agent's code from the caches.
    pub until: PathBuf,
}
