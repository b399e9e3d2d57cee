//! Fetches for a worktree, and serves `git fetch` in its sandbox. The clone talks to the server, and the worktree then
//! borrows the objects.

use std::path::Path;

use anyhow::{Context, Result, bail};
use copilotd_core::ports::{ExpectedHead, Repository};
use copilotd_core::{BranchMode, Fault, StartPoint, Workspace};

use crate::git::{
    CLONE_TIMEOUT, commit_of, explain_remote_failure, git, git_fetch, is_ancestor, local_ref, remote_ref,
};
use crate::repo::{SessionRepo, checked_id};
use crate::settings::GitSettings;
use crate::{lfs, lock_repository, remotes};

/// The clone's refs for a worktree's start and for its pushed branch.
pub struct FetchedRefs {
    pub start: String,
    /// `None` until the worktree's branch has been pushed.
    pub pushed: Option<String>,
}

/// Fetches the start and the pushed branch. `branches` is what `git ls-remote` has just listed, if anything.
pub async fn fetch(
    workspace: &Workspace,
    repository: &Repository,
    head: Option<ExpectedHead<'_>>,
    branches: Option<&str>,
) -> Result<FetchedRefs, Fault> {
    let clone = &workspace.clone;
    let on_origin = |branch: &str| (local_ref(branch), remote_ref(branch));
    let start = match (&workspace.start, &workspace.work) {
        (StartPoint::DefaultBranch(base) | StartPoint::Branch(base), BranchMode::Local { .. }) => {
            let missing = || format!("the clone has no branch `{base}` to start from; check the rule's `startBranch`");
            commit_of(clone, &local_ref(base)).await?.with_context(missing)?;
            return Ok(FetchedRefs { start: local_ref(base), pushed: None });
        }
        (StartPoint::DefaultBranch(planned), _) => on_origin(repository.default_branch.as_ref().unwrap_or(planned)),
        (StartPoint::Branch(base), _) => on_origin(base),
        (StartPoint::PullRequestHead(reference), _) => (reference.clone(), head_ref(workspace)),
    };
    let pushed = workspace.push_to().map(on_origin);
    let listing = match branches.filter(|_| !matches!(workspace.start, StartPoint::PullRequestHead(_))) {
        Some(branches) => branches.into(),
        None => {
            let names = Vec::from_iter(pushed.iter().chain([&start]).map(|(theirs, _)| theirs.as_str()));
            remotes::list(workspace, &[], &names).await.map_err(explain_remote_failure)?
        }
    };
    let tip = |theirs: &str| tip_in(&listing, theirs);
    let is_present = |(theirs, _): &(String, String)| tip(theirs).is_some();
    let (found_start, pushed) = (Some(&start).filter(|refs| is_present(refs)), pushed.filter(is_present));
    // A branch that has been pushed no longer needs the one that it started from.
    let missing = || format!("origin has no branch `{}` to start from", start.0.trim_start_matches("refs/heads/"));
    let (_, start) = found_start.or(pushed.as_ref()).with_context(missing)?;

    // The refspecs are explicit, since a shallow or single-branch clone would not fetch these refs by itself.
    let mut outdated = Vec::new();
    for (theirs, ours) in found_start.into_iter().chain(&pushed) {
        if commit_of(clone, ours).await?.as_deref() != tip(theirs) {
            outdated.push((theirs.clone(), ours.clone()));
        }
    }
    remotes::fetch(workspace, outdated).await?;
    if let Some(ExpectedHead::AtLeast(commit) | ExpectedHead::Exactly(commit)) = head
        && *start == head_ref(workspace)
        && !(commit_of(clone, commit).await?.is_some() && is_ancestor(clone, commit, start).await?)
    {
        fetch_refspecs(clone, [format!("+{commit}:{start}")]).await?;
    }
    Ok(FetchedRefs { start: start.clone(), pushed: pushed.map(|(_, ours)| ours) })
}

pub async fn fetch_refspecs(clone: &Path, refspecs: impl IntoIterator<Item = String>) -> Result<(), Fault> {
    git_fetch(clone).arg("origin").args(refspecs).run_remote().await
}

/// The commit that `reference` is at in the output of `git ls-remote`.
pub fn tip_in<'a>(listing: &'a str, reference: &str) -> Option<&'a str> {
    listing.lines().find_map(|line| line.strip_suffix(reference)?.strip_suffix('\t'))
}

impl SessionRepo<'_> {
    /// Gets all of a commit's files into the clone, since git in the sandbox cannot download what is missing.
    pub async fn fetch_files(&self, commit: &str) -> Result<(), Fault> {
        let clone = &self.workspace.clone;
        if self.settings.is_on("remote.origin.promisor") {
            let _lock = lock_repository(clone).await;
            // Listing the files fetches any trees that are missing.
            git(clone, ["ls-tree", "-r", "-d", "--name-only", commit]).run_remote().await?;
            let listing = git(clone, ["rev-list", "--objects", "--missing=print", "--no-walk", commit]).text().await?;
            let missing = listing.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix('?')?)));
            fetch_objects(clone, missing.collect()).await?;
        }
        lfs::transfer(self, "fetch", commit).await
    }
}

/// The server's branches and tags, one `ID NAME` on each line. Strangers' pull requests are not among them.
///
/// For a push only the session's branch is listed, or git would itself refuse another, with a misleading reason.
pub async fn list_origin(workspace: &Workspace, is_for_push: bool) -> Result<String> {
    let listing = remotes::list(workspace, &["--heads", "--tags"], &[]).await?;
    let own = format!("\t{}", local_ref(workspace.push_to().unwrap_or_default()));
    let wanted = listing.lines().filter(|line| !is_for_push || line.ends_with(&own));
    Ok(wanted.map(|line| line.replace('\t', " ") + "\n").collect())
}

/// Each of `names` is a branch or a tag in full, or in a partial clone the id of an object that it lacks.
pub async fn fetch_from_origin(workspace: &Workspace, names: &[String]) -> Result<()> {
    let (clone, mut refspecs, mut objects) = (&workspace.clone, String::new(), String::new());
    let (in_fork, others): (Vec<_>, Vec<_>) =
        names.iter().partition(|name| remotes::in_fork(workspace).as_ref() == Some(name));
    for name in others {
        match refspec_for(name) {
            Some(refspec) => refspecs += &format!("{refspec}\n"),
            None if checked_id(name).is_ok() && GitSettings::of(clone).await?.is_on("remote.origin.promisor") => {
                objects += &format!("{name}\n");
            }
            None => bail!("only the branches and tags of `origin` can be fetched"),
        }
    }
    let _lock = lock_repository(clone).await;
    let tracking = remote_ref(workspace.push_to().unwrap_or_default());
    remotes::fetch(workspace, in_fork.first().map(|name| (name.to_string(), tracking))).await?;
    if !refspecs.is_empty() {
        let fetching = git_fetch(clone).args(["--no-write-fetch-head", "--stdin", "origin"]);
        fetching.input(refspecs).timeout(CLONE_TIMEOUT).run().await?;
    }
    Ok(fetch_objects(clone, objects).await?)
}

/// The refspec that fetches a branch or a tag which a run has named in full. It moves no tag that is there.
pub fn refspec_for(name: &str) -> Option<String> {
    match name.strip_prefix("refs/heads/") {
        _ if name.contains(|c: char| ":*^".contains(c) || c.is_whitespace() || c.is_control()) => None,
        Some(branch) => Some(format!("+{name}:{}", remote_ref(branch))),
        None => name.starts_with("refs/tags/").then(|| format!("{name}:{name}")),
    }
}

/// Fetches objects that a partial clone lacks. `ids` has one on each line.
async fn fetch_objects(clone: &Path, ids: String) -> Result<(), Fault> {
    if ids.is_empty() {
        return Ok(());
    }
    let fetching = git_fetch(clone).args(["--no-write-fetch-head", "--filter=blob:none", "--stdin", "origin"]);
    fetching.settings(["fetch.negotiationAlgorithm=noop"]).input(ids).timeout(CLONE_TIMEOUT).run_remote().await
}

/// Where a pull request's head is kept. Under `refs/remotes` it has a reflog, and its commits need no rescue.
pub fn head_ref(workspace: &Workspace) -> String {
    format!("refs/remotes/copilotd-heads/{}", workspace.path.file_name().unwrap_or_default().display())
}
