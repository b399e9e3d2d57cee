//! Git LFS. The clone downloads and uploads, with its own address for the server. The worktree only borrows and adds
//! files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use copilotd_core::{Fault, FaultOwner};
use copilotd_sandbox::UntrustedDir;
use sha2::{Digest, Sha256};

use crate::git::{CLONE_TIMEOUT, GitOutput, explain_remote_failure, git};
use crate::record::WorktreeRecord;
use crate::repo::SessionRepo;

pub fn store(record: &WorktreeRecord) -> PathBuf {
    record.common.join("lfs/objects")
}

/// `verb` is `fetch` or `push`.
pub async fn transfer(repo: &SessionRepo<'_>, verb: &str, commit: &str) -> Result<(), Fault> {
    let clone = &repo.workspace.clone;
    let search = git(clone, ["grep", "--quiet", "filter=lfs", commit, "--", "*.gitattributes"]);
    if !is_installed(repo) || search.answer().await?.is_none() {
        return Ok(());
    }
    let hooks = format!("core.hooksPath={}", hooks(&repo.record).display());
    let remote = if verb == "push" { crate::remotes::for_push(repo.workspace).await? } else { "origin".into() };
    let transferring = git(clone, ["lfs", verb, &remote, commit]).settings([hooks]);
    match transferring.timeout(CLONE_TIMEOUT).output().await? {
        GitOutput { code: Some(0), .. } => Ok(()),
        output if verb == "push" && format!("{}{}", output.stdout, output.stderr).contains("missing") => {
            Err(FaultOwner::Session
                .fault(format!("a commit names an LFS file that is not there; add the file again ({output})")))
        }
        output => Err(explain_remote_failure(output.into())),
    }
}

/// Copies the worktree's new files into the clone, if their checksums are right.
pub async fn export_files(repo: &SessionRepo<'_>) -> Result<()> {
    if !is_installed(repo) {
        return Ok(());
    }
    let store = store(&repo.record);
    repo.with_files_blocking(move |files| copy_below(files, Path::new(".git/lfs/objects"), &store, 2)).await
}

pub fn is_installed(repo: &SessionRepo) -> bool {
    repo.settings.get("filter.lfs.clean").is_some()
}

/// Git LFS puts its own hooks here at each transfer. A person's push needs them.
pub fn hooks(record: &WorktreeRecord) -> PathBuf {
    record.common.join("copilotd/hooks")
}

fn copy_below(files: &UntrustedDir, folder: &Path, store: &Path, depth: u32) -> io::Result<()> {
    let path_in_store = |name: &str| Some(store.join(name.get(..2)?).join(name.get(2..4)?).join(name));
    for entry in files.dir().read_dir(folder).into_iter().flatten() {
        let name = entry?.file_name();
        if depth > 0 {
            copy_below(files, &folder.join(name), store, depth - 1)?;
        } else if let Some(target) = path_in_store(&name.to_string_lossy()).filter(|target| !target.exists())
            && let Ok(mut file) = files.open_file(folder.join(&name))
        {
            fs::create_dir_all(store)?;
            let (mut draft, mut checksum) = (tempfile::NamedTempFile::new_in(store)?, Sha256::new());
            io::copy(&mut file, &mut draft)?;
            io::copy(&mut draft.reopen()?, &mut checksum)?;
            if name == *format!("{:x}", checksum.finalize()) {
                fs::create_dir_all(target.parent().unwrap_or(store))?;
                draft.persist(target)?;
            }
        }
    }
    Ok(())
}
