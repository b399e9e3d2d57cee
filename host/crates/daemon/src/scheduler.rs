//! Takes queued sessions to a launch: gives out the free slots, has the worktrees prepared, and checks once more at the
//! end.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::{
    BudgetScope, Fact, Fault, FaultOwner, Launch, PendingWork, QueueObstacle, QueueTally, Session, SessionId,
    SessionState, workspace_owner,
};
use copilotd_store::Result;

use crate::context::{JobKind, JobResult, LoopContext, SessionResult, span_of};
use crate::fleet::FleetMember;
use crate::{SubjectReader, effects};

#[derive(Default)]
pub struct Scheduler {
    /// Preparations that took long or were overtaken by a change, and wait for one more read.
    awaiting_read: BTreeMap<SessionId, Fact>,
    /// The queued sessions that have been planned ahead. That is done once, however often their read fails.
    planned_ahead: BTreeSet<SessionId>,
}

impl Scheduler {
    /// A session gets a slot only on a fresh read, so it starts with the latest comments and only if it still matches.
    /// `is_polled` says whether the last poll of a session's repository succeeded.
    pub async fn fill_slots(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        fleet: Option<&FleetMember>,
        is_polled: impl Fn(&Session) -> bool,
    ) -> Result<()> {
        if !cx.agenda.take_queue() && cx.on_agenda().all(|session| session.state != SessionState::Pending) {
            return Ok(());
        }
        let used = cx.sessions.index.in_slots.iter().filter(|id| cx.is_here(id)).count();
        let slots = if fleet.is_some_and(FleetMember::is_draining) { 0 } else { cx.setup.policy.max_instances };
        let free = (slots as usize).saturating_sub(used);
        if free > 0 && !cx.sessions.index.queue.is_empty() {
            // Chat spends from the same budget, and a run may have been refunded.
            cx.admission.spend_today = cx.env.store.admission_state(cx.now).await?.spend_today;
        }
        let is_held_back = |session: &Session| {
            let is_available = cx.owns(&session.id) || fleet.is_some_and(|fleet| fleet.may_take(cx, &session.id));
            reader.is_failing(cx, &session.id) || !is_available || !is_polled(session)
        };
        let front = front_of_queue(cx, free, is_held_back);
        let is_admitted =
            |id: &SessionId| front.iter().any(|(next, fact)| next == id && matches!(fact, Fact::Admitted));
        release_claims(cx, |id| !is_admitted(id)).await?;
        for (id, fact) in front {
            // The claim comes before the read, so that two machines do not both pay for one.
            let needs_claim = fleet.is_some() && matches!(fact, Fact::Admitted) && cx.sessions[&id].is_up_for_claim();
            // After a conflict, the next sessions may be taken too.
            if needs_claim && cx.sessions.conflicts.is_empty() && cx.take_ownership(&id, Fact::Claimed).await? {
                reader.adopt(cx, &id);
            }
            if matches!(fact, Fact::Admitted) && cx.owns(&id) && !reader.is_fresh(cx, &id) {
                self.plan_ahead(cx, &id);
            }
            if !cx.owns(&id) || cx.jobs.has_exclusive(&id) || self.awaiting_read.contains_key(&id) {
                continue;
            }
            if reader.is_fresh(cx, &id) {
                cx.apply(&id, fact).await?;
            } else {
                reader.want(cx, &id);
            }
        }
        Ok(())
    }

    fn plan_ahead(&mut self, cx: &mut LoopContext, id: &SessionId) {
        let (setup, session) = (cx.setup.clone(), &cx.sessions[id]);
        if session.checkout.workspace().is_none() && self.planned_ahead.insert(id.clone()) {
            let (span, session) = (span_of(session), session.clone());
            cx.jobs.spawn(span, async move { effects::plan_ahead(&setup, &session).await }, |_| JobResult::None);
        }
    }

    pub(crate) fn start_preparations(&self, cx: &mut LoopContext) {
        for id in cx.select(|session| session.state == SessionState::Preparing && self.is_idle(cx, &session.id)) {
            if matches!(cx.sessions[&id].pending_work(), Some(PendingWork::Plan | PendingWork::Prepare(_))) {
                let (runner, new_id) = (cx.env.runner.clone(), (cx.env.new_id)());
                cx.spawn(&id, JobKind::Prepare, SessionResult::Prepare, async move |setup, session| {
                    effects::prepare_launch(&setup, &*runner, &session, new_id).await
                });
            }
        }
    }

    /// Whether git may begin work in the session's worktree.
    pub(crate) fn is_idle(&self, cx: &LoopContext, id: &SessionId) -> bool {
        !cx.jobs.has_exclusive(id)
            && !cx.jobs.has(id, &[JobKind::Request, JobKind::Task])
            && !self.awaiting_read.contains_key(id)
    }

    pub(crate) fn forget(&mut self, id: &SessionId) {
        self.awaiting_read.remove(id);
        self.planned_ahead.remove(id);
    }

    /// Returns what the preparation amounts to, unless it must wait for a read.
    pub(crate) fn preparation_finished(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        id: &SessionId,
        result: std::result::Result<Fact, Fault>,
    ) -> Option<Fact> {
        self.planned_ahead.remove(id);
        match result {
            Ok(Fact::Planned(workspace))
                if let Some(other) = workspace_owner(&workspace, cx.sessions.all().filter(|other| other.id != *id)) =>
            {
                let detail = format!("{} belongs to {}", workspace.path.display(), other.key.qualified());
                Some(Fact::LaunchFailed(FaultOwner::Session.fault(detail)))
            }
            Ok(prepared @ Fact::Prepared(_)) if !reader.is_recent(cx, id) => {
                self.awaiting_read.insert(id.clone(), prepared);
                reader.want(cx, id);
                None
            }
            result => Some(result.unwrap_or_else(Fact::LaunchFailed)),
        }
    }

    /// Returns what a preparation that waited for this read amounts to.
    pub(crate) fn read_finished(&mut self, id: &SessionId, still_matches: bool) -> Option<Fact> {
        self.awaiting_read.remove(id).map(|prepared| if still_matches { prepared } else { Fact::Interrupted })
    }
}

/// Applies the outcome of a preparation. The pause and the budgets are checked again, since preparing can take minutes.
pub async fn launch(cx: &mut LoopContext, id: &SessionId, mut fact: Fact, is_draining: bool) -> Result<Option<Launch>> {
    if let Fact::Prepared(ready) = &mut fact {
        cx.refresh_pause().await?;
        let (session, policy, spend_today) = (&cx.sessions[id], &cx.setup.policy, &cx.admission.spend_today);
        ready.time_left = session.time_left(policy, spend_today);
        if cx.admission.paused_since.is_some() || is_draining || session.exhausted_budget(policy, spend_today).is_some()
        {
            fact = Fact::Interrupted;
        }
    }
    Ok(cx.apply(id, fact).await?.and_then(|step| step.launch))
}

/// After a start or before a stop, no job is preparing any session.
pub async fn interrupt_preparations(cx: &mut LoopContext) -> Result<()> {
    for id in cx.select(|session| session.state == SessionState::Preparing) {
        cx.apply(&id, Fact::Interrupted).await?;
    }
    Ok(())
}

pub async fn release_claims(cx: &mut LoopContext, is_unwanted: impl Fn(&SessionId) -> bool) -> Result<()> {
    for id in cx.sessions.index.claimed.clone().into_iter().filter(|id| is_unwanted(id)) {
        cx.apply(&id, Fact::Unclaimed).await?;
    }
    Ok(())
}

/// The sessions that get the `free` slots, and those ahead of them that are still to be told that a budget stops them.
fn front_of_queue(cx: &LoopContext, free: usize, is_held_back: impl Fn(&Session) -> bool) -> Vec<(SessionId, Fact)> {
    let (index, policy) = (&cx.sessions.index, &cx.setup.policy);
    if free == 0 || index.queue.is_empty() || cx.admission.paused_since.is_some() {
        return Vec::new();
    }
    let in_review = policy.caps_reviews().then_some(&index.in_review).into_iter().flatten();
    let counted: BTreeSet<&SessionId> = index.in_slots.iter().chain(&index.pausing).chain(in_review).collect();
    let mut tally = QueueTally::of(counted.into_iter().map(|id| &cx.sessions[id]), policy, &cx.admission);
    let ready = candidates(cx, |session| session.awaits_slot(policy) && !is_held_back(session));
    let queue = ready.map_while(|session| tally.has_free_slot(policy).then(|| (session, tally.admit(session, policy))));
    // A day's budget stops the whole queue, which may be long. Only its first session is told.
    let mut is_first = true;
    let fact_for = |(session, obstacle): (&Session, _)| match obstacle {
        None => Some((session.id.clone(), Fact::Admitted)),
        Some(QueueObstacle::Budget(_)) => {
            // This leaves out the runs that are only about to start, which may yet come to nothing.
            let exhausted = session.exhausted_budget(policy, &cx.admission.spend_today)?;
            let is_told = exhausted.scope == BudgetScope::Session || std::mem::take(&mut is_first);
            let is_news = !session.progress.since_launch.budget_announced;
            (is_told && is_news).then(|| (session.id.clone(), Fact::OverBudget(exhausted)))
        }
        Some(_) => None,
    };
    queue.filter_map(fact_for).collect()
}

/// The ready sessions, in order. Behind the first that the day's budget stops, only those that need no budget.
fn candidates(cx: &LoopContext, is_ready: impl Fn(&Session) -> bool) -> impl Iterator<Item = &Session> {
    let (index, mut rest) = (&cx.sessions.index, cx.sessions.index.queue.range(..));
    std::iter::from_fn(move || {
        let (place, session) =
            rest.by_ref().map(|place| (place, &cx.sessions[&place.1])).find(|(_, it)| is_ready(it))?;
        let exhausted = session.exhausted_budget(&cx.setup.policy, &cx.admission.spend_today);
        if exhausted.is_some_and(|exhausted| exhausted.scope == BudgetScope::Day) {
            rest = index.queued_tasks.range(place..);
        }
        Some(session)
    })
}
