//! The system's time, times in words, and waiting with a deadline.

use std::time::{Duration, SystemTime};

use copilotd_core::ports::Clock;
use copilotd_core::{Day, Timestamp};
use serde::{Serialize, Serializer};

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        now()
    }
}

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

pub fn date(day: Day) -> String {
    day.start().to_string()[..10].into()
}

/// Such as `5m ago` or `in 2h`.
pub fn relative(time: Timestamp) -> String {
    let now = now();
    if time > now { format!("in {}", roughly(time.since(now))) } else { format!("{} ago", roughly(now.since(time))) }
}

/// Like [`relative`], but `due` for a deadline that has passed.
pub fn due(time: Timestamp) -> String {
    if time > now() { relative(time) } else { "due".into() }
}

/// Such as `5m`.
pub fn roughly(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (unit, name) =
        [(86_400, "d"), (3600, "h"), (60, "m")].into_iter().find(|(unit, _)| seconds >= *unit).unwrap_or((1, "s"));
    format!("{}{name}", seconds / unit)
}

/// Asks until `check` has an answer, or gives `None` after `limit`.
pub async fn wait_for<T, E>(
    limit: Duration,
    mut check: impl AsyncFnMut() -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    let began = std::time::Instant::now();
    loop {
        let found = check().await?;
        if found.is_some() || began.elapsed() >= limit {
            return Ok(found);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Serialises as RFC 3339.
#[derive(Clone, Copy, schemars::JsonSchema)]
#[schemars(inline, extend("format" = "date-time"))]
pub struct JsonTime(#[schemars(with = "String")] pub Timestamp);

impl Serialize for JsonTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}
