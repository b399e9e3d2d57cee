//! Time as plain values, and the one backoff that every retry uses. The clock is a port.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The end of the year 9999.
    const MAX_RFC_3339: Timestamp = Timestamp(253_402_300_799_000);

    /// Zero when `earlier` is in fact later, as after the clock was set back.
    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

/// RFC 3339, to the second.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since_epoch = (*self).min(Timestamp::MAX_RFC_3339).since(Timestamp(0));
        humantime::format_rfc3339_seconds(UNIX_EPOCH + since_epoch).fmt(f)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Timestamp;

    fn add(self, duration: Duration) -> Timestamp {
        Timestamp(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Timestamp;

    fn sub(self, duration: Duration) -> Timestamp {
        Timestamp(self.0.saturating_sub(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Timestamp {
        Timestamp::default() + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

/// Days since the Unix epoch. They are UTC's, so that no change of time zone refills a budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub i64);

impl Day {
    const MILLIS: i64 = 24 * 60 * 60 * 1000;

    pub fn of(time: Timestamp) -> Day {
        Day(time.0.div_euclid(Day::MILLIS))
    }

    pub fn start(self) -> Timestamp {
        Timestamp(self.0.saturating_mul(Day::MILLIS))
    }

    /// The first of the `count` days that end with this one.
    pub fn first_of_last(self, count: u32) -> Day {
        Day(self.0 + 1 - i64::from(count))
    }
}

/// Exponential backoff: the delay doubles with each failure in a row, up to a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Backoff {
        Backoff { first, longest }
    }

    /// The delay after this many failures in a row, counted from 1.
    pub fn delay(self, failures: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(self.longest)
    }
}
