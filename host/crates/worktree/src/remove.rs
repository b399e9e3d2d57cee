//! Removes a worktree and its branch, after the rescue has succeeded.

use std::path::Path;

use copilotd_core::{Rescue, SessionId, Workspace};

use crate::Result;
use crate::fetch::head_ref;
use crate::git::{commit_of, git, local_ref};
use crate::rescue::Rescuer;
use crate::review::is_merged;
use crate::tree::{self, Found};

pub async fn remove(workspace: &Workspace, session: &SessionId) -> Result<Vec<Rescue>> {
    let Workspace { clone, path, .. } = workspace;
    if !clone.exists() && !path.exists() {
        return Ok(Vec::new());
    }
    let rescuer = Rescuer::new(workspace, session);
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

    if let Found::Worktree = tree::examine(workspace).await? {
        let saved = rescuer.save_worktree(path, tip.as_slice(), &safe).await;
        saved.map_err(|failure| format!("its work could not be saved, so {} was kept: {failure}", path.display()))?;
        git(clone, ["worktree", "remove", "--force"]).arg(path).run().await?;
    } else if let Some(tip) = &tip {
        rescuer.save_commit(tip, &safe).await?;
    }
    if let Some(branch) = workspace.branch().filter(|_| tip.is_some() && deletes_branch)
        && !is_checked_out(clone, branch).await?
    {
        git(clone, ["branch", "--quiet", "--delete", "--force", branch]).run().await?;
    }
    git(clone, ["update-ref", "-d", &head_ref(workspace)]).run().await?;
    rescuer.all_saved().await
}

/// Then someone is using it.
async fn is_checked_out(clone: &Path, branch: &str) -> Result<bool> {
    Ok(!git(clone, ["for-each-ref", "--format=%(worktreepath)", &local_ref(branch)]).text().await?.is_empty())
}
