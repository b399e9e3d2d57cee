//! The one place where sessions change: decide with `step`, store the result, and only then let anyone act on it.

use copilotd_core::{Fact, NewComment, Session, SessionId, Step, step};
use copilotd_store::{OutboxEntry, Precondition, RequestVerdict, Result, SessionChange, StoreError};
use tracing::Span;

use super::LoopContext;

impl LoopContext {
    /// Returns the step once it is stored. `None` means that the session is another machine's, and nothing changed.
    pub async fn apply(&mut self, id: &SessionId, fact: Fact) -> Result<Option<Step>> {
        self.apply_request(id, fact, None).await
    }

    /// Like `apply`, and stores the verdict on a request in the same transaction. The step may yet refuse it.
    pub(crate) async fn apply_request(
        &mut self,
        id: &SessionId,
        fact: Fact,
        verdict: Option<RequestVerdict>,
    ) -> Result<Option<Step>> {
        if self.owns(id) { self.change(id, fact, verdict).await } else { Ok(None) }
    }

    /// Applies a fact that makes a session this machine's. Returns whether the session has come from another machine.
    pub(crate) async fn take_ownership(&mut self, id: &SessionId, fact: Fact) -> Result<bool> {
        let was_own = self.owns(id);
        self.change(id, fact, None).await?;
        let has_come = !was_own && self.owns(id);
        if has_come {
            self.sessions.outbox(id).clear();
            self.load_outbox(Some(id)).await?;
        }
        Ok(has_come)
    }

    async fn change(&mut self, id: &SessionId, fact: Fact, verdict: Option<RequestVerdict>) -> Result<Option<Step>> {
        let takes_slot = matches!(fact, Fact::Admitted);
        let affects_reads = !matches!(
            fact,
            Fact::Observed(_)
                | Fact::Reclaimed { .. }
                | Fact::Reacted(_)
                | Fact::Acknowledged(_)
                | Fact::StatusPosted(_)
        );
        let mut session = self.sessions[id].clone();
        let step = step(&mut session, fact, &self.setup.policy, self.now);
        let decision = verdict.map(|it| RequestVerdict { refusal: it.refusal.or(step.refusal.clone()), ..it });
        let has_changed = session != self.sessions[id];
        if !has_changed && step == Step::default() && decision.is_none() {
            return Ok(Some(step));
        }
        let new_id = self.env.new_id;
        let outgoing =
            |NewComment { to, body }| OutboxEntry { id: new_id(), session: id.clone(), to, body, attempts: 0 };
        let comments: Vec<OutboxEntry> = step.comments.iter().cloned().map(outgoing).collect();
        let change = SessionChange {
            session: &session,
            reasons: &step.reasons,
            comments: &comments,
            notices: &step.notices,
            notifications: &step.notifications,
            decision: decision.as_ref(),
            spent: step.spent,
            refunds_run: step.refunds_run,
            outcome: step.outcome.as_ref(),
            left_behind: step.left_behind.as_deref(),
            precondition: self.precondition(id, takes_slot),
            at: self.now,
        };
        if !self.commit(&[change]).await? {
            return Ok(None);
        }
        self.sessions.admissions.iter_mut().for_each(|count| *count += i64::from(takes_slot));
        self.admission.spend_today.charge(&session.rule, step.spent);
        self.sessions.outbox(id).extend(comments);
        self.has_notifications |= !step.notifications.is_empty();
        if has_changed && affects_reads {
            self.sessions.invalidate_reads(id);
        }
        // The trouble stays through the retries, until one succeeds.
        if session.outage_detail().is_some() || session.progress.failures.outage.is_none() || session.ending().is_some()
        {
            self.set_trouble("starting", id, session.outage_detail());
        }
        self.agenda.add_next_turn(id);
        Ok(Some(step))
    }

    /// Stores sessions as they are, each with one new timeline entry. Returns false if another machine got ahead.
    pub(crate) async fn store_with_reasons(&mut self, sessions: &[(Session, String)]) -> Result<bool> {
        let changes = sessions.iter().map(|(session, reason)| SessionChange {
            precondition: self.precondition(&session.id, false),
            ..SessionChange::of(session, std::slice::from_ref(reason), self.now)
        });
        self.commit(&changes.collect::<Vec<_>>()).await
    }

    pub(crate) async fn delete_session(&mut self, id: &SessionId) -> Result<()> {
        match self.env.store.forget(&self.sessions[id], self.precondition(id, false)).await {
            Err(StoreError::Conflict) => self.note_conflict(id),
            outcome => outcome.map(|()| self.remove_session(id))?,
        }
        Ok(())
    }

    async fn commit(&mut self, changes: &[SessionChange<'_>]) -> Result<bool> {
        let revision = match self.env.store.commit(changes).await {
            Err(StoreError::Conflict) => {
                changes.iter().for_each(|change| self.note_conflict(&change.session.id));
                return Ok(false);
            }
            outcome => outcome?,
        };
        for SessionChange { session, reasons, .. } in changes {
            // The step that ends a run is still logged under that run.
            let with_run = self.sessions.get(&session.id).filter(|before| before.live_run().is_some());
            log(with_run.unwrap_or(session), reasons);
            self.sessions.put((*session).clone(), revision, &self.setup);
            self.agenda.add(&session.id);
            self.agenda.add_queue();
        }
        Ok(true)
    }

    fn precondition(&self, id: &SessionId, takes_slot: bool) -> Option<Precondition> {
        let admissions = self.sessions.admissions?;
        Some(Precondition { revision: self.sessions.revision(id), admissions: takes_slot.then_some(admissions) })
    }

    fn note_conflict(&mut self, id: &SessionId) {
        self.sessions.conflicts.insert(id.clone());
        self.wake_at(self.now);
    }
}

/// Log lines within this span name the session and its live run.
pub fn span_of(session: &Session) -> Span {
    tracing::info_span!("session", key = %session.key, run = session.live_run().map(|run| run.number()))
}

pub fn log(session: &Session, reasons: &[String]) {
    span_of(session).in_scope(|| reasons.iter().for_each(|reason| tracing::info!("{reason}")));
}
