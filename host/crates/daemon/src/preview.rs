//! A dry run: the same reads and the same decisions as the loop, with nothing stored and nothing done.

use std::collections::BTreeMap;

use copilotd_core::{
    AdmissionState, Fact, QueueObstacle, RuleMatch, Session, SessionId, SessionKey, SessionStatus, Timestamp, admit,
    step,
};

use crate::DaemonSetup;
use crate::context::{CommandWindows, RepoKey};
use crate::observe::{PollRequest, RepoReader, Sighting, read_subject};

#[derive(Default)]
pub struct Preview {
    /// What would happen to each session that would change.
    pub changes: Vec<(SessionKey, Vec<String>)>,
    /// What could not be read.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

impl Preview {
    /// Applies a direct read to `session`, and returns why it changed.
    async fn read(
        &mut self,
        setup: &DaemonSetup,
        session: &mut Session,
        windows: &CommandWindows,
        now: Timestamp,
    ) -> Vec<String> {
        let read = read_subject(setup, session, windows.of(&RepoKey::of_subject(session))).await;
        let read = read.inspect_err(|error| self.problems.push(format!("{}: {error}", session.key)));
        read.map(|read| step(session, read.fact, &setup.policy, now).reasons).unwrap_or_default()
    }
}

pub async fn preview(
    setup: &DaemonSetup,
    stored: Vec<Session>,
    admission: &AdmissionState,
    windows: &CommandWindows,
    now: Timestamp,
) -> Preview {
    let mut preview = Preview::default();
    let mut sessions: Vec<(Session, Vec<String>)> = Vec::new();
    let mut matches = Vec::new();
    for (source, repo) in setup.policy.watched() {
        match RepoReader::new(setup, source, repo).poll(PollRequest::default()).await {
            Ok(found) => {
                preview.problems.extend(found.undecided.map(|error| format!("{repo}: {error}")));
                preview.warnings.extend(found.warnings);
                for Sighting { key, subject, rule_match } in found.sightings.into_values() {
                    let RuleMatch::Matches { rule } = rule_match else { continue };
                    matches.push(Session::new(SessionId(key.canonical()), key, rule, subject, now));
                }
            }
            Err(error) => preview.problems.push(format!("{repo}: {error}")),
        }
    }
    for mut session in stored {
        let position = matches.iter().position(|seen| seen.key.canonical() == session.key.canonical());
        let seen = position.map(|position| matches.remove(position));
        let mut reasons = step(&mut session, Fact::TimePassed, &setup.policy, now).reasons;
        if session.ending().is_none() || seen.is_some_and(|seen| session.may_start_again(&seen.subject)) {
            reasons.extend(preview.read(setup, &mut session, windows, now).await);
        }
        for rescue in session.expired_rescues(&setup.policy, now) {
            reasons.push(format!("would delete {}, which is past `keepRescuesDays`", rescue.reference));
        }
        sessions.push((session, reasons));
    }
    for mut session in matches {
        let mut reasons = vec![format!("matches the rule `{}`", session.rule)];
        reasons.extend(preview.read(setup, &mut session, windows, now).await);
        sessions.push((session, reasons));
    }
    let queue = admit(sessions.iter().map(|(session, _)| session), &setup.policy, admission, |_| false);
    let mut queue: BTreeMap<_, _> =
        queue.into_iter().map(|(session, obstacle)| (session.id.clone(), obstacle)).collect();
    for (session, mut reasons) in sessions {
        match queue.remove(&session.id) {
            Some(None) => reasons.push("would start now".into()),
            Some(Some(QueueObstacle::NoSlot { .. })) | None => {
                reasons.extend((session.status() == SessionStatus::Pending).then(|| "would wait in the queue".into()));
            }
            Some(Some(obstacle)) => {
                reasons.push(format!("would wait in the queue. {}", obstacle.in_words(&session, &setup.policy)))
            }
        }
        if !reasons.is_empty() {
            preview.changes.push((session.key, reasons));
        }
    }
    preview
}
