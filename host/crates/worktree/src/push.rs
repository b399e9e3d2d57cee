//! Makes a plain `git push` in a worktree go to the right place, or nowhere.

use std::path::Path;

use copilotd_core::ports::Setback;
use copilotd_core::{Work, Workspace};

use crate::Result;
use crate::git::{commit_of, explain_remote_failure, git, is_ancestor, local_ref, remote_ref, set_in_worktree};

/// Git names it in its error, which tells the agent why.
const NOWHERE: &str = "/this-worktree-is-read-only/";

/// `may_push` if that has just been checked from the clone.
pub async fn direct(workspace: &Workspace, may_push: bool) -> Result<(), Setback> {
    let path = &workspace.path;
    match &workspace.work {
        Work::Local { .. } => Ok(()),
        Work::ReadOnly => Ok(forbid(path).await?),
        Work::Pushed { branch, push_to } => {
            for (key, value) in [
                ("remote.origin.push".to_owned(), format!("{}:{}", local_ref(branch), local_ref(push_to))),
                // A single-branch clone would otherwise not record what was pushed.
                ("remote.origin.fetch".to_owned(), format!("+{}*:{}*", local_ref(push_to), remote_ref(push_to))),
                (format!("branch.{branch}.remote"), "origin".into()),
                (format!("branch.{branch}.pushRemote"), "origin".into()),
                (format!("branch.{branch}.merge"), local_ref(push_to)),
            ] {
                set_in_worktree(path, &key, &value).await?;
            }
            if may_push { Ok(()) } else { check(path).await }
        }
    }
}

/// The first covers every URL. It passes over a remote's own `pushurl`, which the empty value clears.
async fn forbid(path: &Path) -> Result<()> {
    set_in_worktree(path, &format!("url.{NOWHERE}.pushInsteadOf"), "").await?;
    for remote in git(path, ["remote"]).text().await?.lines() {
        let key = format!("remote.{remote}.pushurl");
        set_in_worktree(path, &key, "").await?;
        git(path, ["config", "--worktree", "--add", &key, NOWHERE]).run().await?;
    }
    Ok(())
}

/// A public repository can be fetched without the credentials that a push needs.
pub async fn check(path: &Path) -> Result<(), Setback> {
    let unused_branch = "HEAD:refs/heads/copilotd/push-check";
    let pushing = git(path, ["push", "--quiet", "--dry-run", "--no-recurse-submodules", "origin", unused_branch]);
    pushing.run().await.map_err(explain_remote_failure)
}

/// A pull request would otherwise be empty, or lack part of the work.
pub async fn check_ready_for_review(workspace: &Workspace) -> Result<()> {
    let path = &workspace.path;
    check_committed(path).await?;
    let branch = workspace.branch().map_or("HEAD".into(), local_ref);
    let start = workspace.base().filter(|base| workspace.push_to() != Some(base)).map(remote_ref);
    match start {
        Some(start) if commit_of(path, &start).await?.is_some() && is_ancestor(path, &branch, &start).await? => {
            Err("the session's branch has no commits of its own; commit the work on it first".into())
        }
        _ => Ok(()),
    }
}

pub async fn check_committed(worktree: &Path) -> Result<()> {
    match git(worktree, ["status", "--porcelain", "--untracked-files=no"]).text().await?.is_empty() {
        true => Ok(()),
        false => Err("the worktree has changes that are not committed; commit or undo them first".into()),
    }
}
