//! What it costs to wait for merges in a clone, which no server reports.

use std::fs;

use copilotd_testkit::wait::until;
use serde_json::json;

use super::{Bench, Measurement, idle};
use crate::daemon::Daemon;
use crate::forge::{self, ISSUE_LABEL, Size, TITLE};
use crate::installation::{Installation, succeed};
use crate::proc;
use crate::report::{Figure, Unit};

const SESSIONS: usize = 100;
const TARGET_SECONDS: f64 = 0.5;
const WORK: &str = "echo fixed > fix.txt && git add fix.txt && git commit --message Fix && copilotd session pr";

pub fn prepare(bench: &Bench) -> Measurement<'_> {
    let installation = Installation::new(bench, Size::NONE);
    let rule = json!({ "source": "tasks", "agent": "bench", "repos": ["app"], "labels": [ISSUE_LABEL] });
    let sources = json!({ "tasks": { "plugin": "local", "folder": "~/tasks" } });
    installation.configure(json!({ "sources": sources, "rules": { "Tasks": rule }, "maxInstances": 4 }));
    let git = |line: &str| succeed(installation.command(installation.path("bin/git")).args(line.split(' ')));
    git("init --initial-branch=main src/app");
    git("-C src/app commit --allow-empty --message Begin");
    fs::create_dir_all(installation.path("tasks/app")).unwrap();

    let mut daemon = Daemon::start(&installation);
    let runs = installation.agents.take_any();
    for number in 0..SESSIONS {
        let task = format!("---\nlabels: [{ISSUE_LABEL}]\n---\n# {TITLE}\n\n{}", forge::body());
        fs::write(installation.path(&format!("tasks/app/task-{number}.md")), task).unwrap();
    }
    runs.take(SESSIONS).for_each(|mut run| run.execute(&["/bin/sh", "-c", WORK]));
    until("all sessions to wait for review", || (installation.count("WaitingForReview") == SESSIONS).then_some(()));
    daemon.shut_down();
    drop(daemon);

    Box::new(move || {
        let mut daemon = Daemon::start(&installation);
        let cpu = idle::cpu_a_minute(bench, &mut daemon, proc::tree_time);
        assert_eq!(installation.count("WaitingForReview"), SESSIONS);
        daemon.stop();
        vec![Figure::new(
            format!("CPU in an idle minute, {SESSIONS} local sessions"),
            Unit::Seconds,
            cpu,
            TARGET_SECONDS,
        )]
    })
}
