//! What a long queue costs, while it waits and while it moves.

use serde_json::{Value, json};

use super::{Bench, Measurement, idle};
use crate::daemon::{self, Daemon};
use crate::forge::{ISSUE_LABEL, Size};
use crate::installation::{Installation, succeed};
use crate::report::{Figure, Unit};
use crate::switchboard::Run;
use crate::{parallel, proc};

const SIZE: Size = Size { sessions: 0, ..Size::USUAL };
const SHORT: usize = 100;
const LONG: usize = 5000;
const IDLE_TARGET_SECONDS: f64 = 0.2;
const TARGET_RATIO: f64 = 1.5;
const DISPATCHES: usize = 60;
/// These pay for what happens once, such as the reads after a start.
const UNCOUNTED_DISPATCHES: usize = 10;

/// One queue waits for the only slot, and one for the next day's budget.
pub fn idle(bench: &Bench) -> Measurement<'_> {
    let cases = [
        ("a slot", queued(bench, LONG, json!({ "maxInstances": 1 })), true),
        ("a budget", queued(bench, LONG, json!({ "budget": { "perDay": { "runs": 1 } } })), false),
    ];
    Box::new(move || {
        parallel::map(cases, |(obstacle, installation, keeps_running)| {
            let mut runs = installation.agents.take_any();
            let mut daemon = Daemon::start(&installation);
            let mut run = runs.next();
            run.take_if(|_| !keeps_running).into_iter().for_each(Run::complete);
            let cpu = idle::cpu_a_minute(bench, &mut daemon, proc::own_time);
            assert_eq!(installation.count("Pending"), LONG - 1);
            daemon.stop();
            let name = format!("Daemon's CPU in an idle minute, {LONG} queued for {obstacle}");
            Figure::new(name, Unit::Seconds, cpu, IDLE_TARGET_SECONDS)
        })
    })
}

pub fn dispatch(bench: &Bench) -> Measurement<'_> {
    let installations = [SHORT, LONG].map(|length| queued(bench, length, json!({ "maxInstances": 1 })));
    Box::new(move || {
        let [short, long] = installations.each_ref().map(|installation| {
            installation.forge.github.set_latency(Default::default());
            let mut runs = installation.agents.take_any();
            // Polls would count too, and the request cap would make this take many minutes.
            let daemon = Daemon::spawn(installation, &["--interval", "600"]);
            runs.by_ref().take(UNCOUNTED_DISPATCHES).for_each(Run::complete);
            let before = proc::own_time(daemon.pid());
            runs.by_ref().take(DISPATCHES).for_each(Run::complete);
            let cpu = proc::own_time(daemon.pid()) - before;
            let _last = runs.next();
            { daemon }.shut_down();
            cpu.as_secs_f64() / DISPATCHES as f64
        });
        let figure = |length, cpu| {
            Figure::new(format!("Daemon's CPU for a dispatch, {length} queued"), Unit::Seconds, cpu, None)
        };
        vec![
            figure(SHORT, short),
            figure(LONG, long),
            Figure::new("Their ratio", Unit::Rate, long / short, TARGET_RATIO),
        ]
    })
}

fn queued(bench: &Bench, length: usize, config: Value) -> Installation<'_> {
    let installation = Installation::new(bench, SIZE);
    installation.configure(config);
    let issues = installation.forge.pick_issues(length, &mut fastrand::Rng::with_seed(bench.settings.seed));
    issues.iter().for_each(|issue| installation.forge.label_long_ago(issue, ISSUE_LABEL));
    installation.clone_repos_of(&issues);
    succeed(installation.copilotd().arg("pause"));
    daemon::warm(&installation);
    assert_eq!(installation.count("Pending"), length);
    succeed(installation.copilotd().arg("resume"));
    installation
}
