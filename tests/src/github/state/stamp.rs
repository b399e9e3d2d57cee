//! Moments in time, as the stand-in orders and shows them.

use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::lock;

/// Microseconds since the epoch. No two are equal, so lists have one order, but clients see whole seconds only.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(pub u64);

impl Stamp {
    pub fn now() -> Self {
        static LATEST: Mutex<u64> = Mutex::new(0);
        let clock = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
        let mut latest = lock(&LATEST);
        *latest = clock.max(*latest + 1);
        Self(*latest)
    }

    pub fn move_back(&mut self, by: Duration) {
        self.0 -= by.as_micros() as u64;
    }

    pub fn text(self) -> String {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_micros(self.0)).to_string()
    }
}
