//! Feedback that goes to an agent, and comments that come from it.

use serde::{Deserialize, Serialize};

use crate::{Activity, ActivityKind, CommandFailure, Defect, Timestamp};

/// One item in a session's inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    pub message: FeedbackContent,
    /// True if the latest run was told this, in its prompt or later.
    #[serde(rename = "carried")]
    pub is_in_prompt: bool,
    #[serde(rename = "echo")]
    pub self_comment: SelfCommentStatus,
    /// True for the new text of a comment that a run has already been given.
    #[serde(default)]
    pub is_edit: bool,
    /// True if this is not meant for the agent, and only goes into its next prompt.
    #[serde(default)]
    pub is_quiet: bool,
}

/// Whether the daemon's own account wrote a comment during a run. It may then be the agent's, which must not wake
/// itself for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SelfCommentStatus {
    No,
    First,
    /// Written during a run that an earlier self-comment woke. It goes into the next prompt, but wakes nothing.
    Repeated,
}

/// What a piece of feedback says. [`Feedback::wakes`] has which of them start a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FeedbackContent {
    /// A comment or a review on the tracker.
    #[serde(rename = "Written")]
    Comment(CommentLocation, Activity),
    /// From one of the rule's `notify.users`, in the session's thread.
    Chat {
        author: String,
        text: String,
    },
    /// From the operator, with `session say`.
    Said(String),
    /// Someone trusted has edited the subject. The checksum is of the text that the agent knew.
    TaskEdited {
        from: String,
    },
    /// Someone else moved the pull request to this commit.
    NewHead(String),
    Defect(Defect),
    /// The gate has sent a hand-in back.
    TurnedBack(Objection),
    /// From copilotd itself, such as the refusal of a queued request.
    Notice(String),
    /// Like a notice, but no reason to start a run.
    #[serde(rename = "Aside")]
    Note(String),
}

/// How feedback reaches an agent during its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeedbackChannel {
    /// The agent's own hook, after a tool call.
    Hook,
    /// The refusal of a hand-in.
    HandIn,
}

/// Why a commit was not pushed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Objection {
    Verify { command: String, commit: String, failure: CommandFailure, failing_base: Option<String> },
    Reviewer { commit: String, findings: String },
}

/// Whether a comment is on the session's issue or on a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommentLocation {
    Issue,
    PullRequest(String),
}

/// The wait for more feedback, so that what comes close together becomes one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Debounce {
    pub until: Timestamp,
    pub at_most_until: Timestamp,
}

/// A comment to be posted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewComment {
    pub to: CommentTarget,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommentTarget {
    Issue,
    PullRequest { id: String, thread: Option<String> },
}

impl Feedback {
    pub fn new(message: FeedbackContent) -> Feedback {
        Feedback { message, is_in_prompt: false, self_comment: SelfCommentStatus::No, is_edit: false, is_quiet: false }
    }

    /// Whether this starts a run. An approval asks for nothing, and the gate starts its own runs, so these only go
    /// into the next prompt.
    pub fn wakes(&self) -> bool {
        use FeedbackContent::{Comment, Note, TurnedBack};
        let asks_nothing = matches!(
            &self.message,
            Note(_) | TurnedBack(_) | Comment(_, Activity { kind: ActivityKind::Approval, .. })
        );
        self.self_comment != SelfCommentStatus::Repeated && !asks_nothing && !self.is_quiet
    }

    /// Whether this is a person's wish that the latest run has not been told.
    pub(crate) fn is_unread(&self) -> bool {
        !self.is_in_prompt && self.wakes() && self.message.is_persons_words()
    }
}

impl FeedbackContent {
    pub(crate) fn is_persons_words(&self) -> bool {
        matches!(self, FeedbackContent::Comment(..) | FeedbackContent::Chat { .. } | FeedbackContent::Said(_))
    }

    pub(crate) fn comment_tagged(&self, tag: &str) -> Option<&Activity> {
        match self {
            FeedbackContent::Comment(location, comment) if location.tag(comment) == tag => Some(comment),
            _ => None,
        }
    }
}

impl CommentLocation {
    /// Tells apart activity with the same id on the issue and on its pull request.
    pub fn tag(&self, activity: &Activity) -> String {
        self.tag_of(&activity.id)
    }

    pub(crate) fn tag_of(&self, activity_id: &str) -> String {
        match self {
            CommentLocation::Issue => activity_id.into(),
            CommentLocation::PullRequest(id) => format!("pr/{id}/{activity_id}"),
        }
    }
}

impl From<CommentLocation> for CommentTarget {
    fn from(location: CommentLocation) -> CommentTarget {
        match location {
            CommentLocation::Issue => CommentTarget::Issue,
            CommentLocation::PullRequest(id) => CommentTarget::PullRequest { id, thread: None },
        }
    }
}
