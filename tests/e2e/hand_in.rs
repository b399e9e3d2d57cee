//! A hand-in is the agent's head commit, and a reviewer's fresh clone has all of it.

use copilotd_testkit::github::{CheckResult, Fault, NewPull, On, Permission, ReviewState};
use serde_json::json;

use crate::feedback::waiting_for_review;
use crate::gitea::{key, review, world_with};
use crate::support::{REPO, Run, World, assert_has, until};

const BRANCH: &str = "copilotd/issue-1";

/// The second run of issue 1, whose pull request is number 2.
fn in_review_round(world: &mut World) -> Run {
    let pull = waiting_for_review(world);
    world.forge.comment(REPO, pull, "maintainer", "Once more.");
    world.next_run()
}

#[test]
fn the_head_reaches_the_pull_request_whatever_became_of_the_branch() {
    let mut world = World::new();
    let mut run = in_review_round(&mut world);
    let strayings =
        [&["status"][..], &["switch", "--detach"], &["branch", "--move", "renamed"], &["switch", "-c", "other"]];
    for (round, straying) in strayings.into_iter().enumerate() {
        assert_eq!(run.git(&["branch", "--show-current"]), BRANCH);
        run.git(straying);
        run.commit("fix.txt", &format!("round {round}"));
        run.signal(&["pr", "2"]).ok();
        assert_eq!(world.forge.pull_requests(REPO)[0].head_sha, run.git(&["rev-parse", "HEAD"]), "{straying:?}");
        drop(run);
        match round {
            1 => world.forge.report_build(REPO, 2, CheckResult::Failure),
            _ => drop(world.forge.comment(REPO, 2, "maintainer", "Once more.")),
        }
        run = world.next_run();
        assert_eq!(run.prompt().contains("Checks have failed"), round == 1);
    }
}

#[test]
fn a_head_that_cannot_become_the_pull_requests_is_refused_with_the_reason() {
    let mut world = World::new();
    let mut run = in_review_round(&mut world);
    run.commit("more.txt", "unpushed");
    run.git(&["switch", "--detach", "HEAD~"]);
    run.signal(&["pr", "2"]).fails_with(&["lacks commits that are on", BRANCH]);
    run.git(&["switch", BRANCH]);
    run.git(&["reset", "--hard", "origin/main"]);
    run.signal(&["pr", "2"]).fails_with(&["git pull", "--force-with-lease"]);
    run.git(&["reset", "--hard", &format!("origin/{BRANCH}")]);
    run.git(&["commit", "--amend", "--message", "Reworded"]);
    run.signal(&["pr", "2"]).fails_with(&["git pull", "--force-with-lease"]);
    assert_eq!(world.info(1)["status"], "Running");
    run.git(&["push", "--force-with-lease"]);
    run.signal(&["pr", "2"]).ok();
}

#[test]
fn files_that_are_neither_committed_nor_ignored_are_named_once() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit(".gitignore", "*.log\n");
    ["new.txt", "build.log", "README.md"].iter().for_each(|name| run.write(name, "text"));
    run.git(&["commit", "--all", "--message", "Use the new file"]);
    let refused = run.signal(&["pr", "--create"]);
    assert!(!refused.stderr.contains("build.log"));
    refused.fails_with(&["new.txt", "neither committed nor ignored"]);
    assert_eq!(world.forge.pull_requests(REPO), []);
    run.create_pull(&[]);
    assert_eq!(world.info(1)["status"], "WaitingForReview");
}

#[test]
fn a_submodules_own_commit_or_an_embedded_repository_is_refused() {
    let mut world = World::new();
    world.add_submodules(&["lib"]);
    let mut run = world.first_run();
    run.git(&["-C", "lib", "commit", "--allow-empty", "--message", "Only here"]);
    run.git(&["commit", "--all", "--message", "Use it"]);
    run.signal(&["pr", "--create"]).fails_with(&["the submodule lib", "its server does not have"]);
    run.git(&["reset", "--hard", "--recurse-submodules", "HEAD~"]);

    run.git(&["init", "vendored"]);
    run.git(&["-C", "vendored", "commit", "--allow-empty", "--message", "Theirs"]);
    run.git(&["add", "vendored"]);
    run.git(&["commit", "--message", "Vendor it"]);
    run.signal(&["pr", "--create"]).fails_with(&["vendored is a git repository of its own"]);
    assert_eq!(world.forge.pull_requests(REPO), []);
}

#[test]
fn a_head_with_a_history_of_its_own_or_an_edit_that_git_is_told_to_overlook_is_refused() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.git(&["checkout", "--orphan", "other"]);
    run.commit("fix.txt", "first");
    run.signal(&["pr", "--create"]).fails_with(&["shares no history"]);
    run.git(&["reset", "--hard", "origin/main"]);
    run.commit("fix.txt", "first");
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        run.git(&["update-index", flag, "README.md"]);
        run.write("README.md", flag);
        run.signal(&["pr", "--create"]).fails_with(&["not committed", "README.md"]);
    }
    assert_eq!(world.forge.pull_requests(REPO), []);
}

#[test]
fn an_unfinished_merge_is_refused() {
    let mut world = World::new();
    let mut run = in_review_round(&mut world);
    world.forge.commit_file(REPO, "main", "fix.txt", "theirs");
    run.git(&["fetch"]);
    run.git(&["merge", "--no-commit", "--strategy=ours", "origin/main"]);
    run.signal(&["pr", "2"]).fails_with(&["a merge is unfinished"]);
}

#[test]
fn a_commit_that_comes_after_the_merge_is_refused_and_rescued() {
    let mut world = World::new();
    let mut run = in_review_round(&mut world);
    run.commit("late.txt", "late");
    world.kill_daemon();
    world.forge.merge(REPO, 2);
    assert_has(&run.signal(&["pr", "2"]).ok(), "queued");
    world.start();
    assert_eq!(world.await_end(1)["rescues"].as_array().unwrap().len(), 1);
    assert_eq!(world.forge.branch_sha(REPO, BRANCH), Some(world.forge.pull_requests(REPO).remove(0).head_sha));
}

#[test]
fn completing_leaves_an_open_pull_request_in_review() {
    let mut world = World::new();
    let mut run = in_review_round(&mut world);
    assert_has(run.prompt(), "### There is nothing to do");
    assert_has(&run.signal(&["complete"]).ok(), "goes on waiting");
    drop(run);
    world.await_run_end(1);
    assert_eq!(world.info(1)["status"], "WaitingForReview");
    world.forge.review(REPO, 2, "maintainer", ReviewState::ChangesRequested, "One more thing.", &[]);
    assert_has(world.next_run().prompt(), "One more thing.");
}

#[test]
fn an_open_pull_requests_text_is_updated_unless_a_person_has_edited_it() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    let text = || world.forge.pull_requests(REPO).into_iter().map(|pull| [pull.title, pull.body]).collect::<Vec<_>>();
    run.create_pull(&["--title", "First", "--body", "One way."]);
    run.create_pull(&["--title", "Second", "--body", "Another way."]);
    assert_eq!(text(), [["Second", "Another way.\n\nCloses #1"]]);

    world.forge.edit_body(REPO, 2, "maintainer", "Mine.");
    run.signal(&["pr", "--create", "--title", "Third", "--body", "A third way."])
        .fails_with(&["a person may have", "session pr 2"]);
    assert_eq!(text(), [["Second", "Mine."]]);
    run.create_pull(&["--title", "Third"]);
    assert_eq!(text(), [["Third", "Mine."]]);
}

#[test]
fn another_persons_pull_request_is_not_adopted_even_after_an_outage() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.forge.commit_file(REPO, "feature", "theirs.txt", "theirs");
    let theirs = world.forge.open_pull(REPO, NewPull::default()).to_string();
    world.forge.fail(On::api().containing("GET /pulls/2").times(2), Fault::Status(502));
    run.signal(&["pr", &theirs]).fails_with(&["not from this session's branch"]);
    assert_eq!(world.info(1)["pullRequest"], json!(null));
}

#[test]
fn a_hand_in_that_waited_while_its_issue_was_closed_opens_nothing() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    world.kill_daemon();
    assert_has(&run.create_pull(&[]), "queued");
    drop(run);
    world.forge.close(REPO, 1);
    world.start();
    assert_eq!(world.await_end(1)["rescues"].as_array().unwrap().len(), 1);
    assert_eq!((world.forge.pull_requests(REPO), world.forge.branch_sha(REPO, BRANCH)), (vec![], None));
}

#[test]
fn a_hand_in_waits_out_an_outage_and_costs_no_run() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    world.forge.fail(On::git().containing("receive-pack"), Fault::Status(503));
    run.send(json!({ "do": "run", "program": "copilotd", "args": ["session", "pr", "--create"] }));
    world.await_trouble("handing in");
    crate::support::system::kill(&world.info(1)["lastRun"]["agentPid"]);
    world.await_info(1, "its agent to exit", |info| info["lastRun"]["agentPid"].is_null());
    world.forge.clear_faults();
    assert_eq!(world.await_status(1, "WaitingForReview")["runCount"], 1);
    world.await_no_trouble();
}

#[test]
fn a_hand_in_waits_while_gits_account_may_not_push() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    world.forge.set_permission(REPO, "operator", Permission::Read);
    run.send(json!({ "do": "run", "program": "copilotd", "args": ["session", "pr", "--create"] }));
    world.await_trouble("git has no working credentials");
    world.forge.set_permission(REPO, "operator", Permission::Write);
    assert_eq!(world.await_status(1, "WaitingForReview")["runCount"], 1);
}

#[test]
fn commits_that_undo_each_other_open_no_pull_request() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    run.git(&["revert", "--no-edit", "HEAD"]);
    run.signal(&["pr", "--create"]).fails_with(&["change no file"]);
    assert_eq!(world.forge.pull_requests(REPO), []);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_protected_branch_name_is_found_before_the_run() {
    let (mut world, repo) = world_with("rules", json!({}));
    repo.call("root", "POST /branch_protections", json!({ "rule_name": "copilotd/*" }));
    repo.label(repo.open_issue("maintainer", "Fix the login"));
    world.start();
    world.await_trouble("the server forbids the branch `copilotd/issue-1`");
    assert_eq!(world.info(key(&repo, 1))["runCount"], 0);
    repo.call("root", "DELETE /branch_protections/copilotd%2F*", json!(null));
    let mut run = world.next_run();
    assert_eq!(run.git(&["ls-remote", "origin"]).lines().count(), 1);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_protected_branch_that_the_session_does_not_take_is_no_obstacle() {
    let (mut world, repo) = world_with("rules", json!({}));
    repo.commit_file(Some("main"), "copilotd/issue-1", "earlier.txt", "");
    repo.call("root", "POST /branch_protections", json!({ "rule_name": "copilotd/issue-1" }));
    repo.label(repo.open_issue("maintainer", "Fix the login"));
    world.start();
    assert_eq!(world.next_run().git(&["branch", "--show-current"]), "copilotd/issue-1-2");
}

#[test]
fn a_branch_whose_name_is_in_the_way_makes_the_session_take_another() {
    for (existing, chosen) in [("copilotd", "copilotd-issue-1"), ("copilotd/issue-1/notes", "copilotd/issue-1-2")] {
        let mut world = World::new();
        world.forge.commit_file(REPO, existing, "theirs.txt", "theirs");
        let mut run = world.first_run();
        run.commit("fix.txt", "first");
        run.create_pull(&[]);
        assert_eq!(world.forge.pull_requests(REPO)[0].head, chosen);
    }
}

#[test]
fn a_run_posts_a_few_comments_and_is_told_why_no_more() {
    let mut world = World::new();
    let mut run = world.first_run();
    (0..5).for_each(|_| drop(run.signal(&["reply", "--message", "Progress."]).ok()));
    run.signal(&["reply", "--message", "Progress."]).fails_with(&["a run may post 5 comments"]);
    run.ask("Which one?");
    run.signal(&["comment", "--message", "And?"]).fails_with(&["a run may post 5 comments"]);
    assert_eq!(world.posted(1).len(), 6);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_review_round_hands_in_the_head_with_its_files_and_text() {
    let (mut world, repo) = world_with("rules", json!({}));
    repo.commit_file(Some("main"), "copilotd", "theirs.txt", "theirs");
    repo.label(repo.open_issue("maintainer", "Fix the login"));
    let theirs = repo.open_pull("feature").to_string();
    world.start();
    let mut run = world.next_run();
    run.commit("fix.txt", "first");
    run.signal(&["pr", &theirs]).fails_with(&["not from this session's branch"]);
    run.create_pull(&["--title", "First", "--body", "One way."]);
    drop(run);
    world.await_status(key(&repo, 1), "WaitingForReview");
    repo.comment(3, "maintainer", "Thanks, I'll merge tomorrow.");
    world.next_run().signal(&["complete"]).ok();

    review(&repo, 3, "maintainer", "REQUEST_CHANGES", "One more thing.", &[]);
    let mut run = world.next_run();
    run.git(&["switch", "--detach"]);
    ["fix.txt", "new.txt"].iter().for_each(|name| run.write(name, "second"));
    run.git(&["commit", "--all", "--message", "Use the new file"]);
    run.signal(&["pr", "3"]).fails_with(&["new.txt"]);
    run.commit("new.txt", "second");
    run.create_pull(&["--title", "Second", "--body", "Another way."]);
    let head = run.git(&["rev-parse", "HEAD"]);
    let pull = until("the new head", || {
        Some(repo.get("/pulls/3")).filter(|it| it["head"]["sha"] == head && it["title"] == "Second")
    });
    assert_eq!(pull["body"], "Another way.\n\nCloses #1");
    repo.call("maintainer", "PATCH /pulls/3", json!({ "title": "Mine" }));
    run.signal(&["pr", "--create", "--title", "Third"]).fails_with(&["a person may have"]);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_merge_into_another_base_ends_the_session_and_an_archive_is_not_tried_again() {
    let (mut world, repo) = world_with("rules", json!({ "startBranch": "release" }));
    repo.commit_file(Some("main"), "release", "release.txt", "release");
    repo.label(repo.open_issue("maintainer", "Fix the login"));
    world.start();
    let mut run = world.next_run();
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    world.await_status(key(&repo, 1), "WaitingForReview");
    repo.merge(2);
    assert_has(world.await_end(key(&repo, 1))["detail"].as_str().unwrap(), "merged");

    world.stop(&[]);
    repo.label(repo.open_issue("maintainer", "Fix the logout"));
    repo.call("root", "PATCH ", json!({ "archived": true }));
    world.start();
    let info = world.await_status(key(&repo, 3), "Failed");
    assert_has(info["detail"].as_str().unwrap(), "is archived");
    assert!(!info["timeline"].to_string().contains("retries in"));
    world.assert_nothing_starts();
}
