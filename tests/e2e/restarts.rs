//! Daemons, shims and agents die, and no work is lost or done twice.

use std::fs;

use serde_json::json;

use crate::support::{REPO, Run, World, assert_has, kill, until};

/// Ends the first run in the given way, and checks the second. Returns the retries that this cost.
fn resume_after(interruption: impl FnOnce(&mut World)) -> u64 {
    let mut world = World::new();
    let mut first = world.first_run();
    first.leave_unsaved_work();
    world.await_status(1, "Running");
    interruption(&mut world);

    let mut second = world.next_run();
    assert!(first.is_dead(), "two agents are at work on one branch");
    assert_eq!((second.conversation(), &second.given.cwd), (first.conversation(), &first.given.cwd));
    assert_has(second.prompt(), "You are resuming");
    second.assert_unsaved_work_is_in_place();
    world.info(1)["retryCount"].as_u64().unwrap()
}

#[test]
fn work_resumes_after_stop_and_start_at_no_cost() {
    let retries = resume_after(|world| {
        world.stop(&[]);
        assert_eq!(world.info(1)["status"], "Pending");
        world.start();
    });
    assert_eq!(retries, 0);
}

#[test]
fn stop_also_ends_the_runs_of_a_daemon_that_has_died() {
    let retries = resume_after(|world| {
        world.kill_daemon();
        assert_has(&world.cli(&["stop"]).ok(), "Stopped the runs");
        world.start();
    });
    assert_eq!(retries, 0);
}

#[test]
fn work_resumes_after_the_agent_is_killed() {
    assert_eq!(resume_after(|world| kill(&world.info(1)["lastRun"]["agentPid"])), 1);
}

#[test]
fn work_resumes_after_the_shim_is_killed() {
    assert_eq!(resume_after(|world| kill(&world.info(1)["lastRun"]["shimPid"])), 1);
}

#[test]
fn a_killed_daemons_runs_are_adopted_and_a_signal_sent_meanwhile_takes_effect_once() {
    let mut world = World::new();
    let mut runs: Vec<Run> = vec![world.first_run()];
    for _ in 0..2 {
        world.open_issue();
        runs.push(world.next_run());
    }
    world.open_issue();
    world.await_status(4, "Pending");
    world.kill_daemon();

    assert_has(&runs.pop().unwrap().ask("Asked while the daemon was down."), "queued");
    let request = fs::read_dir(world.home().join("requests")).unwrap().map(|entry| entry.unwrap().path());
    let request = request.into_iter().find(|path| path.extension().is_some_and(|it| it == "json")).unwrap();
    let content = fs::read(&request).unwrap();
    world.start();
    let fourth = world.next_run();
    assert_eq!(fourth.key(), "acme/app#4");
    assert_eq!(world.info(3)["status"], "WaitingForFeedback");

    // As if the daemon had died between storing its verdict and deleting the request.
    assert_eq!(world.posted(3).len(), 1);
    world.kill_daemon();
    fs::write(&request, content).unwrap();
    world.start();
    world.assert_nothing_starts();
    assert!(!request.exists());
    assert_eq!(world.posted(3).len(), 1);
    for (issue, run) in (1..).zip(&mut runs) {
        let info = world.info(issue);
        assert_eq!(json!([info["status"], info["runCount"], info["retryCount"]]), json!(["Running", 1, 0]));
        assert_has(&run.ask("Adopted?"), "now waits");
    }
}

#[test]
#[cfg_attr(windows, ignore = "Windows has no sessions")]
fn a_run_keeps_its_slot_until_its_last_child_is_gone() {
    let mut world = World::new();
    world.configure(|config| config["maxInstances"] = json!(1));
    let mut run = world.first_run();
    run.order(json!({ "do": "leave-child" }));
    let mut child = world.next_run();
    child.order(json!({ "do": "ignore-sigterm" }));
    run.order(json!({ "do": "leave-child-in-this-group" }));
    let mut detached = world.next_run();
    detached.order(json!({ "do": "start-session" }));
    world.open_issue();
    run.ask("Which one?");
    drop(run);

    let next = world.next_run();
    assert_eq!(next.key(), "acme/app#2");
    assert!(child.is_dead() && detached.is_dead());
}

#[test]
fn an_agent_that_lingers_after_signalling_is_stopped_before_the_next_run() {
    let mut world = World::new();
    world.configure(|config| config["sessionShutdownDelaySeconds"] = json!(2));
    let mut lingering = world.first_run();
    lingering.ask("Which one?");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let next = world.next_run();
    assert!(lingering.is_dead());
    assert_has(next.prompt(), "That one.");
}

#[test]
fn a_pull_request_that_was_never_reported_is_adopted() {
    let mut world = World::new();
    let mut run = world.first_run();
    let pull = world.open_pull(&mut run, "");
    drop(run);
    assert_has(world.next_run().prompt(), &format!("Pull request {pull} is already open"));
    assert_eq!(world.info(1)["pullRequest"], pull);
}

#[test]
fn status_and_doctor_ask_to_restart_a_daemon_of_another_release() {
    let mut world = World::new();
    world.start();
    assert_eq!(world.status()["troubles"], json!([]));
    let file = world.home().join("daemon.json");
    until("the warning", || {
        // The daemon may write its file again meanwhile.
        let info = fs::read_to_string(&file).unwrap().replace(env!("CARGO_PKG_VERSION"), "0.0.1");
        world.write(".copilotd/daemon.json", &info);
        ["status", "doctor"].iter().all(|command| world.typed(command).stdout.contains("--keep-runs")).then_some(())
    });
}
