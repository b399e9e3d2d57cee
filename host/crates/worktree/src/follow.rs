//! Brings other people's pushes into a worktree, and says what the agent must do about those that it cannot.

use std::path::Path;

use copilotd_core::Workspace;

use crate::git::{commit_of, git, is_ancestor, local_ref};
use crate::rescue::Rescuer;
use crate::{Result, submodules};

pub struct Follower<'a> {
    pub workspace: &'a Workspace,
    pub rescuer: &'a Rescuer<'a>,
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
    pub async fn own_branch(&self, pushed: &str) -> Result<Option<Note>> {
        let Some(drift) = self.drift(pushed).await? else { return Ok(None) };
        let changed = submodules::changed(&self.workspace.path).await?;
        Ok(Some(match (self.switch(pushed, &drift).await?, drift.dropped) {
            (true, None) => {
                self.arrived("Someone else pushed to your branch. Their commits are now in your worktree.", &changed)
                    .await
            }
            (true, Some(_)) => {
                let note = "Someone else force-pushed to your branch, and your worktree is now at their commit. Do not \
                            bring back what they removed.";
                self.arrived(note, &changed).await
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

    pub async fn pull_request_head(&self, head: &str) -> Result<Option<Note>> {
        let Some(drift) = self.drift(head).await? else { return Ok(None) };
        let path = &self.workspace.path;
        let changed = submodules::changed(path).await?;
        let has_arrived = match self.workspace.branch() {
            _ if self.switch(head, &drift).await? => true,
            Some(_) => drift.dropped.is_none() && self.merge(head).await?,
            None => {
                self.rescuer.save_worktree(path, &[], &[]).await?;
                git(path, ["checkout", "--quiet", "--force", "--detach", head]).run().await.map(|()| true)?
            }
        };
        Ok(Some(match (has_arrived, drift.dropped) {
            (true, _) => self.arrived("Your worktree now has the pull request's latest head.", &changed).await,
            (false, Some(dropped)) => Note::LeftToDo(format!(
                "The pull request was force-pushed. Do not bring back what was removed. Before anything else, run \
 `git rebase --onto {head} {dropped}`."
            )),
            (false, None) => Note::LeftToDo(format!(
                "Your branch does not have the pull request's latest head yet. Merge `{head}` into it."
            )),
        }))
    }

    /// `None` if the worktree has all of `tracking`, and nothing that it dropped.
    async fn drift(&self, tracking: &str) -> Result<Option<Drift>> {
        let (path, ours) = (&self.workspace.path, self.workspace.branch().map_or("HEAD".into(), local_ref));
        // The newest of our commits that has ever been its tip, going by the reflog.
        let last_seen = git(path, ["merge-base", "--fork-point", tracking, &ours]).answer().await?;
        let dropped = match &last_seen {
            Some(commit) if !is_ancestor(path, commit, tracking).await? => Some(commit.clone()),
            _ => None,
        };
        if dropped.is_none() && is_ancestor(path, tracking, &ours).await? {
            return Ok(None);
        }
        let has_own_commits = commit_of(path, &ours).await? != last_seen && !is_ancestor(path, &ours, tracking).await?;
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
        let switching =
            git(&self.workspace.path, ["switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"]);
        let switching = match self.workspace.branch() {
            Some(branch) => switching.arg("--no-track").arg("--force-create").arg(branch),
            None => switching.arg("--detach"),
        };
        Ok(switching.arg(target).run().await.is_ok())
    }

    /// Only in a clean worktree, where a conflict can be undone without loss.
    async fn merge(&self, target: &str) -> Result<bool> {
        let path = &self.workspace.path;
        let is_clean = git(path, ["status", "--porcelain", "--untracked-files=no"]).text().await?.is_empty();
        if !is_clean || !self.is_on_its_branch().await? {
            return Ok(false);
        }
        let merging =
            git(path, ["merge", "--quiet", "--ff", "--message", "Merge the pull request's latest head", target]);
        let is_merged = merging.run().await.is_ok();
        if !is_merged && commit_of(path, "MERGE_HEAD").await?.is_some() {
            git(path, ["merge", "--abort"]).run().await?;
        }
        Ok(is_merged)
    }

    async fn is_on_its_branch(&self) -> Result<bool> {
        let current = git(&self.workspace.path, ["symbolic-ref", "--quiet", "HEAD"]).answer().await?;
        Ok(current == self.workspace.branch().map(local_ref))
    }

    async fn arrived(&self, note: &str, changed_submodules: &[String]) -> Note {
        if self.workspace.is_foreign || submodules::follow(&self.workspace.path, changed_submodules).await.is_ok() {
            return Note::Arrived(note.into());
        }
        Note::Arrived(format!(
            "{note} Its submodules could not be updated, so run `git submodule update --init --recursive`."
        ))
    }
}

pub async fn visited(worktree: &Path, since: &str) -> Result<Option<Vec<String>>> {
    if !worktree.join(".git").is_file() {
        return Ok(None);
    }
    let reflog =
        git(worktree, ["log", "--walk-reflogs", "--max-count=200", "--format=%H", "HEAD", "--"]).text().await?;
    Ok(Some(reflog.lines().take_while(|commit| *commit != since).map(String::from).collect()))
}
