//! Each mistake gives one error with the next step, and changes nothing.

use std::fs;

use serde_json::json;

use crate::support::{World, assert_has, until};

#[track_caller]
fn assert_start_refused(world: &World, parts: &[&str]) {
    let files = || {
        let entries = fs::read_dir(world.home()).into_iter().flatten().map(|entry| entry.unwrap().path());
        entries.map(|path| (fs::read(&path).ok(), path)).collect::<std::collections::BTreeSet<_>>()
    };
    let before = files();
    world.cli(&["run"]).fails_with(parts);
    world.cli(&["start"]).fails_with(parts);
    assert_eq!(files(), before);
}

/// No `gh` and no `copilot`, wherever this machine has them.
fn hide_other_programs(world: &mut World) {
    world.env.insert("PATH".into(), world.path("bin").display().to_string());
    which::which("bwrap").iter().for_each(|bwrap| world.install("bwrap", bwrap));
}

#[test]
fn a_missing_or_refused_token() {
    let mut world = World::new();
    hide_other_programs(&mut world);
    world.forge.replace_token("operator");
    assert_start_refused(&world, &["refused the token", "gh auth login"]);
    world.env.remove("GH_TOKEN");
    assert_start_refused(&world, &["no token for github.localhost", "gh auth login", "GH_TOKEN"]);
}

#[test]
fn a_missing_agent() {
    let mut world = World::new();
    hide_other_programs(&mut world);
    world.configure(|config| config["agents"]["puppet"]["command"] = json!(["no-such-agent"]));
    assert_start_refused(&world, &["`no-such-agent`", "install it"]);
    world.configure(|config| config["agents"]["puppet"]["command"] = json!(["~/agent.sh"]));
    assert_start_refused(&world, &[&format!("`{}`", world.path("agent.sh").display())]);
    world.configure(|config| config["rules"]["Default"]["agent"] = json!("copilot"));
    assert_start_refused(&world, &["`copilot`, is not on the PATH", "npm install -g @github/copilot"]);
}

#[test]
fn an_unknown_repository() {
    let mut world = World::new();
    world.configure(|config| config["rules"]["Default"]["repos"] = json!(["acme/app", "acme/ap"]));
    assert_start_refused(&world, &["acme/ap was not found", "check the name"]);
    world.configure(|config| config["rules"]["Default"]["repos"] = json!(["app"]));
    assert_start_refused(&world, &["write it as owner/name"]);
}

#[test]
fn a_broken_config() {
    let mut world = World::new();
    world.configure(|config| config["sources"] = json!({ "github": { "ulr": "https://git.example.com" } }));
    assert_start_refused(&world, &["the source `github`", "`ulr`", "`url`"]);
    world.write(".copilotd/config.json", "{\n  \"rules\": { \"Default\": {\n    \"lables\": [] } } }");
    assert_start_refused(&world, &["config.json, line 3", "did you mean `labels`?"]);
    world.cli(&["config", "--set", "max_instances=2"]).fails_with(&["line 3"]);
    assert_has(&world.cli(&["status"]).ok(), "line 3");
}

#[test]
fn no_rules_outside_a_github_clone() {
    let mut world = World::new();
    fs::remove_dir_all(world.home()).unwrap();
    assert_start_refused(&world, &["no rules", "not in a git clone", "copilotd init"]);
    world.git(&world.path(""), &["init", "elsewhere"]);
    world.cwd = world.path("elsewhere");
    world.git(&world.cwd, &["remote", "add", "origin", "https://git.example.com/acme/app.git"]);
    assert_start_refused(&world, &["comes from git.example.com", "GH_HOST"]);
    assert!(!world.home().exists());
    assert_eq!(world.forge.requests().len(), 0);
}

#[test]
fn a_corrupt_database() {
    let world = World::new();
    world.write(".copilotd/state.db", &"not a database ".repeat(100));
    assert_start_refused(&world, &["state.db cannot be used", "left as it is"]);
}

#[test]
fn a_database_from_a_newer_version() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.leave_unsaved_work();
    world.stop(&["--keep-runs"]);
    world.sql("INSERT INTO migrations VALUES (999)");
    let database = || fs::read(world.home().join("state.db")).unwrap();
    let before = database();
    for command in ["run", "start", "status"] {
        world.cli(&[command]).fails_with(&["state.db", "needs a newer copilotd"]);
    }
    assert!(database() == before);
    run.assert_unsaved_work_is_in_place();
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_fills_up() {
    use std::process::Stdio;

    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let mut world = World::new();
    let mut run = world.first_run();
    run.leave_unsaved_work();
    world.stop(&["--keep-runs"]);
    // With that signal ignored, a write past the limit on file sizes fails as one to a full disk does.
    let mut daemon = world.command("sh");
    daemon.args(["-c", "trap '' XFSZ; exec \"$0\" run --interval 0.1", crate::support::BINARY]);
    let daemon = daemon.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    world.await_polls(2);
    prlimit(Some(Pid::from_child(&daemon)), Resource::Fsize, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
    world.open_issue();
    let ended = daemon.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&ended.stderr), "disk");
    assert!(world.run_if_started().is_none());

    world.start();
    let second = world.next_run();
    assert_eq!(second.key(), "acme/app#2");
    world.assert_nothing_starts();
    run.assert_unsaved_work_is_in_place();
    assert_eq!(world.info(1)["runCount"], 1);
}

#[test]
fn a_second_daemon() {
    let mut world = World::new();
    world.start();
    let pid = world.status()["pid"].clone();
    for command in ["run", "start"] {
        world.cli(&[command]).fails_with(&["already running", &pid.to_string(), "copilotd stop"]);
    }
    assert_eq!(world.status()["pid"], pid);
}

#[test]
fn a_killed_daemons_lock_that_its_child_still_holds_is_waited_for() {
    let mut world = World::new();
    world.start();
    world.kill_daemon();
    let (lock, log) =
        (fs::File::open(copilotd_config::Home::at(world.home()).daemon_lock()).unwrap(), world.path("daemon.log"));
    lock.lock().unwrap();
    std::thread::spawn(move || {
        until("the wait", || fs::read_to_string(&log).unwrap().contains("another daemon's lock").then_some(()));
        lock.unlock().unwrap();
    });
    world.start();
    assert_has(&world.log(), "Waiting for another");
}

#[test]
fn an_unknown_session_key() {
    let world = World::new();
    for args in [&["info"][..], &["complete"], &["reset"], &["pr", "2"], &["comment", "--message", "Hello"]] {
        world
            .cli(&[&["session"], args, &["acme/app#9"]].concat())
            .fails_with(&["no session `acme/app#9`", "session list"]);
    }
    assert_eq!(world.cli(&["session", "complete"]).code, Some(2));
    assert!(!world.home().join("state.db").exists() && !world.home().join("requests").exists());
}

#[test]
fn an_agent_overstepping_or_sending_an_unusable_message() {
    let mut world = World::new();
    let mut run = world.first_run();
    let (other, _its_run) = (world.open_issue(), world.next_run());
    run.signal(&["complete", "acme/app#2"]).fails_with(&["only its own session"]);
    run.signal(&["reset"]).fails_with(&["may not run `copilotd session reset`"]);
    run.run("copilotd", &["config", "--set", "max_instances=9"], "").fails_with(&["may not run `copilotd config`"]);
    run.run("copilotd", &["stop"], "").fails_with(&["may not run `copilotd stop`"]);
    run.signal(&["comment", "--message", " "]).fails_with(&["empty"]);
    run.signal(&["comment", "--message", &"x".repeat(65_001)]).fails_with(&["shorten it"]);
    for issue in [1, other] {
        assert_eq!(world.await_status(issue, "Running")["unpostedComments"], json!([]));
    }
}
