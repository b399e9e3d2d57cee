//! The files that a trust policy may read. One question sees one commit.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use copilotd_core::ports::{DefaultBranch, Source, Worktrees};
use tokio::sync::OnceCell;

use crate::describe;

pub struct Files {
    pub source: Arc<dyn Source>,
    pub worktrees: Arc<dyn Worktrees>,
    pub repo: String,
    pub commit: OnceCell<(PathBuf, String)>,
}

#[async_trait]
impl DefaultBranch for Files {
    async fn read(&self, path: &str) -> Result<Option<String>, String> {
        let finding = async || {
            let repository = self.source.repository(&self.repo).await.map_err(|error| describe(&error))?;
            let (worktrees, repo) = (self.worktrees.clone(), self.repo.clone());
            // On its own, so that a first clone that outlasts the plugin's deadline is there for the next question.
            let found = tokio::spawn(async move { worktrees.default_commit(&repo, &repository).await }).await;
            Ok::<_, String>(found.map_err(|error| error.to_string())??)
        };
        let (clone, commit) = self.commit.get_or_try_init(finding).await?;
        self.worktrees.read_file(clone, commit, path).await
    }
}
