//! Fetches what a worktree starts from and what it pushes to.

use std::path::Path;

use copilotd_core::ports::{ReportedHead, Repository, Setback};
use copilotd_core::{Start, Work, Workspace};

use crate::git::{CLONE_TIMEOUT, commit_of, explain_remote_failure, git, is_ancestor, local_ref, remote_ref};
use crate::repo::Repo;
use crate::{lfs, turn_in};

/// Refs in the clone.
pub struct Fetched {
    pub start: String,
    /// `None` until the worktree's branch has been pushed.
    pub pushed: Option<String>,
}

/// `branches` is what `origin` has, if that has just been listed.
pub async fn fetch(
    workspace: &Workspace,
    repository: &Repository,
    head: Option<ReportedHead<'_>>,
    branches: Option<&str>,
) -> Result<Fetched, Setback> {
    let on_origin = |branch: &str| (local_ref(branch), remote_ref(branch));
    let start = match (&workspace.start, &workspace.work) {
        (Start::DefaultBranch(base) | Start::Branch(base), Work::Local { .. }) => {
            let missing = || format!("the clone has no branch `{base}` to start from; check the rule's `startBranch`");
            commit_of(&workspace.clone, &local_ref(base)).await?.ok_or_else(missing)?;
            return Ok(Fetched { start: local_ref(base), pushed: None });
        }
        (Start::DefaultBranch(planned), _) => on_origin(repository.default_branch.as_ref().unwrap_or(planned)),
        (Start::Branch(base), _) => on_origin(base),
        (Start::PullRequestHead(reference), _) => (reference.clone(), head_ref(workspace)),
    };
    let pushed = workspace.push_to().map(on_origin);
    let listing = match branches.filter(|_| !matches!(workspace.start, Start::PullRequestHead(_))) {
        Some(branches) => branches.into(),
        None => {
            let listing = git(&workspace.clone, ["ls-remote", "origin", &start.0]);
            let listing = pushed.iter().fold(listing, |listing, (theirs, _)| listing.arg(theirs));
            listing.text().await.map_err(explain_remote_failure)?
        }
    };
    let tip = |theirs: &str| listing.lines().find_map(|line| line.strip_suffix(theirs)?.strip_suffix('\t'));
    let is_there = |(theirs, _): &(String, String)| tip(theirs).is_some();
    let (found_start, pushed) = (Some(&start).filter(|refs| is_there(refs)), pushed.filter(is_there));
    // A branch that has been pushed no longer needs the one that it started from.
    let missing = || format!("origin has no branch `{}` to start from", start.0.trim_start_matches("refs/heads/"));
    let (_, start) = found_start.or(pushed.as_ref()).ok_or_else(missing)?;

    // Explicit refspecs, since a shallow or single-branch clone would not fetch these by itself.
    let mut refspecs = Vec::new();
    for (theirs, ours) in found_start.into_iter().chain(&pushed) {
        if commit_of(&workspace.clone, ours).await?.as_deref() != tip(theirs) {
            refspecs.push(format!("+{theirs}:{ours}"));
        }
    }
    if !refspecs.is_empty() {
        fetch_refspecs(&workspace.clone, refspecs).await?;
    }
    if let Some(ReportedHead::AtLeast(commit) | ReportedHead::Exactly(commit)) = head
        && *start == head_ref(workspace)
        && !(commit_of(&workspace.clone, commit).await?.is_some()
            && is_ancestor(&workspace.clone, commit, start).await?)
    {
        fetch_refspecs(&workspace.clone, [format!("+{commit}:{start}")]).await?;
    }
    Ok(Fetched { start: start.clone(), pushed: pushed.map(|(_, ours)| ours) })
}

pub async fn fetch_refspecs(clone: &Path, refspecs: impl IntoIterator<Item = String>) -> Result<(), Setback> {
    let fetching = git(clone, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin"]);
    refspecs
        .into_iter()
        .fold(fetching, |fetching, refspec| fetching.arg(refspec))
        .run()
        .await
        .map_err(explain_remote_failure)
}

impl Repo<'_> {
    /// Gets all of a commit's files into the clone, since git in the sandbox cannot download what is missing.
    pub async fn provide(&self, commit: &str) -> Result<(), Setback> {
        let clone = &self.workspace.clone;
        if self.settings.is_on("remote.origin.promisor") {
            let _turn = turn_in(clone).await;
            // Listing the files fetches any trees that are missing.
            git(clone, ["ls-tree", "-r", "-d", "--name-only", commit]).run().await.map_err(explain_remote_failure)?;
            let listing = git(clone, ["rev-list", "--objects", "--missing=print", "--no-walk", commit]).text().await?;
            objects(clone, listing.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix('?')?))).collect())
                .await?;
        }
        lfs::transfer(self, "fetch", commit).await
    }
}

/// For a partial clone. `ids` has one on each line.
pub async fn objects(clone: &Path, ids: String) -> Result<(), Setback> {
    if ids.is_empty() {
        return Ok(());
    }
    let options = ["--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--filter=blob:none", "--stdin"];
    let fetching = git(clone, [&["fetch", "--quiet", "origin"][..], &options].concat());
    let fetching = fetching.setting("fetch.negotiationAlgorithm=noop").input(ids).timeout(CLONE_TIMEOUT);
    fetching.run().await.map_err(explain_remote_failure)
}

/// Where a pull request's head is kept. Under `refs/remotes` it has a reflog, and its commits need no rescue.
pub fn head_ref(workspace: &Workspace) -> String {
    format!("refs/remotes/copilotd-heads/{}", workspace.path.file_name().unwrap_or_default().display())
}
