//! How long `copilotd status` takes with very many sessions. No daemon runs, so any request would be the command's.

use std::time::{Duration, Instant};

use copilotd_core::Session;

use super::{Bench, Measurement};
use crate::forge::{InReview, Issue, Size};
use crate::installation::{Installation, succeed};
use crate::report::{Figure, Unit};
use crate::{daemon, sessions};

const TARGET: Duration = Duration::from_millis(50);
const SESSIONS: usize = 10_000;
const RUNS: usize = 40;

pub fn prepare(bench: &Bench) -> Measurement<'_> {
    let cases = [
        ("status with 10,000 sessions, 50 live", crowded(bench, sessions::ended)),
        ("status with 10,000 sessions, all live", crowded(bench, |session| session)),
    ];
    Box::new(move || {
        let requests = || cases.iter().map(|(_, crowded)| crowded.forge.github.requests().len()).sum::<usize>();
        let earlier = requests();
        let mut figures: Vec<_> =
            cases.iter().map(|(name, crowded)| Figure::median(name, time_runs(crowded), TARGET)).collect();
        figures.push(Figure::new("Requests by status", Unit::Count, (requests() - earlier) as f64, 0.0));
        figures
    })
}

/// The usual size, with sessions added that `finish` has its way with.
pub(super) fn crowded(bench: &Bench, finish: fn(Session) -> Session) -> Installation<'_> {
    let installation = Installation::new(bench, Size::USUAL);
    daemon::warm(&installation);
    let repos = &installation.forge.repos;
    let session = |count: usize| {
        // Past every number that is in use.
        let number = (SESSIONS + 2 * count) as u64;
        let issue = Issue { repo: repos[count % repos.len()].clone(), number };
        let review = InReview { issue, pull: number + 1, issue_comments: Vec::new(), pull_comments: Vec::new() };
        finish(sessions::waiting_for_review(&review))
    };
    installation.add_sessions(&(Size::USUAL.sessions..SESSIONS).map(session).collect::<Vec<_>>());
    installation
}

fn time_runs(installation: &Installation) -> Vec<Duration> {
    let time_run = |_| {
        let (mut command, began) = (installation.copilotd(), Instant::now());
        let printed = succeed(command.arg("status"));
        let took = began.elapsed();
        assert!(printed.contains("WaitingForReview"), "status shows no session:\n{printed}");
        took
    };
    (0..RUNS).map(time_run).collect()
}
