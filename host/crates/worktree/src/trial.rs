//! A throwaway checkout of a clone's last commit, made as a session's is, for trying a command in the sandbox.

use std::path::{Path, PathBuf};

use copilotd_core::{Loan, Start, Work, Workspace};
use tempfile::TempDir;

use crate::Result;
use crate::git::{check_identity, commit_of};
use crate::record::Record;
use crate::repo::Repo;

pub struct Trial {
    pub workspace: Workspace,
    pub loan: Loan,
    scratch: TempDir,
}

impl Trial {
    /// `confiner` is this program.
    pub async fn of(clone: PathBuf, confiner: &Path) -> Result<Trial> {
        let head = commit_of(&clone, "HEAD").await?.ok_or(format!("{} has no commits yet", clone.display()))?;
        let scratch = tempfile::tempdir().map_err(|error| format!("no scratch folder: {error}"))?;
        let path = scratch.path().join(format!("trial-{}", std::process::id()));
        let start = Start::PullRequestHead("HEAD".into());
        let workspace = Workspace { clone, path, start, work: Work::ReadOnly, is_foreign: false };
        let making = async {
            let repo = Repo::of(&workspace, Some(confiner)).await?;
            repo.write_shared_settings(check_identity(&workspace.clone).await.ok().as_deref())?;
            let submodules = repo.mirror_submodules(&head).await?;
            repo.create(&head).await?;
            repo.update_submodules(&submodules).await?;
            repo.hand_over().await
        };
        let (made, trial) = (making.await, |loan| Trial { workspace: workspace.clone(), loan, scratch });
        match made {
            Ok(loan) => Ok(trial(loan)),
            Err(failure) => trial(Loan::default()).discard().await.and(Err(failure)),
        }
    }

    pub async fn discard(self) -> Result<()> {
        copilotd_sandbox::remove_tree(self.scratch.path()).map_err(|error| error.to_string())?;
        Record::of(&self.workspace).await?.delete(&self.workspace.clone).await
    }
}
