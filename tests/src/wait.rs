//! Waiting for a condition, so that no test has to guess how long something takes.

use std::time::{Duration, Instant, UNIX_EPOCH};

const DEADLINE: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Calls `probe` until it gives a value. After 60 seconds it panics, naming `what` it waited for.
#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        let probed = Instant::now();
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < DEADLINE, "gave up after {DEADLINE:?} waiting for: {what}");
        // Many probes start a process, which takes CPU from what they wait for.
        std::thread::sleep((started.elapsed() / 8).max(probed.elapsed() * 3).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

/// Waits for the next UTC day if it is near, since it would refill the day's budget in the middle of a test.
pub fn until_clear_of_midnight() {
    const DAY: u64 = 24 * 60 * 60;
    until("midnight", || (DAY - UNIX_EPOCH.elapsed().unwrap().as_secs() % DAY > 50).then_some(()));
}
