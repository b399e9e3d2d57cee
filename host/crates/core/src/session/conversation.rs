//! What the agent has been told, and what it is still to be told.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::markdown::as_rendered;
use crate::text::{checksum, one_line};
use crate::{Activity, CommentLocation, Debounce, Feedback, FeedbackContent, Planning, Timestamp};

/// A reset or pruning replaces this with the default. All trusted comments are then gathered again for a new agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conversation {
    /// `None` before the first launch.
    pub agent: Option<AgentConversation>,
    /// Feedback that no run has answered with a signal yet.
    pub inbox: Vec<Feedback>,
    pub debounce: Option<Debounce>,
    /// The comments that have had their trust verdict, by [`CommentLocation::tag`](crate::CommentLocation::tag).
    pub judged: BTreeSet<String>,
    /// For the trusted ones among them, a checksum of the text that was last seen.
    pub versions: BTreeMap<String, String>,
    /// The comments that trust has denied and a 👍 could admit, by their tags.
    pub outsiders: BTreeMap<String, OutsiderComment>,
    /// The latest feedback and answers, quoted for an agent that does not remember them.
    pub history: Vec<HistoryEntry>,
    pub planning: Planning,
    /// In an imported session, the earlier tool has dealt with the comments from before this time.
    pub delivered_before: Option<Timestamp>,
    /// True if the imported conversation was not found, so that the next prompt needs those earlier comments too.
    pub has_lost_history: bool,
}

/// The conversation that the agent's own program stores, and that a later run resumes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentConversation {
    pub id: String,
    pub has_begun: bool,
    /// True if this replaces a conversation that is gone, so that the next prompt needs [`Conversation::history`].
    #[serde(rename = "has_moved")]
    pub is_replacement: bool,
    /// True if the agent no longer has the conversation, so that the next launch must replace it.
    #[serde(default)]
    pub is_lost: bool,
    /// The name of the agent that has the conversation, if that is known.
    #[serde(default)]
    pub agent: Option<String>,
}

/// An untrusted comment, as it was last read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutsiderComment {
    pub version: String,
    /// By the source's clock, the comment has read like this since then.
    pub since: Option<Timestamp>,
    pub is_admitted: bool,
}

/// Feedback that has been dealt with, or an answer, as a prompt quotes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum HistoryEntry {
    /// A comment, which its author may yet edit or delete.
    Comment {
        location: CommentLocation,
        id: String,
        text: String,
    },
    /// What a person wrote from a terminal, the dashboard or the chat.
    Message {
        message: String,
    },
    Other(String),
}

impl HistoryEntry {
    pub fn text(&self) -> &str {
        let (HistoryEntry::Comment { text, .. } | HistoryEntry::Message { message: text } | HistoryEntry::Other(text)) =
            self;
        text
    }

    fn comment(&self) -> Option<(&CommentLocation, &str)> {
        if let HistoryEntry::Comment { location, id, .. } = self { Some((location, id)) } else { None }
    }
}

impl Conversation {
    /// Whether the comment is new, or is a trusted one that has been edited.
    pub fn needs_verdict(&self, location: &CommentLocation, comment: &Activity) -> bool {
        let tag = location.tag(comment);
        let queued = || self.queued(&tag).filter(|_| !self.outsiders.contains_key(&tag)).map(version_of);
        let known = self.versions.get(&tag).cloned().or_else(queued);
        !self.judged.contains(&tag) || known.is_some_and(|known| known != version_of(comment))
    }

    /// The tags of the comments in the inbox or the history that `location` no longer has. `present` is all that is there.
    pub fn deleted_at(&self, location: &CommentLocation, present: &[Activity]) -> Vec<String> {
        let queued = self.inbox.iter().filter_map(|feedback| match &feedback.message {
            FeedbackContent::Comment(at, comment) => Some((at, comment.id.as_str())),
            _ => None,
        });
        let known = queued.chain(self.history.iter().filter_map(HistoryEntry::comment));
        let deleted = known.filter(|(at, id)| *at == location && present.iter().all(|it| it.id != *id));
        deleted.map(|(at, id)| at.tag_of(id)).collect()
    }

    /// Takes a comment out of the history and the inbox, and returns its entry in the inbox.
    pub(crate) fn withdraw(&mut self, tag: &str) -> Option<Feedback> {
        self.history.retain(|entry| entry.comment().is_none_or(|(at, id)| at.tag_of(id) != tag));
        let position = self.inbox.iter().position(|feedback| feedback.message.comment_tagged(tag).is_some())?;
        Some(self.inbox.remove(position))
    }

    pub(crate) fn note_version(&mut self, location: &CommentLocation, comment: &Activity) {
        self.versions.insert(location.tag(comment), version_of(comment));
    }

    /// What is known of an untrusted comment, unless it has been edited since.
    pub(crate) fn outsider(&self, location: &CommentLocation, comment: &Activity) -> Option<&OutsiderComment> {
        self.outsiders.get(&location.tag(comment)).filter(|known| known.version == exact_version_of(comment))
    }

    pub(crate) fn queued(&self, tag: &str) -> Option<&Activity> {
        self.inbox.iter().find_map(|feedback| feedback.message.comment_tagged(tag))
    }
}

/// An edit that no reader can see, such as that of a bot's hidden marker, makes no new version.
fn version_of(comment: &Activity) -> String {
    checksum(&one_line(&as_rendered(&comment.body), usize::MAX))
}

/// An admission covers this text alone, so an outsider must be unable to craft another with the same version.
pub(crate) fn exact_version_of(comment: &Activity) -> String {
    format!("{:x}", Sha256::digest(&comment.body))
}
