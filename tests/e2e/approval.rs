//! Untrusted text starts nothing.

use copilotd_testkit::github::{NewIssue, NewPull, On};
use serde_json::json;

use crate::support::{REPO, World, assert_has};
use crate::switching::next_second;

fn outsiders_issue(world: &World, labels: &[&str]) -> u64 {
    world
        .forge
        .open_issue(REPO, NewIssue { author: "stranger", body: "As it was read.", labels, ..NewIssue::default() })
}

fn label_again(world: &World, number: u64) {
    next_second();
    world.forge.unlabel(REPO, number, "copilotd");
    world.forge.label(REPO, number, "copilotd");
}

#[test]
fn an_outsiders_edit_before_the_first_run_gets_one_notice_and_waits_for_another_label() {
    let mut world = World::new();
    world.configure(|config| config["maxInstances"] = json!(1));
    let [before_poll, busy, while_queued] = [(); 3].map(|()| outsiders_issue(&world, &[]));
    for number in [before_poll, busy, while_queued] {
        world.forge.label(REPO, number, "copilotd");
    }
    world.forge.edit_body(REPO, before_poll, "stranger", "Planted later");
    world.start();
    let mut run = world.next_run();
    world.await_event(while_queued, "approved by maintainer");
    world.forge.edit_title(REPO, while_queued, "stranger", "Planted later");
    run.ask("Which one?");
    drop(run);
    for number in [before_poll, while_queued] {
        assert_has(
            world.await_status(number, "WaitingForApproval")["detail"].as_str().unwrap(),
            "edited after maintainer",
        );
    }
    world.stop(&[]);
    world.start();
    world.assert_nothing_starts();
    assert!(
        matches!(&world.posted(before_poll)[..], [only] if only.contains("`/copilotd approve`") && !only.contains("Planted"))
    );

    label_again(&world, before_poll);
    assert_has(world.next_run().prompt(), "Planted later");
    assert_eq!(world.info(before_poll)["approvedBy"], "maintainer");
}

#[test]
fn a_maintainers_own_edit_needs_no_approval_and_a_reset_or_a_reopening_approves_nothing() {
    let mut world = World::new();
    world.forge.label(REPO, outsiders_issue(&world, &[]), "copilotd");
    world.forge.edit_body(REPO, 1, "maintainer", "Clarified.");
    world.start();
    let mut run = world.next_run();
    assert_has(run.prompt(), "Clarified.");
    run.signal(&["approve", "--yes"]).fails_with(&["an agent may not"]);
    world.forge.close(REPO, 1);
    run.await_death();
    world.await_end(1);
    world.forge.edit_body(REPO, 1, "stranger", "Planted later");
    world.forge.reopen(REPO, 1);
    world.await_status(1, "WaitingForApproval");
    world.typed("session reset acme/app#1").ok();
    world.assert_nothing_starts();
}

#[test]
fn a_templates_label_starts_nothing_unless_the_operator_or_the_rule_agrees() {
    let mut world = World::new();
    (0..3).for_each(|_| assert!(outsiders_issue(&world, &["copilotd"]) > 0));
    assert_has(&world.typed("run --dry-run").ok(), "needs approval");
    world.start();
    world.await_status(3, "WaitingForApproval");
    world.assert_nothing_starts();
    assert_eq!(world.posted(1), [""; 0]);
    let refused = world.typed("session approve acme/app#1");
    assert_has(&refused.stdout, "As it was read.");
    refused.fails_with(&["not approved"]);
    world.typed("session approve acme/app#1 --yes").ok();
    let first = world.next_run();
    assert_eq!(first.key(), "acme/app#1");

    world.forge.close(REPO, 3);
    world.await_end(3);
    world.typed("rules update Default --add-author stranger").ok();
    let second = world.next_run();
    assert_eq!(second.key(), "acme/app#2");
    world.typed("rules update Default --any-author --require-approval false").ok();
    outsiders_issue(&world, &["copilotd"]);
    assert_eq!(world.next_run().key(), "acme/app#4");
}

#[test]
fn hidden_text_is_dropped_tokens_stay_literal_and_no_escape_reaches_the_terminal() {
    let mut world = World::new();
    world.configure(|config| config["prompt"] = json!("For $(subject.title)."));
    let tags: String = "Planted".chars().filter_map(|c| char::from_u32(0xe0000 + c as u32)).collect();
    let body = format!(
        "Seen<!-- Planted --> $(repo){tags}\u{200b}\u{1b}[2J\n\n[//]: # (Planted)\n\n`<!-- in code -->`\n\n<!--\nPlanted"
    );
    world.forge.open_issue(
        REPO,
        NewIssue { title: "$(org)\u{1b}]0;x\u{7}", body: &body, labels: &["copilotd"], ..NewIssue::default() },
    );
    world.forge.comment(REPO, 1, "maintainer", "Fine.<!-- Planted -->");
    world.start();
    let run = world.next_run();
    for part in ["Seen $(repo)[2J", "`<!-- in code -->`", "For $(org)]0;x."] {
        assert_has(run.prompt(), part);
    }
    assert!(!run.prompt().contains("Planted") && !run.prompt().contains(['\u{1b}', '\u{e0050}']));
    for line in [
        "status",
        "session info acme/app#1",
        "explain acme/app#1",
        "session logs acme/app#1 --full",
        "session approve acme/app#1",
    ] {
        assert!(!world.typed(line).stdout.contains(['\u{1b}', '\u{7}']), "{line}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "its hooks are for sh")]
fn a_fork_runs_only_at_a_head_that_a_maintainer_triggered_and_none_of_its_settings_load() {
    let mut world = World::new();
    let rule = json!({ "agent": "puppet", "repos": [REPO], "labels": ["copilotd"], "branchStrategy": "childBranch" });
    world.configure(|config| config["pullRequestRules"] = json!({ "Pulls": rule }));
    let settings =
        [".github/hooks/a.json", ".mcp.json", ".github/copilot-instructions.md", "AGENTS.md", "docs/AGENTS.md"];
    for path in settings {
        world.forge.commit_file(REPO, "feature", path, "planted");
    }
    world.forge.open_pull(REPO, NewPull { author: "stranger", ..NewPull::default() });
    world.forge.move_head_to_fork(REPO, 1, "stranger/app");
    world.write("hooks.sh", "#!/bin/sh\ntouch \"$HOME/hook-ran\"\n");
    for hook in ["post-checkout", "pre-commit"] {
        crate::support::Output::of(world.command("install").args(["-D", "hooks.sh", &format!("hooks/{hook}")])).ok();
    }
    world.git(&world.path(""), &["config", "--global", "core.hooksPath", world.path("hooks").to_str().unwrap()]);
    world.forge.label(REPO, 1, "copilotd");
    world.start();
    let mut run = world.next_run();
    assert_eq!(settings.map(|path| run.given.cwd.join(path).exists()), [false; 5]);
    run.commit("fix.txt", "first");
    assert!(!world.path("hook-ran").exists() && world.forge.branch_sha(REPO, "copilotd/pr-1-work").is_none());
    run.ask("Why this?");
    drop(run);

    next_second();
    world.forge.push_to_fork(REPO, 1, "second.txt", "");
    assert_has(world.await_status(1, "WaitingForApproval")["detail"].as_str().unwrap(), "its head may have moved");
    world.assert_nothing_starts();

    // A push between the last read and the fetch.
    world.forge.before(On::git().containing("upload-pack"), |forge| {
        next_second();
        forge.push_to_fork(REPO, 1, "third.txt", "");
    });
    world.typed("session approve acme/app#1 --yes").ok();
    world.await_info(1, "a second objection", |info| {
        info["timeline"].to_string().matches("needs approval").count() == 2
    });
    world.assert_nothing_starts();
    assert!(!world.path("src/acme/app_sessions/pr-1/third.txt").exists());
    world.posted(1);
    label_again(&world, 1);
    assert!(world.next_run().given.cwd.join("third.txt").exists());
}

#[test]
fn explain_says_whether_an_issue_without_a_session_is_approved() {
    let world = World::new();
    let (approved, edited, own) = (outsiders_issue(&world, &[]), outsiders_issue(&world, &[]), world.open_issue());
    [approved, edited].into_iter().for_each(|number| world.forge.label(REPO, number, "copilotd"));
    world.forge.edit_body(REPO, edited, "stranger", "Planted later");
    let outlook = |number: u64| world.typed(&format!("explain acme/app#{number} --json")).json()["outlook"].to_string();
    assert_has(&outlook(approved), "maintainer has approved it");
    assert_has(&outlook(edited), "waits for approval, since it was edited after maintainer triggered it");
    assert!(outlook(own).contains("It is queued") && !outlook(own).contains("approv"));
}
