//! Removes a worktree and its branch, after the rescue has succeeded.

use std::fs;

use anyhow::{Result, anyhow};
use copilotd_core::{Rescue, SessionId, Workspace};
use copilotd_sandbox::remove_tree;

use crate::converge::Mended;
use crate::create::PathContent;
use crate::fetch::head_ref;
use crate::git::{commit_of, git, local_ref};
use crate::lock_repository;
use crate::refs::{self, is_checked_out};
use crate::repo::SessionRepo;
use crate::rescue::Rescuer;
use crate::review::is_merged;

impl SessionRepo<'_> {
    pub async fn remove(&self, session: &SessionId) -> Result<Vec<Rescue>> {
        let (workspace, Workspace { clone, path, .. }) = (self.workspace, self.workspace);
        let kept = |error| anyhow!("its work could not be saved, so {} was kept: {error:#}", path.display());
        let rescuer = Rescuer::new(self, session);
        let is_present = match self.mend().await.map_err(kept)? {
            Mended::Sound(PathContent::Worktree) | Mended::Repaired => self.restore_access().await.map(|()| true)?,
            Mended::Sound(_) => false,
            Mended::Damaged => rescuer.kept.take_whole(path).map(|()| false).map_err(self.file_error())?,
        };
        let own_tip = if is_present { self.pin().await.map_err(kept)? } else { self.last_tip().await? };
        if let Some(tip) = own_tip.as_ref().filter(|_| is_present) {
            refs::sync_branch(workspace, tip).await?;
        }
        let tip = match workspace.branch() {
            Some(branch) => commit_of(clone, &local_ref(branch)).await?,
            None => None,
        };
        // With no forge the branch is the only copy that its reviewer knows of, so it stays until it is merged.
        let deletes_branch = match workspace.local_review() {
            Some((branch, base)) => is_merged(clone, &local_ref(branch), &local_ref(base)).await.unwrap_or(false),
            None => true,
        };
        let kept_tip = tip.clone().filter(|_| !deletes_branch);
        let safe: Vec<String> = workspace.base().map(local_ref).into_iter().chain(kept_tip).collect();

        // The folder is renamed first, since a half-deleted one would look like a worktree with many changes.
        let trash = path.with_file_name(format!(".removing-{}", workspace.folder_name()));
        remove_tree(&trash).map_err(self.file_error())?;
        if is_present {
            rescuer.save_worktree(tip.as_slice(), &safe).await.map_err(kept)?;
            fs::rename(path, &trash).and_then(|()| remove_tree(&trash)).map_err(self.file_error())?;
        } else {
            for commit in tip.iter().chain(&own_tip) {
                rescuer.save_commit(commit, &safe).await?;
            }
        }
        let _lock = lock_repository(clone).await;
        if let Some(branch) = workspace.branch().filter(|_| tip.is_some() && deletes_branch)
            && !is_checked_out(clone, branch).await?
        {
            git(clone, ["update-ref", "-d", &local_ref(branch)]).run().await?;
        }
        git(clone, ["update-ref", "-d", &head_ref(workspace)]).run().await?;
        self.record.delete(workspace).await?;
        rescuer.all_saved().await
    }
}
