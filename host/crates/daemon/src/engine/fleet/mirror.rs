//! Keeps the copies of other machines' sessions up to date, and passes on what concerns them.

use copilotd_core::{Session, SessionId};
use copilotd_store::Result;

use crate::engine::{Engine, Tracked};

impl Engine {
    /// Each of these is read before the sessions, so that the session which it is about is known.
    pub(super) async fn mirror(&mut self) -> Result<()> {
        let store = self.machine.store.clone();
        let (requests, nudges) = (store.requests().await?, store.nudges().await?);
        let (counters, known) = (store.counters().await?, self.fleet().counters);
        if counters.deletions != known.deletions {
            let stored = store.session_ids().await?;
            let deleted: Vec<_> = self.sessions.keys().filter(|id| !stored.contains(id)).cloned().collect();
            deleted.iter().for_each(|id| self.drop_session(id));
        }
        if counters.revisions != known.revisions {
            for (session, revision) in store.sessions_after(known.revisions).await? {
                self.copy_in(session, revision);
            }
            self.brakes.ledger = store.brakes(self.now).await?.ledger;
        }
        self.fleet().counters = counters;
        self.read_pause().await?;
        std::mem::take(&mut self.fleet().overtaken).iter().for_each(|id| self.agenda.add(id));

        for id in nudges.iter().filter(|id| self.owns(id)).collect::<Vec<_>>() {
            store.remove_nudge(id).await?;
            self.tracked(id).reading.saw_change();
        }
        if requests.iter().any(|(_, request)| self.is_to_decide(&request.session)) {
            self.mail_due = self.now;
        }
        self.fleet().requests = requests;
        Ok(())
    }

    fn copy_in(&mut self, session: Session, revision: i64) {
        let id = session.id.clone();
        match self.sessions.get_mut(&id) {
            Some(tracked) if tracked.revision >= revision => return,
            Some(tracked) => {
                self.index.remove(&tracked.session);
                (tracked.session, tracked.revision, tracked.prepared) = (session, revision, None);
                tracked.outbox.queue.clear();
                tracked.reading.outdate();
                tracked.run.forget_end();
                self.troubles.forget(|trouble| trouble.session.as_ref() == Some(&id));
            }
            None => drop(self.sessions.insert(id.clone(), Tracked::new(session, revision))),
        }
        self.index.insert(&self.sessions[&id].session, &self.setup);
        self.agenda.add(&id);
        self.await_answer(&id);
    }

    /// A poll or a webhook has asked for these to be read, which only their machine may do.
    pub(in crate::engine) async fn pass_on_reads(&mut self) -> Result<()> {
        let is_foreign = |tracked: &Tracked| !tracked.session.is_here(&self.setup.policy);
        for id in self.any_ids_where(|tracked| is_foreign(tracked) && tracked.reading.is_wanted) {
            self.machine.store.nudge(&id).await?;
            self.tracked(&id).reading.pass_on();
        }
        Ok(())
    }

    /// As far as this daemon knows.
    pub(in crate::engine) fn owns(&self, id: &SessionId) -> bool {
        self.sessions.get(id).is_some_and(|tracked| tracked.session.is_here(&self.setup.policy))
            && !self.is_overtaken(id)
    }

    /// Anyone may say that a session no longer exists.
    pub(in crate::engine) fn is_to_decide(&self, id: &SessionId) -> bool {
        self.owns(id) || !self.sessions.contains_key(id)
    }

    pub(in crate::engine) fn is_overtaken(&self, id: &SessionId) -> bool {
        self.fleet.as_ref().is_some_and(|fleet| fleet.overtaken.contains(id))
    }

    pub(in crate::engine) fn note_overtaken(&mut self, id: &SessionId) {
        self.fleet().overtaken.insert(id.clone());
        self.fleet().sync_now();
        self.wake_at(self.now);
    }
}
