//! When to try again after a job has failed.

use std::time::Duration;

use copilotd_core::ports::SourceError;
use copilotd_core::{Backoff, Timestamp};

/// The longest wait is this many times the first, so that a recovery is still noticed soon.
const MAX_GROWTH: u32 = 32;

/// Counts the failures in a row. A success replaces it with the default.
#[derive(Clone, Copy, Default)]
pub struct RetryTimer {
    failures: u32,
    /// `None` unless the last attempt failed.
    pub retry_at: Option<Timestamp>,
}

impl RetryTimer {
    pub fn failed(&mut self, first_wait: Duration, now: Timestamp) {
        self.failures = self.failures.saturating_add(1);
        self.retry_at = Some(now + Backoff::new(first_wait, first_wait * MAX_GROWTH).delay(self.failures));
    }

    /// Like `failed`, but a rate limit says itself when it ends.
    pub fn source_failed(&mut self, error: &SourceError, first_wait: Duration, now: Timestamp) {
        self.failed(first_wait, now);
        if let SourceError::RateLimited { until } = error {
            self.retry_at = Some((now + first_wait).max(*until));
        }
    }

    /// Records the outcome of an attempt. `None` means that it worked.
    pub fn note(&mut self, error: Option<&SourceError>, first_wait: Duration, now: Timestamp) {
        match error {
            None => *self = RetryTimer::default(),
            Some(error) => self.source_failed(error, first_wait, now),
        }
    }

    /// `time`, or the time of the retry if that is later.
    pub fn postpone(&self, time: Timestamp) -> Timestamp {
        time.max(self.retry_at.unwrap_or_default())
    }
}
