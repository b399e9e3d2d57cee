//! Clones, each session's repository, and rescue refs, all made with the `git` program.
//!
//! In the clone git has the operator's credentials and settings. In a session's repository it runs only in the sandbox,
//! and what crosses from there to the clone is checked objects.

mod clones;
mod conflict;
mod copy;
mod create;
mod custody;
mod default_branch;
mod fetch;
mod follow;
mod fork;
mod git;
mod lfs;
mod linked;
mod mirrors;
mod origin;
mod place;
mod prepare;
mod push;
mod record;
mod refs;
mod remove;
mod repo;
mod rescue;
mod review;
mod scout;
mod scratch;
mod settings;
mod sign;
mod submodules;
mod survey;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
pub use clones::{Checkout, Remote, cloned_under, enclosing_checkout};
use copilotd_core::ports::{Borrower, Prepared, ReportedHead, Repository, Setback, Worktrees};
use copilotd_core::{Conflict, Loan, Push, Rescue, SessionId, Start, Workspace};
pub use git::{check_git, check_identity};
pub use origin::{fetch_from_origin, list_origin};
pub use place::{clone_of, worktrees_folder};
pub use rescue::restore;
pub use scratch::Trial;
pub use sign::sign_commit;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::linked::Linked;
use crate::record::{Mark, Pin};
use crate::refs::Shown;
use crate::repo::Repo;

type Result<T, E = String> = std::result::Result<T, E>;

pub struct GitWorktrees {
    repo_home: PathBuf,
    /// A clone outside `repo_home` to consider first.
    preferred: Option<PathBuf>,
    /// This program, unless the sandbox is off.
    confiner: Option<PathBuf>,
    reviews: review::Reviews,
    scouts: scout::Scouts,
}

impl GitWorktrees {
    pub fn new(repo_home: PathBuf, preferred: Option<PathBuf>, confiner: Option<PathBuf>) -> GitWorktrees {
        GitWorktrees { repo_home, preferred, confiner, reviews: Default::default(), scouts: Default::default() }
    }

    /// Where the clone is or will be made, as far as that can be told without asking its source.
    pub async fn likely_clone(&self, repo: &str) -> PathBuf {
        let found = clones::search(&self.repo_home, self.preferred.as_deref(), repo, None).await;
        found.ok().flatten().unwrap_or_else(|| {
            let nested = self.repo_home.join(repo);
            let real = |known: &Path| Some(dunce::canonicalize(known).ok()?.join(nested.strip_prefix(known).ok()?));
            nested.ancestors().find_map(real).map_or(nested.clone(), |path| path.components().collect())
        })
    }

    /// The repository's clone, without making one.
    pub async fn find(&self, repo: &str, repository: &Repository) -> Result<Option<PathBuf>> {
        clones::find(&self.repo_home, self.preferred.as_deref(), repo, repository).await
    }

    async fn repo<'a>(&self, workspace: &'a Workspace) -> Result<Repo<'a>> {
        Repo::of(workspace, self.confiner.as_deref()).await
    }

    /// For reading one in which a run may be at work. A linked worktree is converted only after its run.
    async fn repo_in_use<'a>(&self, workspace: &'a Workspace) -> Result<Repo<'a>> {
        match self.repo(workspace).await? {
            repo if repo.is_there() => Ok(repo),
            repo if Linked::find(&repo).is_some_and(|linked| linked.is_in_force(&repo)) => Ok(repo.unconfined()),
            _ => Err(format!("the worktree {} is not there", workspace.path.display())),
        }
    }
}

/// The name by which the clone has the session's latest commit, while that is not its branch.
fn pin_name(workspace: &Workspace) -> String {
    Pin::Branch.of(&workspace.folder_name()).replacen("refs/", "", 1)
}

/// Git fails rather than waits when two commands update one ref or the config, so they take turns in each clone.
async fn turn_in(clone: &Path) -> OwnedMutexGuard<()> {
    static TURNS: Mutex<Option<HashMap<PathBuf, Arc<Mutex<()>>>>> = Mutex::const_new(None);
    let turn = TURNS.lock().await.get_or_insert_default().entry(clone.into()).or_default().clone();
    turn.lock_owned().await
}

#[async_trait]
impl Worktrees for GitWorktrees {
    async fn locate(&self, repo: &str, repository: &Repository) -> Result<(PathBuf, String), Setback> {
        let _turn = turn_in(&self.repo_home.join(repo.to_lowercase())).await;
        let clone = clones::find_or_make(&self.repo_home, self.preferred.as_deref(), repo, repository).await?;
        let default_branch = match &repository.default_branch {
            Some(branch) => branch.clone(),
            None => clones::default_branch(&clone).await?,
        };
        Ok((clone, default_branch))
    }

    async fn default_commit(&self, repo: &str, repository: &Repository) -> Result<(PathBuf, String), Setback> {
        let (clone, branch) = self.locate(repo, repository).await?;
        let _turn = turn_in(&clone).await;
        default_branch::commit(&clone, &branch, repository.clone_url.is_some()).await.map(|commit| (clone, commit))
    }

    async fn read_file(&self, clone: &Path, commit: &str, path: &str) -> Result<Option<String>> {
        default_branch::read(clone, commit, path).await
    }

    async fn place(&self, wanted: Workspace) -> Result<Workspace, Setback> {
        place::place(wanted, &self.scouts).await
    }

    async fn relocate(&self, wanted: Workspace) -> Result<Workspace, Setback> {
        place::in_free_folder(wanted).await
    }

    async fn prepare(
        &self,
        workspace: &Workspace,
        repository: &Repository,
        session: &SessionId,
        head: Option<ReportedHead<'_>>,
    ) -> Result<Prepared, Setback> {
        let scouted = self.scouts.take(&workspace.path);
        self.repo(workspace).await?.prepare(repository, session, head, scouted).await
    }

    async fn lend(&self, workspace: &Workspace, to: Borrower) -> Result<Loan> {
        let repo = self.repo(workspace).await?;
        if !repo.is_there() {
            return Err(format!("{} is not there", workspace.path.display()));
        }
        if to == Borrower::Run {
            repo.record.set(Mark::Untouched, false)?;
        }
        repo.hand_over().await
    }

    async fn reclaim(&self, workspace: &Workspace) -> Result<Vec<String>> {
        if !workspace.path.exists() {
            return Ok(Vec::new());
        }
        let repo = self.repo(workspace).await?;
        let create::Found::Worktree = repo.examine().await? else { return Ok(Vec::new()) };
        let showing = async {
            let Some(tip) = repo.pin().await? else { return Ok(Shown::AsBranch) };
            // The daemon may have pushed for it.
            repo.copy_refs(&repo.files()?, &[]).await?;
            repo.keep_submodule_commits().await?;
            refs::show(workspace, &tip).await
        };
        let (branch, pin) = (workspace.branch().unwrap_or_default(), pin_name(workspace));
        // It is safe by now, and a person who takes it over may be the one to mend it.
        Ok(match showing.await {
            Ok(Shown::AsBranch) => Vec::new(),
            Ok(Shown::InUse) => vec![format!("{branch} is checked out in the clone, so the new commits are at {pin}")],
            Ok(Shown::Moved(_)) => {
                vec![format!("{branch} was moved in the clone, so the agent's commits are at {pin}")]
            }
            Err(failure) => vec![format!("its commits could not be copied to the clone: {failure}")],
        })
    }

    async fn show_branch(&self, workspace: &Workspace) -> Result<String> {
        let branch = workspace.branch().unwrap_or_default();
        if !workspace.path.exists() {
            return Ok(branch.into());
        }
        let tip = self.repo_in_use(workspace).await?.pin().await?;
        match refs::show(workspace, &tip.ok_or(format!("the worktree has no branch `{branch}`"))?).await? {
            Shown::AsBranch => Ok(branch.into()),
            Shown::InUse => Ok(pin_name(workspace)),
            Shown::Moved(theirs) => {
                Err(format!("someone has committed to {branch} in the clone; run `git merge {theirs}` first"))
            }
        }
    }

    async fn finished_work(&self, workspace: &Workspace) -> Result<String> {
        self.repo_in_use(workspace).await?.finished_work().await
    }

    async fn push(&self, workspace: &Workspace, push: &Push) -> Result<()> {
        self.repo_in_use(workspace).await?.push(push).await
    }

    async fn visited(&self, workspace: &Workspace, since: &str) -> Result<Option<Vec<String>>> {
        let mut commits = Pin::Head.history(workspace).await?;
        if commits.is_empty() && workspace.path.join(".git").is_file() {
            let reflog = ["log", "--walk-reflogs", "--max-count=200", "--format=%H", "HEAD", "--"];
            commits = self.repo_in_use(workspace).await?.git(reflog).text().await?.lines().map(String::from).collect();
        }
        let has_any = !commits.is_empty();
        Ok(has_any.then(|| commits.into_iter().take_while(|commit| commit != since).collect()))
    }

    async fn unmerged_head(&self, workspace: &Workspace, last_head: Option<&str>) -> Result<Option<String>> {
        self.reviews.unmerged_head(workspace, last_head).await
    }

    async fn server_tip(&self, workspace: &Workspace, branch: &str) -> Result<Option<String>> {
        conflict::server_tip(&workspace.clone, branch).await
    }

    async fn conflict(&self, workspace: &Workspace, base: &str, head: &str) -> Result<Option<Conflict>> {
        let _turn = turn_in(&workspace.clone).await;
        conflict::between(&workspace.clone, base, head).await
    }

    async fn copy_ignored(&self, workspace: &Workspace, files: &[String]) -> Result<Vec<String>> {
        if files.is_empty() { Ok(Vec::new()) } else { self.repo(workspace).await?.copy_ignored(files).await }
    }

    async fn check_out_base(
        &self,
        beside: &Workspace,
        repository: &Repository,
    ) -> Result<(Workspace, String), Setback> {
        let (clone, scratch) = (&beside.clone, scratch::beside(beside));
        let planned = if let Start::Branch(base) = &beside.start { Some(base) } else { None };
        let branch = match planned.filter(|base| beside.push_to() != Some(base)).or(repository.default_branch.as_ref())
        {
            Some(branch) => branch.clone(),
            None => clones::default_branch(clone).await?,
        };
        let turn = turn_in(clone).await;
        let commit = default_branch::commit(clone, &branch, beside.local_review().is_none()).await?;
        drop(turn);
        scratch::discard(&scratch).await?;
        if scratch.path.symlink_metadata().is_ok() {
            return Err(place::in_the_way(&scratch.path).into());
        }
        self.repo(&scratch).await?.fill(&commit).await?;
        Ok((scratch, commit))
    }

    async fn discard(&self, scratch: &Workspace) -> Result<()> {
        scratch::discard(scratch).await
    }

    async fn delete_rescue(&self, rescue: &Rescue) -> Result<()> {
        let _turn = turn_in(&rescue.clone).await;
        rescue::delete(rescue).await
    }

    async fn remove(&self, workspace: &Workspace, session: &SessionId) -> Result<Vec<Rescue>> {
        if !workspace.clone.exists() && !workspace.path.exists() {
            return Ok(Vec::new());
        }
        scratch::discard(&scratch::beside(workspace)).await?;
        self.repo(workspace).await?.remove(session).await
    }
}
