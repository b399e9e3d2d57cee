//! Decisions that look across sessions.

use crate::text::same_name;
use crate::{Policy, RetryCause, Session, State, Workspace};

/// The queued sessions that get the free slots, oldest first. `held_back` lets others pass one that cannot start now.
pub fn admit<'a>(
    sessions: impl IntoIterator<Item = &'a Session>,
    policy: &Policy,
    held_back: impl Fn(&Session) -> bool,
) -> Vec<&'a Session> {
    let (mut busy, mut queue, mut paused) = (Vec::new(), Vec::new(), Vec::new());
    for session in sessions {
        paused.extend(session.paused_agent(policy));
        if session.holds_slot() {
            busy.push(session);
        } else if session.can_launch(policy) && !held_back(session) {
            queue.push(session);
        }
    }
    queue.retain(|session| session.agent(policy).is_some_and(|agent| !paused.contains(&agent)));
    // Comparing the length first puts issue 9 before issue 10.
    queue.sort_by_key(|session| (session.created_at, session.key.id.len(), &session.key.id));
    queue.retain(|session| {
        let has_room = busy.len() < policy.max_instances as usize;
        let starts = has_room && !busy.iter().any(|other| other.shares_branch_with(session));
        busy.extend(starts.then_some(*session));
        starts
    });
    queue
}

/// The session that already has `wanted`'s folder or branch.
pub fn holder_of<'a>(wanted: &Workspace, sessions: impl IntoIterator<Item = &'a Session>) -> Option<&'a Session> {
    sessions.into_iter().find(|session| {
        session.checkout.workspace().is_some_and(|held| {
            held.clone == wanted.clone
                && (held.path == wanted.path || held.branch().is_some_and(|name| Some(name) == wanted.branch()))
        })
    })
}

impl Session {
    /// Its rule still exists, and still watches its repository.
    pub fn is_covered(&self, policy: &Policy) -> bool {
        policy.rule(&self.rule).is_some_and(|rule| rule.watches(&self.key.source, &self.key.repo))
    }

    pub(crate) fn agent<'a>(&self, policy: &'a Policy) -> Option<&'a str> {
        policy.rule(&self.rule).map(|rule| rule.agent.as_str())
    }

    pub(crate) fn paused_agent<'a>(&self, policy: &'a Policy) -> Option<&'a str> {
        self.agent(policy).filter(|_| {
            self.hold.is_none() && matches!(self.state, State::Retrying { cause: RetryCause::AgentPaused, .. })
        })
    }

    pub(crate) fn can_launch(&self, policy: &Policy) -> bool {
        let is_free =
            self.hold.is_none() && self.objection.is_none() && self.leaving.is_none() && self.duty().is_none();
        self.state == State::Pending && is_free && self.is_covered(policy)
    }

    /// As when a pull request rule matches the pull request that an issue's session opened.
    pub(crate) fn shares_branch_with(&self, other: &Session) -> bool {
        let is_same_repo = self.code().0 == other.code().0 && same_name(self.code().1, other.code().1);
        is_same_repo && self.forge_branches().any(|branch| other.forge_branches().any(|theirs| theirs == branch))
    }

    fn forge_branches(&self) -> impl Iterator<Item = &str> {
        let head = self.subject.pull.as_ref().filter(|pull| !pull.is_from_fork).map(|pull| pull.head.as_str());
        head.into_iter().chain(self.checkout.workspace().and_then(Workspace::push_to))
    }
}
