//! Issues and pull requests, which share one run of numbers.

use std::time::Duration;

use super::{Stamp, UserId, new_id};

const MAX_COMMENT_CHARACTERS: usize = 65_536;

/// An issue, or the issue side of a pull request.
pub(crate) struct Item {
    pub id: u64,
    pub number: u64,
    pub author: UserId,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub assignees: Vec<UserId>,
    pub milestone: Option<String>,
    pub issue_type: Option<String>,
    pub title_editor: Option<UserId>,
    pub body_editor: Option<UserId>,
    pub comments: Vec<IssueComment>,
    pub events: Vec<Event>,
    /// Numbers in the same repository.
    pub blockers: Vec<u64>,
    pub created: Stamp,
    pub updated: Stamp,
    pub closed: Option<Stamp>,
    pub pull: Option<Pull>,
}

pub(crate) struct Event {
    /// The fields that are particular to it in GraphQL. An edit of the body has none.
    pub fields: serde_json::Value,
    pub actor: UserId,
    pub at: Stamp,
}

#[derive(Clone)]
pub(crate) struct IssueComment {
    pub id: u64,
    pub author: UserId,
    pub body: String,
    pub created: Stamp,
    pub edited: Option<Stamp>,
}

impl IssueComment {
    pub fn edit(&mut self, body: &str) {
        (self.body, self.edited) = (body.into(), Some(Stamp::now()));
    }
}

pub(crate) struct Pull {
    /// Differs from the id of the row in the issue list.
    pub id: u64,
    pub head: String,
    pub head_sha: String,
    pub head_repo: HeadRepo,
    pub base: String,
    pub base_sha: String,
    pub draft: bool,
    pub reviews: Vec<Review>,
    pub requested_reviewers: Vec<String>,
    /// The merge commit and its time.
    pub merged: Option<(String, Stamp)>,
    /// The base and head commits for which a client has already been told that mergeability is unknown.
    pub mergeability_asked_for: Option<(String, String)>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum HeadRepo {
    Same,
    /// By its `owner/name`. Its commits are kept in the base repository, under the pull request's ref alone.
    Fork(String),
    Deleted,
}

/// The verdict of a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewState {
    /// Approves the change.
    Approved,
    /// Asks for changes.
    ChangesRequested,
    /// Gives no verdict.
    Commented,
    /// A draft that only its author sees, until [`submit_review`](crate::github::GitHub::submit_review).
    Pending,
}

impl ReviewState {
    /// As both APIs spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Approved => "APPROVED",
            Self::ChangesRequested => "CHANGES_REQUESTED",
            Self::Commented => "COMMENTED",
            Self::Pending => "PENDING",
        }
    }
}

pub(crate) struct Review {
    pub id: u64,
    pub author: UserId,
    pub state: ReviewState,
    pub body: String,
    pub commit: String,
    pub comments: Vec<Inline>,
    pub created: Stamp,
    pub submitted: Option<Stamp>,
}

pub(crate) struct Inline {
    pub id: u64,
    pub path: String,
    pub line: u32,
    pub body: String,
    pub in_reply_to: Option<u64>,
}

impl Item {
    /// It gets its number when a repository takes it.
    pub fn new(author: UserId, title: &str, body: &str) -> Self {
        let now = Stamp::now();
        Self {
            id: new_id(),
            number: 0,
            author,
            title: title.to_owned(),
            body: body.to_owned(),
            labels: Vec::new(),
            assignees: Vec::new(),
            milestone: None,
            issue_type: None,
            title_editor: None,
            body_editor: None,
            comments: Vec::new(),
            events: Vec::new(),
            blockers: Vec::new(),
            created: now,
            updated: now,
            closed: None,
            pull: None,
        }
    }

    /// Its id in GraphQL.
    pub fn node_id(&self) -> String {
        self.pull.as_ref().map_or_else(|| format!("I_{}", self.id), |pull| format!("PR_{}", pull.id))
    }

    pub fn touch(&mut self) {
        self.updated = Stamp::now();
    }

    /// Every time that it or anything on it has.
    pub fn backdate(&mut self, by: Duration) {
        let mut stamps = vec![&mut self.created, &mut self.updated];
        stamps.extend(&mut self.closed);
        stamps.extend(self.comments.iter_mut().flat_map(|it| it.edited.iter_mut().chain([&mut it.created])));
        stamps.extend(self.events.iter_mut().map(|event| &mut event.at));
        if let Some(pull) = &mut self.pull {
            stamps.extend(pull.merged.as_mut().map(|(_, time)| time));
            for review in &mut pull.reviews {
                stamps.extend(review.submitted.iter_mut().chain([&mut review.created]));
            }
        }
        stamps.into_iter().for_each(|stamp| stamp.move_back(by));
    }

    /// At the time of its last change.
    pub fn note(&mut self, actor: UserId, fields: serde_json::Value) {
        self.events.push(Event { fields, actor, at: self.updated });
    }

    pub fn add_label(&mut self, actor: UserId, label: &str) {
        if !self.labels.iter().any(|name| name.eq_ignore_ascii_case(label)) {
            self.labels.push(label.to_owned());
            self.note(actor, serde_json::json!({ "__typename": "LabeledEvent", "label": { "name": label } }));
        }
    }

    pub fn close(&mut self) {
        if self.closed.is_none() {
            self.touch();
            self.closed = Some(self.updated);
        }
    }

    /// Gives the new comment's id, or GitHub's reason for refusing it.
    pub fn add_comment(&mut self, author: UserId, body: &str) -> Result<u64, String> {
        if body.trim().is_empty() {
            return Err("Body cannot be blank".to_owned());
        }
        if body.chars().count() > MAX_COMMENT_CHARACTERS {
            return Err(format!("Body is too long (maximum is {MAX_COMMENT_CHARACTERS} characters)"));
        }
        self.touch();
        let id = new_id();
        self.comments.push(IssueComment { id, author, body: body.to_owned(), created: self.updated, edited: None });
        Ok(id)
    }

    /// The pull request's own update time, which reviews always move.
    pub fn pull_updated(&self) -> Stamp {
        let reviews = self.pull.iter().flat_map(|pull| &pull.reviews);
        reviews.filter_map(|review| review.submitted).fold(self.updated, Stamp::max)
    }

    pub fn pull_mut(&mut self) -> &mut Pull {
        self.pull.as_mut().unwrap_or_else(|| panic!("#{} is not a pull request", self.number))
    }
}

impl Pull {
    /// As a review of its own. Gives the new comment's id, or `None` unless `thread` is the first of a thread.
    pub fn reply(&mut self, author: UserId, thread: u64, body: &str) -> Option<u64> {
        let mut comments = self.reviews.iter().flat_map(|review| &review.comments);
        let first = comments.find(|comment| comment.id == thread && comment.in_reply_to.is_none())?;
        let (id, now) = (new_id(), Stamp::now());
        let reply =
            Inline { id, path: first.path.clone(), line: first.line, body: body.to_owned(), in_reply_to: Some(thread) };
        self.reviews.push(Review {
            id: new_id(),
            author,
            state: ReviewState::Commented,
            body: String::new(),
            commit: self.head_sha.clone(),
            comments: vec![reply],
            created: now,
            submitted: Some(now),
        });
        Some(id)
    }

    pub fn reviews_seen_by(&self, viewer: Option<UserId>) -> impl Iterator<Item = &Review> {
        self.reviews.iter().filter(move |review| review.submitted.is_some() || Some(review.author) == viewer)
    }
}
