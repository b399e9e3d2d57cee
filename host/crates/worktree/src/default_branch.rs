//! Reads files as they are on the default branch, without touching any checkout.

use std::path::Path;

use copilotd_core::ports::Setback;

use crate::Result;
use crate::git::{commit_of, explain_remote_failure, git, local_ref, remote_ref};

const LARGEST_FILE: u64 = 1 << 20;

pub async fn commit(clone: &Path, branch: &str, is_on_server: bool) -> Result<String, Setback> {
    let (theirs, ours) = (local_ref(branch), if is_on_server { remote_ref(branch) } else { local_ref(branch) });
    if is_on_server {
        let fetching = git(clone, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin"]);
        fetching.arg(format!("+{theirs}:{ours}")).run().await.map_err(explain_remote_failure)?;
    }
    Ok(commit_of(clone, &ours).await?.ok_or_else(|| format!("there is no branch `{branch}`"))?)
}

pub async fn read(clone: &Path, commit: &str, path: &str) -> Result<Option<String>> {
    let found = git(clone, ["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{commit}:{path}")]);
    let Some(object) = found.answer().await? else { return Ok(None) };
    if git(clone, ["cat-file", "-s", &object]).text().await?.parse().is_ok_and(|size: u64| size > LARGEST_FILE) {
        return Err(format!("{path} is larger than {} MiB", LARGEST_FILE >> 20));
    }
    git(clone, ["cat-file", "blob", &object]).text().await.map(Some)
}
