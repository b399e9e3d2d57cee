//! What people write during a run reaches that run.

use serde_json::json;

use crate::gitea::{key, world_with};
use crate::support::system::is_confined;
use crate::support::{REPO, World, assert_has};

#[test]
fn a_hand_in_is_refused_once_with_what_is_unread_and_that_starts_no_other_run() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "red");
    world.forge.comment(REPO, 1, "stranger", "Make it green.");
    let id = world.forge.comment(REPO, 1, "maintainer", "Make it blue.");
    world.await_reactions(&[&format!("eyes on issues/comments/{id}")]);
    assert_has(&world.cli(&["session", "say", "acme/app#1", "- and be brief"]).ok(), "gets it as feedback");

    let refusal = run.signal(&["pr", "--create"]);
    assert!(!refusal.stderr.contains("green"));
    refusal.fails_with(&["maintainer commented on the task:\n```text\nMake it blue.", "- and be brief"]);
    assert_eq!(world.forge.pull_requests(REPO), []);
    world.await_reactions(&[&format!("rocket on issues/comments/{id}")]);
    world.kill_daemon();
    world.start();
    run.create_pull(&[]);
    drop(run);
    world.assert_nothing_wakes(2);
    assert_eq!([&world.info(1)["runCount"], &world.info(1)["pendingFeedback"]], [1, 0]);
}

#[test]
fn what_a_run_was_told_and_did_not_answer_goes_to_its_retry() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "red");
    world.typed("session say acme/app#1 Blue.").ok();
    run.signal(&["pr", "--create"]).fails_with(&["Blue."]);
    drop(run);
    assert_eq!(world.next_run().prompt().matches("Blue.").count(), 1);
}

#[test]
fn a_comment_too_long_for_a_commands_output_waits_for_the_next_run() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "red");
    world.forge.comment(REPO, 1, "maintainer", &format!("{}The end.", "Blue. ".repeat(5000)));
    world.await_event(1, "feedback from maintainer");
    run.create_pull(&[]);
    drop(run);
    assert_has(world.next_run().prompt(), "The end.");
}

#[test]
fn only_the_operator_can_say_something_and_it_wakes_a_waiting_session() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.signal(&["say", "acme/app#1", "Hello"]).fails_with(&["may not"]);
    run.ask("Which colour?");
    drop(run);
    world.cli(&["session", "say", "acme/app#1", " "]).fails_with(&["empty"]);
    world.typed("session say acme/app#1 Blue.").ok();
    assert_has(world.next_run().prompt(), "The operator wrote to you:\n```text\nBlue.");
}

#[test]
fn the_diff_has_all_the_work_and_runs_none_of_the_agents_programs_outside_the_sandbox() {
    let mut world = World::new();
    let mut run = world.first_run();
    assert_has(&world.typed("session diff acme/app#1").ok(), "Nothing has been changed");
    run.leave_unsaved_work();
    run.write("README.md", "edited \u{1b}[2J");
    let planted = world.path("planted");
    if is_confined() {
        run.git(&["config", "filter.mine.clean", &format!("touch {}; cat", planted.display())]);
        run.write(".gitattributes", "* filter=mine");
        run.git(&["add", ".gitattributes"]);
        run.write("README.md", "edited \u{1b}[2J again");
    }
    world.forge.commit_file(REPO, "main", "theirs.txt", "");
    let shown = world.typed("session diff acme/app#1").ok();
    ["+committed", "+edited", "Untracked: untracked.txt"].iter().for_each(|part| assert_has(&shown, part));
    assert!(!shown.contains(['\u{1b}']) && !shown.contains("theirs") && !planted.exists(), "{shown}");
    assert_eq!(world.typed("session diff acme/app#1 --json").json()["untracked"], json!(["untracked.txt"]));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_comment_during_a_run_comes_with_its_file() {
    let (mut world, repo) = world_with("rules", json!({}));
    let other = repo.open_issue("maintainer", "Logs");
    let (link, issue) =
        (repo.attach(other, "maintainer", "crash.txt", b"It crashed."), repo.open_issue("maintainer", "Fix"));
    repo.label(issue);
    world.start();
    let mut run = world.next_run();
    run.commit("fix.txt", "first");
    repo.comment(issue, "maintainer", &format!("See [this]({link})."));
    world.await_event(key(&repo, issue), "feedback from maintainer");
    let refusal = run.signal(&["pr", "--create"]).stderr;
    let file = refusal.split("is the file `").nth(1).and_then(|rest| rest.split('`').next()).expect(&refusal);
    assert_eq!(run.run("cat", &[file], "").ok(), "It crashed.");
    run.create_pull(&[]);
}
