//! Throwaway checkouts, made as a session's are. Nothing in them is rescued.

use std::path::{Path, PathBuf};

use copilotd_core::ports::Setback;
use copilotd_core::{Loan, Start, Work, Workspace};
use tempfile::TempDir;

use crate::Result;
use crate::git::{check_identity, commit_of};
use crate::record::Record;
use crate::repo::Repo;

/// Of a clone's last commit, for trying a command in the sandbox.
pub struct Trial {
    pub workspace: Workspace,
    pub loan: Loan,
    _folder: TempDir,
}

impl Trial {
    /// `confiner` is this program.
    pub async fn of(clone: PathBuf, confiner: &Path) -> Result<Trial> {
        let head = commit_of(&clone, "HEAD").await?.ok_or(format!("{} has no commits yet", clone.display()))?;
        let folder = tempfile::tempdir().map_err(|error| format!("no scratch folder: {error}"))?;
        let workspace = at(clone, folder.path().join(format!("trial-{}", std::process::id())));
        let repo = Repo::of(&workspace, Some(confiner)).await?;
        repo.fill(&head).await?;
        Ok(Trial { loan: repo.hand_over().await?, workspace, _folder: folder })
    }

    pub async fn discard(self) -> Result<()> {
        discard(&self.workspace).await
    }
}

/// The one that a session may have. Its name is fixed, so that what a crash has left is found again.
pub fn beside(workspace: &Workspace) -> Workspace {
    at(workspace.clone.clone(), workspace.path.with_file_name(format!("copilotd-setup-{}", workspace.folder_name())))
}

fn at(clone: PathBuf, path: PathBuf) -> Workspace {
    Workspace { clone, path, start: Start::PullRequestHead("HEAD".into()), work: Work::ReadOnly, is_foreign: false }
}

pub async fn discard(scratch: &Workspace) -> Result<()> {
    let record = Record::of(scratch).await?;
    if !record.exists() {
        return Ok(());
    }
    copilotd_sandbox::remove_tree(&scratch.path).map_err(|error| format!("{}: {error}", scratch.path.display()))?;
    record.delete(&scratch.clone).await
}

impl Repo<'_> {
    /// The addresses of `commit`'s submodules are trusted.
    pub async fn fill(&self, commit: &str) -> Result<(), Setback> {
        let filling = async {
            self.write_shared_settings(check_identity(&self.workspace.clone).await.ok().as_deref())?;
            let submodules = self.mirror_submodules(commit).await?;
            self.create(commit).await?;
            self.update_submodules(&submodules).await?;
            Ok(self.finish_creating(true)?)
        };
        let outcome = filling.await;
        if outcome.is_err() {
            discard(self.workspace).await?;
        }
        outcome
    }
}
