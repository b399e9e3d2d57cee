//! Keeps submodules at the commits that the worktree names, unless the agent has moved them.

use anyhow::Result;

use crate::git::CLONE_TIMEOUT;
use crate::repo::SessionRepo;

impl SessionRepo<'_> {
    /// The paths of the submodules with commits or edits that the worktree does not name.
    pub async fn changed_submodules(&self) -> Result<Vec<String>> {
        if !self.files()?.exists(".gitmodules") {
            return Ok(Vec::new());
        }
        let listing = self.git(["diff", "--raw", "-z", "--no-renames", "--ignore-submodules=untracked"]).text().await?;
        let fields: Vec<&str> = listing.split('\0').collect();
        Ok(fields.chunks_exact(2).filter(|pair| pair[0].starts_with(":160000")).map(|pair| pair[1].into()).collect())
    }

    /// Updates submodules from their mirrors, or the agent's next `git commit -a` would revert them after HEAD moves.
    pub async fn update_submodules(&self, paths: impl IntoIterator<Item = &String>) -> Result<()> {
        let files = self.files()?;
        let present: Vec<String> =
            paths.into_iter().filter(|path| files.is_folder(path)).map(|path| format!(":(literal){path}")).collect();
        if present.is_empty() {
            return Ok(());
        }
        let updating = ["submodule", "update", "--quiet", "--recursive", "--init", "--checkout", "--"];
        self.git(updating).args(present).timeout(CLONE_TIMEOUT).run().await
    }
}
