//! Git LFS. The clone downloads and uploads, with its own address for the server. The worktree only borrows and adds files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use copilotd_core::ports::Setback;
use copilotd_sandbox::AgentDir;
use sha2::{Digest, Sha256};

use crate::Result;
use crate::git::{CLONE_TIMEOUT, explain_remote_failure, git};
use crate::record::Record;
use crate::repo::Repo;

pub fn store(record: &Record) -> PathBuf {
    record.common.join("lfs/objects")
}

/// `verb` is `fetch` or `push`.
pub async fn transfer(repo: &Repo<'_>, verb: &str, commit: &str) -> Result<(), Setback> {
    let clone = &repo.workspace.clone;
    let search = git(clone, ["grep", "--quiet", "filter=lfs", commit, "--", "*.gitattributes"]);
    if repo.settings.get("filter.lfs.clean").is_none() || search.answer().await?.is_none() {
        return Ok(());
    }
    // Git LFS insists on a folder to put its hooks in.
    let hooks = format!("core.hooksPath={}", repo.record.common.join("copilotd/unused-hooks").display());
    let transferring = git(clone, ["lfs", verb, "origin", commit]).setting(&hooks);
    transferring.timeout(CLONE_TIMEOUT).run().await.map_err(explain_remote_failure)
}

/// Copies the worktree's new files into the clone. Each is stored under its real checksum, whatever it was called.
pub fn collect(repo: &Repo) -> Result<()> {
    copy_below(&repo.files()?, Path::new(".git/lfs/objects"), &store(&repo.record), 2).map_err(repo.failed())
}

fn copy_below(files: &AgentDir, folder: &Path, store: &Path, depth: u32) -> io::Result<()> {
    let place = |name: &str| Some(store.join(name.get(..2)?).join(name.get(2..4)?).join(name));
    for entry in files.dir().read_dir(folder).into_iter().flatten() {
        let name = entry?.file_name();
        if depth > 0 {
            copy_below(files, &folder.join(name), store, depth - 1)?;
        } else if place(&name.to_string_lossy()).is_some_and(|known| !known.exists())
            && let Ok(mut file) = files.open_file(folder.join(name))
        {
            fs::create_dir_all(store)?;
            let (mut draft, mut checksum) = (tempfile::NamedTempFile::new_in(store)?, Sha256::new());
            io::copy(&mut file, &mut draft)?;
            io::copy(&mut draft.reopen()?, &mut checksum)?;
            let target = place(&format!("{:x}", checksum.finalize())).unwrap_or_default();
            fs::create_dir_all(target.parent().unwrap_or(store))?;
            draft.persist(target)?;
        }
    }
    Ok(())
}
