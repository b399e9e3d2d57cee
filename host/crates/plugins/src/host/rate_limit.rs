//! Holds back a source's requests while it is rate-limited.

use std::time::Duration;

use copilotd_core::{Backoff, Timestamp};
use parking_lot::Mutex;

use super::now_millis;

/// All times here are in milliseconds.
const MINUTE: u64 = 60_000;
/// Bounds the harm of a wrong clock, here or on the server.
const MAX_WAIT: u64 = 120 * MINUTE;
/// For a rate limit that does not say when it ends.
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(60), Duration::from_secs(32 * 60));

#[derive(Default)]
pub struct RateLimitGate(Mutex<GateState>);

#[derive(Default)]
struct GateState {
    closed_until: u64,
    limits_in_a_row: u32,
    /// A URL whose own quota pool is spent, and when the pool is refilled. Other URLs are not held back.
    spent: Option<(String, u64)>,
}

impl RateLimitGate {
    pub fn closed_until(&self, url: &str) -> Option<u64> {
        let state = self.0.lock();
        let for_url = state.spent.as_ref().filter(|(spent, _)| spent == url).map_or(0, |(_, until)| *until);
        Some(state.closed_until.max(for_url)).filter(|until| *until > now_millis())
    }

    pub fn close_only(&self, url: &str, until: u64) {
        self.0.lock().spent = Some((url.into(), until.min(now_millis() + MAX_WAIT)));
    }

    pub fn close(&self, until: Option<u64>) -> Timestamp {
        Timestamp(self.0.lock().close(until, now_millis()) as i64)
    }

    pub fn succeeded(&self) {
        self.0.lock().limits_in_a_row = 0;
    }
}

impl GateState {
    fn close(&mut self, until: Option<u64>, now: u64) -> u64 {
        let until = match until {
            Some(until) if self.spent.as_ref().is_some_and(|(_, refilled)| *refilled == until) => return until,
            Some(until) => until,
            // Requests that were under way together report the same limit.
            None if self.closed_until > now => self.closed_until,
            None => {
                self.limits_in_a_row += 1;
                now + BACKOFF.delay(self.limits_in_a_row).as_millis() as u64
            }
        };
        self.closed_until = self.closed_until.max(until.min(now + MAX_WAIT));
        self.closed_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_without_a_time_waits_a_minute_and_then_doubles() {
        let mut state = GateState::default();
        assert_eq!(state.close(None, 0), MINUTE);
        assert_eq!(state.close(None, 1), MINUTE);
        assert_eq!(state.close(None, MINUTE), 3 * MINUTE);
        assert_eq!(state.close(Some(u64::MAX), MINUTE), MINUTE + MAX_WAIT);
    }
}
