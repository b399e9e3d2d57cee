//! One daemon for each home folder. Its held lock is the proof of life, so no process id is ever trusted.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use copilotd_config::{ConfigFiles, Home, replace_file};
use copilotd_core::{Policy, Timestamp};
use copilotd_system::FileLock;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::control_session::ControlState;
use super::implicit_rule::ImplicitRule;
use super::webhooks::WebhookEndpoint;
use super::wiring::PluginState;
use crate::clock::wait_for;
use crate::{Context, Failure, Reporter, Result};

const LOCK_WAIT: Duration = Duration::from_secs(3);

/// Our own lock, and the lock that keeps the .NET tool's daemon out.
pub struct DaemonLock {
    home: Home,
    _files: [FileLock; 2],
}

/// What a running daemon says about itself.
#[derive(Serialize, Deserialize)]
pub struct DaemonInfo {
    pub pid: u32,
    pub version: Option<String>,
    pub started_at: Timestamp,
    pub log_folder: PathBuf,
    /// Source and repository.
    pub watching: Vec<(String, String)>,
    pub webhooks: Option<WebhookEndpoint>,
    pub dashboard: Option<SocketAddr>,
    #[serde(default)]
    pub plugins: Vec<PluginState>,
    pub implicit: Option<ImplicitRule>,
    pub control: ControlState,
    /// The fingerprint of the config that the daemon has last tried to load.
    pub config_seen: u64,
    /// Why the daemon refused that config.
    pub config_refused: Option<String>,
    /// The config of copilot-bridge, if the daemon uses that.
    pub bridge_config: Option<PathBuf>,
    /// `database.url` as it was written when the daemon started.
    #[serde(default)]
    pub database: Option<serde_json::Value>,
    /// By `platform/bot`, why each is not connected.
    pub bots: BTreeMap<String, Option<String>>,
}

/// Keeps the file that holds the [`DaemonInfo`] up to date.
pub struct DaemonInfoFile {
    home: Home,
    info: Mutex<DaemonInfo>,
}

impl DaemonLock {
    pub async fn acquire(home: &Home) -> Result<DaemonLock> {
        home.create().context(home.path().display())?;
        let own = take(&home.daemon_lock()).await?.ok_or_else(|| already_running(home))?;
        let shared = take(&home.shared_lock()).await?.ok_or_else(|| predecessor_running(home))?;
        for stale in [stop_file(home, false), stop_file(home, true), home.daemon_info()] {
            let _ = fs::remove_file(stale);
        }
        Ok(DaemonLock { home: home.clone(), _files: [shared, own] })
    }
}

async fn take(path: &Path) -> Result<Option<FileLock>> {
    // A command that is only looking holds the lock for a moment.
    let attempt = async || FileLock::try_acquire(File::create(path)?);
    wait_for(LOCK_WAIT, attempt).await.context(path.display())
}

impl Drop for DaemonLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.home.daemon_info());
    }
}

/// A killed daemon holds its lock a moment longer, and so does a child that it was just starting.
pub async fn require_no_daemon(home: &Home, reporter: &dyn Reporter) -> Result {
    if is_running(home) {
        reporter.say("Waiting for another daemon's lock.");
        let freed = wait_for(LOCK_WAIT, async || Result::Ok((!is_running(home)).then_some(()))).await?;
        freed.ok_or_else(|| already_running(home))?;
    }
    Ok(())
}

/// Whether the last daemon ended without tidying up.
pub fn was_killed(home: &Home) -> bool {
    home.daemon_info().exists() && !is_running(home)
}

impl DaemonInfo {
    /// `None` unless a daemon is running and has finished starting.
    pub fn read(home: &Home) -> Option<DaemonInfo> {
        serde_json::from_slice(&fs::read(home.daemon_info()).ok().filter(|_| is_running(home))?).ok()
    }

    /// A daemon starts its shims from the program's path, so one of another release may be unable to launch an agent.
    pub fn version_problem(&self) -> Option<String> {
        let own = env!("CARGO_PKG_VERSION");
        (self.version.as_deref() != Some(own)).then(|| {
            format!("it is of another release than this program ({own}); run `copilotd stop --keep-runs`, and start it again")
        })
    }
}

impl DaemonInfoFile {
    pub fn create(home: &Home, info: DaemonInfo) -> io::Result<DaemonInfoFile> {
        write_info(home, &info)?;
        Ok(DaemonInfoFile { home: home.clone(), info: Mutex::new(info) })
    }

    pub fn update(&self, change: impl FnOnce(&mut DaemonInfo)) {
        let mut info = self.info.lock();
        change(&mut info);
        if let Err(error) = write_info(&self.home, &info) {
            tracing::warn!("`status` may be out of date: {error}");
        }
    }
}

fn write_info(home: &Home, info: &DaemonInfo) -> io::Result<()> {
    replace_file(&home.daemon_info(), &serde_json::to_string(info)?)
}

pub fn fingerprint(files: &ConfigFiles) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(files)
}

/// Waits until a running daemon has read the edited config. Returns why it has refused that config, if it has.
pub async fn wait_for_reload(home: &Home) -> Option<String> {
    // With a borrowed home, the compiler could not show that this future is `Send`.
    let own = home.clone();
    let is_behind = move || {
        DaemonInfo::read(&own).is_some_and(|info| {
            ConfigFiles::read(&own.with_bridge_config(info.bridge_config))
                .is_ok_and(|files| info.config_seen != fingerprint(&files))
        })
    };
    let _ = wait_for(Duration::from_secs(15), async move || Result::Ok((!is_behind()).then_some(()))).await;
    DaemonInfo::read(home)?.config_refused
}

/// Each source and repository that is polled.
pub fn watching(policy: &Policy) -> Vec<(String, String)> {
    policy.polled().into_iter().map(|(source, repo)| (source.into(), repo.into())).collect()
}

pub fn is_running(home: &Home) -> bool {
    is_held(&home.daemon_lock())
}

/// The shared lock is looked at twice, since our own daemon may stop in between.
/// The predecessor is the .NET copilotd.
pub fn is_predecessor_running(home: &Home) -> bool {
    is_held(&home.shared_lock()) && !is_running(home) && is_held(&home.shared_lock())
}

fn is_held(lock: &Path) -> bool {
    File::open(lock).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub fn require_no_predecessor(home: &Home) -> Result {
    if is_predecessor_running(home) { Err(predecessor_running(home)) } else { Ok(()) }
}

pub fn predecessor_running(home: &Home) -> Failure {
    Failure::new(format!("the daemon of the .NET copilotd is running for {}", home.path().display()))
        .hint("stop it with that tool's `copilotd stop`, best while none of its sessions is running, and try again")
}

pub fn already_running(home: &Home) -> Failure {
    let pid = DaemonInfo::read(home).map(|info| format!(" (process {})", info.pid)).unwrap_or_default();
    Failure::new(format!("a daemon is already running for {}{pid}", home.path().display()))
        .hint("see it with `copilotd status`, end it with `copilotd stop`, or set COPILOTD_HOME to run another")
}

fn stop_file(home: &Home, keep_runs: bool) -> PathBuf {
    home.requests().join(if keep_runs { "stop-keeping-runs" } else { "stop" })
}

pub fn request_stop(home: &Home, keep_runs: bool) -> io::Result<()> {
    let file = stop_file(home, keep_runs);
    if file.exists() { Ok(()) } else { fs::create_dir_all(home.requests()).and_then(|()| fs::write(file, "")) }
}

/// Whether a stop was requested, and if so whether it keeps the runs.
pub fn requested_stop(home: &Home) -> Option<bool> {
    [false, true].into_iter().find(|keep_runs| stop_file(home, *keep_runs).exists())
}
