//! This machine: its clock, git and processes. Errors are messages for the operator that name the next step.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;

use super::Repository;
use crate::{Conflict, HookCall, Launch, Loan, Push, Rescue, RunEnd, RunId, SessionId, Spend, Timestamp, Workspace};

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
}

#[derive(Debug, Default)]
pub struct Prepared {
    /// Its folder was made just now.
    pub is_new: bool,
    /// How it was moved to other people's commits. The next preparation cannot tell that again.
    pub news: Vec<String>,
    /// What is left for the agent to do about their commits.
    pub notes: Vec<String>,
    /// Where following a force-push would have lost commits.
    pub rescues: Vec<Rescue>,
}

/// Why a worktree could not be made ready.
#[derive(Debug)]
pub enum Setback {
    /// The server could not be reached, or refused. That may pass by itself, so it spends no retry.
    Remote(String),
    Local(String),
}

impl From<Setback> for String {
    fn from(setback: Setback) -> String {
        let (Setback::Remote(detail) | Setback::Local(detail)) = setback;
        detail
    }
}

impl From<String> for Setback {
    fn from(detail: String) -> Setback {
        Setback::Local(detail)
    }
}

/// A pull request's head as its source last reported it. The ref that git serves for it may lag behind.
#[derive(Clone, Copy, Debug)]
pub enum ReportedHead<'a> {
    AtLeast(&'a str),
    /// Nothing is taken in if the head has moved on from this approved commit.
    Exactly(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Borrower {
    Hook,
    Run,
}

#[derive(Debug, Default)]
pub struct HookEnd {
    pub failure: Option<String>,
    pub refused_hosts: Vec<String>,
}

impl HookEnd {
    pub fn failed(why: String) -> HookEnd {
        HookEnd { failure: Some(why), refused_hosts: Vec::new() }
    }
}

/// Every method is safe to repeat after a crash.
#[async_trait]
pub trait Worktrees: Send + Sync {
    /// Finds the clone, or makes it. Returns it with its default branch.
    async fn locate(&self, repo: &str, repository: &Repository) -> Result<(PathBuf, String), Setback>;
    /// Likewise, but with the commit that the default branch is at on the server now.
    async fn default_commit(&self, repo: &str, repository: &Repository) -> Result<(PathBuf, String), Setback>;

    async fn read_file(&self, clone: &Path, commit: &str, path: &str) -> Result<Option<String>, String>;

    /// Checks the names in `wanted`, whose path is only a folder's name, and picks ones that are free. Creates nothing.
    async fn place(&self, wanted: Workspace) -> Result<Workspace, Setback>;
    /// Likewise for one that another machine had, which keeps its branch.
    async fn relocate(&self, wanted: Workspace) -> Result<Workspace, Setback>;
    /// Makes the worktree or brings it up to date, and checks that an agent could commit and push in it.
    async fn prepare(
        &self,
        workspace: &Workspace,
        repository: &Repository,
        session: &SessionId,
        head: Option<ReportedHead<'_>>,
    ) -> Result<Prepared, Setback>;
    /// Readies a prepared worktree for an agent's code: its `git fetch`, `git push` and signing then go to the daemon.
    async fn lend(&self, workspace: &Workspace, to: Borrower) -> Result<Loan, String>;
    /// Once no agent's code is left in it, makes it safe for a person's git, and shows its branch in the clone.
    /// Returns remarks for the timeline.
    async fn reclaim(&self, workspace: &Workspace) -> Result<Vec<String>, String>;
    /// Shows its branch in the clone, also during a run. Returns the name by which the clone has that commit.
    async fn show_branch(&self, workspace: &Workspace) -> Result<String, String>;
    /// The tip of its branch, unless a pull request of that would be empty or lack part of the work.
    async fn finished_work(&self, workspace: &Workspace) -> Result<String, String>;
    /// With the operator's credentials, from the clone.
    async fn push(&self, workspace: &Workspace, push: &Push) -> Result<(), String>;
    /// The commits that the worktree has been at since it was last at `since`, newest first. `None` if it is not there.
    async fn visited(&self, workspace: &Workspace, since: &str) -> Result<Option<Vec<String>>, String>;
    /// The tip of the branch, unless the base branch in the clone already has all of its changes.
    /// `last_head` stands in for a branch that was deleted.
    async fn unmerged_head(&self, workspace: &Workspace, last_head: Option<&str>) -> Result<Option<String>, String>;
    /// The commit that a branch is at on the server now, if it exists.
    async fn server_tip(&self, workspace: &Workspace, branch: &str) -> Result<Option<String>, String>;

    /// Whether the two branches conflict as they are on the server now. The worktree is not touched.
    async fn conflict(&self, workspace: &Workspace, base: &str, head: &str) -> Result<Option<Conflict>, String>;

    /// From the clone, those that the worktree lacks. Returns why any were left out.
    async fn copy_ignored(&self, workspace: &Workspace, files: &[String]) -> Result<Vec<String>, String>;

    /// Makes a throwaway checkout of the base branch, or else of the default one. Returns it with its commit.
    async fn check_out_base(&self, beside: &Workspace, repository: &Repository)
    -> Result<(Workspace, String), Setback>;
    /// Removes such a checkout, and rescues nothing.
    async fn discard(&self, scratch: &Workspace) -> Result<(), String>;

    async fn delete_rescue(&self, rescue: &Rescue) -> Result<(), String>;

    /// Saves what is uncommitted or unpushed, and only then removes the worktree and its branch.
    async fn remove(&self, workspace: &Workspace, session: &SessionId) -> Result<Vec<Rescue>, String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunState {
    Alive,
    /// No process is left, and none can start any more.
    Ended(RunEnd, Spend),
}

#[async_trait]
pub trait Runner: Send + Sync {
    /// Returns once the agent's process exists. `secrets` are kept out of its log.
    async fn start(&self, launch: Launch, secrets: Vec<String>) -> Result<(), String>;
    /// Also ends what a killed shim left behind. Not to be called while `start` is at work on the same run.
    async fn check(&self, run: &RunId) -> Result<RunState, String>;
    /// Asks the run to stop, without waiting.
    async fn stop(&self, run: &RunId) -> Result<(), String>;
    /// Deletes the folders of a session's runs, which have ended, and its private home.
    async fn purge_session(&self, session: &SessionId, run_count: u32) -> Result<(), String>;
    /// Lets the runs of the present term go on for `life` from `from`. Returns the term, which is a new one if the lease
    /// had run out.
    async fn extend_lease(&self, from: Timestamp, life: Duration) -> Result<Timestamp, String>;

    /// Returns once the command has ended. `secrets` are kept out of the error.
    async fn run_hook(&self, call: HookCall, loan: Loan, secrets: Vec<String>) -> HookEnd;
    /// Ends a confined hook that has outlived the daemon which started it.
    async fn end_hook(&self, session: &SessionId) -> Result<(), String>;
    /// Those that `afterCreate` has opened for this workspace's repository. `None` until it has succeeded with empty caches.
    fn learnt_hosts(&self, workspace: &Workspace) -> Option<Vec<String>>;
    /// Runs `afterCreate` in a throwaway checkout of `commit`, unless that has been done, and opens the hosts that it uses.
    async fn learn_hosts(&self, call: HookCall, loan: Loan, commit: &str, secrets: Vec<String>) -> Result<(), String>;
}
