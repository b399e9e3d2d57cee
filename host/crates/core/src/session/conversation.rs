//! What the agent has been told, and what it is still to be told.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Debounce, Feedback, Timestamp};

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
    /// In a fleet, the latest feedback and answers, quoted for a prompt on another machine.
    pub history: Vec<String>,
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
    /// True if its beginning was left on another machine, so that the next prompt needs [`Conversation::history`].
    pub has_moved: bool,
}
