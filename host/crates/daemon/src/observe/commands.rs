//! Looks for commands on a subject whose comments no session is reading.

use std::collections::BTreeSet;

use copilotd_core::ports::SourceResult;
use copilotd_core::{
    Activity, CommandWindow, CommentLocation, Session, SessionId, SessionKey, Subject, TrustCheck, TrustEvidence,
};

use super::comments;
use super::trust::decide;
use crate::DaemonSetup;

/// A subject on which something has happened.
#[derive(Clone)]
pub struct SearchTarget {
    pub key: SessionKey,
    /// `None` if the poll gave only its id.
    pub subject: Option<Subject>,
}

pub enum SearchOutcome {
    /// No command counts. These are the tags of those that do not.
    Dismissed(Vec<String>),
    /// The session that is to read the commands, which is a dormant one if the subject had none.
    Found(Box<Session>),
}

/// This costs one request, unless there is a command. `dismissed` are from earlier searches.
pub async fn search(
    setup: &DaemonSetup,
    SearchTarget { key, subject }: SearchTarget,
    known: Option<Session>,
    dismissed: BTreeSet<String>,
    window: CommandWindow,
    new_id: SessionId,
) -> SourceResult<SearchOutcome> {
    let mut session = match (known, subject) {
        (Some(known), _) => known,
        (None, listed) => {
            let subject = match listed {
                Some(subject) => subject,
                None => setup.source(&key.source)?.subject(&key.repo, &key.id).await?,
            };
            let Some(rule) = setup.policy.command_rule(&key, &subject) else {
                return Ok(SearchOutcome::Dismissed(Vec::new()));
            };
            Session::dormant(new_id, key, rule.name.clone(), subject, setup.clock.now())
        }
    };
    session.commands.seen.extend(dismissed);
    let location = session.comment_location();
    let thread: Vec<_> =
        comments(setup, &session, &location).await?.into_iter().map(|it| (location.clone(), it)).collect();
    let Some(mut check) = command_check(setup, &session, &session.subject) else {
        return Ok(SearchOutcome::Dismissed(Vec::new()));
    };
    let new = decide(setup, &mut check, |check| check.new_commands(&thread, window, setup.clock.now())).await?;
    Ok(if new.given.is_empty() { SearchOutcome::Dismissed(new.tags) } else { SearchOutcome::Found(session.into()) })
}

/// For judging commands on a subject that may match no rule.
pub(super) fn command_check<'a>(
    setup: &'a DaemonSetup,
    session: &'a Session,
    subject: &'a Subject,
) -> Option<TrustCheck<'a>> {
    let rule = setup.policy.rule(&session.rule).or_else(|| setup.policy.command_rule(&session.key, subject))?;
    Some(TrustCheck { session, rule, subject, evidence: TrustEvidence::default() })
}

/// What is written in the places where people may still address a session that is not at work.
pub(super) async fn followed_comments(
    setup: &DaemonSetup,
    session: &Session,
) -> SourceResult<Vec<(CommentLocation, Activity)>> {
    let mut thread = Vec::new();
    for location in session.comment_locations(session.followed_pull_request()) {
        match comments(setup, session, &location).await {
            Err(error) if error.is_final() => {}
            here => thread.extend(here?.into_iter().map(|comment| (location.clone(), comment))),
        }
    }
    Ok(thread)
}
