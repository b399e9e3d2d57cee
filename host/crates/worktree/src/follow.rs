//! Brings other people's pushes into a worktree, and says what the agent must do about those that it cannot.

use std::path::Path;

use copilotd_core::Workspace;

use crate::git::{git, is_ancestor, local_ref};
use crate::{Result, submodules};

/// `pushed` is the ref that tracks the worktree's own branch on the server.
pub async fn own_branch(workspace: &Workspace, pushed: &str) -> Result<Option<String>> {
    let Workspace { path, branch, .. } = workspace;
    let ours = local_ref(branch);
    if let Some(last_seen) = last_tip_in(path, pushed, &ours).await?
        && !is_ancestor(path, &last_seen, pushed).await?
    {
        return Ok(Some(format!(
            "Someone else force-pushed to your branch, which is now at `{pushed}`. Do not bring back what they \
             removed, and do not force-push. Before anything else, run `git rebase --onto {pushed} {last_seen}`."
        )));
    }
    if is_ancestor(path, pushed, &ours).await? {
        return Ok(None);
    }
    let is_on_branch = git(path, ["symbolic-ref", "--quiet", "HEAD"]).answer().await?.as_ref() == Some(&ours);
    let changed = submodules::changed(path).await?;
    let merging = git(path, ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", pushed]);
    if !is_on_branch || merging.run().await.is_err() {
        return Ok(Some(format!(
            "Someone else pushed to your branch, and your worktree does not have their commits yet. They are at \
             `{pushed}`. Merge them before you push, and never force-push over them."
        )));
    }
    let remaining = match submodules::follow(path, &changed).await {
        Ok(()) => "",
        Err(_) => " Its submodules could not be updated, so run `git submodule update --init --recursive`.",
    };
    Ok(Some(format!("Someone else pushed to your branch. Their commits are now in your worktree.{remaining}")))
}

/// The newest commit of `ours` that has ever been the tip of `tracking`, going by the reflog.
async fn last_tip_in(path: &Path, tracking: &str, ours: &str) -> Result<Option<String>> {
    git(path, ["merge-base", "--fork-point", tracking, ours]).answer().await
}
