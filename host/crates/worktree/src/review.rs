//! Review without a forge: has the session's branch been merged in the clone?

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use copilotd_core::Workspace;
use tokio::sync::Mutex;

use crate::git::{commit_of, git, is_ancestor, local_ref};
use crate::record::KeepAliveRef;

/// How far back to look for a squash that later commits have since changed.
const MAX_COMMITS_SEARCHED: &str = "--max-count=20";

/// For each worktree, the last head and base that were found unmerged, since each read of a waiting session asks.
#[derive(Default)]
pub struct UnmergedCache(Mutex<HashMap<PathBuf, (String, String)>>);

impl UnmergedCache {
    pub async fn unmerged_head(&self, workspace: &Workspace, last_head: Option<&str>) -> Result<Option<String>> {
        let Workspace { clone, path, .. } = workspace;
        let (branch, base) = workspace.local_review().context("the session has no local branch to review")?;
        let missing = |name| format!("the branch {name} does not exist in {}", clone.display());
        let mut head = commit_of(clone, &local_ref(branch)).await?;
        // The clone's branch lags behind the session's while it is checked out there.
        if let Some(shown) = head.as_deref().filter(|shown| Some(*shown) != last_head) {
            let history = KeepAliveRef::BRANCH.history(workspace).await?;
            head = history.first().filter(|_| history.iter().any(|tip| tip == shown)).cloned().or(head);
        }
        let head = head.or(last_head.map(String::from)).with_context(|| missing(branch))?;
        let tips = (head, commit_of(clone, &local_ref(base)).await?.with_context(|| missing(base))?);
        let is_known = self.0.lock().await.get(path) == Some(&tips);
        if !is_known && is_merged(clone, &tips.0, &tips.1).await? {
            self.0.lock().await.remove(path);
            return Ok(None);
        }
        self.0.lock().await.insert(path.clone(), tips.clone());
        Ok(Some(tips.0))
    }
}

pub async fn is_merged(clone: &Path, head: &str, base: &str) -> Result<bool> {
    if is_ancestor(clone, head, base).await? {
        return Ok(true);
    }
    // After a squash or a rebase the commits differ, but merging the branch again would change nothing.
    let since = git(clone, ["log", "--first-parent", MAX_COMMITS_SEARCHED, "--format=%H %T", base, "--not", head]);
    for (commit, tree) in since.arg("--").text().await?.lines().filter_map(|line| line.split_once(' ')) {
        if git(clone, ["merge-tree", "--write-tree", commit, head]).answer().await?.as_deref() == Some(tree) {
            return Ok(true);
        }
    }
    Ok(false)
}
