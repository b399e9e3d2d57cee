//! Where a session's work is done.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text::same_name;
use crate::{Attachment, PullRequest, Timestamp, WorkspaceHook};

/// Whether a session has a worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checkout {
    #[default]
    None,
    /// Stored before the worktree is made, so that no crash can leak a worktree.
    InUse(Workspace),
    /// To be rescued and removed. Nothing launches until that is done.
    Discarded { workspace: Workspace, reuse_branch: bool },
    /// Off the disk. If the session starts again, it continues on this branch.
    Removed(Workspace),
    /// On a machine that no longer has the session. Its next run continues from what was pushed.
    Elsewhere(Workspace),
}

/// What has happened in the worktree that is on disk. Its removal replaces this with the default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorktreeState {
    /// True once the hook `afterCreate` has succeeded.
    pub is_set_up: bool,
    /// True if an agent's code may have run there since the daemon last reclaimed the worktree.
    pub is_lent: bool,
    /// For the next prompt: how the worktree was moved to other people's commits since the agent last signalled.
    pub news: Vec<String>,
    pub owed_hooks: Vec<WorkspaceHook>,
    pub attachments: Vec<Attachment>,
}

/// Where a session's worktree is, and on which branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    pub clone: PathBuf,
    pub path: PathBuf,
    pub start: StartPoint,
    pub work: BranchMode,
    /// True if the files come from a fork, so that nothing in them may configure git or the agent.
    #[serde(rename = "is_foreign")]
    pub is_from_fork: bool,
    /// Where the branch is pushed, in place of `origin`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_fork: Option<Box<Fork>>,
}

/// A fork that belongs to the daemon's account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fork {
    pub repo: String,
    pub clone_url: String,
}

/// The commit that a worktree begins at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartPoint {
    /// The default branch, by its name at the time of planning. The forge's present default branch takes its place.
    DefaultBranch(String),
    Branch(String),
    /// The pull request's head, by its ref on `origin`. The checkout follows that ref.
    PullRequestHead(String),
}

/// The branch that an agent commits to, and where that branch goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BranchMode {
    /// The branch is reviewed in the clone, and never pushed.
    Local { branch: String },
    /// `push_to` is the branch on the server that `git push` updates.
    Pushed { branch: String, push_to: String },
    /// Detached, and unable to push.
    ReadOnly,
}

/// What keeps the uncommitted and unpushed work of a removed or damaged worktree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rescue {
    pub clone: PathBuf,
    /// The ref's name, or the folder's path.
    pub reference: String,
    #[serde(default)]
    pub kind: RescueKind,
    /// The room that only this rescue needs.
    #[serde(default)]
    pub bytes: u64,
    /// Set when `step` adds the rescue to the session.
    pub saved_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RescueKind {
    #[default]
    Ref,
    /// For what is too large for the clone, or too damaged for git to read.
    Folder,
}

/// What a sandbox needs of the clone, while a run or a hook has the worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorktreeAccess {
    /// The objects that the worktree borrows.
    pub readable: Vec<PathBuf>,
    /// The operator's git settings that hold no secret.
    pub git_config: PathBuf,
    /// True for a fresh checkout of the base branch, in which no agent has been.
    pub is_fresh_base: bool,
}

impl Rescue {
    pub const REFS: &str = "refs/copilotd/rescue/";

    /// The ref or the folder, with its size from a megabyte on.
    pub fn description(&self) -> String {
        let kind = if self.kind == RescueKind::Folder { "the folder " } else { "" };
        let size = Some(self.bytes / 1_000_000).filter(|size| *size > 0).map(|size| format!(" ({size} MB)"));
        format!("{kind}{}{}", self.reference, size.unwrap_or_default())
    }
}

impl Checkout {
    pub fn workspace(&self) -> Option<&Workspace> {
        match self {
            Checkout::Removed(workspace) | Checkout::Elsewhere(workspace) => Some(workspace),
            _ => self.on_disk(),
        }
    }

    pub fn push_to(&self) -> Option<&str> {
        self.workspace()?.push_to()
    }

    pub fn is_head_of(&self, pull: &PullRequest) -> bool {
        self.workspace().is_some_and(|workspace| workspace.is_head_of(pull))
    }

    pub fn own_fork(&self) -> Option<&Fork> {
        self.workspace()?.own_fork.as_deref()
    }

    pub fn on_disk(&self) -> Option<&Workspace> {
        match self {
            Checkout::InUse(workspace) | Checkout::Discarded { workspace, .. } => Some(workspace),
            Checkout::None | Checkout::Removed(_) | Checkout::Elsewhere(_) => None,
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.on_disk().map(|workspace| workspace.path.as_path())
    }
}

impl Workspace {
    /// The last part of the path, also of a path from another operating system.
    pub fn folder_name(&self) -> String {
        self.path.to_string_lossy().rsplit(['/', '\\']).next().unwrap_or_default().into()
    }

    pub fn branch(&self) -> Option<&str> {
        match &self.work {
            BranchMode::Local { branch } | BranchMode::Pushed { branch, .. } => Some(branch),
            BranchMode::ReadOnly => None,
        }
    }

    pub fn push_to(&self) -> Option<&str> {
        match &self.work {
            BranchMode::Pushed { push_to, .. } => Some(push_to),
            BranchMode::Local { .. } | BranchMode::ReadOnly => None,
        }
    }

    /// Whether the pull request is from the branch that this worktree pushes to.
    pub fn is_head_of(&self, pull: &PullRequest) -> bool {
        let branch = match &self.own_fork {
            Some(own) => pull.in_fork.as_ref().filter(|(fork, _)| same_name(fork, &own.repo)).map(|(_, branch)| branch),
            None => pull.branch.as_ref(),
        };
        branch.is_some_and(|branch| self.push_to() == Some(branch))
    }

    /// The branch that the worktree started from.
    pub fn base(&self) -> Option<&str> {
        match &self.start {
            StartPoint::DefaultBranch(name) | StartPoint::Branch(name) => Some(name),
            StartPoint::PullRequestHead(_) => None,
        }
    }

    /// The branch and the base to merge it into, where the review happens in the clone.
    pub fn local_review(&self) -> Option<(&str, &str)> {
        self.branch().zip(self.base()).filter(|_| self.push_to().is_none())
    }
}
