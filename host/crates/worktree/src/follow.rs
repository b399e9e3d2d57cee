//! Brings other people's pushes into a worktree, and says what the agent must do about those that it cannot.
//!
//! All is decided in the clone, whose refs and reflogs no agent can write.

use std::path::Path;

use crate::Result;
use crate::git::{commit_of, git, is_ancestor, local_ref};
use crate::repo::Repo;
use crate::rescue::Rescuer;

pub const SUBMODULES_LEFT: &str =
    "Your worktree's submodules could not be updated, so run `git submodule update --init --recursive`.";

pub struct Follower<'a> {
    pub repo: &'a Repo<'a>,
    pub rescuer: &'a Rescuer<'a>,
    /// The paths of those that have a mirror.
    pub submodules: &'a [String],
    /// The commit that the session's branch is at.
    pub tip: String,
}

pub enum Note {
    Arrived(String),
    LeftToDo(String),
}

/// How a tracking ref has moved away from the worktree.
struct Drift {
    /// The worktree's newest commit that the ref once had and no longer has.
    dropped: Option<String>,
    has_own_commits: bool,
}

impl Follower<'_> {
    /// `tracking` is a ref of the clone, which the agent knows as `pushed`.
    pub async fn own_branch(&mut self, tracking: &str, pushed: &str) -> Result<Option<Note>> {
        let Some(drift) = self.drift(tracking).await? else { return Ok(None) };
        let changed = self.repo.changed_submodules().await?;
        Ok(Some(match (self.switch(tracking, &drift).await?, drift.dropped) {
            (true, None) => {
                self.arrived("Someone else pushed to your branch. Their commits are now in your worktree.", &changed)
                    .await?
            }
            (true, Some(_)) => {
                let note = "Someone else force-pushed to your branch, and your worktree is now at their commit. Do not \
                            bring back what they removed.";
                self.arrived(note, &changed).await?
            }
            (false, None) => Note::LeftToDo(format!(
                "Someone else pushed to your branch, and your worktree does not have their commits yet. They are at \
                 `{pushed}`. Merge them before you push, and never force-push over them."
            )),
            (false, Some(dropped)) => Note::LeftToDo(format!(
                "Someone else force-pushed to your branch, which is now at `{pushed}`. Do not bring back what they \
                 removed, and do not force-push. Before anything else, run `git rebase --onto {pushed} {dropped}`."
            )),
        }))
    }

    pub async fn pull_request_head(&mut self, head: &str) -> Result<Option<Note>> {
        let Some(drift) = self.drift(head).await? else { return Ok(None) };
        let changed = self.repo.changed_submodules().await?;
        let has_arrived = match self.repo.workspace.branch() {
            _ if self.switch(head, &drift).await? => true,
            Some(_) => drift.dropped.is_none() && self.merge(head).await?,
            None => {
                self.rescuer.save_worktree(&[], &[]).await?;
                let commit = self.provided(head).await?;
                self.repo.git(["checkout", "--quiet", "--force", "--detach", &commit]).run().await.map(|()| true)?
            }
        };
        Ok(Some(match (has_arrived, drift.dropped) {
            (true, _) => self.arrived("Your worktree now has the pull request's latest head.", &changed).await?,
            (false, Some(dropped)) => Note::LeftToDo(format!(
                "The pull request was force-pushed. Do not bring back what was removed. Before anything else, run \
                 `git rebase --onto {head} {dropped}`."
            )),
            (false, None) => Note::LeftToDo(format!(
                "Your branch does not have the pull request's latest head yet. Merge `{head}` into it."
            )),
        }))
    }

    fn clone_path(&self) -> &Path {
        &self.repo.workspace.clone
    }

    /// `None` if the worktree has all of `tracking`, and nothing that it dropped.
    async fn drift(&self, tracking: &str) -> Result<Option<Drift>> {
        let (clone, ours) = (self.clone_path(), &self.tip);
        // The newest of our commits that has ever been its tip, going by the reflog.
        let last_seen = git(clone, ["merge-base", "--fork-point", tracking, ours]).answer().await?;
        let dropped = match &last_seen {
            Some(commit) if !is_ancestor(clone, commit, tracking).await? => Some(commit.clone()),
            _ => None,
        };
        if dropped.is_none() && is_ancestor(clone, tracking, ours).await? {
            return Ok(None);
        }
        let has_own_commits = Some(ours) != last_seen.as_ref() && !is_ancestor(clone, ours, tracking).await?;
        Ok(Some(Drift { dropped, has_own_commits }))
    }

    /// Moves the worktree to `target`, if that leaves none of its own commits behind and touches none of its edits.
    async fn switch(&self, target: &str, drift: &Drift) -> Result<bool> {
        if drift.has_own_commits || !self.is_on_its_branch().await? {
            return Ok(false);
        }
        if let Some(dropped) = &drift.dropped {
            self.rescuer.save_commit(dropped, &[]).await?;
        }
        let commit = self.provided(target).await?;
        let switching = self.repo.git(["switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"]);
        let switching = match self.repo.workspace.branch() {
            Some(branch) => switching.arg("--no-track").arg("--force-create").arg(branch),
            None => switching.arg("--detach"),
        };
        Ok(switching.arg(commit).run().await.is_ok())
    }

    /// The commit is made in the clone, which can sign it. The worktree must be clean.
    async fn merge(&self, target: &str) -> Result<bool> {
        let is_clean = self.repo.git(["status", "--porcelain", "--untracked-files=no"]).text().await?.is_empty();
        let merging = git(self.clone_path(), ["merge-tree", "--write-tree", &self.tip, target]);
        let (Ok(Some(tree)), true) = (merging.answer().await, is_clean) else { return Ok(false) };
        let signing = if self.repo.settings.is_on("commit.gpgsign") { "--gpg-sign" } else { "--no-gpg-sign" };
        let message = "Merge the pull request's latest head";
        let committing =
            git(self.clone_path(), ["commit-tree", signing, "-p", &self.tip, "-p", target, "-m", message, &tree]);
        self.switch(&committing.text().await?, &Drift { dropped: None, has_own_commits: false }).await
    }

    /// The commit that `revision` names in the clone, which then has all of its files.
    async fn provided(&self, revision: &str) -> Result<String> {
        let commit = commit_of(self.clone_path(), revision).await?.ok_or(format!("{revision} is not a commit"))?;
        self.repo.provide(&commit).await?;
        Ok(commit)
    }

    async fn is_on_its_branch(&self) -> Result<bool> {
        let current = self.repo.git(["symbolic-ref", "--quiet", "HEAD"]).answer().await?;
        Ok(current == self.repo.workspace.branch().map(local_ref))
    }

    async fn arrived(&mut self, note: &str, changed_submodules: &[String]) -> Result<Note> {
        if let Some(tip) = self.repo.pin().await? {
            self.tip = tip;
        }
        let unchanged: Vec<&String> =
            self.submodules.iter().filter(|path| !changed_submodules.contains(path)).collect();
        Ok(Note::Arrived(match self.repo.update_submodules(unchanged).await {
            Ok(()) => note.into(),
            Err(_) => format!("{note} {SUBMODULES_LEFT}"),
        }))
    }
}
