//! Finds a branch's tip and its merge conflicts with git, since a forge's word on either may be stale.

use std::path::Path;

use anyhow::{Context, Result};
use copilotd_core::MergeConflict;

use crate::fetch::{fetch_refspecs, tip_in};
use crate::git::{CLONE_TIMEOUT, commit_of, git, git_fetch, local_ref, remote_ref};

const MAX_FILES: usize = 100;

pub async fn remote_tip(clone: &Path, branch: &str) -> Result<Option<String>> {
    let listing = git(clone, ["ls-remote", "origin", &local_ref(branch)]).text().await?;
    Ok(tip_in(&listing, &local_ref(branch)).map(String::from))
}

pub async fn between(clone: &Path, base: &str, head: &str) -> Result<Option<MergeConflict>> {
    fetch_refspecs(clone, [base, head].map(|branch| format!("+{}:{}", local_ref(branch), remote_ref(branch)))).await?;
    let tip = async |branch| {
        commit_of(clone, &remote_ref(branch)).await?.with_context(|| format!("origin has no branch `{branch}`"))
    };
    let (base_commit, head_commit) = (tip(base).await?, tip(head).await?);
    let is_shallow = git(clone, ["rev-parse", "--is-shallow-repository"]).text().await? == "true";
    if is_shallow && git(clone, ["merge-base", &base_commit, &head_commit]).answer().await?.is_none() {
        let deepening = git_fetch(clone).args(["--unshallow", "origin", &local_ref(base), &local_ref(head)]);
        deepening.timeout(CLONE_TIMEOUT).run().await?;
    }
    let merging =
        git(clone, ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &base_commit, &head_commit]);
    let (is_clean, printed) = merging.verdict().await?;
    // The tree comes first.
    let files = printed.split_terminator('\0').skip(1).take(MAX_FILES).map(String::from).collect();
    Ok((!is_clean).then(|| MergeConflict { base: base.into(), base_commit, head_commit, files }))
}
