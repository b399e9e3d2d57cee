//! Reads a branch's tip, files and merge conflicts with git and no checkout, since a forge's word on them may be stale.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use copilotd_core::{Fault, MergeConflict, Workspace};

use crate::fetch::{fetch_refspecs, tip_in};
use crate::git::{CLONE_TIMEOUT, VERIFY_REVISION, commit_of, git, git_fetch, local_ref, remote_ref};
use crate::{lock_repository, remotes};

const MAX_CONFLICTING_FILES: usize = 100;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The commit that `branch` is at, on the server or else in the clone.
pub async fn tip(clone: &Path, branch: &str, is_on_server: bool, may_fetch: bool) -> Result<String, Fault> {
    let _lock = lock_repository(clone).await;
    let (theirs, ours) = (local_ref(branch), if is_on_server { remote_ref(branch) } else { local_ref(branch) });
    if is_on_server && may_fetch {
        fetch_refspecs(clone, [format!("+{theirs}:{ours}")]).await?;
    }
    Ok(commit_of(clone, &ours).await?.with_context(|| format!("there is no branch `{branch}`"))?)
}

pub async fn read_file(clone: &Path, commit: &str, path: &str) -> Result<Option<String>> {
    let found = git(clone, VERIFY_REVISION).arg(format!("{commit}:{path}"));
    let Some(object) = found.answer().await? else { return Ok(None) };
    let size: u64 = git(clone, ["cat-file", "-s", &object]).text().await?.parse().unwrap_or(0);
    ensure!(size <= MAX_FILE_BYTES, "{path} is larger than {} MiB", MAX_FILE_BYTES >> 20);
    git(clone, ["cat-file", "blob", &object]).text().await.map(Some)
}

pub async fn remote_tip(workspace: &Workspace, branch: &str) -> Result<Option<String>> {
    let listing = remotes::list(workspace, &[], &[&local_ref(branch)]).await?;
    Ok(tip_in(&listing, &local_ref(branch)).map(String::from))
}

pub async fn conflict(workspace: &Workspace, base: &str, head: &str, may_fetch: bool) -> Result<Option<MergeConflict>> {
    let clone = &workspace.clone;
    let _lock = lock_repository(clone).await;
    if may_fetch {
        remotes::fetch(workspace, [base, head].map(|it| (local_ref(it), remote_ref(it)))).await?;
    }
    let tip = async |branch| {
        commit_of(clone, &remote_ref(branch)).await?.with_context(|| format!("origin has no branch `{branch}`"))
    };
    let (base_commit, head_commit) = (tip(base).await?, tip(head).await?);
    let is_shallow = git(clone, ["rev-parse", "--is-shallow-repository"]).text().await? == "true";
    if is_shallow && may_fetch && git(clone, ["merge-base", &base_commit, &head_commit]).answer().await?.is_none() {
        let deepening = git_fetch(clone).args(["--unshallow", "origin", &local_ref(base)]);
        deepening.args(workspace.own_fork.is_none().then(|| local_ref(head))).timeout(CLONE_TIMEOUT).run().await?;
    }
    let merging =
        git(clone, ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &base_commit, &head_commit]);
    let (is_clean, printed) = merging.verdict().await?;
    // The tree comes first.
    let files = printed.split_terminator('\0').skip(1).take(MAX_CONFLICTING_FILES).map(String::from).collect();
    Ok((!is_clean).then(|| MergeConflict { base: base.into(), base_commit, head_commit, files }))
}
