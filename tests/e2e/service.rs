//! `copilotd service`, with a script in place of systemctl. The test starts what the unit names.

#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;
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
    world.write("fnm/aliases/default/bin/node", "");
    world.write("run/fnm_multishells/other", "");
    std::os::unix::fs::symlink(world.path("fnm/aliases/default"), world.path("run/fnm_multishells/12_34")).unwrap();
    let usual_path = world.env["PATH"].clone();
    let of_shell = [
        ("PATH", format!("{usual_path}:{}", world.path("run/fnm_multishells/12_34/bin").display())),
        ("https_proxy", "http://me:canary@127.0.0.1:1".into()),
        ("no_proxy", "example.com".into()),
        ("NODE_EXTRA_CA_CERTS", "/dev/null".into()),
        ("CLAUDE_CODE_OAUTH_TOKEN", "canary".into()),
        ("AWS_SECRET_ACCESS_KEY", "unrelated".into()),
    ];
    world.env.extend(of_shell.clone().map(|(name, value)| (name.into(), value)));
    let mut installing = world.command(BINARY);
    let installing = thread::spawn(move || Output::of(installing.args(["service", "install"])));
    until("the restart", || (calls() == "daemon-reload\nenable\nrestart\n").then_some(()));
    let unit = fs::read_to_string(world.path(UNIT)).unwrap();
    assert_has(&unit, &format!("\"PATH={usual_path}:{}\"", world.path("fnm/aliases/default/bin").display()));
    let saved = world.home().join("service-environment.json");
    let variables: serde_json::Value = serde_json::from_slice(&fs::read(&saved).unwrap()).unwrap();
    assert_eq!(of_shell.map(|(name, value)| variables[name] == value), [false, true, true, true, true, false]);
    assert_eq!(fs::metadata(&saved).unwrap().permissions().mode() & 0o777, 0o600);
    // From here on, the daemon has what its service manager and its unit give it.
    world.env.retain(|name, _| name == "HOME");
    let given = unit.lines().filter_map(|line| line.strip_prefix("Environment=\"")?.strip_suffix('"')?.split_once('='));
    world.env.extend(given.map(|(name, value)| (name.into(), value.into())));
    assert!(unit.contains("KillMode=process") && !unit.contains("TOKEN") && !unit.contains("canary"));
    let line = unit.lines().find_map(|line| line.strip_prefix(&format!("ExecStart=\"{BINARY}\" "))).unwrap();
    let args: Vec<&str> = line.split(' ').collect();
    world.open_issue();
    world.start_with(&args);
    let installed = installing.join().unwrap();
    assert_has(&installed.stdout, "GH_TOKEN");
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
    assert!(calls().ends_with("stop\ndisable\n") && !world.path(UNIT).exists() && !saved.exists());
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
