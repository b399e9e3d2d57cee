//! From spawning a daemon that has run before to the arrival of its first poll.

use std::time::Duration;

use copilotd_testkit::github::LoggedRequest;
use copilotd_testkit::wait::until;

use super::{Bench, Measurement};
use crate::daemon::{self, Daemon};
use crate::forge::Size;
use crate::installation::Installation;
use crate::report::Figure;

const TARGET: Duration = Duration::from_millis(150);
const RESTARTS: usize = 20;

pub fn prepare(bench: &Bench) -> Measurement<'_> {
    let installation = Installation::new(bench, Size::USUAL);
    daemon::warm(&installation);
    Box::new(move || {
        let samples = (0..RESTARTS).map(|_| time_start(&installation)).collect();
        vec![Figure::median("Start to first poll, warm", samples, TARGET)]
    })
}

fn time_start(installation: &Installation) -> Duration {
    let is_poll = |request: &LoggedRequest| request.contains("sort=updated") || request.contains("graphql Sweep");
    let daemon = Daemon::start(installation);
    let first = until("the first poll", || daemon.requests().into_iter().find(is_poll));
    let delay = first.time.duration_since(daemon.spawned).unwrap();
    daemon.stop();
    delay
}
