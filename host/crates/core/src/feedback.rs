//! Feedback that goes to an agent, and comments that come from it.

use serde::{Deserialize, Serialize};

use crate::{Activity, ActivityKind, Defect, Timestamp};

/// One item in a session's inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    pub message: Message,
    /// True if this was in the latest run's prompt.
    pub carried: bool,
    pub echo: Echo,
}

/// Whether the daemon's own account wrote a comment during a run. It may then be the agent's, which must not wake
/// itself for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Echo {
    No,
    First,
    /// Written in a round that such a comment started. It goes into the next prompt, but wakes nothing.
    Repeated,
}

/// What a piece of feedback says. A new reason to wake a session is a new variant, and `prompt/feedback.rs` quotes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    Written(Place, Activity),
    /// From one of the rule's `notify.users`, in the session's thread.
    Chat {
        author: String,
        text: String,
    },
    /// Someone else moved the pull request to this commit.
    NewHead(String),
    Defect(Defect),
    /// From copilotd itself, such as the refusal of a queued request.
    Notice(String),
    /// Like a notice, but no reason to start a run.
    Aside(String),
}

/// Whether a comment is on the session's issue or on a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Issue,
    PullRequest(String),
}

/// The wait for more feedback, so that what comes close together becomes one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gathering {
    pub until: Timestamp,
    pub at_most_until: Timestamp,
}

/// A comment to be posted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Post {
    pub to: Destination,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Destination {
    Issue,
    PullRequest { id: String, thread: Option<String> },
}

impl Feedback {
    /// Whether this starts a run. An approval asks for nothing, so it only goes into the next prompt.
    pub fn wakes(&self) -> bool {
        self.echo != Echo::Repeated
            && !matches!(
                &self.message,
                Message::Aside(_) | Message::Written(_, Activity { kind: ActivityKind::Approval, .. })
            )
    }
}

impl Place {
    /// Tells apart activity with the same id on the issue and on its pull request.
    pub fn tag(&self, activity: &Activity) -> String {
        match self {
            Place::Issue => activity.id.clone(),
            Place::PullRequest(id) => format!("pr/{id}/{}", activity.id),
        }
    }
}

impl From<Place> for Destination {
    fn from(place: Place) -> Destination {
        match place {
            Place::Issue => Destination::Issue,
            Place::PullRequest(id) => Destination::PullRequest { id, thread: None },
        }
    }
}
