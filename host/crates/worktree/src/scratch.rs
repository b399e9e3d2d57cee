//! Throwaway checkouts, made as a session's are. Nothing in them is rescued.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use copilotd_core::{BranchMode, Fault, FaultOwner, StartPoint, Workspace, WorktreeAccess};
use tempfile::TempDir;

use crate::git::{check_identity, commit_of};
use crate::naming::in_the_way;
use crate::record::WorktreeRecord;
use crate::repo::SessionRepo;

/// A throwaway checkout of a clone's last commit, for `copilotd sandbox run`.
pub struct TrialCheckout {
    pub workspace: Workspace,
    pub access: WorktreeAccess,
    _folder: TempDir,
}

impl TrialCheckout {
    /// `sandbox_program` is the copilotd binary.
    pub async fn of(clone: PathBuf, sandbox_program: &Path) -> Result<Self> {
        let head =
            commit_of(&clone, "HEAD").await?.with_context(|| format!("{} has no commits yet", clone.display()))?;
        let folder = tempfile::tempdir().context("no scratch folder")?;
        let workspace = at(clone, folder.path().join(format!("trial-{}", std::process::id())));
        let repo = SessionRepo::of(&workspace, Some(sandbox_program)).await?;
        repo.fill(&head, Some(&head)).await?;
        Ok(Self { access: repo.lend().await?, workspace, _folder: folder })
    }

    pub async fn discard(self) -> Result<()> {
        discard(&self.workspace).await
    }
}

/// A session's one scratch checkout. Its name is fixed, so that what a crash has left is found again.
pub fn beside(workspace: &Workspace) -> Workspace {
    at(workspace.clone.clone(), workspace.path.with_file_name(format!("copilotd-setup-{}", workspace.folder_name())))
}

fn at(clone: PathBuf, path: PathBuf) -> Workspace {
    let start = StartPoint::PullRequestHead("HEAD".into());
    Workspace { clone, path, start, work: BranchMode::ReadOnly, is_from_fork: false, own_fork: None }
}

pub async fn discard(scratch: &Workspace) -> Result<()> {
    let record = WorktreeRecord::of(scratch).await?;
    if !record.exists() {
        return Ok(());
    }
    copilotd_sandbox::remove_tree(&scratch.path).with_context(|| scratch.path.display().to_string())?;
    record.delete(scratch).await
}

impl SessionRepo<'_> {
    /// Like `fill`, in place of an earlier scratch checkout.
    pub async fn fill_anew(&self, commit: &str, trusted: Option<&str>) -> Result<(), Fault> {
        discard(self.workspace).await?;
        if self.workspace.path.symlink_metadata().is_ok() {
            return Err(in_the_way(&self.workspace.path).into());
        }
        self.fill(commit, trusted).await
    }

    /// Checks `commit` out, with the submodules whose addresses the commit `trusted` has.
    async fn fill(&self, commit: &str, trusted: Option<&str>) -> Result<(), Fault> {
        let filling = async {
            self.write_shared_settings(check_identity(&self.workspace.clone).await.ok().as_deref())?;
            let submodules = match trusted {
                Some(trusted) => self.mirror_submodules(trusted).await?.paths,
                None => Vec::new(),
            };
            self.create(commit).await?;
            let updated = self.update_submodules(&submodules).await;
            updated.map_err(|error| FaultOwner::Session.by_default(error))?;
            Ok(self.finish_creating(true)?)
        };
        let outcome = filling.await;
        if outcome.is_err() {
            discard(self.workspace).await?;
        }
        outcome
    }
}
