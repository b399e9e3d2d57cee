//! What a commit changes, read in the clone.

use anyhow::{Context, Result};
use copilotd_core::{BranchMode, StartPoint, Workspace};

use crate::fetch::head_ref;
use crate::git::{commit_of, git, local_ref, remote_ref};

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
