//! What choosing a workspace has learnt from the server, so that making it need not ask again a moment later.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const GOOD_FOR: Duration = Duration::from_secs(3);

pub struct Scouted {
    /// As `git ls-remote` lists them.
    pub branches: String,
    pub may_push: bool,
}

/// By the worktree's path.
#[derive(Default)]
pub struct Scouts(Mutex<HashMap<PathBuf, (Scouted, Instant)>>);

impl Scouts {
    pub fn keep(&self, worktree: &Path, scouted: Scouted) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, (_, since)| since.elapsed() < GOOD_FOR);
        all.insert(worktree.into(), (scouted, Instant::now()));
    }

    pub fn take(&self, worktree: &Path) -> Option<Scouted> {
        let (scouted, since) = self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(worktree)?;
        (since.elapsed() < GOOD_FOR).then_some(scouted)
    }
}
