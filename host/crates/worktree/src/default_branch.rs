//! Reads files as they are on the default branch, without touching any checkout.

use std::path::Path;

use anyhow::{Context, Result, bail};
use copilotd_core::ports::GitError;

use crate::fetch::fetch_refspecs;
use crate::git::{VERIFY_REVISION, commit_of, git, local_ref, remote_ref};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub async fn commit(clone: &Path, branch: &str, is_on_server: bool) -> Result<String, GitError> {
    let (theirs, ours) = (local_ref(branch), if is_on_server { remote_ref(branch) } else { local_ref(branch) });
    if is_on_server {
        fetch_refspecs(clone, [format!("+{theirs}:{ours}")]).await?;
    }
    Ok(commit_of(clone, &ours).await?.with_context(|| format!("there is no branch `{branch}`"))?)
}

pub async fn read(clone: &Path, commit: &str, path: &str) -> Result<Option<String>> {
    let found = git(clone, VERIFY_REVISION).arg(format!("{commit}:{path}"));
    let Some(object) = found.answer().await? else { return Ok(None) };
    if git(clone, ["cat-file", "-s", &object]).text().await?.parse().is_ok_and(|size: u64| size > MAX_FILE_BYTES) {
        bail!("{path} is larger than {} MiB", MAX_FILE_BYTES >> 20);
    }
    git(clone, ["cat-file", "blob", &object]).text().await.map(Some)
}
