//! The one reaction that shows a session's status. It is derived from the session, so no outage or crash repeats it.

use serde::{Deserialize, Serialize};

use crate::{Policy, Session, SessionEnding, SessionOutcome, SessionState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Emoji {
    Eyes,
    Rocket,
    ThumbsUp,
    ThumbsDown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReactionTarget {
    /// The id of the subject or of its pull request.
    pub id: String,
    /// The comment's id, or `None` for the description.
    pub activity: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reaction {
    pub emoji: Emoji,
    pub anchor: ReactionTarget,
}

/// What the source has been asked to show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReactionState {
    #[default]
    Nothing,
    /// Stored before the reaction is added, so that no crash leaves one behind.
    Adding(Reaction),
    Added {
        reaction: Reaction,
        handle: String,
    },
    /// The source refused the reaction, for example because the comment was deleted.
    Refused(Reaction),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReactionChange {
    Add(Reaction),
    Remove { anchor: ReactionTarget, handle: String },
}

impl Session {
    pub fn reaction_change(&self, policy: &Policy) -> Option<ReactionChange> {
        let rule = policy.rule(&self.rule).filter(|_| !self.is_pruned())?;
        let wanted = self.wanted_reaction().filter(|_| rule.reacts);
        match &self.indicators.reaction {
            ReactionState::Adding(reaction) => Some(ReactionChange::Add(reaction.clone())),
            ReactionState::Added { reaction, .. } | ReactionState::Refused(reaction)
                if wanted.as_ref() == Some(reaction) =>
            {
                None
            }
            ReactionState::Added { reaction, handle } => {
                Some(ReactionChange::Remove { anchor: reaction.anchor.clone(), handle: handle.clone() })
            }
            ReactionState::Nothing | ReactionState::Refused(_) => wanted.map(ReactionChange::Add),
        }
    }

    pub fn wanted_reaction(&self) -> Option<Reaction> {
        let emoji = match &self.state {
            SessionState::Running(_) | SessionState::Finishing => Emoji::Rocket,
            SessionState::Ended(SessionEnding { outcome, .. }) => match outcome {
                SessionOutcome::Completed | SessionOutcome::CompletedByAgent => Emoji::ThumbsUp,
                SessionOutcome::Failed => Emoji::ThumbsDown,
                SessionOutcome::Unmatched | SessionOutcome::Refused => return None,
            },
            _ => Emoji::Eyes,
        };
        Some(Reaction {
            emoji,
            anchor: self
                .progress
                .round
                .woken_by
                .clone()
                .unwrap_or(ReactionTarget { id: self.key.id.clone(), activity: None }),
        })
    }
}
