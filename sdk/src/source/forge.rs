//! Conventions that GitHub, Gitea and similar forges share.

use super::{Emoji, NewPullRequest, Result};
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

impl NewPullRequest {
    /// The body, followed by the `Closes #N` that makes a merge close the issue.
    pub fn body_with_closing_line(&self) -> String {
        self.closes.as_ref().map_or(self.body.clone(), |id| format!("{}\n\nCloses #{id}", self.body))
    }
}
