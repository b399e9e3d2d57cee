use std::time::Duration;

use copilotd_core::Timestamp;
use copilotd_core::ports::SourceError;

/// The longest wait is 32 times the shortest, so that recovery is still noticed soon.
const MOST_DOUBLINGS: u32 = 5;

/// Spaces out the attempts at something that keeps failing.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
    until: Timestamp,
}

impl Backoff {
    pub fn failed(&mut self, shortest: Duration, now: Timestamp) {
        self.until = now + shortest * (1 << self.failures.min(MOST_DOUBLINGS));
        self.failures = self.failures.saturating_add(1);
    }

    pub fn refused(&mut self, error: &SourceError, shortest: Duration, now: Timestamp) {
        self.failed(shortest, now);
        if let SourceError::RateLimited { until } = error {
            self.until = (now + shortest).max(*until);
        }
    }

    /// `None` unless the last attempt failed.
    pub fn until(&self) -> Option<Timestamp> {
        (self.failures > 0).then_some(self.until)
    }
}
