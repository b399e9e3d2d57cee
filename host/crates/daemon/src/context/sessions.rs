//! The daemon's copy of the stored sessions. In a fleet it has those of the other machines too.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use copilotd_core::{Session, SessionId, SessionKey};
use copilotd_store::{DamagedSession, OutboxEntry, Result};

use super::index::SessionIndex;
use super::{DaemonOperation, LoopContext};
use crate::DaemonSetup;

#[derive(Default)]
pub struct SessionTable {
    /// Boxed, since a session is large and the nodes of a map are often half empty.
    entries: BTreeMap<SessionId, Box<Entry>>,
    pub index: SessionIndex,
    pub damaged: BTreeMap<SessionId, DamagedSession>,
    /// The sessions whose last write another machine got ahead of. Nothing is done for them until the next sync.
    pub conflicts: BTreeSet<SessionId>,
    /// In a fleet, the count of admissions at the last sync, plus this machine's since.
    pub admissions: Option<i64>,
    /// The sessions that were deleted, or changed by another machine. The engine has the parts forget them.
    pub departed: Vec<SessionId>,
}

struct Entry {
    session: Session,
    revision: i64,
    /// Goes up with each change that makes earlier reads of the subject useless.
    epoch: u64,
    /// The comments that are stored and not yet posted.
    outbox: VecDeque<OutboxEntry>,
}

impl std::ops::Index<&SessionId> for SessionTable {
    type Output = Session;

    fn index(&self, id: &SessionId) -> &Session {
        &self.entries[id].session
    }
}

impl SessionTable {
    pub fn get(&self, id: &SessionId) -> Option<&Session> {
        self.entries.get(id).map(|entry| &entry.session)
    }

    pub fn all(&self) -> impl Iterator<Item = &Session> + Clone {
        self.entries.values().map(|entry| &entry.session)
    }

    pub fn is_damaged(&self, key: &SessionKey) -> bool {
        self.damaged.values().any(|damaged| damaged.qualified_key == key.canonical())
    }

    pub fn epoch(&self, id: &SessionId) -> u64 {
        self.entries[id].epoch
    }

    pub fn invalidate_reads(&mut self, id: &SessionId) {
        self.entry(id).epoch += 1;
    }

    pub fn has_unposted_comments(&self, id: &SessionId) -> bool {
        !self.entries[id].outbox.is_empty()
    }

    pub fn outbox(&mut self, id: &SessionId) -> &mut VecDeque<OutboxEntry> {
        &mut self.entry(id).outbox
    }

    pub fn rebuild_index(&mut self, setup: &DaemonSetup) {
        self.index = SessionIndex::default();
        self.entries.values().for_each(|entry| self.index.insert(&entry.session, setup));
    }

    pub fn latest_revision(&self) -> i64 {
        self.entries.values().map(|entry| entry.revision).max().unwrap_or(0)
    }

    pub(super) fn revision(&self, id: &SessionId) -> Option<i64> {
        self.entries.get(id).map(|entry| entry.revision)
    }

    /// Adds or replaces a session that has been stored.
    pub(super) fn put(&mut self, session: Session, revision: i64, setup: &DaemonSetup) {
        let old = self.entries.remove(&session.id);
        old.iter().for_each(|old| self.index.remove(&old.session, setup));
        self.index.insert(&session, setup);
        let (epoch, outbox) = old.map(|old| (old.epoch, old.outbox)).unwrap_or_default();
        self.entries.insert(session.id.clone(), Box::new(Entry { session, revision, epoch, outbox }));
    }

    fn entry(&mut self, id: &SessionId) -> &mut Entry {
        self.entries.get_mut(id).expect("ids come from the table, or are checked against it")
    }
}

impl LoopContext {
    /// Takes in the sessions that have been stored since `revision`, unless this daemon stored them itself.
    pub(crate) async fn load_sessions_after(&mut self, revision: i64) -> Result<()> {
        let (sessions, damaged) = self.env.store.sessions_after(revision).await?;
        for (session, revision) in sessions {
            let (id, known) = (session.id.clone(), self.sessions.revision(&session.id));
            if known >= Some(revision) {
                continue;
            }
            self.sessions.put(session, revision, &self.setup);
            self.agenda.add(&id);
            self.agenda.add_queue();
            if self.sessions.damaged.remove(&id).is_some() || known.is_some() {
                self.sessions.invalidate_reads(&id);
                self.sessions.outbox(&id).clear();
                self.note_departure(&id);
            }
        }
        for damaged in damaged {
            self.remove_session(&damaged.id);
            // Its run could hand nothing in, and would count toward no limit.
            let stopped = self.env.runner.stop_session(&damaged.id).await;
            let failure = stopped.err().map(|error| format!("; its run could not be stopped: {error:#}"));
            let operation = DaemonOperation::Session("loading", damaged.id.clone(), damaged.qualified_key.clone());
            self.troubles.set(operation, Some(damaged.advice() + &failure.unwrap_or_default()), self.now);
            self.sessions.damaged.insert(damaged.id.clone(), damaged);
        }
        Ok(())
    }

    /// Loads the unposted comments of one session, or of all that this machine owns.
    pub(super) async fn load_outbox(&mut self, only: Option<&SessionId>) -> Result<()> {
        for comment in self.env.store.outbox().await? {
            if self.is_here(&comment.session) && only.is_none_or(|id| *id == comment.session) {
                self.sessions.outbox(&comment.session.clone()).push_back(comment);
            }
        }
        Ok(())
    }

    /// For a session that is no longer stored.
    pub(crate) fn remove_session(&mut self, id: &SessionId) {
        if let Some(old) = self.sessions.entries.remove(id) {
            self.sessions.index.remove(&old.session, &self.setup);
        }
        self.agenda.add_queue();
        self.sessions.damaged.remove(id);
        self.note_departure(id);
    }

    fn note_departure(&mut self, id: &SessionId) {
        self.troubles.forget(|operation| matches!(operation, DaemonOperation::Session(_, of, _) if of == id));
        self.sessions.departed.push(id.clone());
    }
}
