//! What choosing a workspace has learnt from the server, so that making it need not ask again a moment later.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MAX_AGE: Duration = Duration::from_secs(3);

pub struct RemoteState {
    /// The server's branches, as `git ls-remote` lists them.
    pub branches: String,
    pub may_push: bool,
}

/// The server's last known state, by the path of the worktree that it was asked for.
#[derive(Default)]
pub struct RemoteStateCache(Mutex<HashMap<PathBuf, (RemoteState, Instant)>>);

impl RemoteStateCache {
    pub fn insert(&self, worktree: &Path, remote_state: RemoteState) {
        let mut all = self.0.lock();
        all.retain(|_, (_, since)| since.elapsed() < MAX_AGE);
        all.insert(worktree.into(), (remote_state, Instant::now()));
    }

    pub fn take(&self, worktree: &Path) -> Option<RemoteState> {
        let (remote_state, since) = self.0.lock().remove(worktree)?;
        (since.elapsed() < MAX_AGE).then_some(remote_state)
    }
}
