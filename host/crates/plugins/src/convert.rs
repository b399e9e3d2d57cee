//! Between the WIT's types and the core's.

use copilotd_core::ports::{Changes, SourceError};
use copilotd_core::{Activity, ActivityKind, Actor, PullRequest, PullRequestState, Role, Subject, SubjectKind};

use crate::bindings::exported::pull_requests;
use crate::bindings::imported::types as wit;

pub fn all<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

fn attribute(attributes: &wit::Attributes, name: &str) -> Option<String> {
    attributes.iter().find(|(found, _)| found == name).map(|(_, value)| value.clone())
}

/// Leaves out kinds that this host has no rules for.
pub fn known_subjects(subjects: Vec<wit::Subject>) -> Vec<Subject> {
    let known = |subject: wit::Subject| {
        Some(Subject {
            kind: match subject.kind {
                wit::SubjectKind::Issue => SubjectKind::Issue,
                wit::SubjectKind::PullRequest => SubjectKind::PullRequest,
                wit::SubjectKind::Other(_) => return None,
            },
            milestone: attribute(&subject.attributes, "milestone"),
            issue_type: attribute(&subject.attributes, "type"),
            id: subject.id,
            open: subject.open,
            title: subject.title,
            body: subject.body,
            url: subject.url,
            author: subject.author.map(Actor::from),
            labels: subject.labels,
            assignees: subject.assignees,
        })
    };
    subjects.into_iter().filter_map(known).collect()
}

impl From<&Subject> for wit::Subject {
    fn from(subject: &Subject) -> wit::Subject {
        let Subject { id, kind, open, title, body, url, author, labels, assignees, milestone, issue_type } =
            subject.clone();
        let kind = match kind {
            SubjectKind::Issue => wit::SubjectKind::Issue,
            SubjectKind::PullRequest => wit::SubjectKind::PullRequest,
        };
        let attributes = [("milestone", milestone), ("type", issue_type)];
        let attributes = attributes.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
        let author = author.as_ref().map(wit::Actor::from);
        wit::Subject { id, kind, open, title, body, url, author, labels, assignees, attributes }
    }
}

impl From<wit::Actor> for Actor {
    fn from(actor: wit::Actor) -> Actor {
        Actor { login: actor.login, is_bot: actor.is_bot }
    }
}

impl From<&Actor> for wit::Actor {
    fn from(actor: &Actor) -> wit::Actor {
        wit::Actor { login: actor.login.clone(), is_bot: actor.is_bot }
    }
}

impl From<wit::Role> for Role {
    fn from(role: wit::Role) -> Role {
        match role {
            wit::Role::None => Role::None,
            wit::Role::Read => Role::Read,
            wit::Role::Write => Role::Write,
            wit::Role::Admin => Role::Admin,
        }
    }
}

impl From<Role> for wit::Role {
    fn from(role: Role) -> wit::Role {
        match role {
            Role::None => wit::Role::None,
            Role::Read => wit::Role::Read,
            Role::Write => wit::Role::Write,
            Role::Admin => wit::Role::Admin,
        }
    }
}

impl From<wit::Activity> for Activity {
    fn from(activity: wit::Activity) -> Activity {
        let kind = match activity.kind {
            wit::ActivityKind::Comment | wit::ActivityKind::Other(_) => ActivityKind::Comment,
            wit::ActivityKind::Approval => ActivityKind::Approval,
            wit::ActivityKind::ChangesRequested => ActivityKind::ChangesRequested,
            wit::ActivityKind::Review => ActivityKind::Review,
            wit::ActivityKind::InlineComment => ActivityKind::InlineComment {
                path: attribute(&activity.attributes, "path").unwrap_or_else(|| "a file".into()),
                line: attribute(&activity.attributes, "line").and_then(|line| line.parse().ok()),
            },
        };
        Activity { id: activity.id, kind, author: activity.author.map(Actor::from), body: activity.body }
    }
}

impl From<wit::Changes> for Changes {
    fn from(changes: wit::Changes) -> Changes {
        let wit::Changes { subjects, cursor, incomplete, warnings } = changes;
        Changes { subjects: known_subjects(subjects), cursor, incomplete, warnings }
    }
}

impl From<pull_requests::PullRequest> for PullRequest {
    fn from(found: pull_requests::PullRequest) -> PullRequest {
        let state = match found.state {
            pull_requests::PullRequestState::Open => PullRequestState::Open,
            pull_requests::PullRequestState::Merged => PullRequestState::Merged,
            pull_requests::PullRequestState::Closed => PullRequestState::Closed,
        };
        PullRequest { id: found.id, state, url: found.url, branch: found.branch }
    }
}

/// For a trust policy, which only needs to know that a fact could not be had, and why.
impl From<SourceError> for wit::Error {
    fn from(error: SourceError) -> wit::Error {
        wit::Error::Transient(error.to_string())
    }
}
