//! Removes a worktree and its branch, after the rescue has succeeded.

use std::fs;

use copilotd_core::{Rescue, SessionId, Workspace};
use copilotd_sandbox::remove_tree;

use crate::create::Found;
use crate::fetch::head_ref;
use crate::git::{commit_of, git, local_ref};
use crate::refs::{self, is_checked_out};
use crate::repo::Repo;
use crate::rescue::Rescuer;
use crate::review::is_merged;
use crate::{Result, turn_in};

impl Repo<'_> {
    pub async fn remove(&self, session: &SessionId) -> Result<Vec<Rescue>> {
        let (workspace, Workspace { clone, path, .. }) = (self.workspace, self.workspace);
        let kept = |failure| format!("its work could not be saved, so {} was kept: {failure}", path.display());
        let is_there = matches!(self.examine().await.map_err(kept)?, Found::Worktree);
        let own_tip = if is_there { self.pin().await.map_err(kept)? } else { self.last_tip().await? };
        if let Some(tip) = own_tip.as_ref().filter(|_| is_there) {
            refs::show(workspace, tip).await?;
        }
        let tip = match workspace.branch() {
            Some(branch) => commit_of(clone, &local_ref(branch)).await?,
            None => None,
        };
        // With no forge the branch is the only copy that its reviewer knows of, so it stays until it is merged.
        let deletes_branch = match workspace.local_review() {
            Some((branch, base)) => is_merged(clone, &local_ref(branch), &local_ref(base)).await == Ok(true),
            None => true,
        };
        let kept_tip = tip.clone().filter(|_| !deletes_branch);
        let safe: Vec<String> = workspace.base().map(local_ref).into_iter().chain(kept_tip).collect();

        let rescuer = Rescuer::new(self, session);
        // Half of a folder would look like a worktree with many changes.
        let doomed = path.with_file_name(format!(".removing-{}", workspace.folder_name()));
        remove_tree(&doomed).map_err(self.failed())?;
        if is_there {
            rescuer.save_worktree(tip.as_slice(), &safe).await.map_err(kept)?;
            fs::rename(path, &doomed).and_then(|()| remove_tree(&doomed)).map_err(self.failed())?;
        } else {
            for commit in tip.iter().chain(&own_tip) {
                rescuer.save_commit(commit, &safe).await?;
            }
        }
        let _turn = turn_in(clone).await;
        if let Some(branch) = workspace.branch().filter(|_| tip.is_some() && deletes_branch)
            && !is_checked_out(clone, branch).await?
        {
            git(clone, ["update-ref", "-d", &local_ref(branch)]).run().await?;
        }
        git(clone, ["update-ref", "-d", &head_ref(workspace)]).run().await?;
        self.record.delete(clone).await?;
        rescuer.all_saved().await
    }
}
