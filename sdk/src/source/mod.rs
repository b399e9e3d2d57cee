//! Sources connect a tracker. Each call runs in a fresh instance, so state lives in cursors.
//!
//! Implement [`Source`], and whichever optional traits the tracker can answer. [`Rest`] does the HTTP of a JSON API.
//! `copilotd plugin new NAME --kind source` starts you off with a whole one, and its tests.

mod changes;
mod delivery;
mod export;
mod forge;
mod history;
mod host;
mod rest;
mod tracker;

pub use changes::ChangeWindow;
pub use delivery::delivered_json;
pub use forge::{issue_number, people_and_teams, without_timestamp};
pub use host::{Entry, FileError, Host, Quota, Request, Response};
pub use rest::{Rest, escape, site_address};
pub use tracker::{key_in, project_of};

pub use crate::bindings::attachments::exports::copilotd::plugin::attachments::Location;
pub use crate::bindings::blockers::exports::copilotd::plugin::blockers::Blocker;
pub use crate::bindings::change_feed::exports::copilotd::plugin::change_feed::ChangedRepositories;
pub use crate::bindings::checks::exports::copilotd::plugin::checks::{Check, CheckState};
pub use crate::bindings::edit_history::exports::copilotd::plugin::edit_history::LastEdits;
pub use crate::bindings::endorsements::exports::copilotd::plugin::endorsements::ThumbsUp;
pub use crate::bindings::forks::exports::copilotd::plugin::forks::Fork;
pub use crate::bindings::imports::copilotd::plugin::types::Page;
pub use crate::bindings::pull_request_actions::exports::copilotd::plugin::pull_request_actions::MergeMethod;
pub use crate::bindings::pull_request_edits::exports::copilotd::plugin::pull_request_edits::PullRequestEdit;
pub use crate::bindings::pull_requests::exports::copilotd::plugin::pull_requests::{
    NewPullRequest, PullRequest, PullRequestState, ReviewDecision,
};
pub use crate::bindings::reactions::exports::copilotd::plugin::reactions::Emoji;
pub use crate::bindings::source::exports::copilotd::plugin::source::Repository;
pub use crate::bindings::sweep::exports::copilotd::plugin::sweep::PullRequestKey;
pub use crate::bindings::timeline::exports::copilotd::plugin::timeline::{Event, EventKind, History};
pub use crate::bindings::webhook_checks::exports::copilotd::plugin::webhook_checks::WebhookCheck;
pub use crate::bindings::webhooks::exports::copilotd::plugin::webhooks::{Hint, Signature};
pub use crate::bindings::workflow::exports::copilotd::plugin::workflow::{State, StateCategory};
use crate::{Activity, Actor, Changes, Error, Plugin, Role, Subject};

pub type Result<T> = std::result::Result<T, Error>;

/// What every source implements. A subject is an issue, a pull request or a task.
pub trait Source: Plugin {
    /// The account that the source acts as.
    fn account(&self, host: &dyn Host) -> Result<Actor>;
    /// Some repositories that the account could work on, likeliest first, for the operator to choose from.
    fn repositories(&self, _host: &dyn Host) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    fn repository(&self, host: &dyn Host, repo: &str) -> Result<Repository>;
    /// A page of the open subjects, oldest first. `page` is the `next` of the page before.
    fn list_open(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page>;
    /// The subjects that changed since `cursor`, closed ones included. Without a cursor, the host only needs the new
    /// cursor.
    fn changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes>;
    /// Reads one subject. [`Error::Gone`] and [`Error::Moved`] end its session, so return them only when certain.
    fn subject(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Subject>;
    /// All of the subject's comments, oldest first.
    fn activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>>;
    /// The actor's role in the repository. A role that could not be checked is an error, never [`Role::None`].
    fn role(&self, host: &dyn Host, repo: &str, actor: &Actor) -> Result<Role>;
    /// Posts a comment. [`Source::activity`] must return the body unchanged, since the host knows its own comments by
    /// their last line. If the server changes texts, implement [`KeyedComments`] too.
    fn post_comment(&self, host: &dyn Host, repo: &str, id: &str, body: &str) -> Result<()>;
}

/// For a source whose work is reviewed in pull requests. Without this trait, a branch in the clone is reviewed.
pub trait PullRequests: Source {
    /// Like [`Source::list_open`].
    fn list_open_pull_requests(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page>;
    /// Like [`Source::changes`]. The host asks only if a rule or a session needs pull requests.
    fn pull_request_changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes>;
    fn pull_request(&self, host: &dyn Host, repo: &str, id: &str) -> Result<PullRequest>;
    /// The open pull request from this branch of the repository itself, not of a fork.
    fn find_open(&self, host: &dyn Host, repo: &str, branch: &str) -> Result<Option<PullRequest>>;
    /// Comments, reviews and inline comments, oldest first.
    fn pull_request_activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>>;
    /// What the reviews add up to. The host asks only about a pull request that meets the rest of a rule.
    fn review_decision(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Option<ReviewDecision>>;
    /// Posts a comment in the pull request's conversation, or as a reply in an inline comment's `thread`.
    fn post_on_pull_request(
        &self,
        host: &dyn Host,
        repo: &str,
        id: &str,
        thread: Option<&str>,
        body: &str,
    ) -> Result<()>;
    /// Opens a pull request. The host calls [`PullRequests::find_open`] first, so a lost response opens no duplicate.
    /// People may have ended the first one meanwhile, so return any for which [`NewPullRequest::has_ended_as`] holds.
    fn create_pull_request(&self, host: &dyn Host, repo: &str, new: NewPullRequest) -> Result<PullRequest>;
}

/// For a source that can change a pull request's title and description.
pub trait PullRequestEdits: PullRequests {
    /// The host reads the text with [`Source::subject`] first, and leaves alone what a person has edited.
    fn edit_pull_request(&self, host: &dyn Host, repo: &str, id: &str, edit: PullRequestEdit) -> Result<()>;
}

/// For a source that can do what `pullRequest` in the config asks. Each method must be safe to repeat. Return
/// [`Error::Rejected`] when the server refuses.
pub trait PullRequestActions: PullRequests {
    fn add_labels(&self, host: &dyn Host, repo: &str, id: &str, labels: &[String]) -> Result<()>;
    /// A name with a slash is a team, as `organisation/team`.
    fn request_reviews(&self, host: &dyn Host, repo: &str, id: &str, reviewers: &[String]) -> Result<()>;
    /// Ends a draft. [`NewPullRequest::is_draft`] says when to open one.
    fn mark_ready(&self, host: &dyn Host, repo: &str, id: &str) -> Result<()>;
    /// Merges, or adds to the server's merge queue. The server must refuse if the head is not `commit`.
    fn merge(&self, host: &dyn Host, repo: &str, id: &str, commit: &str, method: MergeMethod) -> Result<()>;
}

/// For a source whose account can offer work from a fork of its own. [`NewPullRequest::head_repo`] then names the fork,
/// and each [`PullRequest`] must have the attributes `head-repo` and `head`.
pub trait Forks: PullRequests {
    /// The account's fork of the repository, which is made if there is none.
    fn get_or_create_fork(&self, host: &dyn Host, repo: &str) -> Result<Fork>;
    /// The id of the repository's open pull request from this branch of the fork.
    fn find_open_from(&self, host: &dyn Host, repo: &str, fork: &str, branch: &str) -> Result<Option<String>>;
}

/// For a source that can open the issues of a split, a schedule or `copilotd task`. Each method but `create_issue` must be safe to repeat.
pub trait IssueCreation: Source {
    /// The 20 or more newest issues that `login` has opened, closed ones included. An empty login stands for anyone.
    fn issues_by(&self, host: &dyn Host, repo: &str, login: &str) -> Result<Vec<Subject>>;
    fn create_issue(&self, host: &dyn Host, repo: &str, title: &str, body: &str) -> Result<Subject>;
    /// Makes the issue `blocker` of the same repository block the issue `id`.
    fn add_blocker(&self, host: &dyn Host, repo: &str, id: &str, blocker: &str) -> Result<()>;
    /// Adds the labels and the assignee by which a rule takes the issue.
    fn trigger(&self, host: &dyn Host, repo: &str, id: &str, labels: &[String], assignee: Option<&str>) -> Result<()>;
    /// Closes a scheduled issue for which there was nothing to do.
    fn close_issue(&self, host: &dyn Host, repo: &str, id: &str) -> Result<()>;
}

/// For a source in which a maintainer's thumbs-up can admit an outsider's comment. Each edited comment must have the
/// attribute `changed`.
pub trait Endorsements: Source {
    fn thumbs_up(&self, host: &dyn Host, on: Target) -> Result<Vec<ThumbsUp>>;
}

/// For a source that keeps the files that people attach. The host downloads them itself.
pub trait Attachments: Source {
    /// `None` for a link that is no attachment. Anyone may have written it, so accept only the forms that uploads have.
    fn locate(&self, repo: &str, link: &str) -> Option<Location>;
}

/// For a source that knows who edited a subject.
pub trait EditHistory: Source {
    fn last_edits(&self, host: &dyn Host, repo: &str, id: &str) -> Result<LastEdits>;
}

/// For a source that knows who labelled a subject, and when.
pub trait Timeline: Source {
    fn history(&self, host: &dyn Host, repo: &str, id: &str) -> Result<History>;
}

/// For a source that knows the state of a commit's checks.
pub trait Checks: Source {
    /// The latest attempt of each check on the commit.
    fn checks(&self, host: &dyn Host, repo: &str, commit: &str) -> Result<Vec<Check>>;

    /// The log of a failed check. The end of the log is enough, and [`Host::download_end`] gets that.
    fn check_log(&self, _host: &dyn Host, _repo: &str, _commit: &str, _id: &str) -> Result<Option<String>> {
        Ok(None)
    }
}

/// For a source in which one subject can block another.
pub trait Blockers: Source {
    /// The open subjects that block this subject. Return an empty list if the server has this feature switched off.
    fn open_blockers(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Blocker>>;
}

/// For a source that can edit and delete its comments, which the status comment and a fleet need.
pub trait CommentEdits: Source {
    /// Replaces the body of the comment `activity`. `id` is the id of its subject or pull request.
    fn edit_comment(&self, host: &dyn Host, repo: &str, id: &str, activity: &str, body: &str) -> Result<()>;
    fn delete_comment(&self, host: &dyn Host, repo: &str, id: &str, activity: &str) -> Result<()>;
}

/// For a source that can show a session's progress as a reaction.
pub trait Reactions: Source {
    /// Adds a reaction, and returns a handle for removing it. If the reaction is already there, returns its handle.
    fn add_reaction(&self, host: &dyn Host, on: Target, emoji: Emoji) -> Result<String>;
    fn remove_reaction(&self, host: &dyn Host, on: Target, handle: &str) -> Result<()>;
}

/// For a source that can check many things with one request. A stamp is any short text, or `None` if it could not be
/// found out. The host only compares stamps, and reads whatever has a new stamp.
pub trait Sweep: Source {
    /// A stamp for each of up to 50 repositories. A stamp changes when the repository has changes of issues or pull
    /// requests to report.
    fn stamp_repositories(&self, host: &dyn Host, repos: &[String]) -> Result<Vec<Option<String>>>;
    /// A stamp for each of up to 20 pull requests. A stamp changes with what the reported changes miss, such as checks
    /// and mergeability.
    fn stamp_pull_requests(&self, host: &dyn Host, pulls: &[PullRequestKey]) -> Result<Vec<Option<String>>>;
}

/// For a source that can list changes across repositories. The host then asks the named repositories for their changes,
/// and asks the others only now and then.
pub trait ChangeFeed: Source {
    /// The repositories in which an issue or a pull request has changed since `cursor`. `owner` is what comes before the
    /// first `/` in a repository's name. Answer [`Error::NotVisible`] for an owner that has no such list.
    fn changed_repositories(&self, host: &dyn Host, owner: &str, cursor: Option<&str>) -> Result<ChangedRepositories>;
}

/// For a source whose server can announce changes.
pub trait Webhooks: Source {
    /// Where a delivery has the HMAC-SHA256 of its body. The host checks it before it calls [`Webhooks::decode`].
    /// The default is the header of WebSub.
    fn signature(&self) -> Signature {
        Signature { header: "x-hub-signature".into(), prefix: "sha256=".into(), form_field: None }
    }
    /// The repositories and subjects that the host should read again. Header names are in lower case.
    fn decode(&self, headers: &[(String, String)], body: &[u8]) -> Result<Vec<Hint>>;
}

/// For a server whose webhooks have no signature of the kind that [`Webhooks::signature`] describes.
pub trait WebhookChecks: Webhooks {
    /// A delivery must pass one of these. The host makes the checks.
    fn webhook_checks(&self) -> Vec<WebhookCheck>;
}

/// For a tracker whose issues move through named states. Each issue must have the attribute `state`, and `started` with
/// the value `true` in a state of that category.
pub trait Workflow: Source {
    /// The states that the repository's issues can have, in the order of the workflow.
    fn states(&self, host: &dyn Host, repo: &str) -> Result<Vec<State>>;
    /// Return [`Error::Rejected`] if the workflow does not allow the move.
    fn move_issue(&self, host: &dyn Host, repo: &str, id: &str, state: &str) -> Result<()>;
}

/// For a server that converts or tidies a comment's text, or that cannot hide a line of it.
pub trait KeyedComments: Source {
    /// Used in place of [`Source::post_comment`]. `key` is 16 hexadecimal digits, and [`Source::activity`] must return
    /// it in the attribute `key`. Keep it outside the text, so that a quote does not copy it.
    fn post_with_key(&self, host: &dyn Host, repo: &str, id: &str, key: &str, body: &str) -> Result<()>;
}

/// What a reaction is on.
pub struct Target {
    pub repo: String,
    /// The id of a subject or a pull request.
    pub id: String,
    /// The id of a comment, or `None` for the subject's description.
    pub activity: Option<String>,
}

/// Exports a [`Source`](crate::source::Source), with the optional traits that are listed after it:
/// `export_source!(Forge, PullRequests, PullRequestEdits, EditHistory, Reactions, Timeline, Checks, Blockers,
/// CommentEdits, Sweep, Webhooks, PullRequestActions, IssueCreation, Endorsements, Attachments, Forks, Workflow,
/// KeyedComments, WebhookChecks, ChangeFeed)`.
#[macro_export]
macro_rules! export_source {
    (@optional $plugin:ty, PullRequests) => {
        $crate::export_world!(Exported<$plugin>, pull_requests, export_pull_requests_world);
    };
    (@optional $plugin:ty, PullRequestEdits) => {
        $crate::export_world!(Exported<$plugin>, pull_request_edits, export_pull_request_edits_world);
    };
    (@optional $plugin:ty, PullRequestActions) => {
        $crate::export_world!(Exported<$plugin>, pull_request_actions, export_pull_request_actions_world);
    };
    (@optional $plugin:ty, IssueCreation) => {
        $crate::export_world!(Exported<$plugin>, issue_creation, export_issue_creation_world);
    };
    (@optional $plugin:ty, Endorsements) => {
        $crate::export_world!(Exported<$plugin>, endorsements, export_endorsements_world);
    };
    (@optional $plugin:ty, Forks) => {
        $crate::export_world!(Exported<$plugin>, forks, export_forks_world);
    };
    (@optional $plugin:ty, Attachments) => {
        $crate::export_world!(Exported<$plugin>, attachments, export_attachments_world);
    };
    (@optional $plugin:ty, EditHistory) => {
        $crate::export_world!(Exported<$plugin>, edit_history, export_edit_history_world);
    };
    (@optional $plugin:ty, Reactions) => {
        $crate::export_world!(Exported<$plugin>, reactions, export_reactions_world);
    };
    (@optional $plugin:ty, Timeline) => {
        $crate::export_world!(Exported<$plugin>, timeline, export_timeline_world);
    };
    (@optional $plugin:ty, Checks) => {
        $crate::export_world!(Exported<$plugin>, checks, export_checks_world);
    };
    (@optional $plugin:ty, Blockers) => {
        $crate::export_world!(Exported<$plugin>, blockers, export_blockers_world);
    };
    (@optional $plugin:ty, CommentEdits) => {
        $crate::export_world!(Exported<$plugin>, comment_edits, export_comment_edits_world);
    };
    (@optional $plugin:ty, Sweep) => {
        $crate::export_world!(Exported<$plugin>, sweep, export_sweep_world);
    };
    (@optional $plugin:ty, ChangeFeed) => {
        $crate::export_world!(Exported<$plugin>, change_feed, export_change_feed_world);
    };
    (@optional $plugin:ty, Webhooks) => {
        $crate::export_world!(Exported<$plugin>, webhooks, export_webhooks_world);
    };
    (@optional $plugin:ty, Workflow) => {
        $crate::export_world!(Exported<$plugin>, workflow, export_workflow_world);
    };
    (@optional $plugin:ty, KeyedComments) => {
        $crate::export_world!(Exported<$plugin>, keyed_comments, export_keyed_comments_world);
    };
    (@optional $plugin:ty, WebhookChecks) => {
        $crate::export_world!(Exported<$plugin>, webhook_checks, export_webhook_checks_world);
    };
    ($plugin:ty $(, $optional:ident)*) => {
        $crate::export_world!(AsSource<$plugin>, plugin, export_plugin_world);
        $crate::export_world!(Exported<$plugin>, source, export_source_world);
        $($crate::export_source!(@optional $plugin, $optional);)*
    };
}
