//! Makes a plain `git push` in a worktree go to the right place, or nowhere.

use std::path::Path;

use copilotd_core::ports::Setback;
use copilotd_core::{Work, Workspace};

use crate::Result;
use crate::git::{explain_remote_failure, git, local_ref, remote_ref, set_in_worktree};

/// Git names it in its error, which tells the agent why.
const NOWHERE: &str = "/this-worktree-is-read-only/";

pub async fn direct(workspace: &Workspace) -> Result<(), Setback> {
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
            check(path).await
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
async fn check(path: &Path) -> Result<(), Setback> {
    let unused_branch = "HEAD:refs/heads/copilotd/push-check";
    let pushing = git(path, ["push", "--quiet", "--dry-run", "--no-recurse-submodules", "origin", unused_branch]);
    pushing.run().await.map_err(explain_remote_failure)
}
