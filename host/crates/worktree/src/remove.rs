//! Removes a worktree and its branch, after the rescue has succeeded.

use copilotd_core::{Rescue, SessionId, Workspace};

use crate::Result;
use crate::git::{commit_of, git, local_ref};
use crate::rescue::Rescuer;
use crate::review::is_merged;
use crate::tree::{self, Found};

/// Returns all of the session's rescue refs, so that one made just before a crash is still reported.
pub async fn remove(workspace: &Workspace, session: &SessionId) -> Result<Vec<Rescue>> {
    let Workspace { clone, path, branch, base, push_to } = workspace;
    if !clone.exists() && !path.exists() {
        return Ok(Vec::new());
    }
    let folder = path.file_name().unwrap_or_default().to_string_lossy();
    let prefix = format!("refs/copilotd/rescue/{folder}-{:.8}", session.0);
    let rescuer = Rescuer { clone, prefix: &prefix };
    let tip = commit_of(clone, &local_ref(branch)).await?;
    // With no forge the branch is the only copy that its reviewer knows of, so it stays until it is merged.
    let deletes_branch = push_to.is_some() || is_merged(clone, &local_ref(branch), &local_ref(base)).await == Ok(true);
    let safe: Vec<String> = [local_ref(base)].into_iter().chain(tip.clone().filter(|_| !deletes_branch)).collect();

    if let Found::Worktree = tree::examine(workspace).await? {
        let saved = rescuer.save_worktree(path, tip.as_slice(), &safe).await;
        saved.map_err(|failure| format!("its work could not be saved, so {} was kept: {failure}", path.display()))?;
        git(clone, ["worktree", "remove", "--force"]).arg(path).run().await?;
    } else if let Some(tip) = &tip {
        rescuer.save_commit(tip, &safe).await?;
    }
    if tip.is_some() && deletes_branch && !is_checked_out(workspace).await? {
        git(clone, ["branch", "--quiet", "--delete", "--force", branch]).run().await?;
    }
    let refs = git(clone, ["for-each-ref", "--sort=committerdate", "--format=%(refname)", &prefix]).text().await?;
    Ok(refs.lines().map(|reference| Rescue { clone: clone.clone(), reference: reference.into() }).collect())
}

/// Then someone is using it.
async fn is_checked_out(workspace: &Workspace) -> Result<bool> {
    let listing = git(&workspace.clone, ["for-each-ref", "--format=%(worktreepath)", &local_ref(&workspace.branch)]);
    Ok(!listing.text().await?.is_empty())
}
