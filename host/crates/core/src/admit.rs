//! Decisions that look across sessions: who gets a free slot, and who owns a folder.

use std::borrow::Borrow;
use std::cmp::Reverse;

use crate::text::same_name;
use crate::{
    DailySpend, ExhaustedBudget, FaultOwner, Policy, Session, SessionKey, SessionState, Spend, Timestamp, Workspace,
};

/// The stored state that holds back new runs: the operator's pause, and today's spending.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AdmissionState {
    pub paused_since: Option<Timestamp>,
    pub spend_today: DailySpend,
}

/// Why a queued session does not start now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QueueObstacle {
    Blocked,
    /// This machine lacks a tag that the session's rule asks for.
    Tags,
    Paused,
    Budget(ExhaustedBudget),
    /// This other session has just met a fault that would stop this one too.
    Outage(FaultOwner, SessionKey),
    SameBranch(SessionKey),
    RepoFull(u32),
    ReviewsFull(u32),
    NoSlot {
        ahead: usize,
    },
}

/// Returns the queue, by priority and then by age. The sessions without an obstacle get the free slots. `held_back`
/// leaves out a session that cannot be read now, so that others pass it.
pub fn admit<'a>(
    sessions: impl IntoIterator<Item = &'a Session>,
    policy: &Policy,
    admission: &AdmissionState,
    held_back: impl Fn(&Session) -> bool,
) -> Vec<(&'a Session, Option<QueueObstacle>)> {
    let sessions: Vec<&Session> = sessions.into_iter().collect();
    let mut tally = QueueTally::of(sessions.iter().copied(), policy, admission);
    let mut queue: Vec<&Session> = sessions.into_iter().filter(|it| it.awaits_slot(policy) && !held_back(it)).collect();
    queue.sort_by_cached_key(|session| session.queue_rank(policy));
    queue.into_iter().map(|session| (session, tally.admit(session, policy))).collect()
}

/// A session's place in the queue: by priority, and then by age.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueRank {
    priority: Reverse<Option<i32>>,
    created_at: Timestamp,
    /// Comparing the length first puts issue 9 before issue 10.
    id: (usize, String),
}

/// What is in use, counted up as the queue is gone through.
#[derive(Default)]
pub struct QueueTally<'a> {
    /// The pause and today's spending, plus one run for each session that is about to start.
    state: AdmissionState,
    busy: Vec<&'a Session>,
    pausing: Vec<&'a Session>,
    /// The sessions that count toward `maxAwaitingReview`.
    in_review: Vec<&'a Session>,
    /// The slots of this machine alone.
    used_slots: usize,
    without_slot: usize,
}

impl<'a> QueueTally<'a> {
    /// `sessions` must include those that hold a slot or pause others, and where reviews are capped, those in review.
    pub fn of(sessions: impl Iterator<Item = &'a Session>, policy: &Policy, state: &AdmissionState) -> QueueTally<'a> {
        let mut tally = QueueTally { state: state.clone(), ..QueueTally::default() };
        sessions.for_each(|session| tally.count(session, policy));
        tally
    }

    pub fn has_free_slot(&self, policy: &Policy) -> bool {
        self.used_slots < policy.max_instances as usize
    }

    fn count(&mut self, session: &'a Session, policy: &Policy) {
        // A pause holds on one machine only, since each has its own logins, clones and disks.
        self.pausing.extend((session.pause().is_some() && session.is_here(policy)).then_some(session));
        self.used_slots += usize::from(session.holds_slot() && session.is_here(policy));
        self.busy.extend(session.holds_slot().then_some(session));
        self.in_review.extend(session.counts_toward_review_cap().then_some(session));
        if matches!(session.state, SessionState::Preparing | SessionState::Starting(_)) {
            self.state.spend_today.charge(&session.rule, Spend::ONE_RUN);
        }
    }

    /// Gives the next session of the queue a slot, or says why not.
    pub fn admit(&mut self, session: &'a Session, policy: &Policy) -> Option<QueueObstacle> {
        let obstacle = self.obstacle(session, policy);
        if obstacle.is_none() {
            self.busy.push(session);
            self.used_slots += 1;
            self.in_review.extend(session.is_new_work().then_some(session));
            if session.host_task().is_none() {
                self.state.spend_today.charge(&session.rule, Spend::ONE_RUN);
            }
        }
        self.without_slot += usize::from(matches!(obstacle, Some(QueueObstacle::NoSlot { .. })));
        obstacle
    }

    fn obstacle(&self, session: &Session, policy: &Policy) -> Option<QueueObstacle> {
        let outage = |other: &&Session| Some(QueueObstacle::Outage(other.pauses(session, policy)?, other.key.clone()));
        let on_branch = || self.busy.iter().find(|other| other.shares_branch_with(session));
        let is_full = !self.has_free_slot(policy);
        (!session.task.blockers.is_empty())
            .then_some(QueueObstacle::Blocked)
            .or(self.state.paused_since.map(|_| QueueObstacle::Paused))
            .or_else(|| session.exhausted_budget(policy, &self.state.spend_today).map(QueueObstacle::Budget))
            .or_else(|| (!session.fits_tags(policy)).then_some(QueueObstacle::Tags))
            .or_else(|| self.pausing.iter().find_map(outage))
            .or_else(|| on_branch().map(|other| QueueObstacle::SameBranch(other.key.clone())))
            .or_else(|| self.reached_repo_cap(session, policy).map(QueueObstacle::RepoFull))
            .or_else(|| session.reached_review_cap(policy, &self.in_review).map(QueueObstacle::ReviewsFull))
            .or(is_full.then_some(QueueObstacle::NoSlot { ahead: self.without_slot }))
    }

    fn reached_repo_cap(&self, session: &Session, policy: &Policy) -> Option<u32> {
        let home = |session: &Session| {
            let (source, repo) = session.code_for(policy);
            (source.to_owned(), repo.to_lowercase())
        };
        let (cap, own) = (policy.max_instances_per_repo?, home(session));
        (self.busy.iter().filter(|other| home(other) == own).count() >= cap as usize).then_some(cap)
    }
}

/// The session that already has `wanted`'s folder or branch.
pub fn workspace_owner<'a>(wanted: &Workspace, sessions: impl IntoIterator<Item = &'a Session>) -> Option<&'a Session> {
    sessions.into_iter().find(|session| {
        session.checkout.workspace().is_some_and(|held| {
            held.clone == wanted.clone
                && (held.path == wanted.path || held.branch().is_some_and(|name| Some(name) == wanted.branch()))
        })
    })
}

impl Policy {
    pub fn caps_reviews(&self) -> bool {
        self.max_awaiting_review.is_some() || self.rules.iter().any(|rule| rule.max_awaiting_review.is_some())
    }
}

impl Session {
    pub fn queue_rank(&self, policy: &Policy) -> QueueRank {
        let priority = Reverse(policy.rule(&self.rule).map(|rule| rule.priority));
        QueueRank { priority, created_at: self.created_at, id: (self.key.id.len(), self.key.id.clone()) }
    }

    /// Whether the session would start on this machine, if nothing but itself counted.
    pub fn awaits_slot(&self, policy: &Policy) -> bool {
        (self.is_here(policy) || self.is_up_for_claim()) && !self.holds_slot() && self.can_launch(policy)
    }

    /// Whether this is an issue's session that has offered its work for review.
    pub fn is_in_review(&self) -> bool {
        let has_offered = self.review.is_some() || self.candidate().is_some();
        has_offered && self.subject.pull.is_none() && self.ending().is_none()
    }

    /// Whether this is an issue's session that has work in review, or a run that may put some there.
    pub fn counts_toward_review_cap(&self) -> bool {
        self.is_in_review() || (self.subject.pull.is_none() && self.ending().is_none() && self.holds_slot())
    }

    /// The `maxAwaitingReview` that keeps this session from starting, given the sessions that count toward it.
    pub fn reached_review_cap(&self, policy: &Policy, counted: &[impl Borrow<Session>]) -> Option<u32> {
        let rule = policy.rule(&self.rule).filter(|_| self.is_new_work())?;
        let of_rule = || counted.iter().filter(|other| same_name(&(*other).borrow().rule, &rule.name)).count();
        let of_all = policy.max_awaiting_review.filter(|cap| counted.len() >= *cap as usize);
        of_all.or(rule.max_awaiting_review.filter(|cap| of_rule() >= *cap as usize))
    }

    fn is_new_work(&self) -> bool {
        self.review.is_none() && self.subject.pull.is_none() && self.stage().is_none()
    }

    /// Blockers only keep work from beginning.
    pub fn heeds_blockers(&self, policy: &Policy) -> bool {
        self.is_new_work() && !self.has_begun() && policy.rule(&self.rule).is_some_and(|rule| !rule.ignores_blockers)
    }

    /// Whether the session's rule still exists, and still watches its repository.
    pub fn is_covered(&self, policy: &Policy) -> bool {
        policy.rule(&self.rule).is_some_and(|rule| rule.watches(&self.key.source, &self.key.repo))
    }

    pub(crate) fn can_launch(&self, policy: &Policy) -> bool {
        let is_free = self.hold.is_none()
            && self.task.missing_approval.is_none()
            && self.runs.exiting.is_none()
            && !self.has_blocking_work();
        self.state == SessionState::Pending && is_free && self.is_covered(policy)
    }

    /// Two sessions share a branch when a pull request rule matches the pull request that an issue's session opened.
    fn shares_branch_with(&self, other: &Session) -> bool {
        let is_same_repo = self.code().0 == other.code().0 && same_name(self.code().1, other.code().1);
        is_same_repo && self.forge_branches().any(|branch| other.forge_branches().any(|theirs| theirs == branch))
    }

    fn forge_branches(&self) -> impl Iterator<Item = &str> {
        let head = self.subject.pull.as_ref().filter(|pull| !pull.is_from_fork).map(|pull| pull.head.as_str());
        head.into_iter().chain(self.checkout.push_to())
    }
}
