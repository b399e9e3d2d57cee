//! `notifyCommand`.

use std::fs;

use copilotd_testkit::github::{Fault, On};
use serde_json::{Value, json};

use super::team::{Forge, Team};
use crate::support::{Terminal, World, assert_has, until};

/// It fails while the file `broken` is there.
const SCRIPT: &str =
    r#"[ ! -e ~/broken ] || { echo no route; exit 7; }; echo "$COPILOTD_NOTIFY_MESSAGE" >> ~/messages; cat >> ~/heard"#;

on_both!(it_hears_of_a_question_a_review_a_merge_a_failure_and_a_spent_budget);

fn listening(forge: Forge, settings: Value) -> Team {
    let mut team = Team::new(forge, settings);
    team.world.configure(|config| config["notifyCommand"] = json!(["sh", "-c", SCRIPT]));
    team
}

fn heard(world: &World) -> Vec<Value> {
    let text = fs::read_to_string(world.path("heard")).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[track_caller]
fn await_nth(world: &World, position: usize) -> Value {
    until("a notification", || heard(world).get(position).cloned())
}

fn it_hears_of_a_question_a_review_a_merge_a_failure_and_a_spent_budget(forge: Forge) {
    let mut team = listening(forge, json!({ "budget": { "perDay": { "runs": 6 } } }));
    let issue = team.labelled_issue();
    team.world.start();
    team.world.next_run().ask("Is it $(touch ~/planted)\nor `that`?");
    let question = await_nth(&team.world, 0);
    assert_eq!([&question["session"], &question["title"]], [&*team.key(issue), "Fix the login"]);
    assert!(question["url"].as_str().unwrap().ends_with("/issues/1") && !team.world.path("planted").exists());
    assert_has(
        &fs::read_to_string(team.world.path("messages")).unwrap(),
        "#1: It asks: Is it $(touch ~/planted) or `that`?",
    );

    team.say(issue, "That.");
    let mut run = team.world.next_run();
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    assert!(await_nth(&team.world, 1)["url"].as_str().unwrap().ends_with("/2"));
    team.merge(2);
    await_nth(&team.world, 2);
    team.labelled_issue();
    (0..4).for_each(|_| drop(team.world.next_run()));
    await_nth(&team.world, 3);
    team.labelled_issue();
    await_nth(&team.world, 4);
    let events: Vec<Value> = heard(&team.world).iter().map(|it| it["event"].clone()).collect();
    assert_eq!(events, ["needsPerson", "needsPerson", "merged", "failed", "budgetSpent"]);
}

#[test]
fn one_that_fails_is_shown_and_outlasts_a_crash() {
    let Team { mut world, .. } = listening(Forge::GitHub, json!({}));
    world.write("broken", "");
    world.first_run().ask("Which one?");
    world.await_trouble("no route");
    world.kill_daemon();
    fs::remove_file(world.path("broken")).unwrap();
    world.start();
    await_nth(&world, 0);
    until("an empty outbox", || world.sql("SELECT id FROM notifications").is_empty().then_some(()));
    world.await_no_trouble();
    assert_eq!(heard(&world).len(), 1);
}

#[test]
fn one_that_always_fails_holds_up_no_other() {
    let Team { mut world, .. } = Team::new(Forge::GitHub, json!({}));
    world.configure(|config| config["retryBackoffSeconds"] = json!(1800));
    let picky = r#"[ "$COPILOTD_NOTIFY_SESSION" = acme/app#2 ] && cat >> ~/heard"#;
    world.cli(&["config", "--set", &format!("notifyCommand=sh -c '{picky}'")]).ok();
    world.first_run().ask("Which one?");
    world.await_trouble("notifyCommand");
    world.open_issue();
    world.next_run().ask("And here?");
    assert_eq!(await_nth(&world, 0)["session"], "acme/app#2");
}

#[test]
fn a_source_in_lasting_trouble_is_told_once_for_all_its_repositories() {
    let Team { mut world, .. } = listening(Forge::GitHub, json!({ "repos": ["acme/app", "acme/lib"] }));
    world.forge.create_repo("acme/lib");
    world.configure(|config| config["retryBackoffSeconds"] = json!(1));
    world.start();
    world.await_polls(4);
    world.forge.fail(On::api(), Fault::Status(401));
    world.await_trouble("polling github:acme/lib");
    assert_eq!(heard(&world).len(), 0);
    let trouble = await_nth(&world, 0);
    assert!(trouble["event"] == "trouble" && trouble["session"].is_null());
    assert_has(trouble["message"].as_str().unwrap(), "polling github:acme/");
    world.await_polls(2);
    assert_eq!(heard(&world).len(), 1);
}

#[test]
fn it_cannot_prompt_on_the_daemons_terminal() {
    let Team { mut world, .. } = Team::new(Forge::GitHub, json!({}));
    let script = "if (: </dev/tty) 2>/dev/null; then echo true; else echo false; fi >> ~/heard";
    world.configure(|config| config["notifyCommand"] = json!(["sh", "-c", script]));
    world.open_issue();
    let mut terminal = Terminal::open(&world, &["run", "--interval", "0.1"]);
    world.next_run().ask("Which one?");
    assert_eq!(await_nth(&world, 0), false);
    world.typed("stop").ok();
    assert_eq!(terminal.finish(), 0);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_script_that_names_no_interpreter_is_run_by_the_shell() {
    use std::os::unix::fs::PermissionsExt;
    let Team { mut world, .. } = Team::new(Forge::GitHub, json!({}));
    let script = world.path("notify");
    fs::write(&script, "cat >> ~/heard\n").unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    world.configure(|config| config["notifyCommand"] = json!([script]));
    world.open_issue();
    world.start();
    world.next_run().ask("Which one?");
    assert_eq!(await_nth(&world, 0)["event"], "needsPerson");
}
