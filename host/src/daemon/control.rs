//! One daemon for each home folder. Its held lock is the proof of life, so no process id is ever trusted.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::wait_for;
use crate::failure::{Context, Failure, Result};

pub struct DaemonLock(File);

/// What a running daemon says about itself.
#[derive(Serialize, Deserialize)]
pub struct DaemonInfo {
    pub pid: u32,
    pub started_at: Timestamp,
    pub log_folder: Option<PathBuf>,
    /// Source and repository.
    pub watching: Vec<(String, String)>,
}

impl DaemonLock {
    pub async fn acquire(home: &Home) -> Result<DaemonLock> {
        let path = home.daemon_lock();
        let file = home.create().and_then(|()| File::create(&path)).context(path.display())?;
        // A command that is only looking holds it for a moment.
        let locked = wait_for(Duration::from_millis(500), async || match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            outcome => outcome.map(Some),
        });
        locked.await.context(path.display())?.ok_or_else(|| already_running(home))?;
        withdraw_stop(home);
        let _ = fs::remove_file(home.daemon_info());
        Ok(DaemonLock(file))
    }
}

impl Drop for DaemonLock {
    /// Explicitly, since a child that is being spawned at that moment shares the open file.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl DaemonInfo {
    /// `None` unless a daemon is running and has finished starting.
    pub fn read(home: &Home) -> Option<DaemonInfo> {
        serde_json::from_slice(&fs::read(home.daemon_info()).ok().filter(|_| is_running(home))?).ok()
    }

    pub fn write(&self, home: &Home) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(home.path())?;
        fs::write(&file, serde_json::to_vec(self)?)?;
        file.persist(home.daemon_info())?;
        Ok(())
    }
}

pub fn is_running(home: &Home) -> bool {
    File::open(home.daemon_lock()).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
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

fn withdraw_stop(home: &Home) {
    for keep_runs in [false, true] {
        let _ = fs::remove_file(stop_file(home, keep_runs));
    }
}
