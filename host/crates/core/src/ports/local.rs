//! This machine's clock, git and processes. Errors are messages for the operator that name the next step.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use super::Repository;
use crate::{
    CommandOutcome, Fault, HookCall, Launch, MergeConflict, PushRequest, QueuedNotification, Rescue, RunEnd, RunId,
    SessionId, Spend, Timestamp, Workspace, WorktreeAccess,
};

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
}

/// What [`Worktrees::prepare`] did, and what the agent must be told.
#[derive(Debug, Default)]
pub struct PreparedWorktree {
    /// True if the worktree's folder was made just now.
    pub is_new: bool,
    /// How the worktree was moved to other people's commits. The next preparation will not report these again.
    pub updates: Vec<String>,
    /// What the agent still has to do about other people's commits.
    pub instructions: Vec<String>,
    /// What was saved because mending the worktree or following a force-push would have lost it.
    pub rescues: Vec<Rescue>,
}

/// The commit that an agent hands in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckedHead {
    pub commit: String,
    /// False if the branch or the pull request that the worktree started from already has the commit.
    pub has_own_commits: bool,
    /// False if the commits undo each other, or the start already has them.
    pub has_changes: bool,
    /// The commit at which the session's branch was last seen on the server.
    pub pushed: Option<String>,
}

impl CheckedHead {
    pub fn needs_push(&self) -> bool {
        self.pushed.as_ref().map_or(self.has_own_commits, |pushed| *pushed != self.commit)
    }

    /// Fails if a new pull request would be empty. A workspace that continues a branch starts from its own commits.
    pub fn require_own_commits(&self, workspace: &Workspace) -> Result<()> {
        let is_continued = workspace.push_to().is_some() && workspace.base() == workspace.push_to();
        anyhow::ensure!(
            self.has_own_commits || is_continued,
            "the session's branch has no commits of its own; commit the work first"
        );
        anyhow::ensure!(
            self.has_changes || is_continued,
            "your commits together change no file; if nothing needs to change, say why in a comment"
        );
        Ok(())
    }
}

/// A pull request's head commit as its source last reported it. The ref that git serves may lag behind.
#[derive(Clone, Copy, Debug)]
pub enum ExpectedHead<'a> {
    AtLeast(&'a str),
    /// The preparation fails if the head has moved on from this approved commit.
    Exactly(&'a str),
}

/// Whose code a worktree is lent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorktreeBorrower {
    Hook,
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScratchPurpose {
    Verify,
    /// The checkout has no settings for agents, since the author could have written them.
    Review,
}

/// How a workspace hook ended.
#[derive(Debug, Default)]
pub struct HookOutcome {
    /// Why the hook failed, or `None` if it succeeded.
    pub failure: Option<String>,
    /// The hosts that the sandbox's proxy refused to the hook.
    pub refused_hosts: Vec<String>,
}

impl HookOutcome {
    pub fn failed(error: anyhow::Error) -> HookOutcome {
        HookOutcome { failure: Some(format!("{error:#}")), refused_hosts: Vec::new() }
    }
}

/// All git work on clones and sessions' worktrees. Every method is safe to repeat after a crash.
#[async_trait]
pub trait Worktrees: Send + Sync {
    /// Returns the path of the repository's clone, which is made if need be, and the name of its default branch.
    async fn find_or_clone(&self, repo: &str, repository: &Repository) -> Result<(PathBuf, String), Fault>;
    /// Returns the clone's path too, and the commit that the default branch is at on the server now.
    async fn default_branch_commit(&self, repo: &str, repository: &Repository) -> Result<(PathBuf, String), Fault>;
    /// The text of a file in a commit of the clone, or `None` if the commit has no such file.
    async fn read_file(&self, clone: &Path, commit: &str, path: &str) -> Result<Option<String>>;

    /// Checks the names in `wanted`, whose path is only a folder's name, and picks a free branch. Creates nothing.
    async fn choose_workspace(&self, wanted: Workspace) -> Result<Workspace, Fault>;
    /// Like `choose_workspace`, for a workspace that comes from another machine and keeps its branch.
    async fn choose_folder(&self, wanted: Workspace) -> Result<Workspace, Fault>;
    /// Whether there is still a clone at the workspace's path for it. This runs no git.
    fn has_clone(&self, workspace: &Workspace) -> bool;
    /// Where a new clone of `repo` would be made.
    fn folder_for_clone(&self, repo: &str) -> PathBuf;
    /// The workspace as it now is, if its clone has been replaced by one elsewhere. Makes and moves nothing.
    async fn relocate(
        &self,
        workspace: &Workspace,
        repo: &str,
        repository: &Repository,
    ) -> Result<Option<Workspace>, Fault>;
    /// Makes or mends the worktree, brings it up to date, and checks that an agent could commit and push in it.
    async fn prepare(
        &self,
        workspace: &Workspace,
        repository: &Repository,
        session: &SessionId,
        head: Option<ExpectedHead<'_>>,
    ) -> Result<PreparedWorktree, Fault>;
    /// Readies a prepared worktree for an agent's code: `git fetch`, `git push` and signing then go to the daemon.
    async fn lend(&self, workspace: &Workspace, to: WorktreeBorrower) -> Result<WorktreeAccess>;
    /// Makes the worktree safe for a person's git, and copies its branch to the clone. None of the agent's processes
    /// may be left. Returns remarks for the timeline.
    async fn reclaim(&self, workspace: &Workspace) -> Result<Vec<String>>;
    /// Copies the session's branch to the clone, also during a run. Returns the ref at which the clone has its tip.
    async fn sync_branch_to_clone(&self, workspace: &Workspace) -> Result<String>;
    /// The worktree's head, which the session's branch is then at. Fails if a fresh clone of it would lack something.
    async fn check_head(&self, workspace: &Workspace) -> Result<CheckedHead>;
    /// Pushes a commit of the worktree from the clone, with the operator's credentials.
    async fn push(&self, workspace: &Workspace, push: &PushRequest) -> Result<()>;
    /// The commits that the worktree has been at since it was last at `since`, newest first. `None` with no worktree.
    async fn head_history(&self, workspace: &Workspace, since: &str) -> Result<Option<Vec<String>>>;
    /// The tip of the session's branch, unless the base branch in the clone already has all of its changes.
    /// `last_head` stands in for a branch that was deleted.
    async fn unmerged_head(&self, workspace: &Workspace, last_head: Option<&str>) -> Result<Option<String>>;
    /// Some text that changes when a branch of the clone moves. It is cheap enough to ask for every few seconds.
    async fn branch_stamp(&self, clone: &Path, branch: &str) -> Result<String>;
    /// The commit that a branch is at on the server now, if the branch exists.
    async fn remote_tip(&self, workspace: &Workspace, branch: &str) -> Result<Option<String>>;
    /// Whether the two branches conflict as they are on the server now. The worktree is not touched.
    async fn find_conflict(&self, workspace: &Workspace, base: &str, head: &str) -> Result<Option<MergeConflict>>;
    /// Copies git-ignored files from the clone, where the worktree lacks them. Returns why any were left out.
    async fn copy_ignored(&self, workspace: &Workspace, files: &[String]) -> Result<Vec<String>>;

    /// Makes a scratch checkout of the base branch, or else of the default one. Returns the checkout and its commit.
    async fn check_out_base(&self, of: &Workspace, repository: &Repository) -> Result<(Workspace, String), Fault>;
    /// Makes a scratch checkout of a commit that the clone has. A worktree has one scratch checkout at a time.
    async fn check_out_commit(&self, of: &Workspace, commit: &str, purpose: ScratchPurpose)
    -> Result<Workspace, Fault>;
    /// Removes the worktree's scratch checkout, if it has one, and rescues nothing.
    async fn remove_scratch(&self, of: &Workspace) -> Result<()>;
    /// The last commit that `commit` shares with what the worktree started from.
    async fn fork_point(&self, workspace: &Workspace, commit: &str) -> Result<Option<String>>;
    /// What `commit` changes since its fork point, as a summary and a patch.
    async fn diff(&self, workspace: &Workspace, commit: &str) -> Result<String>;
    /// A file of the default branch, which no agent can change. Call it after `prepare`, whose fetch it relies on.
    async fn read_team_file(
        &self,
        workspace: &Workspace,
        repository: &Repository,
        path: &str,
    ) -> Result<Option<String>>;
    /// Writes a file into a worktree that no agent has.
    async fn write_file(&self, workspace: &Workspace, path: &str, content: Vec<u8>) -> Result<()>;

    /// Saves what is uncommitted or unpushed, and only then removes the worktree, its branch and its scratch checkout.
    async fn remove(&self, workspace: &Workspace, session: &SessionId) -> Result<Vec<Rescue>>;
    /// Deletes a rescue's ref or folder.
    async fn delete_rescue(&self, rescue: &Rescue) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunState {
    Alive,
    /// None of the run's processes is left, and none can start any more.
    Ended(RunEnd, Spend),
}

/// Starts, watches and stops the processes of agents and workspace hooks.
#[async_trait]
pub trait Runner: Send + Sync {
    /// Starts a run, and returns once the agent's process exists. `secrets` are masked in the run's log.
    async fn start(&self, launch: Launch, secrets: Vec<String>) -> Result<()>;
    /// Says whether the run is alive, and ends what a killed shim left behind. Never call it during the run's `start`.
    async fn check(&self, run: &RunId) -> Result<RunState>;
    /// Fails if the disk of the home folder, or the one that `folder` is or would be on, takes no more.
    async fn check_disks(&self, folder: Option<&Path>) -> Result<(), Fault>;
    /// Asks the run to stop, without waiting.
    async fn stop(&self, run: &RunId) -> Result<()>;
    /// Asks all of a session's runs to stop, when it is not known which one is alive.
    async fn stop_session(&self, session: &SessionId) -> Result<()>;
    /// Deletes a session's run folders and its private home folder. All of its runs must have ended.
    async fn purge_session(&self, session: &SessionId, run_count: u32) -> Result<()>;
    /// Empties the shared package caches that are old. No run and no hook may be at work.
    fn expire_caches(&self) -> Result<()>;
    /// Lets this machine's runs go on for `life` from `from`. Returns the lease's term, which is new after a lapse.
    async fn extend_lease(&self, from: Timestamp, life: Duration) -> Result<Timestamp>;

    /// Runs `notifyCommand` to its end. `secrets` are masked in what it is told, and in the failure.
    async fn notify(&self, command: &[String], queued: &QueuedNotification, secrets: &[String]) -> Result<()>;
    /// Runs a workspace hook to its end. `secrets` are masked in the failure.
    async fn run_hook(&self, call: HookCall, access: WorktreeAccess, secrets: Vec<String>) -> HookOutcome;
    /// Runs the calls of `verify` with a new home folder, up to the first that fails. An error is no failure of theirs.
    async fn run_verify(
        &self,
        calls: Vec<HookCall>,
        access: WorktreeAccess,
        secrets: Vec<String>,
    ) -> Result<CommandOutcome>;
    /// Stops the session's confined hook, if one has outlived the daemon that started it.
    async fn stop_orphaned_hook(&self, session: &SessionId) -> Result<()>;
    /// The hosts that `afterCreate` has opened for the repository. `None` until it has succeeded with empty caches.
    fn learnt_hosts(&self, workspace: &Workspace) -> Option<Vec<String>>;
    /// Runs `afterCreate` in a scratch checkout of `commit`, once for each commit, and opens the hosts that it uses.
    async fn learn_hosts(
        &self,
        call: HookCall,
        access: WorktreeAccess,
        commit: &str,
        secrets: Vec<String>,
    ) -> Result<()>;
}
