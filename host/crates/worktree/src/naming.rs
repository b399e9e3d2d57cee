//! Turns a branch plan into a workspace whose folder and branch are free.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use copilotd_core::{BranchMode, Fault, FaultOwner, StartPoint, Workspace};
use parking_lot::Mutex;

use crate::git::{explain_remote_failure, git, local_ref};
use crate::push;
use crate::repo::checked_id;

pub const WORKTREES_SUFFIX: &str = "_sessions";
const MAX_STATE_AGE: Duration = Duration::from_secs(3);

/// What choosing a workspace has learnt from the server, so that making it need not ask again a moment later.
pub struct RemoteState {
    /// The server's branches, as `git ls-remote` lists them.
    pub branches: String,
    pub may_push: bool,
}

/// The server's last known state, by the path of the worktree that it was asked for.
#[derive(Default)]
pub struct RemoteStateCache(Mutex<HashMap<PathBuf, (RemoteState, Instant)>>);

impl RemoteStateCache {
    fn insert(&self, worktree: &Path, remote_state: RemoteState) {
        let mut all = self.0.lock();
        all.retain(|_, (_, since)| since.elapsed() < MAX_STATE_AGE);
        all.insert(worktree.into(), (remote_state, Instant::now()));
    }

    pub fn take(&self, worktree: &Path) -> Option<RemoteState> {
        let (remote_state, since) = self.0.lock().remove(worktree)?;
        (since.elapsed() < MAX_STATE_AGE).then_some(remote_state)
    }
}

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
    let mut listing = git(clone, ["for-each-ref", "--format=%(refname)", "refs/heads"]).text().await?;
    let tracking = git(clone, ["for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin"]).text().await?;
    let (mut probed, base) = (None, workspace.base().unwrap_or("HEAD").to_owned());
    if let Some(branch) = workspace.push_to() {
        let (remote, pushing, allowed) = tokio::join!(
            git(clone, ["ls-remote", "--heads", "origin"]).text(),
            push::check(clone, "HEAD"),
            push::check_branch(clone, &base, branch)
        );
        let remote = remote.map_err(explain_remote_failure)?;
        probed = Some((branch.to_owned(), allowed));
        if remote.is_empty() {
            return Err(anyhow!("the repository is empty; push a first commit to it").into());
        }
        listing.extend(["\n", &remote]);
        remote_states.insert(&workspace.path, RemoteState { branches: remote, may_push: pushing.is_ok() });
    }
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
    match probed.zip(workspace.push_to()) {
        Some(((wanted, allowed), chosen)) if wanted == chosen => allowed?,
        Some((_, chosen)) => push::check_branch(&workspace.clone, &base, chosen).await?,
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
