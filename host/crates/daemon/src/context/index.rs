//! Finds the sessions that a decision is about, without going through all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use copilotd_core::{ListGroup, QueueRank, Review, Session, SessionId, SessionState, Timestamp};

use crate::DaemonSetup;
use crate::indicators::due_change;
use crate::reader::is_followed;

/// A repository of a source, with the repository's name in lower case.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RepoKey {
    pub source: String,
    pub repo: String,
}

/// The branch of a clone that a person is to merge a session's work into.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocalBase {
    pub clone: PathBuf,
    pub branch: String,
}

#[derive(Default)]
pub struct SessionIndex {
    /// By repository, and then by the subject's id in lower case.
    subjects: BTreeMap<RepoKey, BTreeMap<String, SessionId>>,
    /// The sessions that follow a pull request, by its repository and with its id in lower case.
    pulls: BTreeMap<RepoKey, BTreeSet<(String, SessionId)>>,
    pub in_slots: BTreeSet<SessionId>,
    /// The sessions that wait for a slot, in the order in which they get one.
    pub queue: BTreeSet<(QueueRank, SessionId)>,
    /// Those among them that need no agent, and so no budget.
    pub queued_tasks: BTreeSet<(QueueRank, SessionId)>,
    /// The sessions that hold up the queue by a fault that they have met.
    pub pausing: BTreeSet<SessionId>,
    pub in_review: BTreeSet<SessionId>,
    pub blocked: BTreeSet<SessionId>,
    /// The sessions that this machine is claiming a slot for.
    pub claimed: BTreeSet<SessionId>,
    /// The sessions that wait for a merge in a clone on this machine.
    pub by_local_base: BTreeMap<LocalBase, BTreeSet<SessionId>>,
    /// The sessions whose reaction or status comment is out of date. Those that are only queued (`true`) come last.
    pub stale_indicators: BTreeSet<(bool, Timestamp, SessionId)>,
}

impl RepoKey {
    pub fn new((source, repo): (&str, &str)) -> RepoKey {
        RepoKey { source: source.into(), repo: repo.to_lowercase() }
    }

    pub fn of_subject(session: &Session) -> RepoKey {
        RepoKey::new((&session.key.source, &session.key.repo))
    }
}

impl LocalBase {
    fn of(session: &Session) -> Option<LocalBase> {
        let Some(Review::Branch { base, .. }) = &session.review else { return None };
        Some(LocalBase { clone: session.checkout.workspace()?.clone.clone(), branch: base.clone() })
    }
}

impl SessionIndex {
    pub fn insert(&mut self, session: &Session, setup: &DaemonSetup) {
        let (id, is_live) = (|| session.id.clone(), session.ending().is_none());
        self.subjects.entry(RepoKey::of_subject(session)).or_default().insert(session.key.id.to_lowercase(), id());
        if let Some(pull) = session.followed_pull_request() {
            self.pulls.entry(RepoKey::new(session.code())).or_default().insert((pull.to_lowercase(), id()));
        }
        self.in_slots.extend(session.holds_slot().then(id));
        let place = (session.state == SessionState::Pending).then(|| (session.queue_rank(&setup.policy), id()));
        self.queued_tasks.extend(session.host_task().and_then(|_| place.clone()));
        self.queue.extend(place);
        self.pausing.extend(session.pause().map(|_| id()));
        self.in_review.extend(session.is_in_review().then(id));
        self.blocked.extend((is_live && !session.task.blockers.is_empty()).then(id));
        if session.is_here(&setup.policy) {
            self.claimed.extend(session.owner.is_claimed.then(id));
            let awaits_merge = |_: &LocalBase| session.working_run().is_none() && is_followed(session, &setup.policy);
            if let Some(base) = LocalBase::of(session).filter(awaits_merge) {
                self.by_local_base.entry(base).or_default().insert(id());
            }
            self.stale_indicators.extend(due_change(session, setup).map(|_| indicator_rank(session)));
        }
    }

    /// `session` and `setup` must be as they were when it was inserted.
    pub fn remove(&mut self, session: &Session, setup: &DaemonSetup) {
        if let Some(subjects) = self.subjects.get_mut(&RepoKey::of_subject(session)) {
            subjects.remove(&session.key.id.to_lowercase());
        }
        let pulls = self.pulls.get_mut(&RepoKey::new(session.code()));
        if let Some((pull, pulls)) = session.any_pull_request_id().zip(pulls) {
            pulls.remove(&(pull.to_lowercase(), session.id.clone()));
        }
        if let Some(base) = LocalBase::of(session) {
            self.by_local_base.entry(base).or_default().remove(&session.id);
            self.by_local_base.retain(|_, waiting| !waiting.is_empty());
        }
        let place = (session.queue_rank(&setup.policy), session.id.clone());
        self.queue.remove(&place);
        self.queued_tasks.remove(&place);
        for set in [&mut self.in_slots, &mut self.pausing, &mut self.in_review, &mut self.blocked, &mut self.claimed] {
            set.remove(&session.id);
        }
        self.stale_indicators.remove(&indicator_rank(session));
    }

    pub fn by_subject(&self, repo: &RepoKey, id: &str) -> Option<&SessionId> {
        self.subjects.get(repo)?.get(id)
    }

    pub fn all_in(&self, repo: &RepoKey) -> impl Iterator<Item = &SessionId> {
        self.subjects.get(repo).into_iter().flat_map(BTreeMap::values)
    }

    pub fn pulls_in(&self, repo: &RepoKey) -> impl Iterator<Item = &(String, SessionId)> {
        self.pulls.get(repo).into_iter().flatten()
    }

    pub fn with_pulls_on(&self, source: &str) -> impl Iterator<Item = &SessionId> {
        self.pulls.iter().filter(move |(key, _)| key.source == source).flat_map(|(_, pulls)| pulls).map(|(_, id)| id)
    }
}

fn indicator_rank(session: &Session) -> (bool, Timestamp, SessionId) {
    (session.group() == ListGroup::Queued, session.updated_at, session.id.clone())
}
