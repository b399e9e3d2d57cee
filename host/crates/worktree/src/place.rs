//! Turns a branch plan into a workspace whose folder and branch are free.

use std::collections::HashSet;
use std::path::Path;

use copilotd_core::Workspace;
use copilotd_core::ports::{BranchPlan, Setback};

use crate::Result;
use crate::git::{explain_remote_failure, git, local_ref};

pub const WORKTREES_SUFFIX: &str = "_sessions";

pub async fn place(clone: &Path, folder: &str, plan: BranchPlan, pushes: bool) -> Result<Workspace, Setback> {
    for name in [&plan.name, &plan.base, &plan.push_to] {
        let is_valid = git(clone, ["check-ref-format", &local_ref(name)]).answer().await?.is_some();
        if !is_valid || name.starts_with('-') {
            return Err(format!("`{name}` cannot be the name of a branch").into());
        }
    }
    let mut worktrees = clone.as_os_str().to_owned();
    worktrees.push(WORKTREES_SUFFIX);
    let path = Path::new(&worktrees).join(folder);
    if path.symlink_metadata().is_ok() {
        return Err(in_the_way(&path).into());
    }

    let mut listing = git(clone, ["for-each-ref", "--format=%(refname)", "refs/heads"]).text().await?;
    if pushes {
        let remote = git(clone, ["ls-remote", "--heads", "origin"]).text().await.map_err(explain_remote_failure)?;
        if remote.is_empty() {
            return Err(format!("the repository is empty; push a first commit to `{}`", plan.base).into());
        }
        listing.extend(["\n", &remote]);
    }
    let taken: HashSet<&str> = listing.split_whitespace().collect();
    let mut branch = plan.name.clone();
    for number in 2.. {
        if !taken.contains(local_ref(&branch).as_str()) {
            break;
        }
        branch = format!("{}-{number}", plan.name);
    }
    let push_to = if plan.push_to == plan.name { branch.clone() } else { plan.push_to };
    Ok(Workspace { clone: clone.into(), path, branch, base: plan.base, push_to: pushes.then_some(push_to) })
}

pub fn in_the_way(path: &Path) -> String {
    format!("{} is in the way: it is not this session's worktree. Move it elsewhere", path.display())
}
