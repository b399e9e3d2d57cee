//! What confinement adds to a launch and to a shim: two installations, one with the sandbox off, take turns.

use std::time::Duration;

use copilotd_testkit::internet::{Answer, Internet};
use copilotd_testkit::wait::until;
use serde_json::json;

use super::{Bench, Measurement, shim};
use crate::daemon::{self, Daemon};
use crate::forge::{ISSUE_LABEL, Issue, MAINTAINER, Size};
use crate::installation::{self, Installation, succeed};
use crate::report::{Figure, Unit, median};
use crate::switchboard::Run;

const TARGET_SECONDS: f64 = 0.1;
const TARGET_MEGABYTES: f64 = 3.0;
const SESSIONS: usize = 20;
const KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const ASK_MODEL: &str = r#""$0" --fail -d '' -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/messages"#;
const NAMES: [(&str, Unit, f64); 3] = [
    ("a first launch", Unit::Seconds, TARGET_SECONDS),
    ("a later launch", Unit::Seconds, TARGET_SECONDS),
    ("a shim", Unit::Megabytes, TARGET_MEGABYTES),
];

pub fn prepare(bench: &Bench) -> Measurement<'_> {
    let model = Internet::start(|_| Answer::Json(json!({})));
    let sides = [true, false].map(|is_enabled| {
        let mut installation = Installation::new(bench, Size::SMALL);
        installation.configure(json!({ "sandbox": { "enabled": is_enabled, "env": [KEY_VARIABLE] } }));
        installation.env = model.env(&installation.path("company.pem"));
        // It would take the place of the system's certificates, which a real shim loads.
        installation.env.retain(|(name, _)| name != "SSL_CERT_FILE");
        installation.env.push((KEY_VARIABLE.into(), "sk-made-up-0123456789".into()));
        let issues = installation.forge.pick_issues(SESSIONS, &mut fastrand::Rng::with_seed(bench.settings.seed));
        installation.clone_repos_of(&issues);
        daemon::warm(&installation);
        installation.forge.github.set_quotas(false);
        installation.forge.github.set_latency(Duration::ZERO);
        (installation, issues)
    });
    Box::new(move || {
        let daemons = sides.each_ref().map(|(installation, _)| Daemon::start_unpaced(installation));
        let turn = |count: usize| sides.each_ref().map(|(installation, issues)| measure(installation, &issues[count]));
        let turns: Vec<[[f64; 3]; 2]> = (0..SESSIONS).map(turn).collect();
        daemons.into_iter().for_each(|mut daemon| daemon.shut_down());
        assert_eq!(model.seen().len(), 2 * SESSIONS, "each agent asks its model once");
        let figure = |(position, (name, unit, target)): (usize, (&str, Unit, f64))| {
            let [on, off] = [0, 1].map(|side| median(turns.iter().map(|turn| turn[side][position]).collect()));
            println!("{name}: {} confined, {} not", unit.show(on), unit.show(off));
            Figure::new(format!("Added by confinement to {name}, median of {SESSIONS}"), unit, on - off, target)
        };
        NAMES.into_iter().enumerate().map(figure).collect()
    })
}

/// In the order of [`NAMES`].
fn measure(installation: &Installation, issue: &Issue) -> [f64; 3] {
    let github = &installation.forge.github;
    let (first, mut run) = launch(installation, issue, || github.label(&issue.repo, issue.number, ISSUE_LABEL));
    run.execute(&["/bin/sh", "-c", ASK_MODEL, &installation::find("curl").to_string_lossy()]);
    let megabytes = shim::megabytes(installation, issue);
    run.ask("Which table?");
    let answer = || _ = github.comment(&issue.repo, issue.number, MAINTAINER, "The first.");
    let (later, run) = launch(installation, issue, answer);
    run.complete();
    until("its end", || installation.info(issue).filter(|info| info["worktree"].is_null()));
    [first.as_secs_f64(), later.as_secs_f64(), megabytes]
}

/// The session is queued during a pause, so that the time until a poll notices `cause` is left out.
fn launch(installation: &Installation, issue: &Issue, cause: impl FnOnce()) -> (Duration, Run) {
    succeed(installation.copilotd().arg("pause"));
    cause();
    until("its place in the queue", || installation.info(issue).filter(|info| info["status"] == "Pending"));
    installation.agents.time_start(&issue.key(), || drop(succeed(installation.copilotd().arg("resume"))))
}
