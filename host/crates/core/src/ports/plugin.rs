//! The questions that plugins answer. `wit/` documents each one for their authors.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::{ChangeFeed, RequestUsage, SharedUsage, Sweep};
use crate::{
    Activity, Actor, Blocker, BranchMode, Fork, MergeMethod, PullRequest, Reaction, ReactionTarget, ReviewDecision,
    Role, Rule, StartPoint, Subject, SubjectHistory, ThumbsUp, Timestamp, TrustVerdict, WorkflowState,
};

pub type SourceResult<T> = Result<T, SourceError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    #[error("{0}")]
    Transient(String),
    #[error("the rate limit is used up until {until}")]
    RateLimited { until: Timestamp },
    #[error("{0}")]
    Unauthorised(String),
    #[error("{0}")]
    NotVisible(String),
    #[error("it was deleted")]
    Gone,
    #[error("it was moved to {0}")]
    Moved(String),
    /// The request itself is unacceptable, so repeating it cannot help.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    BadSettings(String),
}

impl SourceError {
    /// Whether asking again cannot help.
    pub fn is_final(&self) -> bool {
        matches!(self, SourceError::Gone | SourceError::Moved(_) | SourceError::Rejected(_))
    }
}

/// A failure on this machine, such as one of git, in the middle of a read. The read is tried again.
impl From<anyhow::Error> for SourceError {
    fn from(error: anyhow::Error) -> SourceError {
        SourceError::Transient(format!("{error:#}"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repository {
    /// `None` for a repository that exists only as a clone on this machine.
    pub clone_url: Option<String>,
    /// `None` means that the clone's default branch is used.
    pub default_branch: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SubjectPage {
    pub subjects: Vec<Subject>,
    /// As in [`SubjectChanges`].
    pub updated: BTreeMap<String, Timestamp>,
    pub next: Option<String>,
}

/// The answer to a probe: what has changed since a cursor.
#[derive(Clone, Debug, Default)]
pub struct SubjectChanges {
    pub subjects: Vec<Subject>,
    /// The ids of `subjects`, and of the changed pull requests that came without their details.
    pub ids: Vec<String>,
    /// By id in lower case, when each subject last changed, as far as the source says.
    pub updated: BTreeMap<String, Timestamp>,
    pub cursor: String,
    /// True if changes may be missing, so that everything must be listed again.
    pub incomplete: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct LastEdits {
    pub title: String,
    pub title_editor: Option<Actor>,
    pub body: String,
    pub body_editor: Option<Actor>,
}

#[derive(Clone, Debug)]
pub struct NewPullRequest {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    /// The issue in the same repository that a merge should close.
    pub closes: Option<String>,
    pub is_draft: bool,
    /// The fork that has the branch.
    pub fork: Option<String>,
    /// What was just pushed. By this a source knows a pull request that it has opened before, and that has since ended.
    pub head_commit: Option<String>,
}

/// `None` leaves a part as it is.
#[derive(Clone, Debug)]
pub struct PullRequestEdit {
    pub title: Option<String>,
    pub body: Option<String>,
    /// As in [`NewPullRequest`], for a new body.
    pub closes: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CheckRun {
    /// Each attempt of a check has another id.
    pub id: String,
    pub name: String,
    pub state: CheckState,
    pub summary: Option<String>,
    pub url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    /// Stands for checks that the token may not read. The summary says which.
    Unreadable,
    /// The check is over and need not have passed, for example because it was skipped.
    Waived,
    /// The check is over and says nothing about the code, for example because it was cancelled.
    Inconclusive,
}

pub struct Download {
    /// Safe as a file's name, and with the ending of its type where that is known.
    pub name: String,
    pub content: Vec<u8>,
}

/// The files on a repository's default branch, which a trust policy may read.
#[async_trait]
pub trait DefaultBranch: Send + Sync {
    async fn read(&self, path: &str) -> anyhow::Result<Option<String>>;
}

#[async_trait]
pub trait Roles: Send + Sync {
    async fn role(&self, repo: &str, actor: &Actor) -> SourceResult<Role>;
}

/// A tracker or forge. Each optional interface that the loop calls is a method, which gives `None` if it is lacking.
#[async_trait]
pub trait Source: Roles {
    /// The account that the source acts as.
    async fn account(&self) -> SourceResult<Actor>;
    async fn repositories(&self) -> SourceResult<Vec<String>>;
    async fn repository(&self, repo: &str) -> SourceResult<Repository>;
    async fn list_open(&self, repo: &str, page: Option<&str>) -> SourceResult<SubjectPage>;
    async fn changes(&self, repo: &str, cursor: Option<&str>) -> SourceResult<SubjectChanges>;
    async fn subject(&self, repo: &str, id: &str) -> SourceResult<Subject>;
    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>>;
    async fn post(&self, repo: &str, id: &str, body: &str) -> SourceResult<()>;
    fn pull_requests(&self) -> Option<&dyn PullRequests>;
    fn pull_request_edits(&self) -> Option<&dyn PullRequestEdits>;
    fn edit_history(&self) -> Option<&dyn EditHistory>;
    fn reactions(&self) -> Option<&dyn Reactions>;
    fn timeline(&self) -> Option<&dyn Timeline>;
    fn sweep(&self) -> Option<&dyn Sweep>;
    fn change_feed(&self) -> Option<&dyn ChangeFeed>;
    fn checks(&self) -> Option<&dyn Checks>;
    fn blockers(&self) -> Option<&dyn Blockers>;
    fn comment_edits(&self) -> Option<&dyn CommentEdits>;
    fn pull_request_actions(&self) -> Option<&dyn PullRequestActions>;
    fn issue_creation(&self) -> Option<&dyn IssueCreation>;
    fn forks(&self) -> Option<&dyn Forks>;
    fn endorsements(&self) -> Option<&dyn Endorsements>;
    fn attachments(&self) -> Option<&dyn Attachments>;
    fn workflow(&self) -> Option<&dyn Workflow>;
    fn usage(&self) -> RequestUsage;
    /// Tells the source what other machines send with the same credential. This holds until the next call.
    fn share_budget(&self, _: SharedUsage) {}
    /// Differs for each plugin and settings. A cursor is good only while the identity stays the same.
    fn identity(&self) -> String;
    /// The secrets that the source has used, so that they can be kept out of comments, logs and the store.
    fn secrets(&self) -> Vec<String>;
    /// Whether a question spends requests on a server.
    fn is_remote(&self) -> bool;
}

#[async_trait]
pub trait PullRequests: Send + Sync {
    async fn changes(&self, repo: &str, cursor: Option<&str>) -> SourceResult<SubjectChanges>;
    async fn list_open(&self, repo: &str, page: Option<&str>) -> SourceResult<SubjectPage>;
    async fn review_decision(&self, repo: &str, id: &str) -> SourceResult<ReviewDecision>;
    async fn post(&self, repo: &str, id: &str, thread: Option<&str>, body: &str) -> SourceResult<()>;
    async fn get(&self, repo: &str, id: &str) -> SourceResult<PullRequest>;
    async fn find_open(&self, repo: &str, branch: &str) -> SourceResult<Option<PullRequest>>;
    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>>;
    async fn create(&self, repo: &str, new: NewPullRequest) -> SourceResult<PullRequest>;
}

#[async_trait]
pub trait PullRequestEdits: Send + Sync {
    async fn edit(&self, repo: &str, id: &str, edit: PullRequestEdit) -> SourceResult<()>;
}

/// Each method is safe to repeat.
#[async_trait]
pub trait PullRequestActions: Send + Sync {
    async fn add_labels(&self, repo: &str, id: &str, labels: &[String]) -> SourceResult<()>;
    async fn request_reviews(&self, repo: &str, id: &str, logins: &[String]) -> SourceResult<()>;
    async fn mark_ready(&self, repo: &str, id: &str) -> SourceResult<()>;
    /// Merges or queues the pull request, but only while its head is `commit`.
    async fn merge(&self, repo: &str, id: &str, commit: &str, method: MergeMethod) -> SourceResult<()>;
}

#[async_trait]
pub trait Forks: Send + Sync {
    async fn get_or_create(&self, repo: &str) -> SourceResult<Fork>;
    /// The id of the open pull request from this branch of the fork.
    async fn find_open(&self, repo: &str, fork: &str, branch: &str) -> SourceResult<Option<String>>;
}

/// Each method but `create` is safe to repeat.
#[async_trait]
pub trait IssueCreation: Send + Sync {
    /// The newest issues that `login` has opened, closed ones included.
    async fn list_by(&self, repo: &str, login: &str) -> SourceResult<Vec<Subject>>;
    async fn create(&self, repo: &str, title: &str, body: &str) -> SourceResult<Subject>;
    async fn add_blocker(&self, repo: &str, id: &str, blocker: &str) -> SourceResult<()>;
    async fn trigger(&self, repo: &str, id: &str, labels: &[String], assignee: Option<&str>) -> SourceResult<()>;
    async fn close(&self, repo: &str, id: &str) -> SourceResult<()>;
}

#[async_trait]
pub trait Endorsements: Send + Sync {
    async fn thumbs_up(&self, repo: &str, id: &str, activity: &str) -> SourceResult<Vec<ThumbsUp>>;
}

#[async_trait]
pub trait Attachments: Send + Sync {
    /// Those of `links` that are files on the source's own servers. This sends no request.
    async fn select(&self, repo: &str, links: &[String]) -> SourceResult<Vec<String>>;
    async fn download(&self, repo: &str, link: &str, max_bytes: usize) -> SourceResult<Download>;
}

#[async_trait]
pub trait Workflow: Send + Sync {
    /// In the order of the workflow.
    async fn states(&self, repo: &str) -> SourceResult<Vec<WorkflowState>>;
    async fn move_issue(&self, repo: &str, id: &str, state: &str) -> SourceResult<()>;
}

#[async_trait]
pub trait EditHistory: Send + Sync {
    async fn last_edits(&self, repo: &str, id: &str) -> SourceResult<LastEdits>;
}

#[async_trait]
pub trait Timeline: Send + Sync {
    async fn history(&self, repo: &str, id: &str) -> SourceResult<SubjectHistory>;
}

#[async_trait]
pub trait Reactions: Send + Sync {
    /// Returns the handle that removes the reaction.
    async fn add(&self, repo: &str, reaction: &Reaction) -> SourceResult<String>;
    async fn remove(&self, repo: &str, anchor: &ReactionTarget, handle: &str) -> SourceResult<()>;
}

#[async_trait]
pub trait Checks: Send + Sync {
    /// The latest attempt of each check.
    async fn list(&self, repo: &str, commit: &str) -> SourceResult<Vec<CheckRun>>;
    /// At least the end of the log. `None` where the source has no log.
    async fn log(&self, repo: &str, commit: &str, id: &str) -> SourceResult<Option<String>>;
}

#[async_trait]
pub trait Blockers: Send + Sync {
    async fn open_blockers(&self, repo: &str, id: &str) -> SourceResult<Vec<Blocker>>;
}

#[async_trait]
pub trait CommentEdits: Send + Sync {
    async fn edit(&self, repo: &str, id: &str, activity: &str, body: &str) -> SourceResult<()>;
    async fn delete(&self, repo: &str, id: &str, activity: &str) -> SourceResult<()>;
}

#[derive(Clone)]
pub struct TrustQuestion {
    pub actor: Actor,
    /// True if the actor is an account of the source that has `files`.
    pub is_on_code_host: bool,
    pub repo: String,
    pub subject: Subject,
    pub rule: Rule,
    pub roles: Arc<dyn Roles>,
    pub files: Arc<dyn DefaultBranch>,
}

#[async_trait]
pub trait TrustPolicy: Send + Sync {
    async fn decide(&self, question: TrustQuestion) -> TrustVerdict;
}

#[derive(Clone, Debug)]
pub struct BranchQuestion {
    pub repo: String,
    pub subject: Subject,
    pub slug: String,
    pub default_branch: String,
    pub rule: Rule,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BranchPlan {
    Accepted { start: StartPoint, work: BranchMode },
    Refused { reason: String },
}

#[async_trait]
pub trait BranchStrategy: Send + Sync {
    /// An error means that the plugin failed.
    async fn plan(&self, question: BranchQuestion) -> anyhow::Result<BranchPlan>;
}
