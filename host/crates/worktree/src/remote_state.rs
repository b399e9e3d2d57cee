//! What a new session needs to know from the server. It is asked once, since each question costs two round trips.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use copilotd_core::{Fault, Workspace};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::git::{explain_remote_failure, git};
use crate::{push, remotes};

const MAX_AGE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct RemoteState {
    /// The server's branches, as `git ls-remote` lists them.
    pub branches: String,
    pub branches_of_fork: String,
    pub may_push: bool,
    /// The branch that was wanted, and whether the server's rules allow it.
    pub probed: (String, Result<(), Fault>),
    answered_at: Instant,
}

/// The answers, finished or under way, by the path of the worktree that they are for.
#[derive(Default)]
pub struct RemoteStateCache(Mutex<HashMap<PathBuf, Arc<OnceCell<RemoteState>>>>);

impl RemoteState {
    async fn ask(workspace: &Workspace, branch: &str) -> Result<RemoteState, Fault> {
        let heads = async |remote: &str| git(&workspace.clone, ["ls-remote", "--heads", remote]).text().await;
        let of_fork = async {
            if workspace.own_fork.is_some() {
                heads(&remotes::for_push(workspace).await?).await
            } else {
                Ok(String::new())
            }
        };
        let (branches, of_fork, pushing, allowed) = tokio::join!(
            heads("origin"),
            of_fork,
            push::check(workspace, "HEAD"),
            push::check_branch(workspace, branch)
        );
        let (branches, probed) = (branches.map_err(explain_remote_failure)?, (branch.into(), allowed));
        if branches.is_empty() {
            return Err(anyhow!("the repository is empty; push a first commit to it").into());
        }
        let branches_of_fork = of_fork.map_err(explain_remote_failure)?;
        Ok(RemoteState { branches, branches_of_fork, may_push: pushing.is_ok(), probed, answered_at: Instant::now() })
    }

    fn is_fresh(&self) -> bool {
        self.answered_at.elapsed() < MAX_AGE
    }
}

impl RemoteStateCache {
    pub async fn get_or_ask(&self, workspace: &Workspace, branch: &str) -> Result<RemoteState, Fault> {
        let cell = {
            let mut all = self.0.lock();
            all.retain(|_, cell| cell.get().map_or(Arc::strong_count(cell) > 1, RemoteState::is_fresh));
            all.entry(workspace.path.clone()).or_default().clone()
        };
        cell.get_or_try_init(|| RemoteState::ask(workspace, branch)).await.cloned()
    }

    pub fn take(&self, worktree: &Path) -> Option<RemoteState> {
        self.0.lock().remove(worktree)?.get().filter(|state| state.is_fresh()).cloned()
    }
}
