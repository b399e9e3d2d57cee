//! Everything is bounded.

use copilotd_testkit::github::NewIssue;
use serde_json::json;

use crate::remote::emit;
use crate::support::{REPO, World, assert_has};
use crate::switching::next_second;

#[test]
fn a_silent_agent_is_stopped_and_resumed_within_the_retry_limit() {
    let mut world = World::new();
    world.configure(|config| config["stallTimeoutMinutes"] = json!(0.01));
    world.first_run().await_death();
    (0..3).for_each(|_| world.next_run().await_death());
    assert_has(world.await_status(1, "Failed")["detail"].as_str().unwrap(), "stalled");
}

#[test]
fn a_rule_has_its_own_limits_and_a_dialog_is_named() {
    let mut world = World::new();
    world.fake_copilot("1.0.51");
    world.typed("rules update Default --stall-timeout-minutes 0 --max-run-minutes 0.01").ok();
    world.typed("config --set retry_backoff_seconds=600").ok();
    world.first_run().await_death();
    world.await_event(1, "maxRunMinutes");
    world.typed("rules update Default --stall-timeout-minutes 0.05 --max-run-minutes 0").ok();
    world.typed("session reset acme/app#1").ok();
    let run = world.next_run();
    emit(&run, &[json!({ "type": "permission.requested", "data": { "permissionRequest": { "command": "rm -r x" } } })]);
    run.await_death();
    world.await_event(1, "waiting for permission: rm -r x");
}

#[test]
fn a_quota_error_pauses_the_agent_for_everyone_and_spends_no_retry_but_talk_of_one_does_neither() {
    let mut world = World::new();
    world.fake_copilot("1.0.51");
    world.configure(|config| {
        config["retryBackoffSeconds"] = json!(600);
        config["rules"]["Other"] = json!({ "agent": "puppet", "repos": [REPO], "labels": ["other"] });
    });
    let run = world.first_run();
    emit(&run, &[json!({ "type": "assistant.message", "data": { "content": "session.error: quota exceeded" } })]);
    drop(run);
    assert_eq!(world.await_status(1, "Orphaned")["retryCount"], 1);

    world.open_issue();
    let run = world.next_run();
    emit(&run, &[json!({ "type": "session.error", "data": { "errorType": "quota", "message": "None left" } })]);
    // It stays alive after the error.
    run.await_death();
    assert_eq!(world.await_event(2, "paused for all sessions")["retryCount"], 0);
    world.open_issue();
    world.stop(&[]);
    world.start();
    world.assert_nothing_starts();
    assert_has(&world.typed("explain acme/app#3").ok(), "Its agent is paused");
    world.forge.open_issue(REPO, NewIssue { labels: &["other"], ..NewIssue::default() });
    let other = world.next_run();
    assert_eq!(other.key(), "acme/app#4");
    world.typed("session reset acme/app#2").ok();
    world.next_run();
}

#[test]
fn an_agent_that_comments_as_the_operator_wakes_itself_only_once_in_a_row() {
    let mut world = World::new();
    let mut run = world.first_run();
    for remark in ["First remark.", "Second remark."] {
        run.ask("Which one?");
        next_second();
        world.forge.comment(REPO, 1, "operator", remark);
        drop(run);
        if remark.starts_with("Second") {
            break;
        }
        run = world.next_run();
        assert_has(run.prompt(), remark);
    }
    world.await_info(1, "the comment to wait", |info| info["pendingFeedback"] == 1);
    world.assert_nothing_starts();
    assert_has(&world.typed("status").ok(), "two runs in a row");
    next_second();
    world.forge.comment(REPO, 1, "operator", "Between runs.");
    let run = world.next_run();
    assert!(run.prompt().contains("Second remark.") && run.prompt().contains("Between runs."));
}

#[test]
fn the_oldest_feedback_that_does_not_fit_and_the_end_of_a_huge_text_are_cut_with_a_mark() {
    let mut world = World::new();
    world.forge.open_issue(REPO, NewIssue { body: &"é".repeat(150_000), labels: &["copilotd"], ..NewIssue::default() });
    for number in 0..8 {
        world.forge.comment(REPO, 1, "maintainer", &format!("<{number}>{}", " word".repeat(12_000)));
    }
    world.start();
    let mut run = world.next_run();
    run.ask("More?");
    let prompt = run.prompt();
    assert!(prompt.len() < 600_000 && prompt.contains("[cut by copilotd") && prompt.contains("3 older comments"));
    assert_eq!([0, 1, 2, 3, 4, 5, 6, 7].map(|it| prompt.matches(&format!("<{it}>")).count()), [0, 0, 0, 1, 1, 1, 1, 1]);
    world.assert_nothing_starts();
}

#[test]
#[cfg_attr(windows, ignore = "needs /dev/zero")]
fn a_config_that_is_huge_endless_or_deeply_nested_is_refused() {
    let world = World::new();
    world.write(".copilotd/config.json", &format!("{{{}}}", " ".repeat(2 << 20)));
    world.typed("config").fails_with(&["at most 1 MiB"]);
    world.write(".copilotd/config.json", &format!(r#"{{ "sources": {{ "a": {{ "b": {} }} }} }}"#, "[".repeat(200_000)));
    world.typed("config").fails_with(&["nesting"]);
    std::fs::remove_file(world.home().join("config.json")).unwrap();
    crate::support::symlink("/dev/zero", world.home().join("config.json"));
    world.typed("config").fails_with(&["must be a file"]);
}
