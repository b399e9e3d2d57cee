//! Sessions whose subject is a pull request.

use copilotd_testkit::github::{NewPull, ReviewState};
use serde_json::{Value, json};

use crate::support::{REPO, Run, World, assert_has};

fn add_rule(world: &mut World, settings: Value) {
    let mut rule = json!({ "agent": "puppet", "repos": [REPO] });
    rule.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    world.configure(|config| config["pullRequestRules"] = json!({ "Pulls": rule }));
}

/// With pull request 1, from the branch `feature`.
fn world_with(settings: Value) -> World {
    let mut world = World::new();
    add_rule(&mut world, settings);
    world.forge.commit_file(REPO, "feature", "feature.txt", "first");
    world.forge.open_pull(REPO, NewPull::default());
    world
}

fn first_run(strategy: &str) -> (World, Run) {
    let mut world = world_with(json!({ "branchStrategy": strategy }));
    world.start();
    let run = world.next_run();
    (world, run)
}

#[test]
fn a_plain_push_updates_the_pull_request_under_source_branch() {
    let (world, mut run) = first_run("sourceBranch");
    assert_eq!(run.given.cwd, world.path("src/acme/app_sessions/pr-1"));
    assert_eq!(run.git(&["branch", "--show-current"]), "copilotd/pr-1-work");
    run.commit("feature.txt", "second");
    run.git(&["push"]);
    assert_eq!(world.forge.branch_sha(REPO, "feature"), Some(run.git(&["rev-parse", "HEAD"])));
    assert_eq!(world.forge.branch_sha(REPO, "copilotd/pr-1-work"), None);
    assert_eq!(world.info(1)["kind"], "pullRequest");
}

#[test]
fn a_plain_push_goes_to_a_branch_of_its_own_under_child_branch() {
    let (world, mut run) = first_run("childBranch");
    run.commit("feature.txt", "second");
    run.git(&["push"]);
    assert_eq!(world.forge.branch_sha(REPO, "copilotd/pr-1-work"), Some(run.git(&["rev-parse", "HEAD"])));
    assert_eq!(world.forge.branch_sha(REPO, "feature"), Some(run.git(&["rev-parse", "HEAD^"])));
}

#[test]
fn no_push_works_under_read_only_and_the_clone_can_still_push() {
    let (world, mut run) = first_run("readOnly");
    let head = world.forge.branch_sha(REPO, "feature");
    assert_eq!(run.git(&["branch", "--show-current"]), "");
    run.commit("feature.txt", "second");
    let url = world.forge.clone_url(REPO);
    world.git(&world.clone_path(), &["remote", "add", "other", &url]);
    world.git(&world.clone_path(), &["remote", "set-url", "--push", "other", &url]);
    drop(run);
    let mut run = world.next_run();
    for target in [
        &[][..],
        &["origin", "HEAD:feature"],
        &["other", "HEAD:feature"],
        &["origin", "HEAD:refs/heads/new"],
        &[&url, "HEAD:feature"],
    ] {
        assert_ne!(run.run("git", &[&["push"], target].concat(), "").code, Some(0), "{target:?}");
    }
    assert_eq!((world.forge.branch_sha(REPO, "feature"), world.forge.branch_sha(REPO, "new")), (head, None));
    world.git(&world.clone_path(), &["push", "origin", "HEAD:refs/heads/new"]);
}

#[test]
fn a_new_head_wakes_the_session_at_that_commit_under_each_strategy() {
    for strategy in ["sourceBranch", "childBranch", "readOnly"] {
        let (world, mut run) = first_run(strategy);
        run.ask("Why this?");
        drop(run);
        let pushed = world.forge.commit_file(REPO, "feature", "feature.txt", "second");
        let mut run = world.next_run();
        assert_has(run.prompt(), &format!("a new head commit, {pushed}"));
        assert_eq!(run.git(&["rev-parse", "HEAD"]), pushed, "{strategy}");
        run.signal(&["complete"]).ok();
        drop(run);
        world.await_end(1);

        let amended = world.forge.commit_file(REPO, "other", "feature.txt", "rewritten");
        world.git(&world.forge.bare_path(REPO), &["update-ref", "refs/heads/feature", &amended]);
        assert_eq!(world.next_run().git(&["rev-parse", "HEAD"]), amended, "{strategy}");
    }
}

#[test]
fn the_checkout_is_at_the_reported_head_although_the_forges_ref_lags_behind() {
    for strategy in ["sourceBranch", "childBranch", "readOnly"] {
        let (mut world, mut run) = first_run(strategy);
        run.ask("Why this?");
        drop(run);
        world.stop(&[]);
        let pushed = world.forge.commit_file(REPO, "feature", "feature.txt", "second");
        world.git(&world.forge.bare_path(REPO), &["update-ref", "refs/pull/1/head", "feature^"]);
        world.start();
        assert_eq!(world.next_run().git(&["rev-parse", "HEAD"]), pushed, "{strategy}");
        assert_ne!(world.git(&world.forge.bare_path(REPO), &["rev-parse", "refs/pull/1/head"]), pushed);
    }
}

#[test]
fn its_own_push_does_not_wake_it() {
    let (world, mut run) = first_run("sourceBranch");
    run.commit("feature.txt", "second");
    run.git(&["push"]);
    run.signal(&["pr"]).ok();
    drop(run);
    world.assert_nothing_starts();

    world.forge.review(REPO, 1, "maintainer", ReviewState::Commented, "Once more.", &[]);
    let mut run = world.next_run();
    assert_has(run.prompt(), "Once more.");
    run.commit("feature.txt", "third");
    run.git(&["push"]);
    run.signal(&["complete"]).ok();
    drop(run);
    world.await_end(1);
    world.assert_nothing_starts();
}

#[test]
fn a_fork_fails_closed_under_source_branch_and_can_be_read() {
    let mut world = world_with(json!({}));
    world.forge.move_head_to_fork(REPO, 1, "maintainer/app");
    world.start();
    assert_has(world.await_status(1, "Failed")["detail"].as_str().unwrap(), "fork");
    world.assert_nothing_starts();

    world.cli(&["rules", "update", "Pulls", "--branch-strategy", "read-only"]).ok();
    world.typed("session reset acme/app#1").ok();
    assert_eq!(world.next_run().git(&["show", "HEAD:feature.txt"]), "first");
}

#[test]
fn it_starts_only_when_every_condition_holds_and_ends_with_the_merge() {
    let mut world = world_with(json!({
        "assignee": "operator", "labels": ["check"], "authors": ["maintainer"], "baseBranch": "main",
        "headBranch": "feature", "headRepo": REPO, "draft": false, "reviewDecision": "CHANGES_REQUESTED",
    }));
    world.forge.set_draft(REPO, 1, true);
    world.forge.label(REPO, 1, "check");
    world.forge.assign(REPO, 1, &["operator"]);
    world.forge.review(REPO, 1, "stranger", ReviewState::ChangesRequested, "No.", &[]);
    world.start();
    world.assert_nothing_starts();
    world.forge.set_draft(REPO, 1, false);
    world.assert_nothing_starts();
    world.forge.review(REPO, 1, "maintainer", ReviewState::ChangesRequested, "Mind the edge.", &[]);
    let run = world.next_run();
    assert_has(run.prompt(), "Mind the edge.");
    world.forge.merge(REPO, 1);
    run.await_death();
    world.await_end(1);
}

#[test]
fn a_rule_that_matches_an_issues_own_pull_request_waits_for_its_agent() {
    let mut world = World::new();
    add_rule(&mut world, json!({}));
    let mut run = world.first_run();
    let pull = world.open_pull(&mut run, "");
    world.await_status(pull, "Pending");
    world.assert_nothing_starts();
    assert_has(&world.typed("explain acme/app#2").ok(), "the run of acme/app#1, which is on the same branch");
    run.signal(&["pr"]).ok();
    drop(run);
    assert_eq!(world.next_run().key(), "acme/app#2");
}

#[test]
fn an_issues_work_can_start_from_another_branch() {
    let mut world = World::new();
    let start = world.forge.commit_file(REPO, "release", "release.txt", "");
    world.configure(|config| config["rules"]["Default"]["startBranch"] = json!("release"));
    let mut run = world.first_run();
    assert_eq!(run.git(&["rev-parse", "HEAD"]), start);
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    assert_eq!(world.forge.pull_requests(REPO)[0].base, "release");
}

#[test]
fn a_reset_takes_up_a_new_strategy() {
    let (world, mut run) = first_run("sourceBranch");
    run.signal(&["pr"]).ok();
    drop(run);
    world.typed("rules update Pulls --branch-strategy read-only").ok();
    world.typed("session reset acme/app#1").ok();
    assert_eq!(world.next_run().git(&["branch", "--show-current"]), "");
}

#[test]
fn a_new_head_loses_none_of_the_agents_own_work() {
    let wake = |world: &World, mut run: Run, path: &str| {
        run.ask("Why this?");
        drop(run);
        (world.forge.commit_file(REPO, "feature", path, "theirs"), world.next_run())
    };
    let (world, mut run) = first_run("readOnly");
    run.write("feature.txt", "mine");
    let (head, mut run) = wake(&world, run, "feature.txt");
    assert_eq!(run.git(&["rev-parse", "HEAD"]), head);
    assert_eq!(
        run.git(&["show", &format!("{}:feature.txt", world.info(1)["rescues"][0]["ref"].as_str().unwrap())]),
        "mine"
    );

    let (world, mut run) = first_run("childBranch");
    run.commit("feature.txt", "mine");
    let (_, mut run) = wake(&world, run, "other.txt");
    assert_eq!(run.git(&["show", "HEAD:feature.txt", "HEAD:other.txt"]), "minetheirs");
    let (_, mut run) = wake(&world, run, "feature.txt");
    assert_has(run.prompt(), "does not have the pull request's latest head yet");
    assert_eq!(run.git(&["status", "--short"]), "");
    run.ask("And now?");
    drop(run);
    let rewritten = world.forge.commit_file(REPO, "fresh", "fresh.txt", "");
    world.git(&world.forge.bare_path(REPO), &["update-ref", "refs/heads/feature", &rewritten]);
    assert_has(world.next_run().prompt(), "git rebase --onto");
}
