//! Decisions that look across sessions.

use crate::{Policy, Session, State, Workspace};

/// The queued sessions that get the free slots, oldest first. `held_back` lets others pass one that cannot start now.
pub fn admit<'a>(
    sessions: impl IntoIterator<Item = &'a Session>,
    policy: &Policy,
    held_back: impl Fn(&Session) -> bool,
) -> Vec<&'a Session> {
    let mut free = policy.max_instances as usize;
    let mut queue = Vec::new();
    for session in sessions {
        if session.holds_slot() {
            free = free.saturating_sub(1);
        } else if session.can_launch(policy) && !held_back(session) {
            queue.push(session);
        }
    }
    // Comparing the length first puts issue 9 before issue 10.
    queue.sort_by_key(|session| (session.created_at, session.key.id.len(), &session.key.id));
    queue.truncate(free);
    queue
}

/// The session that already has `wanted`'s folder or branch.
pub fn holder_of<'a>(wanted: &Workspace, sessions: impl IntoIterator<Item = &'a Session>) -> Option<&'a Session> {
    sessions.into_iter().find(|session| {
        session.checkout.workspace().is_some_and(|held| {
            held.clone == wanted.clone && (held.path == wanted.path || held.branch == wanted.branch)
        })
    })
}

impl Session {
    /// Its rule still exists, and still watches its repository.
    pub fn is_covered(&self, policy: &Policy) -> bool {
        policy.rule(&self.rule).is_some_and(|rule| rule.watches(&self.key.source, &self.key.repo))
    }

    pub(crate) fn can_launch(&self, policy: &Policy) -> bool {
        self.state == State::Pending && self.leaving.is_none() && self.duty().is_none() && self.is_covered(policy)
    }
}
