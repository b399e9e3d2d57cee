//! Brings files such as `.env` from the clone into a worktree.

use std::path::Path;

use crate::Result;
use crate::repo::Repo;

/// Half of a file would never be replaced, so each is put together here.
const DRAFT: &str = ".git/copilotd-copy";

impl Repo<'_> {
    /// One that is not ignored would be committed or rescued, and it may hold secrets.
    pub async fn copy_ignored(&self, names: &[String]) -> Result<Vec<String>> {
        let (files, clone, mut remarks) = (self.files()?, &self.workspace.clone, Vec::new());
        for name in names.iter().filter(|name| !files.has(name)) {
            let (from, to) = (clone.join(name), Path::new(name));
            if !from.is_file() {
                remarks.push(format!("`{name}` was not copied: {} has no such file", clone.display()));
            // Git also refuses a path through a link.
            } else if !self.git(["check-ignore", "--quiet", "--", name]).answer().await.is_ok_and(|it| it.is_some()) {
                remarks
                    .push(format!("`{name}` was not copied, since git does not ignore it there; add it to .gitignore"));
            } else {
                let copying = dunce::canonicalize(&from).and_then(|real| files.copy_in(&real, Path::new(DRAFT)));
                let copying = copying.and_then(|()| files.make_folder(to.parent().unwrap_or(to)));
                let copying = copying.and_then(|()| files.dir().rename(DRAFT, files.dir(), to));
                copying.map_err(|error| format!("{} could not be copied: {error}", from.display()))?;
            }
        }
        Ok(remarks)
    }
}
