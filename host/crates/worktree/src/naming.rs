//! Turns a branch plan into a workspace whose folder and branch are free.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use copilotd_core::{BranchMode, Fault, FaultOwner, StartPoint, Workspace};

use crate::git::{git, local_ref};
use crate::push;
use crate::remote_state::RemoteStateCache;
use crate::repo::checked_id;

pub const WORKTREES_SUFFIX: &str = "_sessions";

/// Checks the names and chooses only the folder, for a branch that is already the session's.
pub async fn in_free_folder(mut workspace: Workspace) -> Result<Workspace, Fault> {
    check_names(&workspace).await?;
    workspace.path = worktrees_folder(&workspace.clone).join(&workspace.path);
    if workspace.path.symlink_metadata().is_ok() {
        return Err(in_the_way(&workspace.path).into());
    }
    Ok(workspace)
}

/// Chooses the folder, and a branch name that neither the clone nor the server has.
pub async fn choose_names(mut workspace: Workspace, remote_states: &RemoteStateCache) -> Result<Workspace, Fault> {
    // A worktree outlives a session whose record was lost, and may hold its unfinished work.
    let has_worktree = |name: &str| worktrees_folder(&workspace.clone).join(name).join(".git").exists();
    workspace.path = first_free(&workspace.path.to_string_lossy(), has_worktree).into();
    let mut workspace = in_free_folder(workspace).await?;
    // Git allows these names, and forges refuse them.
    if let Some(name) =
        workspace.push_to().filter(|name| name.starts_with("refs/") || *name == "HEAD" || checked_id(name).is_ok())
    {
        return Err(FaultOwner::Session.fault(format!("`{name}` cannot be the name of a branch on a server")));
    }
    let clone = &workspace.clone;
    let remote = async {
        let Some(branch) = workspace.push_to() else { return Ok(None) };
        remote_states.get_or_ask(&workspace, branch).await.map(Some)
    };
    let (listing, tracking, remote) = tokio::join!(
        git(clone, ["for-each-ref", "--format=%(refname)", "refs/heads"]).text(),
        git(clone, ["for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin"]).text(),
        remote
    );
    let (mut listing, tracking, remote) = (listing?, tracking?, remote?);
    remote.iter().for_each(|remote| listing.extend(["\n", &remote.branches, "\n", &remote.branches_of_fork]));
    let branches = listing.split_whitespace().filter_map(|word| word.strip_prefix("refs/heads/"));
    let (taken, tracking) = (TakenNames::of(branches), TakenNames::of(tracking.lines()));
    let free = |name: &str| taken.free_name(name, &tracking);
    workspace.work = match workspace.work {
        BranchMode::Local { branch } => BranchMode::Local { branch: free(&branch) },
        BranchMode::Pushed { branch, push_to } if branch == push_to => {
            BranchMode::Pushed { push_to: free(&branch), branch: free(&branch) }
        }
        BranchMode::Pushed { push_to, .. } if let Some(other) = taken.clash_with(&push_to) => {
            return Err(FaultOwner::Session
                .fault(format!("`{push_to}` cannot be pushed to, since the branch `{other}` exists")));
        }
        BranchMode::Pushed { branch, push_to } => BranchMode::Pushed { branch: free(&branch), push_to },
        BranchMode::ReadOnly => BranchMode::ReadOnly,
    };
    // The wanted name was tried ahead, since it is nearly always free.
    match remote.map(|remote| remote.probed).zip(workspace.push_to()) {
        Some(((wanted, allowed), chosen)) if wanted == chosen => allowed?,
        Some((_, chosen)) => push::check_branch(&workspace, chosen).await?,
        None => {}
    }
    Ok(workspace)
}

/// Branch names in lower case, since a file system may not tell the cases apart.
struct TakenNames(HashSet<String>);

impl TakenNames {
    fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.map(str::to_lowercase).collect())
    }

    /// A branch is a file, so `a` and `a/b` cannot both exist.
    fn clash_with(&self, name: &str) -> Option<&String> {
        let name = name.to_lowercase();
        let is_below = |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'));
        self.0.iter().find(|other| is_below(&name, other) || is_below(other, &name))
    }

    /// `tracking` may be outdated, so only a clash with it counts.
    fn free_name(&self, wanted: &str, tracking: &TakenNames) -> String {
        let mut name = wanted.to_owned();
        for (slash, _) in wanted.match_indices('/') {
            let folder = name[..slash].to_lowercase();
            if self.0.contains(&folder) || tracking.0.contains(&folder) {
                name.replace_range(slash..=slash, "-");
            }
        }
        let clashes = |name: &str| self.clash_with(name).or(tracking.clash_with(name)).is_some();
        first_free(&name, |name| self.0.contains(&name.to_lowercase()) || clashes(name))
    }
}

/// `name`, or else `name-2`, `name-3` and so on.
fn first_free(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut names = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

async fn check_names(workspace: &Workspace) -> Result<()> {
    let branches = [workspace.branch(), workspace.push_to(), workspace.base()].into_iter().flatten();
    let mut names: Vec<(&str, String)> = branches.map(|name| (name, local_ref(name))).collect();
    if let StartPoint::PullRequestHead(reference) = &workspace.start {
        names.push((reference, reference.clone()));
    }
    names.dedup();
    for (name, reference) in names {
        let checking = git(&workspace.clone, ["check-ref-format", &reference]);
        let is_valid = !name.starts_with('-') && checking.answer().await?.is_some();
        ensure!(is_valid, FaultOwner::Session.fault(format!("`{name}` cannot be the name of a branch")));
    }
    Ok(())
}

/// The folder of a clone's worktrees, which lies beside the clone.
pub fn worktrees_folder(clone: &Path) -> PathBuf {
    let mut folder = clone.as_os_str().to_owned();
    folder.push(WORKTREES_SUFFIX);
    folder.into()
}

/// The clone that a worktree at this path belongs to, going by the layout alone.
pub fn clone_of(worktree: &Path) -> Option<PathBuf> {
    worktree.parent()?.to_str()?.strip_suffix(WORKTREES_SUFFIX).map(PathBuf::from)
}

pub fn in_the_way(path: &Path) -> anyhow::Error {
    let detail = format!("{} is in the way: it is not this session's worktree. Move it elsewhere", path.display());
    FaultOwner::Session.fault(detail).into()
}
