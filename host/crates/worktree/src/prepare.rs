//! Makes a worktree ready for a run. An existing one is never reset: at most it is fast-forwarded.

use std::fs;
use std::path::Path;
use std::time::Duration;

use copilotd_core::Workspace;
use copilotd_core::ports::{Prepared, Repository};

use crate::Result;
use crate::git::{CLONE_TIMEOUT, commit_of, explain_remote_failure, git, is_ancestor, local_ref, path_of, remote_ref};
use crate::place::in_the_way;

/// In the worktree's own git folder, once its set-up has been finished.
const READY_MARK: &str = "copilotd-ready";
const SIGNING_TIMEOUT: Duration = Duration::from_secs(20);

pub async fn prepare(workspace: &Workspace, repository: &Repository) -> Result<Prepared> {
    let Workspace { clone, path, base, push_to, .. } = workspace;
    // The default branch may have been renamed since the workspace was planned.
    let default_branch = repository.default_branch.as_deref().unwrap_or(base);
    let (start, pushed) = match push_to {
        Some(push_to) => fetch(clone, [base, default_branch], push_to).await?,
        None => (local_ref(base), None),
    };
    if !exists(workspace).await? {
        add(workspace, pushed.as_deref().unwrap_or(&start)).await?;
    }
    let mark = path_of(path, "--git-dir").await?.join(READY_MARK);
    if !mark.exists() {
        set_up(workspace).await?;
        fs::write(&mark, "").map_err(|error| format!("{}: {error}", mark.display()))?;
    }
    check_commit(path).await?;
    if push_to.is_some() {
        check_push(path).await?;
    }
    let note = match &pushed {
        Some(pushed) => catch_up(workspace, pushed).await?,
        None => None,
    };
    Ok(Prepared { notes: note.into_iter().collect() })
}

/// Returns the ref of the first of `bases` that exists, and that of `push_to` if it does.
async fn fetch(clone: &Path, bases: [&str; 2], push_to: &str) -> Result<(String, Option<String>)> {
    let wanted = bases.iter().chain([&push_to]).map(|branch| local_ref(branch));
    let listing = wanted.fold(git(clone, ["ls-remote", "origin"]), |listing, name| listing.arg(name));
    let listing = listing.text().await.map_err(explain_remote_failure)?;
    let is_there = |branch: &&str| listing.split_whitespace().any(|name| name == local_ref(branch));
    let base = bases.into_iter().find(is_there).ok_or_else(|| format!("origin has no branch `{}`", bases[1]))?;
    let pushed = Some(push_to).filter(is_there);
    // Explicit refspecs, since a shallow or single-branch clone would not fetch these by itself.
    let refspecs =
        [base].into_iter().chain(pushed).map(|branch| format!("+{}:{}", local_ref(branch), remote_ref(branch)));
    let fetching = git(clone, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin"]);
    refspecs.fold(fetching, |fetching, refspec| fetching.arg(refspec)).run().await.map_err(explain_remote_failure)?;
    Ok((remote_ref(base), pushed.map(remote_ref)))
}

/// Whether `workspace.path` is a worktree of its clone. Anything else there is not ours to touch.
pub async fn is_worktree(workspace: &Workspace) -> Result<bool> {
    if !workspace.path.join(".git").is_file() {
        return Ok(false);
    }
    let Ok(common) = path_of(&workspace.path, "--git-common-dir").await else { return Ok(false) };
    Ok(common == path_of(&workspace.clone, "--git-common-dir").await?)
}

async fn exists(workspace: &Workspace) -> Result<bool> {
    let Workspace { clone, path, .. } = workspace;
    if path.symlink_metadata().is_err() {
        forget_missing(workspace).await;
        return Ok(false);
    }
    if !is_worktree(workspace).await? {
        return Err(in_the_way(path));
    }
    // Git holds this lock while it checks out, so a crash interrupted it and no agent has been here.
    let lock = fs::read_to_string(path_of(path, "--git-dir").await?.join("locked"));
    if lock.is_ok_and(|reason| reason.trim() == "initializing") {
        git(clone, ["worktree", "remove", "--force", "--force"]).arg(path).run().await?;
        return Ok(false);
    }
    Ok(true)
}

/// Drops git's record of a worktree that was deleted by hand. Usually there is none, and this fails harmlessly.
/// `git worktree prune` would also drop the user's own worktrees on unmounted disks.
pub async fn forget_missing(workspace: &Workspace) {
    let _ = git(&workspace.clone, ["worktree", "remove"]).arg(&workspace.path).run().await;
}

async fn add(workspace: &Workspace, start: &str) -> Result<()> {
    let Workspace { clone, path, branch, .. } = workspace;
    if commit_of(clone, &local_ref(branch)).await?.is_none() {
        // With tracking, `push.default=upstream` would send a plain push to the default branch.
        git(clone, ["branch", "--no-track", branch, start]).run().await?;
    }
    git(clone, ["worktree", "add", "--quiet"]).arg(path).arg(branch).timeout(CLONE_TIMEOUT).run().await
}

async fn set_up(workspace: &Workspace) -> Result<()> {
    let Workspace { clone, path, branch, push_to, .. } = workspace;
    if let Some(push_to) = push_to {
        git(clone, ["config", "extensions.worktreeConfig", "true"]).run().await?;
        for (key, value) in [
            ("remote.origin.push".to_owned(), format!("{}:{}", local_ref(branch), local_ref(push_to))),
            // A single-branch clone would otherwise not record what was pushed.
            ("remote.origin.fetch".to_owned(), format!("+{}*:{}*", local_ref(push_to), remote_ref(push_to))),
            (format!("branch.{branch}.remote"), "origin".into()),
            (format!("branch.{branch}.pushRemote"), "origin".into()),
            (format!("branch.{branch}.merge"), local_ref(push_to)),
        ] {
            git(path, ["config", "--worktree", &key, &value]).run().await?;
        }
    }
    update_submodules(path).await
}

async fn update_submodules(path: &Path) -> Result<()> {
    if !path.join(".gitmodules").exists() {
        return Ok(());
    }
    let updating = git(path, ["submodule", "update", "--quiet", "--init", "--recursive"]);
    updating.timeout(CLONE_TIMEOUT).run().await.map_err(explain_remote_failure)
}

/// Makes a commit that nothing refers to, the way the agent's commits will be made.
async fn check_commit(path: &Path) -> Result<()> {
    let probe = || git(path, ["commit-tree", "-m", "probe", "HEAD^{tree}"]);
    if let Err(failure) = probe().run().await {
        let advice = "git has no identity to commit with; set `user.name` and `user.email` with `git config --global`";
        return Err(if failure.contains("identity unknown") { advice.into() } else { failure });
    }
    if git(path, ["config", "--type=bool", "commit.gpgSign"]).answer().await?.as_deref() == Some("true") {
        let signed = probe().arg("-S").timeout(SIGNING_TIMEOUT).run().await;
        signed.map_err(|failure| format!("git cannot sign commits unattended; unlock the signing key ({failure})"))?;
    }
    Ok(())
}

/// A public repository can be fetched without the credentials that a push needs.
async fn check_push(path: &Path) -> Result<()> {
    let unused_branch = "HEAD:refs/heads/copilotd/push-check";
    let pushing = git(path, ["push", "--quiet", "--dry-run", "--no-recurse-submodules", "origin", unused_branch]);
    pushing.run().await.map_err(explain_remote_failure)
}

/// Returns what to tell the agent if someone else has pushed to its branch.
async fn catch_up(workspace: &Workspace, pushed: &str) -> Result<Option<String>> {
    let Workspace { path, branch, .. } = workspace;
    let ours = local_ref(branch);
    if is_ancestor(path, pushed, &ours).await? {
        return Ok(None);
    }
    let is_on_branch = git(path, ["symbolic-ref", "--quiet", "HEAD"]).answer().await?.as_ref() == Some(&ours);
    let merging = git(path, ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", pushed]);
    Ok(Some(if is_on_branch && merging.run().await.is_ok() {
        "Someone else pushed to your branch. Their commits are now in your worktree.".into()
    } else {
        format!(
            "Someone else pushed to your branch, and your worktree does not have their commits yet. They are at \
             `{pushed}`. Merge them before you push, and never force-push over them."
        )
    }))
}
