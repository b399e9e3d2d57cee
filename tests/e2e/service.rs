//! `copilotd service`, with a script in place of systemctl. The test starts what the unit names.

#![cfg(target_os = "linux")]

use std::{fs, thread};

use serde_json::json;

use crate::support::system::Signal;
use crate::support::{BINARY, Output, World, assert_has, until};

const UNIT: &str = ".config/systemd/user/copilotd.service";

fn fake_systemctl(world: &World, script: &str) {
    world.write("systemctl.sh", &format!("#!/bin/sh\n{script}\n"));
    Output::of(world.command("install").args(["systemctl.sh", "bin/systemctl"])).ok();
}

#[test]
fn it_is_installed_with_the_shells_path_and_a_restart_keeps_the_runs() {
    let mut world = World::new();
    fake_systemctl(&world, r#"echo "$2" >> "$HOME/calls""#);
    let calls = world.path("calls");
    let calls = || fs::read_to_string(&calls).unwrap_or_default().replace("is-active\n", "");
    let mut installing = world.command(BINARY);
    let installing = thread::spawn(move || Output::of(installing.args(["service", "install"])));
    until("the restart", || (calls() == "daemon-reload\nenable\nrestart\n").then_some(()));
    let unit = fs::read_to_string(world.path(UNIT)).unwrap();
    assert_has(&unit, &format!("Environment=\"PATH={}\"", world.env["PATH"]));
    assert!(unit.contains("KillMode=process") && !unit.contains("TOKEN"));
    let line = unit.lines().find_map(|line| line.strip_prefix(&format!("ExecStart=\"{BINARY}\" "))).unwrap();
    let args: Vec<&str> = line.split(' ').collect();
    world.open_issue();
    world.start_with(&args);
    let installed = installing.join().unwrap();
    assert_has(&installed.stderr, "the service will not have GH_");
    assert_has(&installed.ok(), "starts at each login");
    assert_eq!(world.typed("service status --json").json()["running"], true);

    let mut run = world.next_run();
    world.signal_daemon(Signal::Term);
    until("the daemon to stop", || (world.status()["running"] == false).then_some(()));
    world.kill_daemon();
    world.start_with(&args);
    run.ask("Which one?");
    assert_eq!(world.await_status(1, "WaitingForFeedback")["runCount"], 1);
    world.typed("service uninstall").ok();
    assert!(calls().ends_with("stop\ndisable\n") && !world.path(UNIT).exists());
}

#[test]
fn its_name_and_variables_do_not_depend_on_how_they_were_typed() {
    let mut world = World::new();
    fake_systemctl(&world, "true");
    let name = format!("copilotd-{}", copilotd_core::text::checksum(&world.path("other").to_string_lossy()));
    world.write(&UNIT.replace("copilotd", &name), "");
    for typed in ["~/other", "~/other/", "./other//"] {
        world.env.insert("COPILOTD_HOME".into(), typed.into());
        assert_eq!(world.typed("service status --json").json()["installed"], true, "{typed}");
    }
    for (typed, kept) in
        [("releases", world.path("releases")), ("https://u:p@example.com/r", "https://example.com/r".into())]
    {
        world.env.insert("COPILOTD_UPDATE_SOURCE".into(), typed.into());
        assert_has(&world.typed("service install --dry-run").ok(), &format!("SOURCE={}\"", kept.display()));
    }
}

#[test]
fn a_refusal_leaves_nothing_installed() {
    let mut world = World::new();
    fake_systemctl(&world, "echo 'Failed to connect to bus' >&2; exit 1");
    world.typed("service install").fails_with(&["Failed to connect to bus", "copilotd start"]);
    world.start();
    world.typed("service install").fails_with(&["stop --keep-runs"]);
    world.configure(|config| config["rules"] = json!({}));
    world.typed("service install").fails_with(&["copilotd init"]);
    assert_eq!(world.typed("service status --json").json()["installed"], false);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn systemd_accepts_the_unit_whatever_is_in_the_paths() {
    let mut world = World::new();
    *world.env.get_mut("PATH").unwrap() += r#":/100%z "odd" \q $HOME"#;
    world.write("copilotd.service", &(world.typed("service install --dry-run").ok() + "\n"));
    let verified = Output::of(world.command("systemd-analyze").arg("verify").arg(world.path("copilotd.service")));
    assert!(!verified.stderr.contains("copilotd.service"), "{}", verified.stderr);
    verified.ok();
}
