//! Clones, each session's repository, and rescue refs, all made with the `git` program.
//!
//! In the clone git has the operator's credentials and settings. In a session's repository git runs only in the
//! sandbox, and only checked objects cross from there to the clone.

mod branches;
mod changes;
mod clones;
mod converge;
mod create;
mod fetch;
mod follow;
mod fork;
mod git;
mod head;
mod kept;
mod lending;
mod lfs;
mod linked;
mod logins;
mod naming;
mod packing;
mod prepare;
mod push;
mod record;
mod refs;
mod remote_state;
mod remotes;
mod remove;
mod repo;
mod rescue;
mod review;
mod scan;
mod scratch;
mod settings;
mod sign;
mod stamps;
mod submodules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
pub use changes::{CommitSummary, WorkSoFar};
pub use clones::{EnclosingClone, RemoteUrl, cloned_under, enclosing_clone};
use copilotd_core::ports::{
    CheckedHead, ExpectedHead, PreparedWorktree, Repository, ScratchPurpose, WorktreeBorrower, Worktrees,
};
use copilotd_core::{
    Fault, MergeConflict, PushRequest, Rescue, RescueKind, SessionId, StartPoint, Workspace, WorktreeAccess,
};
pub use fetch::{fetch_from_origin, list_origin, refspec_for};
pub use git::{check_git, check_identity};
pub use logins::{GitLogin, TokenSource, set_logins};
pub use naming::{clone_of, worktrees_folder};
pub use rescue::{remaining_rescues, restore};
pub use scratch::TrialCheckout;
pub use sign::{is_commit_by, sign_commit};
use tempfile::TempDir;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::clones::branch_or_default;
use crate::linked::LinkedWorktree;
use crate::record::{KeepAliveRef, WorktreeMark};
use crate::refs::BranchTipLocation;
use crate::repo::SessionRepo;

/// The [`Worktrees`] of the clones under `repoHome`.
pub struct GitWorktrees {
    repo_home: PathBuf,
    /// A clone outside `repo_home` to consider first.
    preferred: Option<PathBuf>,
    /// The copilotd binary, which starts each sandbox. `None` with the sandbox off.
    sandbox_program: Option<PathBuf>,
    /// Off in a dry run, which reads the clones as they are.
    may_download: bool,
    unmerged: review::UnmergedCache,
    stamps: stamps::BranchStamps,
    remote_states: remote_state::RemoteStateCache,
}

impl GitWorktrees {
    pub fn new(repo_home: PathBuf, preferred: Option<PathBuf>, sandbox_program: Option<PathBuf>) -> Self {
        let (unmerged, stamps, remote_states) = Default::default();
        Self { repo_home, preferred, sandbox_program, may_download: true, unmerged, stamps, remote_states }
    }

    /// Makes the methods that only read neither clone nor fetch.
    pub fn without_downloads(self) -> Self {
        Self { may_download: false, ..self }
    }

    async fn repo<'a>(&self, workspace: &'a Workspace) -> Result<SessionRepo<'a>> {
        SessionRepo::of(workspace, self.sandbox_program.as_deref()).await
    }

    /// For reading a worktree in which a run may be at work. A linked worktree is converted only after its run.
    async fn repo_in_use<'a>(&self, workspace: &'a Workspace) -> Result<SessionRepo<'a>> {
        let repo = self.repo(workspace).await?;
        if repo.is_present() {
            return Ok(repo);
        }
        let is_linked = LinkedWorktree::find(&repo).is_some_and(|linked| linked.is_in_force(&repo));
        ensure!(is_linked, "the worktree {} is not there", workspace.path.display());
        Ok(repo.unconfined())
    }
}

/// The name by which the clone has the session's latest commit, while that is not its branch.
fn pin_name(workspace: &Workspace) -> String {
    KeepAliveRef::BRANCH.of(workspace).replacen("refs/", "", 1)
}

/// Git fails rather than waits when two commands update one ref or the config, so they take turns in each clone.
async fn lock_repository(clone: &Path) -> OwnedMutexGuard<()> {
    lock_of(clone).await.lock_owned().await
}

async fn lock_of(folder: &Path) -> Arc<Mutex<()>> {
    static LOCKS: Mutex<BTreeMap<PathBuf, Arc<Mutex<()>>>> = Mutex::const_new(BTreeMap::new());
    LOCKS.lock().await.entry(folder.into()).or_default().clone()
}

/// A temporary folder from which a finished folder can be renamed to `target`.
fn temp_folder_beside(target: &Path, prefix: &str) -> io::Result<TempDir> {
    let parent = target.parent().unwrap_or(target);
    for leftover in old_leftovers(parent, prefix) {
        let _ = copilotd_sandbox::remove_tree(&leftover);
    }
    fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().prefix(prefix).tempdir_in(parent))
}

/// The temporary files or folders that a crash has left in `folder`. No git command takes a day.
fn old_leftovers(folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(move |entry| {
        let age = entry.metadata().and_then(|found| found.modified()).ok()?.elapsed().ok()?;
        let is_left =
            entry.file_name().to_string_lossy().starts_with(prefix) && age > Duration::from_secs(24 * 60 * 60);
        is_left.then(|| entry.path())
    })
}

#[async_trait]
impl Worktrees for GitWorktrees {
    async fn find_or_clone(&self, repo: &str, repository: &Repository) -> Result<(PathBuf, String), Fault> {
        let _lock = lock_repository(&self.repo_home.join(repo.to_lowercase())).await;
        let clone = self.find_or_make(repo, repository).await?;
        let default_branch = branch_or_default(&clone, repository.default_branch.as_ref()).await?;
        Ok((clone, default_branch))
    }

    async fn default_branch_commit(&self, repo: &str, repository: &Repository) -> Result<(PathBuf, String), Fault> {
        let (clone, branch) = self.find_or_clone(repo, repository).await?;
        let commit = branches::tip(&clone, &branch, repository.clone_url.is_some(), self.may_download).await?;
        Ok((clone, commit))
    }

    async fn read_file(&self, clone: &Path, commit: &str, path: &str) -> Result<Option<String>> {
        branches::read_file(clone, commit, path).await
    }

    async fn choose_workspace(&self, wanted: Workspace) -> Result<Workspace, Fault> {
        naming::choose_names(wanted, &self.remote_states).await
    }

    async fn choose_folder(&self, wanted: Workspace) -> Result<Workspace, Fault> {
        naming::in_free_folder(wanted).await
    }

    fn has_clone(&self, workspace: &Workspace) -> bool {
        clones::is_clone(&workspace.clone)
    }

    fn folder_for_clone(&self, repo: &str) -> PathBuf {
        self.repo_home.join(repo)
    }

    async fn relocate(
        &self,
        workspace: &Workspace,
        repo: &str,
        repository: &Repository,
    ) -> Result<Option<Workspace>, Fault> {
        Ok(self.find_again(workspace, repo, repository).await?)
    }

    async fn prepare(
        &self,
        workspace: &Workspace,
        repository: &Repository,
        session: &SessionId,
        head: Option<ExpectedHead<'_>>,
    ) -> Result<PreparedWorktree, Fault> {
        let remote_state = self.remote_states.take(&workspace.path);
        let repo = self.repo(workspace).await?;
        let prepared = repo.prepare(repository, session, head, remote_state).await;
        if prepared.is_err() {
            repo.clear_stale_locks();
            repo.check_clone().await?;
        }
        prepared
    }

    async fn lend(&self, workspace: &Workspace, to: WorktreeBorrower) -> Result<WorktreeAccess> {
        let repo = self.repo(workspace).await?;
        ensure!(repo.is_present(), "{} is not there", workspace.path.display());
        if to == WorktreeBorrower::Run {
            repo.record.set(WorktreeMark::UNTOUCHED, false)?;
        }
        repo.lend().await
    }

    async fn reclaim(&self, workspace: &Workspace) -> Result<Vec<String>> {
        if !workspace.path.exists() {
            return Ok(Vec::new());
        }
        let repo = self.repo(workspace).await?;
        let create::PathContent::Worktree = repo.inspect_path().await? else { return Ok(Vec::new()) };
        let showing = async {
            let Some(tip) = repo.pin().await? else { return Ok(BranchTipLocation::AsBranch) };
            // The daemon may have pushed for the agent.
            repo.copy_refs(&repo.files()?, &[]).await?;
            repo.keep_submodule_commits().await?;
            refs::sync_branch(workspace, &tip).await
        };
        let (branch, pin) = (workspace.branch().unwrap_or_default(), pin_name(workspace));
        // The worktree is safe by now, so a failure is only a remark: a person who takes over may repair it.
        let remark = match showing.await {
            Ok(BranchTipLocation::AsBranch) => return Ok(Vec::new()),
            Ok(BranchTipLocation::InUse) => {
                format!("{branch} is checked out in the clone, so the new commits are at {pin}")
            }
            Ok(BranchTipLocation::Moved(_)) => {
                format!("{branch} was moved in the clone, so the agent's commits are at {pin}")
            }
            Err(failure) => format!("its commits could not be copied to the clone: {failure:#}"),
        };
        Ok(vec![remark])
    }

    async fn sync_branch_to_clone(&self, workspace: &Workspace) -> Result<String> {
        let branch = workspace.branch().unwrap_or_default();
        if !workspace.path.exists() {
            return Ok(branch.into());
        }
        let tip = self.repo_in_use(workspace).await?.pin().await?;
        let tip = tip.with_context(|| format!("the worktree has no branch `{branch}`"))?;
        match refs::sync_branch(workspace, &tip).await? {
            BranchTipLocation::AsBranch => Ok(branch.into()),
            BranchTipLocation::InUse => Ok(pin_name(workspace)),
            BranchTipLocation::Moved(theirs) => {
                bail!("someone has committed to {branch} in the clone; run `git merge {theirs}` first")
            }
        }
    }

    async fn check_head(&self, workspace: &Workspace) -> Result<CheckedHead> {
        self.repo_in_use(workspace).await?.check_head().await
    }

    async fn push(&self, workspace: &Workspace, push: &PushRequest) -> Result<()> {
        let repo = self.repo_in_use(workspace).await?;
        repo.push(push).await.inspect_err(|_| repo.clear_stale_locks())
    }

    async fn head_history(&self, workspace: &Workspace, since: &str) -> Result<Option<Vec<String>>> {
        if !self.has_clone(workspace) {
            return Ok(None);
        }
        let mut commits = KeepAliveRef::HEAD.history(workspace).await?;
        if commits.is_empty() && workspace.path.join(".git").is_file() {
            let reflog = ["log", "--walk-reflogs", "--max-count=200", "--format=%H", "HEAD", "--"];
            commits = self.repo_in_use(workspace).await?.git(reflog).text().await?.lines().map(String::from).collect();
        }
        let has_any = !commits.is_empty();
        Ok(has_any.then(|| commits.into_iter().take_while(|commit| commit != since).collect()))
    }

    async fn unmerged_head(&self, workspace: &Workspace, last_head: Option<&str>) -> Result<Option<String>> {
        self.unmerged.unmerged_head(workspace, last_head).await
    }

    async fn branch_stamp(&self, clone: &Path, branch: &str) -> Result<String> {
        self.stamps.stamp(clone, branch).await
    }

    async fn remote_tip(&self, workspace: &Workspace, branch: &str) -> Result<Option<String>> {
        branches::remote_tip(workspace, branch).await
    }

    async fn find_conflict(&self, workspace: &Workspace, base: &str, head: &str) -> Result<Option<MergeConflict>> {
        branches::conflict(workspace, base, head, self.may_download).await
    }

    async fn copy_ignored(&self, workspace: &Workspace, files: &[String]) -> Result<Vec<String>> {
        if files.is_empty() { Ok(Vec::new()) } else { self.repo(workspace).await?.copy_ignored(files).await }
    }

    async fn check_out_base(&self, of: &Workspace, repository: &Repository) -> Result<(Workspace, String), Fault> {
        let (clone, scratch) = (&of.clone, scratch::beside(of));
        let planned = if let StartPoint::Branch(base) = &of.start { Some(base) } else { None };
        let planned = planned.filter(|base| of.push_to() != Some(base));
        let branch = branch_or_default(clone, planned.or(repository.default_branch.as_ref())).await?;
        let commit = branches::tip(clone, &branch, of.local_review().is_none(), true).await?;
        self.repo(&scratch).await?.fill_anew(&commit, Some(&commit)).await?;
        Ok((scratch, commit))
    }

    async fn check_out_commit(
        &self,
        of: &Workspace,
        commit: &str,
        purpose: ScratchPurpose,
    ) -> Result<Workspace, Fault> {
        let is_from_fork = of.is_from_fork || purpose == ScratchPurpose::Review;
        let scratch = Workspace { is_from_fork, ..scratch::beside(of) };
        // The addresses of submodules come only from a branch that the agent cannot push to.
        let trusted = changes::protected_commit(of).await?.filter(|_| !is_from_fork);
        self.repo(&scratch).await?.fill_anew(commit, trusted.as_deref()).await?;
        Ok(scratch)
    }

    async fn remove_scratch(&self, of: &Workspace) -> Result<()> {
        let scratch = scratch::beside(of);
        if scratch.path.exists() { scratch::discard(&scratch).await } else { Ok(()) }
    }

    async fn fork_point(&self, workspace: &Workspace, commit: &str) -> Result<Option<String>> {
        changes::fork_point(workspace, commit).await
    }

    async fn diff(&self, workspace: &Workspace, commit: &str) -> Result<String> {
        changes::diff(workspace, commit).await
    }

    async fn read_team_file(
        &self,
        workspace: &Workspace,
        repository: &Repository,
        path: &str,
    ) -> Result<Option<String>> {
        let (clone, is_on_server) = (&workspace.clone, workspace.local_review().is_none());
        let branch = branch_or_default(clone, repository.default_branch.as_ref()).await?;
        let is_fetched = matches!(workspace.start, StartPoint::DefaultBranch(_));
        // A repository may have lost its default branch while work goes on from another.
        let Ok(commit) = branches::tip(clone, &branch, is_on_server, !is_fetched).await else { return Ok(None) };
        branches::read_file(clone, &commit, path).await
    }

    async fn write_file(&self, workspace: &Workspace, path: &str, content: Vec<u8>) -> Result<()> {
        let path = path.to_owned();
        self.repo(workspace).await?.with_files_blocking(move |files| files.write(path, content)).await
    }

    async fn delete_rescue(&self, rescue: &Rescue) -> Result<()> {
        if rescue.kind == RescueKind::Folder {
            return copilotd_sandbox::remove_tree(rescue.reference.as_ref()).with_context(|| rescue.reference.clone());
        }
        let _lock = lock_repository(&rescue.clone).await;
        if !rescue.clone.exists() {
            return Ok(());
        }
        git::git(&rescue.clone, ["update-ref", "-d", &rescue.reference]).run().await
    }

    async fn remove(&self, workspace: &Workspace, session: &SessionId) -> Result<Vec<Rescue>> {
        if !self.has_clone(workspace) {
            let kept = kept::KeptFolder::of(workspace, session);
            if workspace.path.join(".git").exists() {
                kept.take_whole(&workspace.path).with_context(|| workspace.path.display().to_string())?;
            }
            return Ok(kept.as_rescue().into_iter().collect());
        }
        scratch::discard(&scratch::beside(workspace)).await?;
        let repo = self.repo(workspace).await?;
        let rescues = repo.remove(session).await.inspect_err(|_| repo.clear_stale_locks())?;
        repo.pack_clone_if_due().await;
        Ok(rescues)
    }
}
