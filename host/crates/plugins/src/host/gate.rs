//! Holds back a source's requests while it is rate-limited.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use copilotd_core::Timestamp;

use super::epoch_millis;

const MINUTE: u64 = 60_000;
/// Bounds the harm of a wrong clock, here or on the server.
const LONGEST_WAIT: u64 = 120 * MINUTE;

#[derive(Default)]
pub struct Gate(Mutex<State>);

#[derive(Default)]
struct State {
    closed_until: u64,
    limits_in_a_row: u32,
    /// A URL with a pool of its own that is spent, and when that is refilled. It holds nothing else back.
    spent: Option<(String, u64)>,
}

impl Gate {
    pub fn closed_until(&self, url: &str) -> Option<u64> {
        let state = self.state();
        let for_url = state.spent.as_ref().filter(|(spent, _)| spent == url).map_or(0, |(_, until)| *until);
        Some(state.closed_until.max(for_url)).filter(|until| *until > epoch_millis(SystemTime::now()))
    }

    pub fn close_only(&self, url: &str, until: u64) {
        self.state().spent = Some((url.into(), until.min(epoch_millis(SystemTime::now()) + LONGEST_WAIT)));
    }

    pub fn close(&self, until: Option<u64>) -> Timestamp {
        Timestamp(self.state().close(until, epoch_millis(SystemTime::now())) as i64)
    }

    pub fn succeeded(&self) {
        self.state().limits_in_a_row = 0;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn close(&mut self, until: Option<u64>, now: u64) -> u64 {
        let until = match until {
            Some(until) if self.spent.as_ref().is_some_and(|(_, refilled)| *refilled == until) => return until,
            Some(until) => until,
            // Requests that were under way together report the same limit.
            None if self.closed_until > now => self.closed_until,
            None => {
                self.limits_in_a_row += 1;
                now + (MINUTE << (self.limits_in_a_row - 1).min(5))
            }
        };
        self.closed_until = self.closed_until.max(until.min(now + LONGEST_WAIT));
        self.closed_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_without_a_time_waits_a_minute_and_then_doubles() {
        let mut state = State::default();
        assert_eq!(state.close(None, 0), MINUTE);
        assert_eq!(state.close(None, 1), MINUTE);
        assert_eq!(state.close(None, MINUTE), 3 * MINUTE);
        assert_eq!(state.close(Some(u64::MAX), MINUTE), MINUTE + LONGEST_WAIT);
    }
}
