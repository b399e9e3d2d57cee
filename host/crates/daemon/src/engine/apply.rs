//! From a fact to a stored change, and its effects.

use copilotd_core::text::printable;
use copilotd_core::{Fact, Post, Session, SessionId, Step, step};
use copilotd_store::{Basis, Change, Decision, Outgoing, Result, StoreError};

use super::{Engine, Fleet};

impl Engine {
    pub(super) async fn apply(&mut self, id: &SessionId, fact: Fact) -> Result<()> {
        self.apply_for(id, fact, |_| None).await
    }

    pub(super) async fn apply_for(
        &mut self,
        id: &SessionId,
        fact: Fact,
        decide: impl FnOnce(&Step) -> Option<Decision>,
    ) -> Result<()> {
        if self.owns(id) { self.change(id, fact, decide).await } else { Ok(()) }
    }

    /// `None` if another machine was first. Otherwise the sessions' new revision.
    pub(super) async fn commit(&mut self, changes: &[Change<'_>]) -> Result<Option<i64>> {
        match self.machine.store.commit(changes).await {
            Err(StoreError::Overtaken) => {
                changes.iter().for_each(|change| self.note_overtaken(&change.session.id));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    pub(super) fn basis(&self, id: &SessionId, takes_slot: bool) -> Option<Basis> {
        Some(self.fleet.as_ref()?.basis(self.sessions.get(id).map(|tracked| tracked.revision), takes_slot))
    }

    /// The only place where a session changes: decide, store, and only then act.
    pub(super) async fn change(
        &mut self,
        id: &SessionId,
        fact: Fact,
        decide: impl FnOnce(&Step) -> Option<Decision>,
    ) -> Result<()> {
        let takes_slot = matches!(fact, Fact::Admitted);
        let affects_reads =
            !matches!(fact, Fact::Observed(_) | Fact::Reclaimed { .. } | Fact::Reacted(_) | Fact::StatusPosted(_));
        let before = &self.sessions[id].session;
        let mut session = before.clone();
        let step = step(&mut session, fact, &self.setup.policy, self.now);
        let decision = decide(&step);
        let has_changed = session != *before;
        if !has_changed && step == Step::default() && decision.is_none() {
            return Ok(());
        }
        let outgoing =
            |Post { to, body }| Outgoing { id: (self.machine.new_id)(), session: id.clone(), to, body, attempts: 0 };
        let comments: Vec<Outgoing> = step.comments.into_iter().map(outgoing).collect();
        let (reasons, decision) = (&step.reasons, decision.as_ref());
        let change = Change {
            session: &session,
            reasons,
            comments: &comments,
            notices: &step.notices,
            decision,
            spent: step.spent,
            left_behind: step.left_behind.as_deref(),
            basis: self.basis(id, takes_slot),
            at: self.now,
        };
        let Some(revision) = self.commit(&[change]).await? else { return Ok(()) };
        self.fleet.iter_mut().filter(|_| takes_slot).for_each(Fleet::note_admission);
        self.brakes.ledger.charge(&session.rule, step.spent);
        for reason in reasons {
            log(&session, reason);
        }

        self.index.remove(&self.sessions[id].session);
        self.index.insert(&session, &self.setup);
        self.agenda.add_again(id);
        let tracked = self.tracked(id);
        (tracked.session, tracked.revision) = (session, revision);
        tracked.outbox.queue.extend(comments);
        if has_changed && affects_reads {
            tracked.reading.outdate();
        }
        self.await_answer(id);
        if let Some(launch) = step.launch {
            self.start_run(id, launch);
        }
        Ok(())
    }
}

pub(super) fn log(session: &Session, reason: &str) {
    tracing::info!("{}", printable(&format!("{}: {reason}", session.key)));
}
