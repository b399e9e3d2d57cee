//! Brings files such as `.env` from the clone into a worktree.

use std::path::Path;
use std::{fs, io};

use copilotd_core::Workspace;

use crate::Result;
use crate::git::git;

/// One that is not ignored would be committed or rescued, and it may hold secrets. Git also refuses a path through a link.
pub async fn ignored(workspace: &Workspace, files: &[String]) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    for file in files {
        let (from, to) = (workspace.clone.join(file), workspace.path.join(file));
        if to.symlink_metadata().is_ok() {
            continue;
        } else if !from.is_file() {
            remarks.push(format!("`{file}` was not copied: {} has no such file", workspace.clone.display()));
        } else if git(&workspace.path, ["check-ignore", "--quiet", "--", file]).answer().await?.is_none() {
            remarks.push(format!("`{file}` was not copied, since git does not ignore it there; add it to .gitignore"));
        } else {
            copy_whole(&from, &to).map_err(|error| format!("{} could not be copied: {error}", from.display()))?;
        }
    }
    Ok(remarks)
}

/// Half of a file would never be replaced.
fn copy_whole(from: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let scratch = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(from, &scratch)?;
    Ok(scratch.persist_noclobber(to).map(drop)?)
}
