//! Trust follows who wrote something, and what its approver could see.

use copilotd_testkit::gitea::Repo;
use copilotd_testkit::github::{InlineComment, NewIssue, NewPull, ReviewState};
use serde_json::json;

use crate::feedback::waiting_for_review;
use crate::gitea::{key, review, world_with};
use crate::support::{REPO, World, assert_has, until};
use crate::switching::next_second;

/// Pull request 1, by `maintainer`, from `fork`, with the rule's label.
fn pull_from(fork: &str, rule: serde_json::Value) -> World {
    let mut world = World::new();
    world.configure(|config| {
        config["pullRequestRules"]["Check"] = rule;
        for (name, value) in [
            ("agent", json!("puppet")),
            ("repos", json!([REPO])),
            ("labels", json!(["check"])),
            ("branchStrategy", json!("readOnly")),
        ] {
            config["pullRequestRules"]["Check"][name] = value;
        }
    });
    world.forge.commit_file(REPO, "feature", "change.txt", "first");
    world.forge.open_pull(REPO, NewPull::default());
    world.forge.move_head_to_fork(REPO, 1, fork);
    world.forge.label(REPO, 1, "check");
    world
}

#[test]
fn what_an_approver_could_not_see_is_in_no_prompt_and_not_in_session_read() {
    let body = "![SECRET](https://example.com/a.png) [the page](https://example.com \"SECRET\") <b title=\"SECRET\">bold</b>\n\n\
                <div hidden>\n\nSECRET\n\n</div>\n\n```html\n<img alt=\"kept\">\n```";
    let mut world = World::new();
    world.forge.open_issue(REPO, NewIssue { author: "reporter", body, ..NewIssue::default() });
    world.forge.label(REPO, 1, "copilotd");
    world.start();
    let mut run = world.next_run();
    for text in [run.prompt().to_owned(), run.signal(&["read"]).ok()] {
        assert!(!text.contains("SECRET"), "{text}");
        ["the page", "bold", "<img alt=\"kept\">", "https://example.com/a.png"]
            .iter()
            .for_each(|part| assert_has(&text, part));
    }
}

#[test]
fn each_head_of_another_persons_fork_needs_approval_whoever_opened_the_pull_request() {
    for rule in [json!({}), json!({ "authors": ["maintainer"] })] {
        let mut world = pull_from("stranger/app", rule);
        world.start();
        world.next_run().ask("Is that all?");
        next_second();
        world.forge.push_to_fork(REPO, 1, "change.txt", "planted");
        assert_has(world.await_status(1, "WaitingForApproval")["detail"].as_str().unwrap(), "head may have moved");
        world.assert_nothing_starts();
    }
}

#[test]
fn a_writers_own_fork_needs_no_approval() {
    let mut world = pull_from("maintainer/app", json!({}));
    world.start();
    world.next_run().ask("Is that all?");
    next_second();
    let head = world.forge.push_to_fork(REPO, 1, "change.txt", "second");
    assert_eq!(world.next_run().git(&["rev-parse", "HEAD"]), head);
}

#[test]
fn a_label_approves_what_was_seen_before_it_even_if_the_time_of_change_moves_afterwards() {
    for is_pushed_to in [false, true] {
        let mut world = pull_from("stranger/app", json!({}));
        next_second();
        world.forge.touch(REPO, 1);
        world.start();
        until("the notice", || world.posted(1).pop());
        world.stop(&[]);
        next_second();
        world.forge.unlabel(REPO, 1, "check");
        world.forge.label(REPO, 1, "check");
        next_second();
        if is_pushed_to {
            world.forge.push_to_fork(REPO, 1, "change.txt", "planted");
            world.start();
            until("a second notice", || (world.posted(1).len() == 2).then_some(()));
            world.assert_nothing_starts();
        } else {
            world.forge.touch(REPO, 1);
            world.start();
            world.next_run();
        }
    }
}

#[test]
fn listing_copilots_reviewer_once_trusts_both_of_its_logins() {
    let mut world = World::new();
    world.configure(|config| config["rules"]["Default"]["trustedBots"] = json!(["copilot-pull-request-reviewer[bot]"]));
    let pull = waiting_for_review(&mut world);
    world.stop(&[]);
    world.forge.review(REPO, pull, "copilot-pull-request-reviewer[bot]", ReviewState::Commented, "An overview.", &[]);
    let finding = InlineComment { path: "fix.txt", line: 1, body: "A finding." };
    world.forge.review(REPO, pull, "Copilot[bot]", ReviewState::Commented, "", &[finding]);
    world.start();
    let run = world.next_run();
    ["An overview.", "A finding."].iter().for_each(|part| assert_has(run.prompt(), part));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_what_was_migrated_counts_as_an_outsiders() {
    let old = Repo::create();
    old.comment(old.open_issue("stranger", "Fix the login"), "stranger", "Planted in a comment.");
    let pull = old.open_pull("feature");
    review(&old, pull, "stranger", "COMMENT", "Planted in a review.", &[("feature", "Planted on a line.")]);
    next_second();
    let repo = old.migrated();
    let (mut world, _) = world_with("rules", json!({ "repos": [repo.name], "labels": [] }));
    world.configure(|config| config["pullRequestRules"]["Pulls"] = config["rules"]["Forge"].clone());
    world.start();
    for number in [1, pull] {
        world.await_status(key(&repo, number), "WaitingForApproval");
        world.cli(&["session", "approve", &key(&repo, number), "--yes"]).ok();
        let mut run = world.next_run();
        assert!(!run.prompt().contains("Planted"), "{}", run.prompt());
        run.ask("Which one?");
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_second_label_approves_though_something_else_follows_it() {
    let (mut world, repo) = world_with("rules", json!({}));
    repo.label(repo.open_issue("stranger", "Fix the login"));
    next_second();
    repo.call("stranger", "PATCH /issues/1", json!({ "body": "Edited later" }));
    world.start();
    until("the notice", || (repo.get("/issues/1")["comments"] == 1).then_some(()));
    world.stop(&[]);
    repo.call("maintainer", "DELETE /issues/1/labels", json!(null));
    next_second();
    repo.label(1);
    next_second();
    repo.comment(1, "maintainer", "Go ahead.");
    world.start();
    assert_has(world.next_run().prompt(), "Edited later");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_trigger_behind_a_page_of_hidden_rows_is_found() {
    let (mut world, repo) = world_with("pullRequestRules", json!({ "branchStrategy": "readOnly" }));
    repo.commit_file(Some("main"), "feature", "feature", "first\nsecond\n");
    repo.call("stranger", "POST /forks", json!({}));
    repo.call("stranger", "POST /pulls", json!({ "title": "A change", "head": "stranger:feature", "base": "main" }));
    review(&repo, 1, "reviewer", "COMMENT", "", &[("feature", "A finding."); 6]);
    repo.label(1);
    world.start();
    assert_has(world.next_run().prompt(), "A change");
}
