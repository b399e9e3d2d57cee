//! Makes a worktree ready for a run. An existing one is never reset: at most it is fast-forwarded.

use std::path::Path;
use std::time::Duration;

use copilotd_core::Workspace;
use copilotd_core::ports::{Prepared, Repository, Setback};

use crate::git::{explain_remote_failure, git, local_ref, remote_ref};
use crate::place::in_the_way;
use crate::tree::{self, Found};
use crate::{Result, follow};

const SIGNING_TIMEOUT: Duration = Duration::from_secs(20);

pub async fn prepare(workspace: &Workspace, repository: &Repository) -> Result<Prepared, Setback> {
    let Workspace { clone, path, base, push_to, .. } = workspace;
    // The default branch may have been renamed since the workspace was planned.
    let default_branch = repository.default_branch.as_deref().unwrap_or(base);
    let (start, pushed) = match push_to {
        Some(push_to) => fetch(clone, [base, default_branch], push_to).await?,
        None => (local_ref(base), None),
    };
    match tree::examine(workspace).await? {
        Found::Worktree => {}
        Found::Nothing => tree::add(workspace, pushed.as_deref().unwrap_or(&start)).await?,
        Found::SomethingElse => return Err(in_the_way(path).into()),
    }
    direct_pushes(workspace).await?;
    check_commit(path).await?;
    if push_to.is_some() {
        check_push(path).await?;
    }
    let note = match &pushed {
        Some(pushed) => follow::own_branch(workspace, pushed).await?,
        None => None,
    };
    Ok(Prepared { notes: note.into_iter().collect() })
}

/// Returns the ref of the first of `bases` that exists, and that of `push_to` if it does.
async fn fetch(clone: &Path, bases: [&str; 2], push_to: &str) -> Result<(String, Option<String>), Setback> {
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

async fn direct_pushes(workspace: &Workspace) -> Result<()> {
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
            git(path, ["config", "--worktree", "--replace-all", &key, &value]).run().await?;
        }
    }
    Ok(())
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
async fn check_push(path: &Path) -> Result<(), Setback> {
    let unused_branch = "HEAD:refs/heads/copilotd/push-check";
    let pushing = git(path, ["push", "--quiet", "--dry-run", "--no-recurse-submodules", "origin", unused_branch]);
    pushing.run().await.map_err(explain_remote_failure)
}
