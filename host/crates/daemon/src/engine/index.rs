//! Finds the sessions that a decision is about, without going through all of them.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::{RetryCause, Session, SessionId, Standing, State, Timestamp};

use super::signs::wanted_sign;
use super::watch::{WatchKey, code_key, watch_key};
use crate::Setup;

#[derive(Default)]
pub struct Index {
    /// By repository, and then by id in lower case.
    subjects: BTreeMap<WatchKey, BTreeMap<String, SessionId>>,
    /// Those that have not ended, by the repository and the id in lower case of their pull request.
    pulls: BTreeMap<WatchKey, BTreeSet<(String, SessionId)>>,
    pub in_slots: BTreeSet<SessionId>,
    /// Those that wait for a slot, and those that make them wait by pausing their agent.
    pub queue: BTreeSet<SessionId>,
    pub in_review: BTreeSet<SessionId>,
    pub blocked: BTreeSet<SessionId>,
    /// By this machine.
    pub claimed: BTreeSet<SessionId>,
    /// Those whose reaction or status comment is not true, the most urgent first.
    pub signs: BTreeSet<(bool, Timestamp, SessionId)>,
}

impl Index {
    pub fn insert(&mut self, session: &Session, setup: &Setup) {
        let id = || session.id.clone();
        self.subjects.entry(watch_key(&session.key)).or_default().insert(session.key.id.to_lowercase(), id());
        if let Some(pull) = session.any_pull_request_id().filter(|_| session.ending().is_none()) {
            self.pulls.entry(code_key(session)).or_default().insert((pull.to_lowercase(), id()));
        }
        self.in_slots.extend(session.holds_slot().then(id));
        let is_queued =
            matches!(session.state, State::Pending | State::Retrying { cause: RetryCause::AgentPaused, .. });
        self.queue.extend(is_queued.then(id));
        self.in_review.extend(session.is_in_review().then(id));
        self.blocked.extend((session.ending().is_none() && !session.blockers.is_empty()).then(id));
        if session.is_here(&setup.policy) {
            self.claimed.extend(session.is_claimed.then(id));
            self.signs.extend(wanted_sign(session, setup).map(|_| sign_rank(session)));
        }
    }

    /// `session` must be as it was when it was inserted.
    pub fn remove(&mut self, session: &Session) {
        if let Some(subjects) = self.subjects.get_mut(&watch_key(&session.key)) {
            subjects.remove(&session.key.id.to_lowercase());
        }
        if let Some((pull, pulls)) = session.any_pull_request_id().zip(self.pulls.get_mut(&code_key(session))) {
            pulls.remove(&(pull.to_lowercase(), session.id.clone()));
        }
        self.in_slots.remove(&session.id);
        self.queue.remove(&session.id);
        self.in_review.remove(&session.id);
        self.blocked.remove(&session.id);
        self.claimed.remove(&session.id);
        self.signs.remove(&sign_rank(session));
    }

    pub fn about(&self, repo: &WatchKey, id: &str) -> Option<&SessionId> {
        self.subjects.get(repo)?.get(id)
    }

    pub fn all_in(&self, repo: &WatchKey) -> impl Iterator<Item = &SessionId> {
        self.subjects.get(repo).into_iter().flat_map(BTreeMap::values)
    }

    pub fn with_pulls_in(&self, repo: &WatchKey) -> impl Iterator<Item = &(String, SessionId)> {
        self.pulls.get(repo).into_iter().flatten()
    }

    pub fn with_pulls_on(&self, source: &str) -> impl Iterator<Item = &SessionId> {
        self.pulls.iter().filter(move |((name, _), _)| name == source).flat_map(|(_, pulls)| pulls).map(|(_, id)| id)
    }
}

fn sign_rank(session: &Session) -> (bool, Timestamp, SessionId) {
    (session.standing() == Standing::Queued, session.updated_at, session.id.clone())
}
