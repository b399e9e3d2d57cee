//! Daemons that share a real PostgreSQL.

use std::collections::BTreeSet;
use std::fs;

use copilotd_testkit::chat::Platform;
use copilotd_testkit::github::{Fault, NewIssue, On};
use copilotd_testkit::postgres::Postgres;
use serde_json::{Value, json};

use crate::chat::scene::Scene;
use crate::support::fleet::{fleet, start_unhurried};
use crate::support::system::Signal;
use crate::support::{REPO, Run, World, assert_has, until};

fn is_on(run: &Run, world: &World) -> bool {
    run.given.cwd.starts_with(world.path(""))
}

fn listed(world: &World, field: &str) -> Value {
    world.typed("fleet list --json").json().as_array().unwrap().iter().map(|member| member[field].clone()).collect()
}

/// Returns each run's session and home folder, and how many requests it all took.
fn work_through_sixty<const N: usize>() -> (Vec<(String, String)>, usize) {
    let (server, scratch) = (Postgres::start(), tempfile::tempdir().unwrap());
    let log = scratch.path().join("runs");
    let script = r#"echo "$COPILOTD_SESSION $COPILOTD_HOME" >> "$0"; copilotd session complete"#;
    let mut worlds: [World; N] = fleet(&server, |config| {
        (config["agents"]["puppet"]["command"], config["maxInstances"]) =
            (json!(["sh", "-c", script, log]), json!(6 / N));
        config["sandbox"]["writable"] = json!([scratch.path()]);
    });
    worlds.iter_mut().for_each(start_unhurried);
    (0..60).for_each(|_| assert!(worlds[0].open_issue() > 0));
    // In parts, so that each wait has its own deadline.
    for wanted in [15, 30, 45, 60] {
        until("more runs", || (fs::read_to_string(&log).unwrap_or_default().lines().count() >= wanted).then_some(()));
    }
    until("all to end", || {
        (server.sql("SELECT COUNT(*) FROM sessions WHERE standing <> 'completed'") == "0").then_some(())
    });
    let requests = worlds[0].forge.requests().iter().filter(|request| !request.path.contains(".git/")).count();
    worlds.iter_mut().for_each(|world| world.stop(&[]));
    let runs = fs::read_to_string(&log).unwrap();
    (
        runs.lines().map(|line| line.split_once(' ').unwrap()).map(|(key, home)| (key.into(), home.into())).collect(),
        requests,
    )
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn three_daemons_give_sixty_issues_one_run_each_for_about_the_requests_of_one() {
    let ((_, alone), (runs, together)) = (work_through_sixty::<1>(), work_through_sixty::<3>());
    let (keys, homes): (BTreeSet<_>, BTreeSet<_>) = runs.iter().cloned().unzip();
    assert_eq!((runs.len(), keys.len(), homes.len()), (60, 60, 3));
    println!("requests: {alone} by one daemon, {together} by three");
    assert!(together * 10 <= alone * 12);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn every_issue_finishes_through_a_kill_a_freeze_and_a_restart_of_the_database() {
    let mut server = Postgres::start();
    let [mut killed, mut frozen, mut survivor] = fleet(&server, |config| {
        (config["maxInstances"], config["fleet"]) = (json!(1), json!({ "graceMinutes": 0.3 }));
    });
    let mut first = killed.first_run();
    first.commit("pushed.txt", "pushed");
    first.git(&["push"]);
    first.ask("Which colour?");
    drop(first);
    killed.forge.comment(REPO, 1, "maintainer", "Green.");
    killed.next_run().ask("Which shade?");
    killed.forge.comment(REPO, 1, "maintainer", "Dark.");
    let mut first = killed.next_run();
    first.leave_unsaved_work();
    frozen.start();
    frozen.open_issue();
    let mut second = frozen.next_run();
    assert!(is_on(&first, &killed) && is_on(&second, &frozen));
    survivor.configure(|config| config["maxInstances"] = json!(3));
    survivor.start();
    let forge = survivor.forge.clone();
    let posts = || forge.requests().iter().filter(|it| it.contains("POST /repos/acme/app/issues/2/comments")).count();
    forge.fail(On::api().containing("POST /repos/acme/app/issues/2/comments").times(1), Fault::Hang);
    second.signal(&["reply", "--message", "On it."]).ok();
    until("the comment to be on its way", || (posts() == 1).then_some(()));

    killed.kill_daemon();
    frozen.signal_daemon(Signal::Stop);
    let mut moved = [(); 2].map(|()| {
        let run = survivor.next_run();
        assert!(is_on(&run, &survivor) && if run.key() == first.key() { first.is_dead() } else { second.is_dead() });
        run
    });
    moved.sort_by_key(|run| run.key().to_owned());
    for part in ["another machine", "Which colour?", "Green.", "Which shade?", "Dark."] {
        assert_has(moved[0].prompt(), part);
    }
    assert_eq!(moved[0].git(&["log", "-1", "--format=%s%d"]).split(" (HEAD -> ").next(), Some("Write pushed.txt"));
    assert_eq!(moved[0].git(&["branch", "--show-current"]), "copilotd/issue-1");
    assert_eq!((survivor.posted(2).len(), listed(&survivor, "presence")), (1, json!(["gone", "gone", "up"])));

    forge.clear_faults();
    // Before the thaw, at which its request times out.
    let posted = || {
        forge.requests().iter().filter(|it| it.contains("POST /issues/2/comments") && it.status == Some(201)).count()
    };
    until("the repeat to arrive", || (posted() == 2).then_some(()));

    frozen.signal_daemon(Signal::Continue);
    until("the repeat to be removed", || {
        forge
            .requests()
            .into_iter()
            .find(|it| it.contains("DELETE /repos/acme/app/issues/comments/") && !it.contains("reactions"))
    });
    until("one comment", || (survivor.posted(2).len() == 1).then_some(()));
    killed.start();
    survivor.await_event(1, "m0 has saved unpushed work as refs/copilotd/rescue/");
    survivor.await_event(2, "m1 has removed its worktree");
    assert!(!killed.worktree(1).exists());
    assert_has(&killed.git(&killed.clone_path(), &["log", "--all", "--format=%s"]), "Write committed.txt");
    moved[0].git(&["pull"]);
    assert_eq!(moved[0].git(&["log", "-1", "--format=%s"]), "Write pushed.txt");

    server.stop();
    moved[0].write("pushed.txt", "edited");
    moved[0].signal(&["pr", "--create"]).fails_with(&["not committed"]);
    for mut run in moved {
        assert_has(&run.signal(&["complete"]).ok(), "The request is queued");
    }
    survivor.open_issue();
    until("the outage to be noticed", || survivor.log().contains("the database is out of reach").then_some(()));
    assert!(survivor.run_if_started().is_none());
    server.resume();
    let mut third = survivor.next_run();
    assert_eq!(third.key(), "acme/app#3");
    third.signal(&["complete"]).ok();
    drop(third);
    assert_eq!([1, 2, 3].map(|issue| killed.await_end(issue)["runCount"].clone()), [4, 2, 1]);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn tags_choose_the_machine_any_machine_gives_orders_and_a_drain_hands_over() {
    let server = Postgres::start();
    let [mut desk, mut lab, laptop] =
        fleet(&server, |config| config["rules"]["Default"]["machineTags"] = json!(["gpu"]));
    desk.open_issue();
    desk.start();
    desk.assert_nothing_starts();
    assert_has(&desk.typed("explain acme/app#1").ok(), "`fleet.tags`: gpu");
    lab.configure(|config| config["fleet"] = json!({ "tags": ["GPU"] }));
    lab.start();
    let mut run = desk.next_run();
    assert!(is_on(&run, &lab));
    let pull = lab.open_pull(&mut run, "");
    run.signal(&["pr"]).ok();
    drop(run);
    assert_eq!(listed(&laptop, "polls"), json!([["github:acme/app"], []]));
    desk.forge.comment(REPO, pull, "maintainer", "Rename it.");
    let run = desk.next_run();
    assert!(is_on(&run, &lab) && laptop.info(1)["machine"] == "m1");
    laptop.typed("session logs acme/app#1").fails_with(&["on the machine m1"]);
    assert_has(&laptop.typed("session hold acme/app#1").ok(), "worktree on m1");
    run.await_death();
    desk.typed("session release acme/app#1").ok();
    let mut run = desk.next_run();

    desk.configure(|config| config["rules"]["Default"]["machineTags"] = json!([]));
    laptop.await_trouble("comparing rules, on m1");
    laptop.typed("fleet drain nobody").fails_with(&["fleet list"]);
    laptop.typed("fleet drain m1").ok();
    desk.assert_nothing_starts();
    run.signal(&["pr"]).ok();
    drop(run);
    laptop.await_event(1, "m1 has removed its worktree");
    assert_has(&laptop.typed("fleet list").ok(), "drained");
    desk.forge.report_build(REPO, pull, copilotd_testkit::github::CheckResult::Failure);
    let mut run = desk.next_run();
    assert!(is_on(&run, &desk) && run.prompt().contains("Rename it.") && run.prompt().contains("Checks have failed"));
    run.commit("fix.txt", "second");
    run.create_pull(&[]);
    assert_eq!(laptop.info(1)["pullRequest"], pull);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_copied_home_is_refused_and_a_gone_machines_held_or_unruled_session_moves_only_when_asked() {
    let server = Postgres::start();
    let [mut desk, mut lab] = fleet(&server, |config| config["fleet"] = json!({ "graceMinutes": 0.2 }));
    desk.first_run().ask("Which one?");
    desk.open_issue();
    desk.next_run().ask("Which one?");
    desk.typed("session hold acme/app#1").ok();
    let copy = desk.neighbour();
    copy.write(".copilotd/member-name", "m0");
    copy.typed("run").fails_with(&["`m0`", "member-name"]);
    desk.stop(&[]);
    lab.configure(|config| config["rules"] = json!({ "Renamed": config["rules"]["Default"] }));
    lab.start();
    until("it to be gone", || (listed(&lab, "presence")[0] == "gone").then_some(()));
    lab.assert_nothing_starts();
    assert!([1, 2].iter().all(|issue| lab.info(issue)["machine"] == "m0"));

    lab.typed("session release acme/app#1").ok();
    lab.typed("session reset acme/app#2").ok();
    assert_eq!(lab.next_run().key(), "acme/app#2");
    assert_eq!(lab.await_status(1, "WaitingForFeedback")["machine"], "m1");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_machine_that_cannot_poll_leaves_that_to_another() {
    let server = Postgres::start();
    let [mut desk, mut lab] = fleet(&server, |config| config["fleet"] = json!({ "graceMinutes": 0.2 }));
    desk.start();
    desk.await_polls(2);
    lab.start();
    desk.configure(|config| config["sources"]["github"]["token"] = json!("revoked"));
    desk.await_trouble("polling");
    lab.open_issue();
    assert!(is_on(&lab.next_run(), &lab));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_days_budget_and_a_pause_are_for_the_whole_fleet() {
    let server = Postgres::start();
    let mut worlds: [World; 3] = fleet(&server, |config| config["budget"] = json!({ "perDay": { "runs": 4 } }));
    worlds.iter_mut().for_each(World::start);
    worlds[2].typed("pause").ok();
    for _ in 0..9 {
        worlds[0].forge.open_issue(REPO, NewIssue { labels: &["copilotd"], ..NewIssue::default() });
    }
    worlds[0].await_status(9, "Pending");
    worlds[0].assert_nothing_starts();
    worlds[1].typed("resume").ok();
    let _runs = [(); 4].map(|()| worlds[0].next_run());
    until("no launch", || {
        (worlds[0].typed("session list --json --filter dispatching").json() == json!([])).then_some(())
    });
    worlds[0].assert_nothing_starts();
    assert_eq!(worlds[2].typed("usage --json").json()["total"]["runs"], 4);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn one_machine_at_a_time_connects_a_bot() {
    let (server, mut scene) = (Postgres::start(), Scene::new(Platform::Mattermost));
    scene.world.configure(|config| {
        (config["database"], config["fleet"]) = (json!({ "url": server.url() }), json!({ "graceMinutes": 0.3 }));
    });
    let mut other = scene.world.neighbour();
    other.fake_copilot("1.0.102");
    other.configure(|config| config["rules"]["Default"]["agent"] = json!("puppet"));
    scene.start();
    other.start();
    other.await_polls(2);
    let is_connected = |world: &World| world.status()["bots"][0]["connected"] == true;
    until("its bots to stand by", || other.status()["bots"].to_string().contains("does not hold it").then_some(()));
    assert!(is_connected(&scene.world) && !is_connected(&other));

    scene.world.stop(&[]);
    until("the other to connect", || is_connected(&other).then_some(()));
    scene.command("/sessions", "No session is open");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn explain_gives_the_reason_of_the_machine_that_could_start_a_session() {
    let server = Postgres::start();
    let [mut lab, laptop] = fleet(&server, |config| config["rules"]["Default"]["machineTags"] = json!(["gpu"]));
    lab.configure(|config| (config["fleet"], config["maxInstances"]) = (json!({ "tags": ["gpu"] }), json!(1)));
    let outlook = |key: &str| laptop.typed(&format!("explain {key} --json")).json()["outlook"].to_string();
    let _run = lab.first_run();
    lab.await_status(lab.open_issue(), "Pending");
    assert_has(&outlook("acme/app#2"), "It waits for a slot, with 0 ahead of it. `maxInstances` is 1.");
    lab.stop(&["--keep-runs"]);
    assert_has(&outlook("acme/app#1"), "It waits for its machine m0, which is not running");
    assert_has(&outlook("acme/app#2"), "It waits for a machine that is up");
}
