//! Brings files such as `.env` from the clone into a worktree.

use std::path::Path;

use anyhow::{Context, Result};

use crate::repo::SessionRepo;

/// Each file is copied here first and then renamed, since a half-copied file would never be replaced.
const DRAFT: &str = ".git/copilotd-copy";

impl SessionRepo<'_> {
    /// Refuses a file that git does not ignore: it may hold secrets, and would be committed or rescued.
    pub async fn copy_ignored(&self, names: &[String]) -> Result<Vec<String>> {
        let (files, clone, mut remarks) = (self.files()?, &self.workspace.clone, Vec::new());
        for name in names.iter().filter(|name| !files.exists(name)) {
            let (from, to) = (clone.join(name), Path::new(name));
            if !from.is_file() {
                remarks.push(format!("`{name}` was not copied: {} has no such file", clone.display()));
            // Git also refuses a path through a link.
            } else if !self.git(["check-ignore", "--quiet", "--", name]).answer().await.is_ok_and(|it| it.is_some()) {
                let advice = "add it to .gitignore";
                remarks.push(format!("`{name}` was not copied, since git does not ignore it there; {advice}"));
            } else {
                let copying = dunce::canonicalize(&from).and_then(|real| files.copy_in(&real, Path::new(DRAFT)));
                let copying = copying.and_then(|()| files.make_folder(to.parent().unwrap_or(to)));
                let copying = copying.and_then(|()| files.rename(DRAFT, to));
                copying.with_context(|| format!("{} could not be copied", from.display()))?;
            }
        }
        Ok(remarks)
    }
}
