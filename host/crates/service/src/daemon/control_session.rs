//! Keeps the control session alive. It takes no slot, and the store knows nothing of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use copilotd_agent::copilot;
use copilotd_agent::copilot::trust::TrustedFolders;
use copilotd_config::{Config, Home};
use copilotd_core::ports::{RunState, Runner};
use copilotd_core::{Backoff, RunEnd, RunId, SandboxPolicy, Timestamp, control};
use copilotd_runner::ShimRunner;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::checks::require_sandbox;
use super::instance::DaemonInfoFile;
use crate::clock;

const CHECK_INTERVAL: Duration = Duration::from_secs(4);
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(128));
/// Each launch spends a request of the operator's quota.
const MAX_FAILURES_IN_A_ROW: u32 = 8;
/// A launch that lasts this long was no failure.
const HEALTHY_AFTER: Duration = Duration::from_secs(10 * 60);

/// What the config says about the control session.
#[derive(Clone)]
pub enum ControlConfig {
    Off,
    On { model: Option<String>, sandbox: Box<SandboxPolicy> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ControlState {
    Off,
    Starting,
    Running,
    /// The control session starts by itself once this is put right.
    Blocked(String),
    Retrying {
        why: String,
        at: Timestamp,
    },
    Failed(String),
}

/// Starts, restarts and stops the control session.
pub struct ControlSupervisor {
    home: Home,
    runner: ShimRunner,
    machine_id: String,
    run: RunId,
    state: ControlState,
    failures: u32,
    launched: Instant,
}

impl ControlConfig {
    pub fn of(config: &Config) -> ControlConfig {
        let only_chats = !config.has_rules() && !config.chat.platforms.is_empty();
        if config.enable_control_session && !only_chats {
            ControlConfig::On { model: config.model(), sandbox: Box::new(config.policy().sandbox) }
        } else {
            ControlConfig::Off
        }
    }
}

/// The control session's folder by its real path, which is what Copilot compares with its trusted folders.
pub fn folder(home: &Home) -> PathBuf {
    Home::at(dunce::canonicalize(home.path()).unwrap_or_else(|_| home.path().into())).control_session()
}

/// The control session's run, or `None` if it has never been launched.
pub fn run(home: &Home) -> Option<RunId> {
    Some(control::run_id(&folder(home))).filter(|run| home.runs().join(&run.0).exists())
}

impl ControlSupervisor {
    pub fn new(home: &Home, runner: ShimRunner, machine_id: String) -> ControlSupervisor {
        let (run, state) = (control::run_id(&folder(home)), ControlState::Starting);
        ControlSupervisor { home: home.clone(), runner, machine_id, run, state, failures: 0, launched: Instant::now() }
    }

    /// Returns once the sender of `configs` is gone, and never in the middle of a launch.
    pub async fn run(mut self, mut configs: watch::Receiver<ControlConfig>, info_file: Arc<DaemonInfoFile>) {
        loop {
            let config = configs.borrow_and_update().clone();
            let next = self.next_state(config).await.unwrap_or_else(|why| self.failed(format!("{why:#}")));
            if next != self.state {
                let detail = next.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
                tracing::info!("the control session: {}{detail}", next.name());
                info_file.update(|info| info.control = next.clone());
                self.state = next;
            }
            match tokio::time::timeout(CHECK_INTERVAL, configs.changed()).await {
                Ok(Err(_)) => return,
                Ok(Ok(())) if matches!(self.state, ControlState::Failed(_)) => {
                    (self.state, self.failures) = (ControlState::Starting, 0);
                }
                _ => {}
            }
        }
    }

    async fn next_state(&mut self, config: ControlConfig) -> anyhow::Result<ControlState> {
        use RunEnd::{ConversationLost, Exited, Faulted, Stopped};
        let found = match run(&self.home) {
            Some(run) => self.runner.check(&run).await?,
            None => RunState::Ended(Stopped, Default::default()),
        };
        match (config, found, &self.state) {
            (ControlConfig::Off, RunState::Alive, _) => self.runner.stop(&self.run).await.map(|()| ControlState::Off),
            (ControlConfig::Off, ..) => Ok(ControlState::Off),
            // The control session never ends by itself, so an unconfined one would keep the operator's rights for ever.
            (ControlConfig::On { sandbox, .. }, RunState::Alive, _)
                if sandbox.is_enabled && self.runner.identity(&self.run).is_some_and(|run| !run.is_confined) =>
            {
                self.runner.stop(&self.run).await.map(|()| ControlState::Starting)
            }
            (_, RunState::Alive, _) => Ok(ControlState::Running),
            (
                _,
                RunState::Ended(
                    Exited { detail } | ConversationLost { detail } | Faulted(copilotd_core::Fault { detail, .. }),
                    _,
                ),
                ControlState::Running,
            ) => Err(anyhow!(detail)),
            (.., ControlState::Retrying { at, .. }) if *at > clock::now() => Ok(self.state.clone()),
            (.., ControlState::Failed(_)) => Ok(self.state.clone()),
            (ControlConfig::On { model, sandbox }, ..) => self.launch(model, *sandbox).await,
        }
    }

    async fn launch(&mut self, model: Option<String>, sandbox: SandboxPolicy) -> anyhow::Result<ControlState> {
        let folder = folder(&self.home);
        if let Err(why) = check_launch(&folder, &sandbox) {
            return Ok(ControlState::Blocked(format!("{why:#}")));
        }
        self.launched = Instant::now();
        fs::create_dir_all(&folder).map_err(|error| anyhow!("{}: {error}", folder.display()))?;
        self.runner.purge(&self.run).await?;
        let conversation = uuid::Uuid::new_v4().to_string();
        let launch = control::launch(self.run.clone(), &folder, conversation, &self.machine_id, model, sandbox);
        self.runner.start(launch, Vec::new()).await?;
        Ok(ControlState::Running)
    }

    fn failed(&mut self, why: String) -> ControlState {
        self.failures = if self.launched.elapsed() > HEALTHY_AFTER { 1 } else { self.failures + 1 };
        match self.failures {
            MAX_FAILURES_IN_A_ROW.. => ControlState::Failed(why),
            failures => ControlState::Retrying { why, at: clock::now() + BACKOFF.delay(failures) },
        }
    }
}

fn check_launch(folder: &Path, sandbox: &SandboxPolicy) -> anyhow::Result<()> {
    let is_installed = which::which(copilot::PROGRAM).is_ok();
    ensure!(is_installed, "the GitHub Copilot CLI is not installed; `enableControlSession` switches this off");
    ensure!(TrustedFolders::read()?.cover(folder), "Copilot does not trust its folder; run `copilotd trust`");
    if sandbox.is_enabled { Ok(require_sandbox()?) } else { Ok(()) }
}

impl ControlState {
    pub fn name(&self) -> &'static str {
        match self {
            ControlState::Off => "off",
            ControlState::Starting => "starting",
            ControlState::Running => "running",
            ControlState::Blocked(_) => "blocked",
            ControlState::Retrying { .. } => "retrying",
            ControlState::Failed(_) => "failed",
        }
    }

    pub fn detail(&self) -> Option<String> {
        match self {
            ControlState::Off | ControlState::Starting | ControlState::Running => None,
            ControlState::Blocked(why) => Some(why.clone()),
            ControlState::Retrying { why, at } => Some(format!("{why} (retry {})", clock::due(*at))),
            ControlState::Failed(why) => Some(format!("{why}; a restart or an edit of the config tries again")),
        }
    }
}
