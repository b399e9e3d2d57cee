//! Where a session's work is done. These are stored with the session.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checkout {
    None,
    /// Stored before the worktree is made, so that no crash can leak one.
    InUse(Workspace),
    /// To be rescued and removed. Nothing launches until that is done.
    Discarded {
        workspace: Workspace,
        reuse_branch: bool,
    },
    /// Off the disk. If the session starts again, it continues on this branch.
    Removed(Workspace),
    /// On a machine that no longer has the session. Its next run continues from what was pushed.
    Elsewhere(Workspace),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    pub clone: PathBuf,
    pub path: PathBuf,
    pub start: Start,
    pub work: Work,
    /// Its files come from a fork, so nothing in them may configure git or the agent.
    pub is_foreign: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    /// By the name that it had then. A forge's present default branch takes its place.
    DefaultBranch(String),
    Branch(String),
    /// By its ref on `origin`. The checkout follows it.
    PullRequestHead(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    /// The clone is all there is.
    Local { branch: String },
    /// `push_to` is the branch on `origin` that `git push` updates.
    Pushed { branch: String, push_to: String },
    /// Detached, and unable to push.
    ReadOnly,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rescue {
    pub clone: PathBuf,
    pub reference: String,
    /// Set when the session takes note of it.
    pub saved_at: Timestamp,
}

/// What a sandbox needs of the clone, while a run or a hook has the worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loan {
    /// The objects that the worktree borrows.
    pub readable: Vec<PathBuf>,
    /// The operator's git settings that hold no secret.
    pub git_config: PathBuf,
    /// It is a fresh checkout of its base branch, in which no agent has been.
    pub is_untouched: bool,
}

impl Rescue {
    pub const REFS: &str = "refs/copilotd/rescue/";
    /// In the timeline, between another machine's name and a reference that only its clone has.
    pub const SAVED_ELSEWHERE: &str = " has saved unpushed work as ";
}

impl Checkout {
    pub fn workspace(&self) -> Option<&Workspace> {
        match self {
            Checkout::Removed(workspace) | Checkout::Elsewhere(workspace) => Some(workspace),
            _ => self.on_disk(),
        }
    }

    pub fn on_disk(&self) -> Option<&Workspace> {
        match self {
            Checkout::InUse(workspace) | Checkout::Discarded { workspace, .. } => Some(workspace),
            Checkout::None | Checkout::Removed(_) | Checkout::Elsewhere(_) => None,
        }
    }
}

impl Workspace {
    /// Also of a path from another operating system.
    pub fn folder_name(&self) -> String {
        self.path.to_string_lossy().rsplit(['/', '\\']).next().unwrap_or_default().into()
    }

    pub fn branch(&self) -> Option<&str> {
        match &self.work {
            Work::Local { branch } | Work::Pushed { branch, .. } => Some(branch),
            Work::ReadOnly => None,
        }
    }

    pub fn push_to(&self) -> Option<&str> {
        match &self.work {
            Work::Pushed { push_to, .. } => Some(push_to),
            Work::Local { .. } | Work::ReadOnly => None,
        }
    }

    /// The branch that it started from.
    pub fn base(&self) -> Option<&str> {
        match &self.start {
            Start::DefaultBranch(name) | Start::Branch(name) => Some(name),
            Start::PullRequestHead(_) => None,
        }
    }

    /// Its branch and the one to merge that into, where a review happens in the clone.
    pub fn local_review(&self) -> Option<(&str, &str)> {
        self.branch().zip(self.base()).filter(|_| self.push_to().is_none())
    }
}
