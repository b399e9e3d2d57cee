//! The sessions that a turn looks at: those that something has happened to, and those whose time has come.

use std::collections::BTreeSet;

use copilotd_core::{SessionId, Timestamp};

#[derive(Default)]
pub struct Agenda {
    this_turn: BTreeSet<SessionId>,
    next_turn: BTreeSet<SessionId>,
    /// When to look at each session again. An alarm is never cancelled, since an extra look is harmless.
    alarms: BTreeSet<(Timestamp, SessionId)>,
    /// True if something has changed that may let a queued session start.
    has_queue: bool,
}

impl Agenda {
    pub fn reset(&mut self, all: impl Iterator<Item = SessionId>) {
        *self = Agenda { this_turn: all.collect(), has_queue: true, ..Agenda::default() };
    }

    pub fn add_queue(&mut self) {
        self.has_queue = true;
    }

    pub fn take_queue(&mut self) -> bool {
        std::mem::take(&mut self.has_queue)
    }

    pub fn add(&mut self, id: &SessionId) {
        if !self.this_turn.contains(id) {
            self.this_turn.insert(id.clone());
        }
    }

    /// For a change that the earlier parts of this turn have not seen.
    pub fn add_next_turn(&mut self, id: &SessionId) {
        self.next_turn.insert(id.clone());
    }

    pub fn add_at(&mut self, time: Timestamp, id: &SessionId) {
        self.alarms.insert((time, id.clone()));
    }

    pub fn ids(&self) -> impl Iterator<Item = &SessionId> {
        self.this_turn.iter()
    }

    pub fn begin_turn(&mut self, now: Timestamp) {
        self.this_turn.append(&mut self.next_turn);
        while self.alarms.first().is_some_and(|(time, _)| *time <= now) {
            self.this_turn.extend(self.alarms.pop_first().map(|(_, id)| id));
        }
    }

    /// Returns when the next turn is needed.
    pub fn end_turn(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.this_turn.clear();
        (self.has_queue || !self.next_turn.is_empty()).then_some(now).or(self.alarms.first().map(|(time, _)| *time))
    }
}
