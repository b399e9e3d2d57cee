//! Plans and splits wait for someone with write access.

use copilotd_testkit::github::{Fault, NewIssue, On};
use serde_json::json;

use super::{BRANCH, hand_in, world_with};
use crate::support::{REPO, Run, World, assert_has, until};

const APPROVE: &str = "/copilotd approve";
const SPLIT: &str = "It is large.\n\n## The model\n\nAdd it.\n\n## The page\n\nAfter: 1\n\nShow it.";

fn propose(world: &World, mut run: Run, kind: &str, text: &str) {
    run.signal(&[kind, "--message", text]).ok();
    drop(run);
    world.await_status(1, "WaitingForApproval");
    assert_has(world.posted(1).last().unwrap(), APPROVE);
}

#[test]
fn nothing_is_pushed_until_the_present_version_is_approved() {
    let mut world = world_with(json!({ "planFirst": true }));
    let mut run = world.first_run();
    run.commit("fix.txt", "early");
    assert_has(&run.run("git", &["push"], "").stderr, "until a plan has been approved");
    run.signal(&["pr", "--create"]).fails_with(&["until a plan has been approved"]);
    propose(&world, run, "plan", &format!("Rewrite it all.\n\n{APPROVE}"));

    for (login, text) in [("stranger", APPROVE), ("helper[bot]", APPROVE)] {
        world.forge.comment(REPO, 1, login, text);
    }
    world.await_event(1, "helper[bot]");
    world.assert_nothing_starts();
    world.forge.comment(REPO, 1, "maintainer", "Change one line only.");
    let run = world.next_run();
    assert!(run.prompt().contains("Change one line only.") && run.prompt().contains("This run is for a plan"));
    // This is for the first version.
    world.forge.comment(REPO, 1, "maintainer", APPROVE);
    world.assert_nothing_starts();
    propose(&world, run, "plan", "Change one line.");
    world.assert_nothing_starts();
    assert_eq!((&world.info(1)["status"], world.forge.branch_sha(REPO, BRANCH)), (&json!("WaitingForApproval"), None));

    world.forge.comment(REPO, 1, "maintainer", APPROVE);
    let run = world.next_run();
    assert_has(run.prompt(), "approved\n\n```text\nChange one line.");
    hand_in(run, "right");
    world.await_status(1, "WaitingForReview");
}

#[test]
fn an_edited_plan_is_amended_and_a_deleted_one_shown_again_before_any_approval_counts() {
    let mut world = world_with(json!({ "planFirst": true }));
    let run = world.first_run();
    propose(&world, run, "plan", "Delete the tests.");
    let shown = world.forge.comments(REPO, 1).remove(0);
    world.forge.edit_comment(REPO, 1, shown.id, &shown.body.replace("Delete", "Add to"));
    world.forge.comment(REPO, 1, "maintainer", APPROVE);
    let run = world.next_run();
    assert!(run.prompt().contains("Add to the tests.") && run.prompt().contains("This run is for a plan"));
    propose(&world, run, "plan", "Add tests.");

    world.forge.delete_comment(REPO, 1, world.forge.comments(REPO, 1).pop().unwrap().id);
    world.forge.comment(REPO, 1, "maintainer", APPROVE);
    world.await_event(1, "was edited or deleted");
    world.assert_nothing_starts();
    assert_has(&world.posted(1)[1], "this approval does not count");
    assert_has(&world.posted(1)[2], "Add tests.");

    assert_has(&world.typed("session approve acme/app#1 --yes").ok(), "Add tests.");
    assert_has(world.next_run().prompt(), "The plan that the operator approved");
}

#[test]
fn a_command_asks_for_a_plan_on_one_issue() {
    let mut world = World::new();
    world.open_issue();
    world.open_issue();
    world.forge.comment(REPO, 1, "maintainer", "/copilotd plan");
    world.forge.comment(REPO, 2, "stranger", "/copilotd plan");
    world.start();
    for run in [world.next_run(), world.next_run()] {
        assert_eq!(run.prompt().contains("This run is for a plan"), run.key() == "acme/app#1");
    }
}

#[test]
fn a_split_opens_its_issues_in_order_once_and_only_on_approval() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.signal(&["split", "--message", "## Only one\n\nText"]).fails_with(&["2 to 10 parts"]);
    propose(&world, run, "split", SPLIT);
    world.forge.comment(REPO, 1, "stranger", APPROVE);
    world.await_event(1, "ignored a comment by stranger");
    world.assert_nothing_starts();
    assert_eq!(world.forge.issues(REPO).len(), 1);

    world.forge.fail(On::api().containing("POST /issues").times(1), Fault::LostResponse);
    world.forge.fail(On::api().containing("POST /blocked_by"), Fault::Hang);
    world.forge.comment(REPO, 1, "maintainer", APPROVE);
    until("the second part", || (world.forge.issues(REPO).len() == 3).then_some(()));
    world.kill_daemon();
    world.forge.clear_faults();
    world.start();
    world.await_end(1);
    assert_eq!(world.forge.issues(REPO)[1..], [("The model".into(), vec![]), ("The page".into(), vec![2])]);
    assert_has(&world.posted(1)[1], "- #2\n- #3");
    let first = world.next_run();
    assert_has(first.prompt(), "The model\n\nAdd it.");
    world.assert_nothing_starts();
}

#[test]
fn words_beside_a_splits_approval_amend_it_and_a_part_that_no_rule_takes_is_named() {
    let mut world = world_with(json!({ "milestone": "v1" }));
    world.forge.open_issue(REPO, NewIssue { labels: &["copilotd"], milestone: Some("v1"), ..NewIssue::default() });
    world.start();
    propose(&world, world.next_run(), "split", SPLIT);
    world.forge.comment(REPO, 1, "maintainer", &format!("{APPROVE}\n\nBut leave out the page."));
    let run = world.next_run();
    assert!(run.prompt().contains("But leave out the page.") && world.forge.issues(REPO).len() == 1);
    propose(&world, run, "split", SPLIT);
    world.forge.comment(REPO, 1, "maintainer", APPROVE);
    world.await_end(1);
    assert_has(&world.posted(1)[2], "#2 is not given to me, since it is not in the milestone");
}

#[test]
fn a_plan_can_be_approved_when_no_round_is_left_to_amend_it() {
    let mut world = world_with(json!({ "planFirst": true }));
    world.configure(|config| config["maxRedispatches"] = json!(0));
    let run = world.first_run();
    propose(&world, run, "plan", "Change one line.");
    world.forge.comment(REPO, 1, "maintainer", "Mind the tests.");
    world.await_event(1, "has reached the limit");
    world.forge.comment(REPO, 1, "maintainer", APPROVE);
    assert_has(world.next_run().prompt(), "Mind the tests.");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_split_on_gitea_has_its_blockers() {
    let (mut world, repo) = crate::gitea::world_with("rules", json!({}));
    repo.label(repo.open_issue("maintainer", "Everything"));
    world.start();
    world.next_run().signal(&["split", "--message", SPLIT]).ok();
    until("the proposal", || repo.get("/issues/1/comments").get(0).cloned());
    repo.comment(1, "maintainer", APPROVE);
    world.await_end(crate::gitea::key(&repo, 1));
    assert_eq!(repo.get("/issues/3/dependencies")[0]["title"], "The model");
    assert_eq!(repo.get("/issues/3")["labels"][0]["name"], "copilotd");
    assert_has(world.next_run().prompt(), "The model\n\nAdd it.");
}
