//! The control session.

use serde_json::{Value, json};

use crate::remote::{TASK, announcement, emit};
use crate::support::{Run, World, assert_has, until};

#[track_caller]
fn await_control(world: &World, status: &str) -> Value {
    until(status, || Some(world.status()["controlSession"].clone()).filter(|control| control["status"] == status))
}

fn with_control() -> (World, Run) {
    let mut world = World::new();
    world.fake_copilot("1.0.51");
    world.configure(|config| (config["maxInstances"], config["defaultModel"]) = (json!(1), json!("usual")));
    world.start();
    assert_has(await_control(&world, "blocked")["detail"].as_str().unwrap(), "copilotd trust");
    world.typed("trust --yes").ok();
    let control = world.next_run();
    await_control(&world, "running");
    (world, control)
}

#[test]
fn it_has_limited_tools_takes_no_slot_and_manages_sessions_but_not_the_config() {
    let (world, mut control) = with_control();
    assert_eq!((&control.given.cwd, control.given.has_terminal), (&world.home().join("control-session"), true));
    let allowed: Vec<&String> = control
        .given
        .args
        .iter()
        .filter(|arg| arg.contains("allow-tool") || arg.contains("all-tools") || arg.contains("yolo"))
        .collect();
    assert_eq!(allowed, ["--allow-tool=shell(copilotd)"]);
    let name = format!("(copilotd control) {}", world.status()["machineId"].as_str().unwrap());
    assert_eq!((control.option("--name"), control.option("--model")), (Some(name.as_str()), Some("usual")));
    emit(&control, &[announcement()]);
    assert_has(&world.typed("status").ok(), &format!("running: {TASK}"));

    world.open_issue();
    let first = world.next_run();
    let mut typed = |line: &str| control.run("copilotd", &line.split(' ').collect::<Vec<_>>(), "");
    for line in ["status", "session list --all", "session info acme/app#1", "rules list", "config"] {
        assert_has(&typed(line).ok(), "acme/app");
    }
    for line in [
        "config --set yolo=true",
        "rules update Default --yolo",
        "stop",
        "trust --yes",
        "init --yes",
        "logs clear --yes",
    ] {
        typed(line).fails_with(&["the control session may not"]);
    }
    typed("session reset acme/app#1").ok();
    first.await_death();
    let _second = world.next_run();
    typed("session complete acme/app#1").ok();
    world.await_end(1);
}

#[test]
fn it_comes_back_after_a_wait_outlives_a_crash_and_ends_with_the_daemon_or_its_setting() {
    let (mut world, control) = with_control();
    drop(control);
    assert_has(await_control(&world, "retrying")["detail"].as_str().unwrap(), "exit code 0");
    let mut control = world.next_run();
    await_control(&world, "running");

    world.kill_daemon();
    world.start();
    await_control(&world, "running");
    world.assert_nothing_starts();
    assert!(!control.is_dead());

    world.typed("config --set enable_control_session=false").ok();
    control.await_death();
    await_control(&world, "off");
    world.typed("config --set enable_control_session=on").ok();
    let mut control = world.next_run();
    world.stop(&[]);
    assert!(control.is_dead());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn one_that_began_outside_the_sandbox_is_launched_again_inside() {
    let mut world = World::new();
    world.fake_copilot("1.0.51");
    for line in ["config --set sandbox.enabled=false", "trust --yes"] {
        world.typed(line).ok();
    }
    world.start();
    let unconfined = world.next_run();
    world.stop(&["--keep-runs"]);
    world.typed("config --set sandbox.enabled=true").ok();
    world.start();
    unconfined.await_death();
    assert_ne!(world.next_run().given.env["HOME"], world.env["HOME"]);
}
