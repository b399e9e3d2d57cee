//! The operator's commands.

use std::fs;

use copilotd_testkit::github::NewIssue;
use serde_json::json;

use crate::support::{REPO, World, assert_has, logged_in};

#[test]
fn the_demo_tells_the_whole_story_with_no_account_and_leaves_nothing_behind() {
    let mut world = World::new();
    fs::remove_dir_all(world.home()).unwrap();
    fs::remove_file(world.path(".gitconfig")).unwrap();
    fs::create_dir(world.path("tmp")).unwrap();
    world.env.remove("GH_TOKEN");
    world.env.insert("TMPDIR".into(), world.path("tmp").display().to_string());
    let shown = world.cli(&["demo"]).ok();
    for part in [
        "The agent is scripted",
        "given no name?",
        "FAIL: 'Hello, world' must end in an exclamation mark",
        "`verify` passed on",
        "You ask for a change",
        "is Completed",
        "+echo \"Hello, ${1:-world}!\"",
    ] {
        assert_has(&shown, part);
    }
    assert_eq!((world.forge.requests().len(), fs::read_dir(world.path("tmp")).unwrap().count()), (0, 0));
    assert!(!world.home().exists());
}

#[test]
fn with_no_rules_it_watches_the_clone_that_it_is_started_in() {
    let mut world = World::new();
    world.configure(|config| {
        config["agents"] = json!({ "copilot": config["agents"]["puppet"] });
        config["rules"] = json!({});
    });
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "mine"]);
    fs::create_dir(world.path("mine/deep")).unwrap();
    world.cwd = world.path("mine/deep");
    world.open_issue();
    world.forge.open_issue(REPO, NewIssue { assignees: &["operator"], ..NewIssue::default() });
    world.forge.open_issue(REPO, NewIssue { labels: &["Copilotd"], assignees: &["operator"], ..NewIssue::default() });
    world.start();

    let run = world.next_run();
    assert_eq!((run.key(), &run.given.cwd), ("acme/app#3", &world.path("mine_sessions/issue-3")));
    assert_has(&world.log(), "watches acme/app for issues labelled `copilotd` and assigned to operator");
    assert_eq!(world.status()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_dry_run_says_what_would_start_and_changes_nothing() {
    let mut world = World::new();
    world.configure(|config| {
        config["maxInstances"] = json!(1);
        config["rules"]["Default"]["milestone"] = json!("V2");
        config["rules"]["Default"]["type"] = json!("bug");
    });
    for (milestone, issue_type) in
        [(Some("v2"), Some("Bug")), (Some("v2"), None), (None, Some("Bug")), (Some("v2"), Some("Bug"))]
    {
        world.forge.open_issue(REPO, NewIssue { labels: &["copilotd"], milestone, issue_type, ..NewIssue::default() });
    }
    assert_eq!(
        world.cli(&["run", "--dry-run"]).ok(),
        "acme/app#1: matches the rule `Default`; would start now\n\
         acme/app#4: matches the rule `Default`; would wait in the queue\n\
         This was a dry run, so nothing was changed."
    );
    assert_eq!(fs::read_dir(world.home()).unwrap().count(), 1);
    assert!(!world.path("src").exists());
    assert!(world.forge.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn single_passes_carry_a_session_along() {
    let world = World::new();
    world.open_issue();
    world.cli(&["run", "--once"]).ok();
    assert_has(&world.next_run().ask("Which one?"), "queued");
    world.await_info(1, "its run to end", |info| info["lastRun"]["agentPid"].is_null());
    assert_eq!(world.status()["queuedRequests"], 1);
    world.cli(&["run", "--once"]).ok();
    assert_eq!(world.forge.comments(REPO, 1).len(), 1);

    world.forge.comment(REPO, 1, "maintainer", "That one.");
    assert_has(
        &world.cli(&["run", "--dry-run"]).ok(),
        "feedback from maintainer; queued to answer feedback; would start now",
    );
    world.cli(&["run", "--once"]).ok();
    assert_has(world.next_run().prompt(), "That one.");
}

#[test]
fn start_runs_in_the_background_until_stop() {
    let world = World::new();
    world.open_issue();
    let started = world.cli(&["start", "--interval", "0.1"]).ok();
    let run = world.next_run();
    let status = world.status();
    assert_eq!((&status["running"], &status["watching"][0]["repo"]), (&json!(true), &json!(REPO)));
    let log_folder = status["logFolder"].as_str().unwrap();
    assert_has(&started, log_folder);

    assert_has(&world.cli(&["stop"]).ok(), log_folder);
    run.await_death();
    assert_eq!(world.status()["running"], false);
    assert_has(&logged_in(log_folder), "acme/app#1: queued");
    assert_eq!(world.cli(&["stop"]).ok(), "The daemon is not running.");
}

#[test]
fn sessions_are_listed_filtered_and_found_and_their_titles_stay_text() {
    let mut world = World::new();
    let title = "Red \u{1b}[31m\u{9b}\u{202e}$(session_id)";
    world.forge.open_issue(REPO, NewIssue { title, labels: &["copilotd"], ..NewIssue::default() });
    world.start();
    let run = world.next_run();
    assert_has(run.prompt(), "Red [31m$(session_id)");
    let info = world.await_status(1, "Running");

    let listed = world.cli(&["sessions", "--json", "--filter", "RUNNING"]).json();
    let expected = json!({
        "key": "acme/app#1", "status": "Running", "rule": "Default", "worktree": world.worktree(1), "title": title,
        "branch": "copilotd/issue-1", "pullRequest": null, "retryCount": 0, "redispatchCount": 0,
    });
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(listed[0].get(field), Some(value)));
    for key in ["ACME/App#1", "github:acme/app#1", &format!("{}#issuecomment-5", info["url"].as_str().unwrap())] {
        assert_eq!(world.info(key)["key"], "acme/app#1");
    }
    for args in [&["status"][..], &["session"], &["session", "info", "acme/app#1"], &["status", "--json"]] {
        assert!(!world.cli(args).ok().contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{args:?}");
    }

    world.cli(&["session", "complete", "acme/app#1"]).ok();
    run.await_death();
    assert_eq!(world.cli(&["session", "list", "--json"]).json(), json!([]));
    assert_has(&world.cli(&["session", "list", "--all"]).ok(), "Completed");
    assert_has(&world.cli(&["session", "complete", "acme/app#1"]).ok(), "already Completed");
    world.cli(&["session", "comment", "acme/app#1", "--message", "Late"]).fails_with(&["already Completed"]);
}

#[test]
fn config_edits_apply_at_once_and_a_broken_one_leaves_the_last_good_config() {
    let mut world = World::new();
    let token = world.forge.token("operator");
    world.configure(|config| config["sources"] = json!({ "github": { "token": token } }));
    world.cli(&["config", "--set", "max_instances=1"]).ok();
    assert_eq!(world.cli(&["config", "--json"]).json()["maxInstances"], 1);
    assert!(!(world.cli(&["config"]).ok() + &world.cli(&["config", "--json"]).ok()).contains(&token));
    let _first = world.first_run();
    world.open_issue();
    world.assert_nothing_starts();
    world.cli(&["config", "--set", "maxInstances=3"]).ok();
    let _second = world.next_run();

    world.write(".copilotd/config.json", "{ \"rules\": ");
    world.await_trouble("the last good config stays in force");
    world.open_issue();
    assert_eq!(world.next_run().key(), "acme/app#3");
}

#[test]
fn a_session_whose_rule_is_gone_is_held_until_it_is_reset() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.configure(|config| config["rules"] = json!({ "Renamed": config["rules"]["Default"] }));
    world.await_trouble("its rule `Default` is gone");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.assert_nothing_starts();
    assert!(world.worktree(1).exists());

    world.cli(&["session", "reset", "acme/app#1"]).ok();
    assert_has(world.next_run().prompt(), "That one.");
    assert_eq!(world.info(1)["rule"], "Renamed");
}
