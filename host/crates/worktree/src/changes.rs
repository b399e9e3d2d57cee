//! What a commit changes, read in the clone, and what a worktree has changed so far.

use anyhow::{Context, Result};
use copilotd_core::{BranchMode, StartPoint, Workspace};

use crate::GitWorktrees;
use crate::fetch::head_ref;
use crate::git::{commit_of, git, local_ref, remote_ref};
use crate::repo::checked_id;

/// A worktree's work since it left its base, committed or not.
pub struct WorkSoFar {
    pub patch: String,
    pub untracked: Vec<String>,
    /// The latest ones, oldest first.
    pub commits: Vec<CommitSummary>,
}

pub struct CommitSummary {
    pub id: String,
    pub author: String,
    pub subject: String,
}

impl GitWorktrees {
    /// A run may be at work, so this takes no lock in the worktree.
    pub async fn work_so_far(&self, workspace: &Workspace) -> Result<WorkSoFar> {
        let repo = self.repo_in_use(workspace).await?;
        let start = start_commit(workspace).await?.context("the branch that the work started from is gone")?;
        let from = checked_id(&repo.git(["merge-base", &start, "HEAD"]).answer().await?.unwrap_or(start))?;
        let patch = repo.git(["diff-index", "--find-renames", "--patch", &from, "--"]).text().await?;
        let listing = repo.git(["ls-files", "--others", "--exclude-standard", "-z"]).text().await?;
        let log = ["log", "--reverse", "--max-count=200", "--no-show-signature", "--format=%H%x00%an%x00%s"];
        let log = repo.git(log).args([&format!("{from}..HEAD"), "--"]).text().await?;
        let commits = log.lines().filter_map(|line| {
            let mut fields = line.split('\0').map(String::from);
            Some(CommitSummary { id: fields.next()?, author: fields.next()?, subject: fields.next()? })
        });
        Ok(WorkSoFar {
            commits: commits.collect(),
            patch,
            untracked: listing.split_terminator('\0').map(String::from).collect(),
        })
    }
}

/// The commit that the worktree's start is at now, as far as the clone knows.
pub async fn start_commit(workspace: &Workspace) -> Result<Option<String>> {
    let start = match (&workspace.start, &workspace.work) {
        (StartPoint::PullRequestHead(_), _) => head_ref(workspace),
        (StartPoint::DefaultBranch(base) | StartPoint::Branch(base), BranchMode::Local { .. }) => local_ref(base),
        (StartPoint::DefaultBranch(base) | StartPoint::Branch(base), _) => remote_ref(base),
    };
    commit_of(&workspace.clone, &start).await
}

/// The tip of the base branch, or of the default branch if the agent pushes to its base or has none.
pub async fn protected_commit(workspace: &Workspace) -> Result<Option<String>> {
    match workspace.base().filter(|base| workspace.push_to() != Some(base)) {
        Some(_) => start_commit(workspace).await,
        None => commit_of(&workspace.clone, &remote_ref("HEAD")).await,
    }
}

/// A shallow clone may lack the commit that they share, and the start stands in for it.
pub async fn fork_point(workspace: &Workspace, commit: &str) -> Result<Option<String>> {
    let Some(start) = start_commit(workspace).await? else { return Ok(None) };
    Ok(git(&workspace.clone, ["merge-base", &start, commit]).answer().await?.or(Some(start)))
}

/// `diff-tree` runs no program that a setting or an attribute names.
pub async fn diff(workspace: &Workspace, commit: &str) -> Result<String> {
    let from = fork_point(workspace, commit).await?.context("the branch that the work started from is gone")?;
    git(&workspace.clone, ["diff-tree", "-r", "--find-renames", "--stat", "--patch", &from, commit]).text().await
}
