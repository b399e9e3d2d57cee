//! People edit, delete and reopen things, and the daemon follows.

use copilotd_testkit::github::{Fault, NewIssue, On};
use serde_json::json;

use crate::feedback::waiting_for_review;
use crate::gitea::{key, world_with};
use crate::support::{REPO, Run, World, assert_has, until};
use crate::switching::next_second;

/// Issue 1 waits for an answer, and the returned run of issue 2 has the only slot.
fn without_free_slot(world: &mut World) -> Run {
    world.configure(|config| config["maxInstances"] = json!(1));
    world.first_run().ask("Which one?");
    world.open_issue();
    world.next_run()
}

fn ended(world: &mut World) {
    world.first_run().signal(&["complete"]).ok();
    world.await_end(1);
}

#[test]
fn a_prompt_has_the_thread_as_it_stands_when_the_slot_comes() {
    let mut world = World::new();
    let mut other = without_free_slot(&mut world);
    let ids = ["Drop the table.", "Use prot 80.", "Then test it."]
        .map(|text| world.forge.comment(REPO, 1, "maintainer", text));
    world.await_info(1, "all feedback", |info| info["timeline"].to_string().matches("feedback from").count() >= 1);
    world.await_status(1, "Pending");
    world.forge.delete_comment(REPO, 1, ids[0]);
    world.forge.edit_comment(REPO, 1, ids[1], "Use port 8080.");
    other.ask("Which one?");
    drop(other);
    let run = world.next_run();
    assert!(!run.prompt().contains("Drop the table") && !run.prompt().contains("prot 80"), "{}", run.prompt());
    assert_has(run.prompt().split_once("Use port 8080.").unwrap().1, "Then test it.");
}

#[test]
fn a_session_whose_only_feedback_is_deleted_goes_back_to_waiting_with_its_round_unspent() {
    let mut world = World::new();
    world.configure(|config| config["maxRedispatches"] = json!(1));
    let mut other = without_free_slot(&mut world);
    let id = world.forge.comment(REPO, 1, "maintainer", "Wrong issue.");
    world.await_status(1, "Pending");
    world.forge.delete_comment(REPO, 1, id);
    other.ask("Which one?");
    drop(other);
    world.await_status(1, "WaitingForFeedback");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    assert_has(world.next_run().prompt(), "That one.");
}

#[test]
fn a_retry_is_not_given_a_comment_that_was_deleted_during_the_failed_run() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    let id = world.forge.comment(REPO, 1, "maintainer", "Drop the table.");
    let run = world.next_run();
    world.forge.delete_comment(REPO, 1, id);
    drop(run);
    assert!(!world.next_run().prompt().contains("Drop the table"));
}

#[test]
fn an_edit_of_the_issue_or_of_a_comment_wakes_the_session_once() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.forge.edit_body(REPO, 1, "maintainer", "The one on the left.");
    let mut run = world.next_run();
    ["The one on the left.", "has been edited"].iter().for_each(|part| assert_has(run.prompt(), part));
    let id = world.forge.comment(REPO, 1, "maintainer", "In blue.");
    run.ask("Which colour?");
    drop(run);
    world.next_run().ask("Which blue?");
    world.forge.edit_comment(REPO, 1, id, "In navy blue.");
    let mut run = world.next_run();
    assert_has(run.prompt(), "In navy blue.");
    run.ask("Anything else?");
    drop(run);
    world.forge.edit_comment(REPO, 1, id, "In navy blue. <!-- unseen -->");
    world.assert_nothing_starts();
}

#[test]
fn a_bot_that_edits_its_findings_in_is_heard_within_the_limit_on_rounds() {
    let mut world = World::new();
    world.configure(|config| {
        (config["rules"]["Default"]["trustedBots"], config["maxRedispatches"]) = (json!(["reviewer"]), json!(2));
    });
    let pull = waiting_for_review(&mut world);
    let id = world.forge.comment(REPO, pull, "reviewer[bot]", "Reviewing…");
    world.next_run().signal(&["complete"]).ok();
    world.forge.edit_comment(REPO, pull, id, "A finding.");
    let mut run = world.next_run();
    assert_has(run.prompt(), "A finding.");
    run.signal(&["pr"]).ok();
    drop(run);
    next_second();
    world.forge.edit_comment(REPO, pull, id, "Another finding.");
    let is_told =
        || world.forge.comments(REPO, pull).iter().any(|comment| comment.body.contains("my limit of 2 rounds"));
    until("the notice on the pull request", || is_told().then_some(()));
    world.assert_nothing_starts();
}

#[test]
fn a_trigger_that_is_undone_and_redone_between_two_polls_starts_an_ended_session_again() {
    let mut world = World::new();
    ended(&mut world);
    for is_by_label in [true, false] {
        world.stop(&[]);
        next_second();
        if is_by_label {
            world.forge.unlabel(REPO, 1, "copilotd");
            world.forge.label(REPO, 1, "copilotd");
        } else {
            world.forge.close(REPO, 1);
            world.forge.reopen(REPO, 1);
        }
        world.start();
        world.next_run().signal(&["complete"]).ok();
        world.await_end(1);
        world.forge.label(REPO, 1, &format!("other-{is_by_label}"));
        world.assert_nothing_starts();
    }
}

#[test]
fn a_pull_request_that_is_closed_and_reopened_is_followed_again() {
    let mut world = World::new();
    let pull = waiting_for_review(&mut world);
    world.forge.close(REPO, pull);
    world.await_end(1);
    world.forge.reopen(REPO, pull);
    world.await_status(1, "WaitingForReview");
    world.forge.comment(REPO, pull, "maintainer", "On second thoughts.");
    let mut run = world.next_run();
    assert_has(run.prompt(), "On second thoughts.");
    run.commit("fix.txt", "second");
    run.signal(&["pr"]).ok();
    assert_eq!(world.forge.pull_requests(REPO)[0].head_sha, run.git(&["rev-parse", "HEAD"]));
}

#[test]
fn a_comment_after_the_end_is_answered_once_with_how_to_start_again() {
    let mut world = World::new();
    ended(&mut world);
    world.forge.comment(REPO, 1, "stranger", "Hello?");
    world.assert_nothing_starts();
    assert_eq!(world.posted(1).len(), 0);
    world.forge.comment(REPO, 1, "maintainer", "Please also do this.");
    until("the notice", || world.posted(1).pop().filter(|notice| notice.contains("do not reach me")));
    world.forge.comment(REPO, 1, "maintainer", "I see.");
    world.assert_nothing_starts();
    assert_eq!(world.posted(1).len(), 1);
}

#[test]
fn a_comment_on_a_closed_pull_request_is_answered_there() {
    let mut world = World::new();
    let pull = crate::feedback::waiting_for_review(&mut world);
    world.forge.close(REPO, pull);
    world.await_status(1, "Completed");
    world.forge.comment(REPO, pull, "maintainer", "Try another way.");
    let is_notice = |body: &str| body.contains("To start me, reopen the pull request");
    until("the notice", || world.forge.comments(REPO, pull).pop().filter(|it| is_notice(&it.body)));
    assert_eq!(world.posted(1).len(), 0);
}

#[test]
fn of_too_much_feedback_the_prompt_has_the_newest_and_the_agent_can_read_the_rest() {
    let mut world = World::new();
    world.forge.open_issue(REPO, NewIssue { labels: &["copilotd"], ..NewIssue::default() });
    (1..=8).for_each(|number| {
        _ = world.forge.comment(REPO, 1, "maintainer", &format!("<{number}> {}", "word ".repeat(12_000)))
    });
    world.start();
    let mut run = world.next_run();
    assert!(run.prompt().contains("<8>") && !run.prompt().contains("<1>"));
    assert_has(run.prompt(), "3 older comments did not fit");
    assert_has(&run.signal(&["read"]).ok(), "<1>");
    run.ask("Which one?");
    drop(run);
    world.assert_nothing_starts();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_deletion_a_correction_and_a_new_label_are_followed() {
    let (mut world, repo) = world_with("rules", json!({}));
    repo.label(repo.open_issue("maintainer", "Fix the login"));
    world.start();
    world.next_run().ask("Which one?");
    world.typed("pause").ok();
    let ids = ["Drop the table.", "Use prot 80."].map(|text| repo.comment(1, "maintainer", text));
    world.await_status(key(&repo, 1), "Pending");
    repo.call("maintainer", &format!("DELETE /issues/comments/{}", ids[0]), json!(null));
    repo.call("maintainer", &format!("PATCH /issues/comments/{}", ids[1]), json!({ "body": "Use port 8080." }));
    world.typed("resume").ok();
    let mut run = world.next_run();
    assert!(run.prompt().contains("Use port 8080.") && !run.prompt().contains("Drop the table"));
    run.signal(&["complete"]).ok();
    drop(run);
    world.await_end(key(&repo, 1));

    world.stop(&[]);
    next_second();
    repo.call("maintainer", "DELETE /issues/1/labels", json!(null));
    repo.label(1);
    world.start();
    assert_has(world.next_run().prompt(), "Fix the login");
}

#[test]
fn a_pull_request_that_stays_open_after_its_session_has_ended_is_told_so() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    world.forge.close(REPO, 1);
    world.await_end(1);
    assert_has(&until("the notice", || world.forge.comments(REPO, 2).pop()).body, "no longer reach me");
}

#[test]
fn a_refused_read_of_a_pull_request_is_not_taken_for_its_deletion() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    world.await_event(1, "for a review");
    world.forge.fail(On::api().containing("GET /pulls/2"), Fault::Status(422));
    world.forge.touch(REPO, 1);
    world.await_trouble("422");
    assert_eq!(world.info(1)["status"], "WaitingForReview");
}
