//! GitHub's replies, as far as they are used.

use std::time::UNIX_EPOCH;

use copilotd_sdk::source::{PullRequest, PullRequestState};
use copilotd_sdk::{Activity, ActivityKind, Actor, Subject, SubjectKind, attributes};
use serde::Deserialize;

/// The prefixes of activity ids, which are needed since GitHub numbers the two kinds of comment separately.
pub const COMMENT_PREFIX: &str = "comment-";
pub const INLINE_PREFIX: &str = "inline-";

#[derive(Deserialize, Hash)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", alias = "__typename")]
    kind: String,
}

#[derive(Deserialize, Hash)]
struct Named {
    #[serde(alias = "title")]
    name: String,
}

/// The head or the base of a pull request.
#[derive(Deserialize, Hash)]
struct PullRequestEnd {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    /// Null once a fork is deleted.
    repo: Option<RepositoryName>,
}

#[derive(Deserialize, Hash, PartialEq)]
pub struct RepositoryName {
    pub full_name: String,
}

/// The repositories that an app is installed on.
#[derive(Deserialize)]
pub struct Installed {
    pub repositories: Vec<RepositoryName>,
}

/// An object of which only the presence matters.
#[derive(Deserialize, Hash)]
struct Present {}

/// An issue or a pull request, from either list.
#[derive(Deserialize, Hash)]
pub struct Item {
    pub number: u32,
    pub updated_at: String,
    pub html_url: String,
    state: String,
    title: String,
    body: Option<String>,
    user: Option<User>,
    labels: Vec<Named>,
    assignees: Option<Vec<User>>,
    milestone: Option<Named>,
    #[serde(rename = "type")]
    issue_type: Option<Named>,
    /// The count is only hashed: it reveals a comment that came in the same second as an earlier change.
    comments: Option<u32>,
    pull_request: Option<Present>,
    head: Option<PullRequestEnd>,
    base: Option<PullRequestEnd>,
    draft: Option<bool>,
    merged_at: Option<String>,
    /// Lists leave this out.
    mergeable: Option<bool>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub html_url: String,
    pub clone_url: String,
    pub default_branch: String,
    #[serde(default)]
    pub archived: bool,
}

#[derive(Deserialize)]
pub struct Permission {
    pub permission: String,
}

#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    pub created_at: String,
    updated_at: Option<String>,
    reactions: Option<ReactionCounts>,
    path: Option<String>,
    line: Option<u32>,
    original_line: Option<u32>,
    start_line: Option<u32>,
    diff_hunk: Option<String>,
    in_reply_to_id: Option<u64>,
    pub pull_request_review_id: Option<u64>,
}

#[derive(Deserialize)]
struct ReactionCounts {
    #[serde(rename = "+1")]
    thumbs_up: u32,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
    state: String,
    pub submitted_at: Option<String>,
    commit_id: Option<String>,
}

/// A deleted account comes as null or as `ghost`.
pub fn actor(user: Option<User>) -> Option<Actor> {
    user.filter(|user| user.login != "ghost").map(|user| Actor { is_bot: user.kind == "Bot", login: user.login })
}

pub fn epoch_millis(timestamp: &str) -> Option<u64> {
    Some(humantime::parse_rfc3339(timestamp).ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64)
}

fn text(number: Option<impl ToString>) -> Option<String> {
    number.map(|number| number.to_string())
}

impl Item {
    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some() || self.head.is_some()
    }

    /// A pull request's branch, unless that is in a fork.
    fn own_branch(&self) -> Option<String> {
        let (head, base) = self.head.as_ref().zip(self.base.as_ref())?;
        (head.repo.is_some() && head.repo == base.repo).then(|| head.branch.clone())
    }
}

impl From<Item> for Subject {
    fn from(item: Item) -> Subject {
        let (is_pull_request, is_same_repo) = (item.is_pull_request(), item.own_branch().is_some());
        let head = item.head.as_ref();
        Subject {
            id: item.number.to_string(),
            kind: if is_pull_request { SubjectKind::PullRequest } else { SubjectKind::Issue },
            open: item.state == "open",
            title: item.title,
            body: item.body.unwrap_or_default(),
            url: Some(item.html_url),
            author: actor(item.user),
            labels: item.labels.into_iter().map(|label| label.name).collect(),
            assignees: item.assignees.into_iter().flatten().map(|user| user.login).collect(),
            attributes: attributes([
                ("milestone", item.milestone.map(|milestone| milestone.name)),
                ("updated", text(epoch_millis(&item.updated_at))),
                ("type", item.issue_type.map(|issue_type| issue_type.name)),
                ("base", item.base.map(|base| base.branch)),
                ("head", head.map(|head| head.branch.clone())),
                ("head-commit", head.map(|head| head.sha.clone())),
                ("head-ref", head.map(|_| format!("refs/pull/{}/head", item.number))),
                ("head-repo", head.and_then(|head| Some(head.repo.as_ref()?.full_name.clone()))),
                ("same-repo", text(is_same_repo.then_some(true))),
                ("draft", text(item.draft.filter(|is_draft| *is_draft))),
            ]),
        }
    }
}

impl From<Item> for PullRequest {
    fn from(item: Item) -> PullRequest {
        let state = match (item.state.as_str(), &item.merged_at) {
            (_, Some(_)) => PullRequestState::Merged,
            ("closed", None) => PullRequestState::Closed,
            _ => PullRequestState::Open,
        };
        let branch = item.own_branch();
        let attributes = attributes([
            ("base", item.base.map(|base| base.branch)),
            ("head", item.head.as_ref().map(|head| head.branch.clone())),
            ("head-repo", item.head.as_ref().and_then(|head| Some(head.repo.as_ref()?.full_name.clone()))),
            ("head-commit", item.head.map(|head| head.sha)),
            ("mergeable", text(item.mergeable)),
        ]);
        PullRequest { id: item.number.to_string(), state, url: Some(item.html_url), branch, attributes }
    }
}

impl From<Comment> for Activity {
    fn from(comment: Comment) -> Activity {
        let (prefix, kind, thread) = match comment.path {
            // A reply must go to the comment that began the thread.
            Some(_) => (INLINE_PREFIX, ActivityKind::InlineComment, comment.in_reply_to_id.or(Some(comment.id))),
            None => (COMMENT_PREFIX, ActivityKind::Comment, None),
        };
        Activity {
            id: format!("{prefix}{}", comment.id),
            kind,
            author: actor(comment.user),
            body: comment.body.unwrap_or_default(),
            attributes: attributes([
                ("time", text(epoch_millis(&comment.created_at))),
                ("changed", text(comment.updated_at.and_then(|time| epoch_millis(&time)))),
                ("thumbs-up", text(comment.reactions.map(|counts| counts.thumbs_up))),
                ("path", comment.path),
                ("line", text(comment.line.or(comment.original_line))),
                ("start-line", text(comment.start_line)),
                ("hunk", comment.diff_hunk),
                ("thread", text(thread)),
            ]),
        }
    }
}

impl Review {
    /// `None` for a review that is pending or was dismissed.
    pub fn into_activity(self) -> Option<Activity> {
        let kind = match self.state.as_str() {
            "APPROVED" => ActivityKind::Approval,
            "CHANGES_REQUESTED" => ActivityKind::ChangesRequested,
            "COMMENTED" => ActivityKind::Review,
            _ => return None,
        };
        let (id, body) = (format!("review-{}", self.id), self.body.unwrap_or_default());
        let attributes = attributes([("time", text(epoch_millis(&self.submitted_at?))), ("commit", self.commit_id)]);
        Some(Activity { id, kind, author: actor(self.user), body, attributes })
    }
}
