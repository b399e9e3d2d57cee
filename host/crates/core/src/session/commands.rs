//! What people have commanded in comments.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    Actor, CommentCommand, CommentLocation, Policy, Reaction, Rule, RuleMatch, Session, SessionEnding, SessionId,
    SessionKey, SessionOutcome, SessionState, Subject, Timestamp, Trigger,
};

/// Nothing resets this, so no command takes effect twice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandLog {
    /// The comments that have a command, whatever came of it, by [`CommentLocation::tag`].
    pub seen: BTreeSet<String>,
    /// Those among them that ask the agent for something.
    pub requests: BTreeSet<String>,
    /// Until then the session is not forgotten, since a new one would take the same commands again.
    pub remembered_until: Timestamp,
    /// The latest command that approves the subject as it then was.
    pub trigger: Option<Trigger>,
    /// True if a command has asked the ended session to start again, which the next read does.
    pub starts_again: bool,
    /// True if the subject matches no rule's conditions, and has its session only because someone asked.
    pub is_only_match: bool,
    /// The reactions that are still to be added to commands.
    pub unacknowledged: Vec<Reaction>,
}

/// The commands that a read has found for the first time.
#[derive(Clone, Debug, Default)]
pub struct NewCommands {
    /// For [`CommandLog::seen`].
    pub tags: Vec<String>,
    /// Those that count, oldest first.
    pub given: Vec<GivenCommand>,
}

/// A command by someone who may give it.
#[derive(Clone, Debug)]
pub struct GivenCommand {
    pub command: CommentCommand,
    /// True if the comment says anything else.
    pub has_more: bool,
    pub by: Actor,
    pub location: CommentLocation,
    /// The comment's id, its thread if it is inline, and its time.
    pub id: String,
    pub thread: Option<String>,
    pub at: Option<Timestamp>,
    /// True if a rule had `onCommand` when it was written.
    pub may_start: bool,
    /// True for an approval that cannot be for the present proposal, whose comment has been edited or deleted.
    pub is_blind: bool,
}

impl Session {
    /// For a subject that has a command and no session. It is hidden, and as good as ended, unless the command starts it.
    pub fn dormant(id: SessionId, key: SessionKey, rule: String, subject: Subject, now: Timestamp) -> Session {
        let (outcome, reason) = (SessionOutcome::Unmatched, "nobody has asked for work".into());
        let ending = SessionEnding {
            outcome,
            reason,
            at: now,
            released: true,
            pruned: true,
            is_announced: true,
            is_dismissed: false,
        };
        Session { state: SessionState::Ended(ending), ..Session::new(id, key, rule, subject, now) }
    }

    pub(crate) fn is_dormant(&self) -> bool {
        self.runs.count == 0 && self.ending().is_some_and(|ending| ending.released && ending.pruned)
    }

    /// Whether the agent was called to someone else's pull request, whose everyday course is not its business.
    pub(crate) fn is_guest(&self) -> bool {
        self.commands.is_only_match && self.subject.pull.is_some()
    }

    /// Whether a comment is the task, and the subject only its background.
    pub(crate) fn is_on_request(&self) -> bool {
        self.commands.is_only_match && !self.commands.requests.is_empty()
    }

    /// `by_conditions`, unless that is no match and the session has a rule because someone asked.
    pub fn match_with_commands(&self, policy: &Policy, subject: &Subject, by_conditions: RuleMatch) -> RuleMatch {
        let rule = match self.ending() {
            Some(_) if self.commands.starts_again => policy.command_rule(&self.key, subject),
            Some(ending) if ending.released => None,
            _ => policy.rule(&self.rule).filter(|_| self.commands.is_only_match && self.is_covered(policy)),
        };
        match (rule, by_conditions) {
            (Some(rule), RuleMatch::Unmatched { .. }) if subject.open => RuleMatch::Matches { rule: rule.name.clone() },
            (_, by_conditions) => by_conditions,
        }
    }

    /// The pull request whose comments are for this session, also after its end.
    pub fn followed_pull_request(&self) -> Option<&str> {
        let is_over = self.ending().is_some_and(|ending| ending.pruned || ending.outcome == SessionOutcome::Merged);
        self.any_pull_request_id().filter(|_| !is_over)
    }
}

impl Policy {
    /// The first rule with `onCommand` that watches the subject's repository. One for its kind of subject goes first.
    pub fn command_rule(&self, key: &SessionKey, subject: &Subject) -> Option<&Rule> {
        let rules = self.rules.iter().filter(|rule| rule.on_command && rule.watches(&key.source, &key.repo));
        rules.min_by_key(|rule| rule.is_for_pull_requests() != subject.pull.is_some())
    }
}
