//! Asking whether a time has come also sets the loop's alarm for it.

use copilotd_core::{SessionId, Timestamp};

use super::Engine;

impl Engine {
    pub(super) fn wake_at(&mut self, time: Timestamp) {
        self.next_turn = self.next_turn.min(time);
    }

    /// Whether `time` has come. If not, the loop wakes for it.
    pub(super) fn is_due(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.wake_at(time);
        }
        time <= self.now
    }

    /// Likewise, and that turn looks at the session.
    pub(super) fn is_due_for(&mut self, id: &SessionId, time: Timestamp) -> bool {
        if time > self.now {
            self.agenda.add_at(time, id);
        }
        time <= self.now
    }

    /// A single pass tries everything only once.
    pub(super) fn may_try(&mut self, backing_off_until: Option<Timestamp>) -> bool {
        backing_off_until.is_none_or(|until| !self.options.once && self.is_due(until))
    }

    pub(super) fn may_try_for(&mut self, id: &SessionId, backing_off_until: Option<Timestamp>) -> bool {
        backing_off_until.is_none_or(|until| !self.options.once && self.is_due_for(id, until))
    }
}
