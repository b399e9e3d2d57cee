//! Gitea's replies, as far as they are used.

use copilotd_sdk::source::{PullRequest, PullRequestState};
use copilotd_sdk::{Activity, Actor, Subject, SubjectKind, attributes};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::Gitea;
use crate::attachments::{Asset, with_links};

/// The ids of Gitea's stand-ins for a deleted account and for Actions.
const GHOST: i64 = -1;
const ACTIONS: i64 = -2;
/// Longer texts are left out, since a few huge texts would fill the plugin's memory.
const MAX_TEXT_BYTES: usize = 512 << 10;

#[derive(Clone, Deserialize, Hash)]
pub struct User {
    pub id: i64,
    pub login: String,
}

#[derive(Deserialize, Hash)]
pub struct Named {
    #[serde(alias = "title")]
    pub name: String,
}

#[derive(Deserialize, Hash)]
pub struct Repository {
    id: u64,
    pub full_name: String,
    pub default_branch: String,
    pub created_at: Timestamp,
    pub archived: bool,
}

/// The head or the base of a pull request.
#[derive(Deserialize, Hash)]
struct PullRequestEnd {
    /// The branch. It is empty for a pull request that was pushed to `refs/for/`, which takes no write access.
    label: String,
    sha: String,
    /// Null once a fork is deleted.
    repo: Option<Repository>,
}

/// An object of which only the presence matters.
#[derive(Deserialize, Hash)]
pub struct Present {}

/// An issue or a pull request, from either list.
#[derive(Deserialize, Hash)]
pub struct Item {
    pub number: u64,
    created_at: Timestamp,
    pub updated_at: Timestamp,
    pub title: String,
    #[serde(deserialize_with = "text")]
    pub body: String,
    pub assets: Option<Vec<Asset>>,
    pub pull_request: Option<Present>,
    pub html_url: String,
    state: String,
    user: Option<User>,
    /// The author's name on another forge, for an issue that was migrated from there.
    original_author: Option<String>,
    labels: Option<Vec<Named>>,
    assignees: Option<Vec<User>>,
    milestone: Option<Named>,
    /// The two counts are only hashed: they reveal a comment that came in the same second as an earlier change.
    comments: Option<u32>,
    review_comments: Option<u32>,
    head: Option<PullRequestEnd>,
    base: Option<PullRequestEnd>,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    merged: bool,
    /// This is also false for a draft, and for a moment after a push.
    mergeable: Option<bool>,
}

#[derive(Deserialize)]
pub struct ApiLimits {
    pub max_response_items: u32,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub user: Option<User>,
    #[serde(deserialize_with = "text")]
    pub body: String,
    pub assets: Option<Vec<Asset>>,
    pub created_at: Timestamp,
    pub updated_at: Option<Timestamp>,
    pub original_author: Option<String>,
}

impl User {
    /// What was migrated from another forge carries the importer's account, whoever wrote it. Its author gets a login
    /// that no account can have.
    pub fn unless_migrated(user: Option<User>, is_migrated: bool) -> Option<User> {
        if is_migrated { Some(User { id: 0, login: "someone@another-forge".into() }) } else { user }
    }
}

pub fn text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let text = String::deserialize(from)?;
    Ok(match text.len() > MAX_TEXT_BYTES {
        true => format!("[This text has more than {} KiB, and was left out.]", MAX_TEXT_BYTES >> 10),
        false => text,
    })
}

impl Item {
    /// A pull request's head repository, and its branch there.
    pub fn head_in_full(&self) -> Option<(&str, &str)> {
        let head = self.head.as_ref().filter(|head| !head.label.is_empty())?;
        Some((&head.repo.as_ref()?.full_name, &head.label))
    }

    pub fn with_head_commit(self, commit: &str) -> Item {
        Item { head: self.head.map(|head| PullRequestEnd { sha: commit.into(), ..head }), ..self }
    }

    /// A pull request's branch, unless that is not one of this repository's.
    pub fn own_branch(&self) -> Option<&str> {
        let (head, base) = self.head.as_ref().zip(self.base.as_ref())?;
        (head.repo.as_ref()?.id == base.repo.as_ref()?.id && !head.label.is_empty()).then_some(&head.label)
    }
}

impl From<Item> for PullRequest {
    fn from(item: Item) -> PullRequest {
        let state = match item.state.as_str() {
            _ if item.merged => PullRequestState::Merged,
            "closed" => PullRequestState::Closed,
            _ => PullRequestState::Open,
        };
        let branch = item.own_branch().map(String::from);
        let (head_repo, head) = item.head_in_full().map(|(repo, branch)| (repo.into(), branch.into())).unzip();
        let attributes = attributes([
            ("head-repo", head_repo),
            ("head", head),
            ("base", item.base.map(|base| base.label)),
            ("head-commit", item.head.map(|head| head.sha)),
            ("mergeable", item.mergeable.map(|holds| holds.to_string())),
        ]);
        PullRequest { id: item.number.to_string(), state, url: Some(item.html_url), branch, attributes }
    }
}

impl Gitea {
    pub(crate) fn actor(&self, user: Option<User>) -> Option<Actor> {
        let User { id, login } = user.filter(|user| user.id != GHOST)?;
        Some(Actor { is_bot: id == ACTIONS || self.bots.iter().any(|bot| bot.eq_ignore_ascii_case(&login)), login })
    }

    pub(crate) fn subject_of(&self, item: Item) -> Subject {
        let flag = |holds: bool| holds.then(|| "true".to_owned());
        let (head, is_same_repo) = (item.head.as_ref(), item.own_branch().is_some());
        let is_pull_request = head.is_some() || item.pull_request.is_some();
        let head_repo = head.filter(|head| !head.label.is_empty()).and_then(|head| head.repo.as_ref());
        // A pull request does not name its original author, but it keeps its time.
        let is_migrated = match item.base.as_ref().and_then(|base| base.repo.as_ref()) {
            Some(repo) => item.created_at < repo.created_at,
            None => item.original_author.as_ref().is_some_and(|name| !name.is_empty()),
        };
        Subject {
            id: item.number.to_string(),
            kind: if is_pull_request { SubjectKind::PullRequest } else { SubjectKind::Issue },
            open: item.state == "open",
            url: Some(item.html_url),
            author: self.actor(User::unless_migrated(item.user, is_migrated)),
            labels: item.labels.into_iter().flatten().map(|label| label.name).collect(),
            assignees: item.assignees.into_iter().flatten().map(|user| user.login).collect(),
            attributes: attributes([
                ("milestone", item.milestone.map(|milestone| milestone.name)),
                ("updated", Some(item.updated_at.as_millisecond().to_string())),
                ("base", item.base.map(|base| base.label)),
                ("head", head.map(|head| head.label.clone())),
                ("head-commit", head.map(|head| head.sha.clone())),
                ("head-ref", head.map(|_| format!("refs/pull/{}/head", item.number))),
                ("head-repo", head_repo.map(|repo| repo.full_name.clone())),
                ("same-repo", flag(is_same_repo)),
                ("draft", flag(item.draft)),
            ]),
            title: item.title,
            body: with_links(item.body, item.assets),
        }
    }

    /// The id needs no prefix, since Gitea numbers inline comments together with the others.
    pub(crate) fn comment(&self, comment: Comment) -> Activity {
        let user = User::unless_migrated(comment.user, comment.original_author.is_some_and(|name| !name.is_empty()));
        Activity {
            attributes: attributes(
                [("time", Some(comment.created_at)), ("changed", comment.updated_at)]
                    .map(|(name, time)| (name, time.map(|time| time.as_millisecond().to_string()))),
            ),
            ..Activity::comment(comment.id.to_string(), self.actor(user), with_links(comment.body, comment.assets))
        }
    }
}
