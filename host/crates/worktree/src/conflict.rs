//! Asks git, since a forge's word on a branch's tip or on a conflict may be stale.

use std::path::Path;

use copilotd_core::Conflict;

use crate::Result;
use crate::fetch::fetch_refspecs;
use crate::git::{CLONE_TIMEOUT, commit_of, git, local_ref, remote_ref};

const MOST_FILES: usize = 100;

pub async fn server_tip(clone: &Path, branch: &str) -> Result<Option<String>> {
    let (reference, listing) =
        (local_ref(branch), git(clone, ["ls-remote", "origin", &local_ref(branch)]).text().await?);
    Ok(listing.lines().find_map(|line| line.strip_suffix(&reference)?.strip_suffix('\t')).map(String::from))
}

pub async fn between(clone: &Path, base: &str, head: &str) -> Result<Option<Conflict>> {
    fetch_refspecs(clone, [base, head].map(|branch| format!("+{}:{}", local_ref(branch), remote_ref(branch)))).await?;
    let tip =
        async |branch| commit_of(clone, &remote_ref(branch)).await?.ok_or(format!("origin has no branch `{branch}`"));
    let (base_commit, head_commit) = (tip(base).await?, tip(head).await?);
    let is_shallow = git(clone, ["rev-parse", "--is-shallow-repository"]).text().await? == "true";
    if is_shallow && git(clone, ["merge-base", &base_commit, &head_commit]).answer().await?.is_none() {
        let deepening =
            git(clone, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--unshallow", "origin"]);
        deepening.arg(local_ref(base)).arg(local_ref(head)).timeout(CLONE_TIMEOUT).run().await?;
    }
    let merging =
        git(clone, ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &base_commit, &head_commit]);
    let (is_clean, printed) = merging.verdict().await?;
    // The tree comes first.
    let files = printed.split_terminator('\0').skip(1).take(MOST_FILES).map(String::from).collect();
    Ok((!is_clean).then(|| Conflict { base: base.into(), base_commit, head_commit, files }))
}
