//! Brings other people's pushes into a worktree, or else says what the agent must do about them.
//!
//! Everything is decided in the clone, whose refs and reflogs no agent can write.

use std::path::Path;

use crate::git::{git, is_ancestor, local_ref, require_commit};
use crate::repo::SessionRepo;
use crate::rescue::Rescuer;
use anyhow::Result;
use copilotd_core::ports::PreparedWorktree;

pub const SUBMODULES_LEFT: &str =
    "Your worktree's submodules could not be updated, so run `git submodule update --init --recursive`.";

/// Moves a worktree along with a branch that someone else has pushed to.
pub struct BranchFollower<'a> {
    pub repo: &'a SessionRepo<'a>,
    pub rescuer: &'a Rescuer<'a>,
    /// The paths of the submodules that have a mirror.
    pub submodules: &'a [String],
    /// The commit that the session's branch is at.
    pub tip: String,
    /// Collects what the agent must be told.
    pub prepared: PreparedWorktree,
}

/// How a tracking ref has moved away from the worktree.
struct Divergence {
    /// The worktree's newest commit that the ref once had and no longer has.
    dropped: Option<String>,
    has_own_commits: bool,
}

impl BranchFollower<'_> {
    /// `tracking` is a ref of the clone, which the agent knows as `pushed`.
    pub async fn own_branch(&mut self, tracking: &str, pushed: &str) -> Result<()> {
        let Some(divergence) = self.divergence(tracking).await? else { return Ok(()) };
        let changed = self.repo.changed_submodules().await?;
        match (self.switch(tracking, &divergence).await?, divergence.dropped) {
            (true, None) => {
                let note = "Someone else pushed to your branch. Their commits are now in your worktree.";
                self.finish_update(note, &changed).await?
            }
            (true, Some(_)) => {
                let note = "Someone else force-pushed to your branch, and your worktree is now at their commit. Do not \
                            bring back what they removed.";
                self.finish_update(note, &changed).await?
            }
            (false, None) => self.prepared.instructions.push(format!(
                "Someone else pushed to your branch, and your worktree does not have their commits yet. They are at \
                 `{pushed}`. Merge them before you push, and never force-push over them."
            )),
            (false, Some(dropped)) => self.prepared.instructions.push(format!(
                "Someone else force-pushed to your branch, which is now at `{pushed}`. Do not bring back what they \
                 removed, and do not force-push. Before anything else, run `git rebase --onto {pushed} {dropped}`."
            )),
        }
        Ok(())
    }

    pub async fn pull_request_head(&mut self, head: &str) -> Result<()> {
        let Some(divergence) = self.divergence(head).await? else { return Ok(()) };
        let changed = self.repo.changed_submodules().await?;
        let has_moved = match self.repo.workspace.branch() {
            _ if self.switch(head, &divergence).await? => true,
            Some(_) => divergence.dropped.is_none() && self.merge(head).await?,
            None => {
                self.rescuer.save_worktree(&[], &[]).await?;
                let commit = self.fetched_commit(head).await?;
                self.repo.git(["checkout", "--quiet", "--force", "--detach", &commit]).run().await.map(|()| true)?
            }
        };
        if has_moved {
            return self.finish_update("Your worktree now has the pull request's latest head.", &changed).await;
        }
        self.prepared.instructions.push(match divergence.dropped {
            Some(dropped) => format!(
                "The pull request was force-pushed. Do not bring back what was removed. Before anything else, run \
                 `git rebase --onto {head} {dropped}`."
            ),
            None => format!("Your branch does not have the pull request's latest head yet. Merge `{head}` into it."),
        });
        Ok(())
    }

    fn clone_path(&self) -> &Path {
        &self.repo.workspace.clone
    }

    /// `None` if the worktree has all of `tracking`, and nothing that it dropped.
    async fn divergence(&self, tracking: &str) -> Result<Option<Divergence>> {
        let (clone, ours) = (self.clone_path(), &self.tip);
        // The newest of the worktree's commits that has ever been the tip of `tracking`, going by the reflog.
        let last_seen = git(clone, ["merge-base", "--fork-point", tracking, ours]).answer().await?;
        let dropped = match &last_seen {
            Some(commit) if !is_ancestor(clone, commit, tracking).await? => Some(commit.clone()),
            _ => None,
        };
        if dropped.is_none() && is_ancestor(clone, tracking, ours).await? {
            return Ok(None);
        }
        let has_own_commits = Some(ours) != last_seen.as_ref() && !is_ancestor(clone, ours, tracking).await?;
        Ok(Some(Divergence { dropped, has_own_commits }))
    }

    /// Moves the worktree to `target`, if that leaves none of its own commits behind and touches none of its edits.
    async fn switch(&self, target: &str, divergence: &Divergence) -> Result<bool> {
        if divergence.has_own_commits || !self.is_on_its_branch().await? {
            return Ok(false);
        }
        if let Some(dropped) = &divergence.dropped {
            self.rescuer.save_commit(dropped, &[]).await?;
        }
        let commit = self.fetched_commit(target).await?;
        let switching = self.repo.git(["switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"]);
        let switching = match self.repo.workspace.branch() {
            Some(branch) => switching.arg("--no-track").arg("--force-create").arg(branch),
            None => switching.arg("--detach"),
        };
        Ok(switching.arg(commit).run().await.is_ok())
    }

    /// Merges `target` into a clean worktree. The commit is made in the clone, which can sign it.
    async fn merge(&self, target: &str) -> Result<bool> {
        let is_clean = self.repo.git(["status", "--porcelain", "--untracked-files=no"]).text().await?.is_empty();
        let merging = git(self.clone_path(), ["merge-tree", "--write-tree", &self.tip, target]);
        let (Ok(Some(tree)), true) = (merging.answer().await, is_clean) else { return Ok(false) };
        let signing = if self.repo.settings.is_on("commit.gpgsign") { "--gpg-sign" } else { "--no-gpg-sign" };
        let message = "Merge the pull request's latest head";
        let committing =
            git(self.clone_path(), ["commit-tree", signing, "-p", &self.tip, "-p", target, "-m", message, &tree]);
        self.switch(&committing.text().await?, &Divergence { dropped: None, has_own_commits: false }).await
    }

    /// The commit that `revision` names in the clone, which then has all of its files.
    async fn fetched_commit(&self, revision: &str) -> Result<String> {
        let commit = require_commit(self.clone_path(), revision).await?;
        self.repo.fetch_files(&commit).await?;
        Ok(commit)
    }

    async fn is_on_its_branch(&self) -> Result<bool> {
        let current = self.repo.git(["symbolic-ref", "--quiet", "HEAD"]).answer().await?;
        Ok(current == self.repo.workspace.branch().map(local_ref))
    }

    async fn finish_update(&mut self, note: &str, changed_submodules: &[String]) -> Result<()> {
        if let Some(tip) = self.repo.pin().await? {
            self.tip = tip;
        }
        let unchanged: Vec<_> = self.submodules.iter().filter(|path| !changed_submodules.contains(path)).collect();
        let is_updated = self.repo.update_submodules(unchanged).await.is_ok();
        self.prepared.updates.push(if is_updated { note.into() } else { format!("{note} {SUBMODULES_LEFT}") });
        Ok(())
    }
}
