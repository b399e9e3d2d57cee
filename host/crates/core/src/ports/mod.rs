//! What the daemon needs from the world. Other crates implement these traits, and a simulation can replace them.

pub mod chat;
mod local;
mod plugin;
mod polling;

pub use local::{
    CheckedHead, Clock, ExpectedHead, HookOutcome, PreparedWorktree, RunState, Runner, ScratchPurpose,
    WorktreeBorrower, Worktrees,
};
pub use plugin::{
    Attachments, Blockers, BranchPlan, BranchQuestion, BranchStrategy, CheckRun, CheckState, Checks, CommentEdits,
    DefaultBranch, Download, EditHistory, Endorsements, Forks, IssueCreation, LastEdits, NewPullRequest,
    PullRequestActions, PullRequestEdit, PullRequestEdits, PullRequests, Reactions, Repository, Roles, Source,
    SourceError, SourceResult, SubjectChanges, SubjectPage, Timeline, TrustPolicy, TrustQuestion, Workflow,
};
pub use polling::{
    ChangeFeed, ChangedRepositories, MAX_PULL_REQUESTS_SWEPT, MAX_REPOSITORIES_SWEPT, Quota, RequestUsage, SharedUsage,
    Sweep, WebhookCheck, WebhookHint, Webhooks, owner_of,
};
