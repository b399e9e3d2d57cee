//! GitHub's replies, as far as they are used.

use copilotd_sdk::source::{PullRequest, PullRequestState};
use copilotd_sdk::{Activity, ActivityKind, Actor, Subject, SubjectKind};
use serde::Deserialize;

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

#[derive(Deserialize, Hash)]
struct End {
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
    /// Only hashed: it shows a comment that came in the same second as an earlier change.
    comments: Option<u32>,
    pull_request: Option<Present>,
    head: Option<End>,
    base: Option<End>,
    merged_at: Option<String>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub html_url: String,
    pub clone_url: String,
    pub default_branch: String,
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
    path: Option<String>,
    line: Option<u32>,
    original_line: Option<u32>,
    pub pull_request_review_id: Option<u64>,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
    state: String,
    pub submitted_at: Option<String>,
}

/// A deleted account comes as null or as `ghost`.
pub fn actor(user: Option<User>) -> Option<Actor> {
    user.filter(|user| user.login != "ghost").map(|user| Actor { is_bot: user.kind == "Bot", login: user.login })
}

fn attributes<const N: usize>(values: [(&str, Option<String>); N]) -> Vec<(String, String)> {
    values.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

impl From<Item> for Subject {
    fn from(item: Item) -> Subject {
        let is_pull_request = item.pull_request.is_some() || item.head.is_some();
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
                ("type", item.issue_type.map(|issue_type| issue_type.name)),
            ]),
        }
    }
}

impl From<Item> for PullRequest {
    fn from(item: Item) -> PullRequest {
        let state = match (item.state.as_str(), item.merged_at) {
            (_, Some(_)) => PullRequestState::Merged,
            ("closed", None) => PullRequestState::Closed,
            _ => PullRequestState::Open,
        };
        let branch =
            item.head.zip(item.base).filter(|(head, base)| head.repo == base.repo).map(|(head, _)| head.branch);
        PullRequest { id: item.number.to_string(), state, url: Some(item.html_url), branch, attributes: Vec::new() }
    }
}

impl From<Comment> for Activity {
    fn from(comment: Comment) -> Activity {
        // The two kinds are numbered separately.
        let (prefix, kind) = match comment.path {
            Some(_) => ("inline", ActivityKind::InlineComment),
            None => ("comment", ActivityKind::Comment),
        };
        let line = comment.line.or(comment.original_line).map(|line| line.to_string());
        Activity {
            id: format!("{prefix}-{}", comment.id),
            kind,
            author: actor(comment.user),
            body: comment.body.unwrap_or_default(),
            attributes: attributes([("path", comment.path), ("line", line)]),
        }
    }
}

impl Review {
    pub fn is_pending(&self) -> bool {
        self.state == "PENDING"
    }

    /// `None` for a review that is pending or was dismissed.
    pub fn into_activity(self) -> Option<Activity> {
        let kind = match self.state.as_str() {
            "APPROVED" => ActivityKind::Approval,
            "CHANGES_REQUESTED" => ActivityKind::ChangesRequested,
            "COMMENTED" => ActivityKind::Review,
            _ => return None,
        };
        let (id, body) = (format!("review-{}", self.id), self.body.unwrap_or_default());
        Some(Activity { id, kind, author: actor(self.user), body, attributes: Vec::new() })
    }
}
