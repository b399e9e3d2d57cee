//! The files that a trust policy may read. One question sees one commit.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use copilotd_core::ports::{DefaultBranch, Source, Worktrees};
use tokio::sync::OnceCell;

pub struct DefaultBranchFiles {
    pub source: Arc<dyn Source>,
    pub worktrees: Arc<dyn Worktrees>,
    pub repo: String,
    pub commit: OnceCell<(PathBuf, String)>,
}

#[async_trait]
impl DefaultBranch for DefaultBranchFiles {
    async fn read(&self, path: &str) -> anyhow::Result<Option<String>> {
        let finding = async || {
            let repository = self.source.repository(&self.repo).await?;
            let (worktrees, repo) = (self.worktrees.clone(), self.repo.clone());
            // This is a task of its own, so that a first clone that outlasts the plugin's deadline is there for the
            // next question.
            anyhow::Ok(tokio::spawn(async move { worktrees.default_branch_commit(&repo, &repository).await }).await??)
        };
        let (clone, commit) = self.commit.get_or_try_init(finding).await?;
        self.worktrees.read_file(clone, commit, path).await
    }
}
