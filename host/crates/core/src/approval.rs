//! Whether an outsider's subject may start a run. It may once someone with write access has triggered it as it now is.

use serde::{Deserialize, Serialize};

use crate::text::same_name;
use crate::{Actor, AuthorFilter, Brief, Rule, Session, Subject, Target, Timestamp};

/// What was done to a subject.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Oldest first.
    pub events: Vec<Event>,
    /// Its last change of any kind.
    pub updated_at: Timestamp,
    /// Every edit of the body is among the events.
    pub has_body_edits: bool,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub id: String,
    pub kind: EventKind,
    pub actor: Option<Actor>,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    Labelled(String),
    Assigned(String),
    Milestoned(String),
    /// The title or the body.
    Edited,
}

/// Who agreed, and to what exactly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub by: String,
    pub text: Brief,
    /// Only for a fork's pull request.
    pub head: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Objection {
    pub why: String,
    /// A maintainer's trigger that no longer counts. They are told so once.
    pub spoiled_trigger: Option<String>,
}

/// What a read found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Clearance {
    #[default]
    NoObjection,
    Approved(Approval),
    Objected(Objection),
}

impl Approval {
    pub fn of(subject: &Subject, by: String) -> Approval {
        Approval { by, text: Brief::of(subject), head: fork_head(subject).map(String::from) }
    }

    pub fn covers(&self, subject: &Subject) -> bool {
        self.text == Brief::of(subject) && self.head.as_deref() == fork_head(subject)
    }
}

impl Objection {
    pub fn untriggered(why: &str) -> Clearance {
        Clearance::Objected(Objection { why: why.into(), spoiled_trigger: None })
    }
}

fn fork_head(subject: &Subject) -> Option<&str> {
    subject.pull.as_ref().filter(|pull| pull.is_from_fork).map(|pull| pull.head_commit.as_str())
}

impl Session {
    /// Once a conversation is under way its text stays as approved, so only a fork's new code needs another look.
    pub fn needs_clearance(&self, rule: &Rule, subject: &Subject) -> bool {
        // An imported session may have begun on a text that it did not keep.
        let is_under_way =
            self.has_begun() && self.brief != Brief::default() && self.ending().is_none() && self.objection.is_none();
        let has_new_code = fork_head(subject) != self.approval.as_ref().and_then(|approval| approval.head.as_deref());
        !rule.waives_approval(subject) && (!is_under_way || has_new_code)
    }
}

impl Rule {
    fn waives_approval(&self, subject: &Subject) -> bool {
        let is_listed = matches!(self.authors, AuthorFilter::Listed(_))
            && self.authors.condition(subject, None).is_some_and(|listed| listed.holds == Ok(true));
        self.skips_approval || is_listed
    }

    /// For each of its conditions that a person can bring about, the latest event that did. Newest first.
    pub fn triggers<'a>(&self, history: &'a History) -> Vec<&'a Event> {
        let mut triggers: Vec<&Event> = Vec::new();
        for event in history.events.iter().rev().filter(|event| self.is_met_by(&event.kind)) {
            if triggers.iter().all(|later| later.kind != event.kind) {
                triggers.push(event);
            }
        }
        triggers
    }

    fn is_met_by(&self, kind: &EventKind) -> bool {
        let (actual, wanted) = match (kind, &self.target) {
            (EventKind::Labelled(label), _) => (label, &self.labels[..]),
            (EventKind::Assigned(login), _) => (login, self.assignee.as_slice()),
            (EventKind::Milestoned(title), Target::Issues(terms)) => (title, terms.milestone.as_slice()),
            _ => return false,
        };
        wanted.iter().any(|wanted| same_name(wanted, actual))
    }
}

impl History {
    /// Times may have whole seconds, so an edit in the trigger's own second counts as later.
    pub fn edits_since<'a>(&'a self, trigger: &'a Event) -> impl Iterator<Item = &'a Event> {
        self.events.iter().filter(|event| event.kind == EventKind::Edited && event.at >= trigger.at)
    }

    /// `trigger` is by someone with write access.
    pub fn clearance(
        &self,
        subject: &Subject,
        trigger: &Event,
        was_edited_by_outsider: bool,
        earlier: Option<&Approval>,
    ) -> Clearance {
        let by = trigger.actor.as_ref().map(|actor| actor.login.clone()).unwrap_or_default();
        let is_code_known =
            fork_head(subject).is_none_or(|head| earlier.is_some_and(|earlier| earlier.head.as_deref() == Some(head)));
        let why = match self.updated_at > trigger.at {
            _ if was_edited_by_outsider => format!("it was edited after {by} triggered it"),
            // No forge says reliably when a commit was pushed.
            true if !is_code_known => format!("its head may have moved after {by} triggered it"),
            true if !self.has_body_edits && earlier.is_none_or(|earlier| earlier.text.body != subject.body) => {
                format!("it changed after {by} triggered it, and the source cannot tell how")
            }
            _ => return Clearance::Approved(Approval::of(subject, by)),
        };
        Clearance::Objected(Objection { why, spoiled_trigger: Some(trigger.id.clone()) })
    }
}
