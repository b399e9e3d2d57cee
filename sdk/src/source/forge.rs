//! Conventions that GitHub, Gitea and similar forges share.

use serde_json::Value;

use super::{Emoji, MergeMethod, NewPullRequest, PullRequest, PullRequestEdit, PullRequestState, Result};
use crate::Error;

/// Reads a subject's id as a number, which also makes it safe in a path.
pub fn issue_number(id: &str) -> Result<u64> {
    id.parse().map_err(|_| Error::Rejected(format!("`{id}` is not the number of an issue or pull request")))
}

/// A line of a CI log without its first word, if that word is a timestamp.
pub fn without_timestamp(line: &str, is_timestamp: impl Fn(&str) -> bool) -> &str {
    line.split_once(' ').filter(|(word, _)| is_timestamp(word)).map_or(line, |(_, rest)| rest)
}

impl Emoji {
    /// The name that a forge's API has for the emoji.
    pub fn short_name(self) -> &'static str {
        match self {
            Emoji::Eyes => "eyes",
            Emoji::Rocket => "rocket",
            Emoji::ThumbsUp => "+1",
            Emoji::ThumbsDown => "-1",
        }
    }
}

impl MergeMethod {
    /// The name that a forge's API has for the method.
    pub fn name(self) -> &'static str {
        match self {
            MergeMethod::Merge => "merge",
            MergeMethod::Squash => "squash",
            MergeMethod::Rebase => "rebase",
        }
    }
}

/// The people among `reviewers`, and the teams without their organisation.
pub fn people_and_teams(reviewers: &[String]) -> (Vec<&str>, Vec<&str>) {
    let people = reviewers.iter().map(String::as_str).filter(|name| !name.contains('/'));
    (people.collect(), reviewers.iter().filter_map(|name| Some(name.split_once('/')?.1)).collect())
}

impl NewPullRequest {
    pub fn is_draft(&self) -> bool {
        attribute(&self.attributes, "draft") == Some("true")
    }

    /// The fork that has the branch, if it is in one.
    pub fn head_repo(&self) -> Option<&str> {
        attribute(&self.attributes, "head-repo")
    }

    /// Whether `pull` offered the same commit from the same branch, and is merged or closed. Return it, and open no other.
    pub fn has_ended_as(&self, pull: &PullRequest) -> bool {
        let its = |name| attribute(&pull.attributes, name);
        let branch = match self.head_repo() {
            Some(fork) => its("head").filter(|_| its("head-repo").is_some_and(|repo| repo.eq_ignore_ascii_case(fork))),
            None => pull.branch.as_deref(),
        };
        let has_commit = attribute(&self.attributes, "head-commit").is_some_and(|own| its("head-commit") == Some(own));
        !matches!(pull.state, PullRequestState::Open) && branch == Some(&self.branch) && has_commit
    }

    /// The branch, as `owner:branch` if it is in a fork.
    pub fn head(&self) -> String {
        let owner = self.head_repo().and_then(|fork| fork.split('/').next());
        owner.map_or(self.branch.clone(), |owner| format!("{owner}:{}", self.branch))
    }

    /// The body, followed by the `Closes #N` that makes a merge close the issue.
    pub fn body_with_closing_line(&self) -> String {
        with_closing_line(&self.body, self.closes.as_deref())
    }
}

impl PullRequestEdit {
    /// A JSON object with `title` and `body`, as far as they change. The body has its closing line.
    pub fn fields(self) -> Value {
        let body = self.body.map(|body| with_closing_line(&body, self.closes.as_deref()));
        [("title", self.title), ("body", body)].into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
    }
}

fn attribute<'a>(attributes: &'a [(String, String)], wanted: &str) -> Option<&'a str> {
    attributes.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
}

fn with_closing_line(body: &str, closes: Option<&str>) -> String {
    closes.map_or(body.into(), |id| format!("{body}\n\nCloses #{id}"))
}
