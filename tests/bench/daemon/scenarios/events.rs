//! Spreads a scenario's events over identical installations.
//!
//! An event costs a daemon requests, of which it has only so many a minute. Crowding all on one would time its queue.

use std::time::Duration;

use fastrand::Rng;

use super::Bench;

/// Between two events of one installation, on average.
pub const MEAN_GAP: Duration = Duration::from_secs(20);
/// So that its events take no longer than the idle scenarios do.
const MOST_FOR_ONE_INSTALLATION: usize = 34;

/// How many events each installation gets, with its own random numbers.
pub fn shares(bench: &Bench, scenario: &str) -> Vec<(usize, Rng)> {
    let seed = scenario.bytes().fold(bench.settings.seed, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    let (mut random, events) = (Rng::with_seed(seed), bench.settings.events);
    split(events, events.div_ceil(MOST_FOR_ONE_INSTALLATION)).map(|count| (count, random.fork())).collect()
}

/// As evenly as it can be done.
pub fn split(total: usize, parts: usize) -> impl Iterator<Item = usize> {
    (0..parts).map(move |part| (total + part) / parts)
}
