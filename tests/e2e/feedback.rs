//! Trusted feedback reaches a prompt once, and nothing else does.

use copilotd_testkit::github::{Fault, InlineComment, NewIssue, NewPull, On, ReviewState};
use serde_json::json;

use crate::support::{REPO, World, assert_has};

pub fn waiting_for_review(world: &mut World) -> u64 {
    let mut run = world.first_run();
    let pull = world.open_pull(&mut run, "");
    run.signal(&["pr"]).ok();
    pull
}

#[test]
fn comments_during_a_run_and_at_its_sign_off_are_each_in_one_later_prompt() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.forge.comment(REPO, 1, "maintainer", "During the run.");
    world.await_event(1, "feedback from maintainer");
    world.forge.before(On::api().containing("POST /comments"), |forge| {
        forge.comment(REPO, 1, "maintainer", "As it signs off.");
    });
    run.ask("Which one?");
    drop(run);

    let mut prompts = String::new();
    while !prompts.contains("As it signs off.") {
        let mut run = world.next_run();
        prompts += run.prompt();
        run.ask("Anything else?");
    }
    world.assert_nothing_starts();
    world.forge.comment(REPO, 1, "maintainer", "Much later.");
    prompts += world.next_run().prompt();
    for comment in ["During the run.", "As it signs off.", "Much later."] {
        assert_eq!(prompts.matches(comment).count(), 1, "{comment}");
    }
    assert!(!prompts.contains("Which one?"));
}

#[test]
fn an_agent_cannot_complete_past_a_comment_that_it_never_saw() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.leave_unsaved_work();
    world.kill_daemon();
    run.signal(&["complete"]).ok();
    world.forge.comment(REPO, 1, "maintainer", "One more thing.");
    drop(run);
    world.start();

    let mut run = world.next_run();
    assert_has(run.prompt(), "One more thing.");
    run.assert_unsaved_work_is_in_place();
    run.signal(&["complete"]).ok();
    drop(run);
    world.await_end(1);
    world.forge.comment(REPO, 1, "maintainer", "Thanks.");
    world.assert_nothing_starts();
}

#[test]
fn a_retry_carries_the_feedback_again() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    assert_has(world.next_run().prompt(), "That one.");
    assert_has(world.next_run().prompt(), "That one.");
}

#[test]
fn a_failed_permission_lookup_is_asked_again() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.forge.fail(On::api().containing("/permission"), Fault::Status(403));
    // The author's role is known from the approval.
    world.forge.comment(REPO, 1, "operator", "That one.");
    world.await_trouble("could not be checked");
    world.assert_nothing_starts();
    world.forge.clear_faults();
    assert_has(world.next_run().prompt(), "That one.");
}

#[test]
fn a_reply_just_past_a_full_page_is_found_even_if_it_pastes_the_marker() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    let question = world.posted(1).remove(0);
    for number in 2..100 {
        world.forge.comment(REPO, 1, "stranger", &format!("Noise {number}"));
    }
    world.forge.comment(REPO, 1, "helper[bot]", "Noise from a bot");
    world.await_event(1, "ignored a comment by helper[bot]");
    world.forge.comment(REPO, 1, "maintainer", &format!("That one.\n\n{question}"));
    let run = world.next_run();
    assert_has(run.prompt(), "That one.");
    assert!(!run.prompt().contains("Noise"));
}

#[test]
fn a_draft_review_counts_only_once_it_is_submitted_and_an_approval_only_rides_along() {
    let mut world = World::new();
    let pull = waiting_for_review(&mut world);
    let inline = InlineComment { path: "fix.txt", line: 1, body: "Drafted earlier." };
    let draft = world.forge.review(REPO, pull, "operator", ReviewState::Pending, "", &[inline]);
    world.forge.review(REPO, pull, "maintainer", ReviewState::Approved, "Looks right.", &[]);
    world.await_event(1, "feedback from maintainer");
    world.assert_nothing_starts();

    world.forge.submit_review(REPO, pull, draft, ReviewState::Commented);
    let run = world.next_run();
    assert_has(run.prompt(), "Drafted earlier.");
    assert_has(run.prompt(), "Looks right.");
}

#[test]
fn a_merge_that_leaves_the_issue_open_does_not_start_it_again_but_relabelling_does() {
    let mut world = World::new();
    let pull = waiting_for_review(&mut world);
    world.forge.merge(REPO, pull);
    world.await_end(1);
    world.assert_nothing_starts();

    world.forge.unlabel(REPO, 1, "copilotd");
    world.await_event(1, "no longer matches");
    world.forge.label(REPO, 1, "copilotd");
    let mut run = world.next_run();
    assert_eq!(run.git(&["branch", "--show-current"]), "copilotd/issue-1-2");
    assert_eq!(run.git(&["show", "HEAD:fix.txt"]), "first");
    assert_eq!(world.info(1)["pullRequest"], json!(null));
}

#[test]
fn a_pull_request_that_does_not_exist_is_refused_at_once_or_in_the_next_prompt() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.signal(&["pr", "99"]).fails_with(&["acme/app has no pull request 99"]);
    run.signal(&["pr"]).fails_with(&["no pull request is open from copilotd/issue-1"]);
    world.kill_daemon();
    run.signal(&["pr", "98"]).ok();
    drop(run);
    world.start();
    let run = world.next_run();
    assert_has(run.prompt(), "has no pull request 98");
    assert!(!run.prompt().contains("pull request 99"));
}

#[test]
fn someone_elses_pull_request_is_not_taken_for_the_sessions_own() {
    let mut world = World::new();
    let mut run = world.first_run();
    let [merged, open] = ["old", "other"].map(|head| {
        world.forge.commit_file(REPO, head, head, "");
        world.forge.open_pull(REPO, NewPull { head, ..NewPull::default() })
    });
    world.forge.merge(REPO, merged);
    run.signal(&["pr", &merged.to_string()]).fails_with(&["already merged"]);
    let own = world.open_pull(&mut run, "");
    run.signal(&["pr", &open.to_string()]).fails_with(&[&format!("but {own} is")]);
    run.signal(&["pr", &format!("http://github.localhost/acme/lib/pull/{own}")]).fails_with(&["is not in acme/app"]);
    run.signal(&["pr", &format!("http://github.localhost/acme/app/pull/{own}")]).ok();
}

#[test]
fn an_outsiders_later_edit_is_in_no_prompt_but_a_maintainers_is() {
    let mut world = World::new();
    let issue = NewIssue { author: "stranger", title: "As labelled", ..NewIssue::default() };
    world.forge.label(REPO, world.forge.open_issue(REPO, issue), "copilotd");
    world.start();
    world.next_run().ask("Which one?");
    world.forge.edit_body(REPO, 1, "maintainer", "Clarified.");
    world.forge.comment(REPO, 1, "maintainer", "Go on.");
    let mut run = world.next_run();
    assert_has(run.prompt(), "As labelled\n\nClarified.");
    run.ask("Really?");
    drop(run);
    world.forge.edit_title(REPO, 1, "stranger", "Planted later");
    world.forge.edit_body(REPO, 1, "stranger", "- [ ] Planted later");
    world.forge.edit_body(REPO, 1, "maintainer", "- [x] Planted later");
    world.forge.comment(REPO, 1, "maintainer", "Yes.");
    assert_has(world.next_run().prompt(), "As labelled\n\nClarified.");
}

#[test]
fn write_access_mode_waits_for_the_authors_permission() {
    let mut world = World::new();
    world.configure(|config| config["rules"]["Default"]["authorMode"] = json!("write-access"));
    world.forge.open_issue(REPO, NewIssue { author: "stranger", labels: &["copilotd"], ..NewIssue::default() });
    world.open_issue();
    world.forge.fail(On::api().containing("/permission"), Fault::Status(502));
    world.start();
    world.await_trouble("could not be checked");
    assert_eq!(world.status()["sessions"], json!([]));
    world.forge.clear_faults();
    let run = world.next_run();
    assert_eq!(run.key(), "acme/app#2");
    world.assert_nothing_starts();
}
