//! Clones, worktrees and rescue refs, made with the `git` program so that the user's credentials and settings apply.

mod clones;
mod conflict;
mod copy;
mod default_branch;
mod fetch;
mod follow;
mod git;
mod place;
mod prepare;
mod push;
mod remove;
mod rescue;
mod review;
mod scout;
mod submodules;
mod tree;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
pub use clones::{Checkout, Remote, cloned_under, enclosing_checkout};
use copilotd_core::ports::{Prepared, ReportedHead, Repository, Setback, Worktrees};
use copilotd_core::{Conflict, Rescue, SessionId, Workspace};
pub use git::{check_git, check_identity};
pub use place::{clone_of, worktrees_folder};
pub use push::{check_committed, check_ready_for_review};
pub use rescue::restore;
use tokio::sync::{Mutex, OwnedMutexGuard};

type Result<T, E = String> = std::result::Result<T, E>;

pub struct GitWorktrees {
    repo_home: PathBuf,
    /// A clone outside `repo_home` to consider first.
    preferred: Option<PathBuf>,
    reviews: review::Reviews,
    scouts: scout::Scouts,
}

impl GitWorktrees {
    pub fn new(repo_home: PathBuf, preferred: Option<PathBuf>) -> GitWorktrees {
        GitWorktrees { repo_home, preferred, reviews: Default::default(), scouts: Default::default() }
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
        let _turn = turn_in(&workspace.clone).await;
        prepare::prepare(workspace, repository, session, head, self.scouts.take(&workspace.path)).await
    }

    async fn visited(&self, workspace: &Workspace, since: &str) -> Result<Option<Vec<String>>> {
        follow::visited(&workspace.path, since).await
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
        copy::ignored(workspace, files).await
    }

    async fn delete_rescue(&self, rescue: &Rescue) -> Result<()> {
        let _turn = turn_in(&rescue.clone).await;
        rescue::delete(rescue).await
    }

    async fn remove(&self, workspace: &Workspace, session: &SessionId) -> Result<Vec<Rescue>> {
        let _turn = turn_in(&workspace.clone).await;
        remove::remove(workspace, session).await
    }
}
