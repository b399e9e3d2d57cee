//! The memory of the process that watches over a running agent.

use std::thread;
use std::time::Duration;

use copilotd_testkit::wait::until;

use super::{Bench, Measurement};
use crate::daemon::{self, Daemon};
use crate::forge::{ISSUE_LABEL, Issue, Size};
use crate::installation::Installation;
use crate::proc;
use crate::report::{Figure, Unit};

const TARGET_MEGABYTES: f64 = 8.0;
/// Long enough for the shim to have done all that it does at a start.
const AGENT_AGE: Duration = Duration::from_secs(3);

pub fn prepare(bench: &Bench) -> Measurement<'_> {
    let installation = Installation::new(bench, Size::SMALL);
    let issues = installation.forge.pick_issues(1, &mut fastrand::Rng::with_seed(bench.settings.seed));
    installation.clone_repos_of(&issues);
    daemon::warm(&installation);
    Box::new(move || {
        let (daemon, issue) = (Daemon::start(&installation), &issues[0]);
        let label = || installation.forge.github.label(&issue.repo, issue.number, ISSUE_LABEL);
        let (_, run) = installation.agents.time_start(&issue.key(), label);
        thread::sleep(AGENT_AGE);
        let megabytes = megabytes(&installation, issue);
        run.complete();
        daemon.stop();
        vec![Figure::new("Memory per shim", Unit::Megabytes, megabytes, TARGET_MEGABYTES)]
    })
}

pub fn megabytes(installation: &Installation, issue: &Issue) -> f64 {
    let pid = until("its shim", || installation.info(issue)?["lastRun"]["shimPid"].as_u64()?.try_into().ok());
    proc::resident_megabytes(pid)
}
