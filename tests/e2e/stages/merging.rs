//! A team's conventions, `autoMerge`, and the report of what was merged.

use copilotd_testkit::github::CheckResult::{Failure, Pending, Success};
use copilotd_testkit::github::ReviewState::{Approved, ChangesRequested};
use copilotd_testkit::github::{Fault, On, Permission, PullState};
use serde_json::json;

use super::{BRANCH, PULL, hand_in, world_with};
use crate::support::{REPO, World, assert_has, until};

/// With a pull request whose checks have passed.
fn merging_world() -> World {
    let mut world = world_with(json!({ "maxCheckFixes": 0, "pullRequest": { "autoMerge": "squash" } }));
    hand_in(world.first_run(), "right");
    world.await_status(1, "WaitingForReview");
    world.forge.report_build(REPO, PULL, Success);
    world
}

fn merges(world: &World) -> usize {
    world.forge.requests().iter().filter(|request| request.contains("PUT /merge")).count()
}

#[track_caller]
fn assert_unmerged(world: &World) {
    world.assert_nothing_wakes(PULL);
    assert_eq!(merges(world), 0);
}

#[test]
fn nothing_is_merged_by_default() {
    let mut world = World::new();
    hand_in(world.first_run(), "right");
    world.await_event(1, "ask maintainer for a review");
    world.forge.report_build(REPO, PULL, Success);
    world.forge.review(REPO, PULL, "maintainer", Approved, "", &[]);
    assert_unmerged(&world);
}

#[test]
fn a_merge_needs_green_checks_and_a_maintainers_approval_of_the_present_head() {
    let world = merging_world();
    world.forge.set_permission(REPO, "helper[bot]", Permission::Write);
    for login in ["stranger", "helper[bot]"] {
        world.forge.review(REPO, PULL, login, Approved, "", &[]);
    }
    assert_unmerged(&world);
    world.forge.report_build(REPO, PULL, Pending);
    world.forge.review(REPO, PULL, "maintainer", Approved, "", &[]);
    assert_unmerged(&world);
    world.forge.report_build(REPO, PULL, Failure);
    assert_unmerged(&world);
    world.forge.commit_file(REPO, BRANCH, "later.txt", "");
    world.forge.report_build(REPO, PULL, Success);
    assert_unmerged(&world);

    world.forge.fail(On::api().containing("PUT /merge").times(1), Fault::LostResponse);
    world.forge.review(REPO, PULL, "maintainer", Approved, "", &[]);
    assert_eq!((&world.await_end(1)["outcome"], merges(&world)), (&json!("merged"), 1));
}

#[test]
fn an_open_request_for_changes_holds_it_up() {
    let world = merging_world();
    world.forge.set_permission(REPO, "lead", Permission::Write);
    world.forge.review(REPO, PULL, "lead", ChangesRequested, "Why so?", &[]);
    world.next_run().signal(&["pr", "2"]).ok();
    world.await_status(1, "WaitingForReview");
    world.forge.review(REPO, PULL, "maintainer", Approved, "", &[]);
    assert_unmerged(&world);
    world.forge.review(REPO, PULL, "lead", Approved, "", &[]);
    world.await_end(1);
}

#[test]
fn a_push_just_before_the_merge_stops_it() {
    let world = merging_world();
    world.forge.before(On::api().containing("PUT /merge"), |forge| drop(forge.commit_file(REPO, BRANCH, "late", "")));
    world.forge.review(REPO, PULL, "maintainer", Approved, "", &[]);
    world.await_event(1, "Head branch was modified");
    assert_eq!(world.forge.pull_requests(REPO)[0].state, PullState::Open);
}

#[test]
fn a_merge_queue_is_left_to_do_the_merge() {
    let world = merging_world();
    assert!(world.forge.merge_queue(REPO).is_empty());
    world.forge.review(REPO, PULL, "maintainer", Approved, "", &[]);
    until("the queue", || world.forge.merge_queue(REPO).pop());
    assert_unmerged(&world);
    assert_eq!(world.forge.merge_queue(REPO), [PULL]);
}

#[test]
fn a_label_chooses_the_agent_and_the_team_names_the_branch_and_the_reviewers() {
    let conventions = json!({ "branch": "bot/$(id)-$(title)", "reviewers": ["stranger", "@maintainer"] });
    let mut world = world_with(json!({ "byLabel": { "Hard": { "agent": "strong" } }, "pullRequest": conventions }));
    world.configure(|config| {
        config["agents"]["strong"] = config["agents"]["puppet"].clone();
        config["agents"]["strong"]["command"].as_array_mut().unwrap().push(json!("--strong"));
    });
    world.forge.label(REPO, world.open_issue(), "hard");
    world.start();
    let run = world.next_run();
    assert!(run.has_flag("--strong"));
    hand_in(run, "right");
    world.await_event(1, "could not ask stranger for a review");
    let pull = world.forge.pull_requests(REPO).remove(0);
    assert_eq!((&*pull.head, &*pull.requested_reviewers), ("bot/1-fix-the-login", &["maintainer".to_owned()][..]));
    world.open_issue();
    assert!(!world.next_run().has_flag("--strong"));
}

#[test]
fn the_report_tells_merged_from_rejected_and_counts_rounds() {
    let mut world = World::new();
    assert_has(&world.typed("report").ok(), "Nothing has been merged or rejected");
    assert_has(&world.typed("report --since soon").stderr, "such as 12h or 7d");
    world.start();
    for fate in ["merged", "amended", "rejected", "waiting"] {
        let issue = world.open_issue();
        let mut run = world.next_run();
        run.commit(fate, "first");
        run.create_pull(&[]);
        drop(run);
        world.await_event(issue, "ask maintainer for a review");
        if fate == "amended" {
            world.forge.comment(REPO, issue + 1, "maintainer", "Say second.");
            let mut run = world.next_run();
            run.commit(fate, "second");
            run.create_pull(&[]);
        }
        match fate {
            "waiting" => continue,
            "rejected" => world.forge.close(REPO, issue + 1),
            _ => drop(world.forge.merge(REPO, issue + 1)),
        }
        world.await_status(issue, "Completed");
    }
    let report = world.typed("report --since 12h --json").json();
    let figures =
        ["merged", "rejected", "mergedAtFirstReview", "meanRounds"].map(|name| report["total"][name].as_f64());
    assert_eq!(figures, [2.0, 1.0, 1.0, 0.5].map(Some));
    assert_eq!([&report["byRule"]["Default"], &report["byAgent"]["puppet"]], [&report["total"]; 2]);
    let (rejected, waiting) = (&report["rejected"][0], &report["waiting"][0]);
    assert_eq!([&rejected["key"], &waiting["key"], &waiting["waitsOn"]], ["acme/app#5", "acme/app#7", "maintainer"]);
    assert_has(&world.typed("report").ok(), "2 merged, 1 of them at the first review, and 1 rejected");
    assert_eq!([1, 5].map(|issue| world.info(issue)["outcome"].clone()), ["merged", "rejected"]);
}
