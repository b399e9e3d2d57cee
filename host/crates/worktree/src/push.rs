//! Pushes a session's commit from the clone, which has the operator's credentials.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use copilotd_core::PushRequest;
use copilotd_core::ports::GitError;
use copilotd_core::text::one_line;

use crate::git::{CLONE_TIMEOUT, commit_of, explain_remote_failure, git, is_ancestor, remote_ref};
use crate::record::KeepAliveRef;
use crate::repo::SessionRepo;
use crate::{lfs, lock_repository};

/// Whatever the operator's settings say, only the named ref goes out.
const PUSH: [&str; 5] = ["push", "--porcelain", "--no-follow-tags", "--no-recurse-submodules", "--no-signed"];

impl SessionRepo<'_> {
    pub async fn push(&self, push: &PushRequest) -> Result<()> {
        let (workspace, clone) = (self.workspace, &self.workspace.clone);
        push.refusal(workspace.push_to()).map_or(Ok(()), |reason| Err(anyhow!(reason)))?;
        self.export_commit(Path::new(""), &push.commit, clone).await?;
        // The commit is pinned before the push, or the forge could report it as someone else's.
        KeepAliveRef::HEAD.set(workspace, &push.commit).await?;
        lfs::transfer(self, "push", &push.commit).await?;
        let lease = push.replaces.as_ref().map(|seen| format!("--force-with-lease={}:{seen}", push.to));
        let pushing = git(clone, PUSH).args(lease).args(["origin", &format!("{}:{}", push.commit, push.to)]);
        let pushed = pushing.timeout(CLONE_TIMEOUT).output().await?;
        match pushed.stdout.lines().find_map(|line| line.strip_prefix('!')?.rsplit('\t').next()) {
            Some(why) if why.starts_with("[rejected]") => {
                bail!("the branch has commits on the server that yours lacks; run `git pull`, and push again")
            }
            Some(why) => bail!("the server refused the push: {why} {}", one_line(&pushed.stderr, 1000)),
            None if pushed.code != Some(0) => Err(explain_remote_failure(pushed.into()).into()),
            None => {
                let (_lock, tracking) =
                    (lock_repository(clone).await, remote_ref(workspace.push_to().unwrap_or_default()));
                git(clone, ["update-ref", &tracking, &push.commit]).run().await
            }
        }
    }

    /// The branch's tip, unless a pull request of it would be empty or lack part of the work.
    pub async fn publishable_head(&self) -> Result<String> {
        let (workspace, clone) = (self.workspace, &self.workspace.clone);
        let changes = self.git(["status", "--porcelain", "--untracked-files=no"]).text().await?;
        ensure!(changes.is_empty(), "the worktree has changes that are not committed; commit or undo them first");
        let missing = || format!("the worktree has no branch `{}`", workspace.branch().unwrap_or_default());
        let tip = self.pin().await?.with_context(missing)?;
        let Some(start) = self.protected_base().map(remote_ref) else { return Ok(tip) };
        let is_empty = commit_of(clone, &start).await?.is_some() && is_ancestor(clone, &tip, &start).await?;
        ensure!(!is_empty, "the session's branch has no commits of its own; commit the work on it first");
        Ok(tip)
    }
}

/// Tries a push without making it, since a public repository can be fetched without the credentials that a push needs.
pub async fn check(clone: &Path, commit: &str) -> Result<(), GitError> {
    let refspec = format!("{commit}:refs/heads/copilotd/push-check");
    git(clone, PUSH).args(["--dry-run", "origin", &refspec]).run_remote().await
}
