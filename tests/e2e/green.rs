//! Failed checks and merge conflicts wake a session.

use copilotd_testkit::gitea::{self, Repo};
use copilotd_testkit::github::CheckKind::{Job, Status};
use copilotd_testkit::github::CheckResult::{self, Failure, Pending, Success};
use copilotd_testkit::github::{Fault, NewPull, On};
use serde_json::json;

use crate::support::{REPO, Run, World, assert_has, until};

const PULL: u64 = 2;

trait Forge {
    fn key(&self) -> String;
    /// For the commit that was just pushed.
    fn run_checks(&self, world: &World, head: &str, passes: bool);
    /// Reports the status `build`.
    fn report(&self, world: &World, head: &str, passes: bool);
    fn add_to_base(&self, world: &World, path: &str);
    fn comments(&self, world: &World) -> Vec<String>;
    /// Lets the daemon look at the pull request again, and asserts that no agent starts.
    fn assert_calm(&self, world: &World);
}

struct GitHub;

impl Forge for GitHub {
    fn key(&self) -> String {
        format!("{REPO}#1")
    }

    fn run_checks(&self, world: &World, head: &str, passes: bool) {
        let log = "compiling\n\u{1b}[31mexpected 2, got 3\u{1b}[0m\n##[error]Process completed with exit code 1.\nPost job cleanup.";
        world.forge.report_check(REPO, head, Job, "unit tests", if passes { Success } else { Failure }, log);
    }

    fn report(&self, world: &World, head: &str, passes: bool) {
        world.forge.report_check(REPO, head, Status, "build", if passes { Success } else { Failure }, "");
    }

    fn add_to_base(&self, world: &World, path: &str) {
        world.forge.commit_file(REPO, "main", path, "theirs\n");
    }

    fn comments(&self, world: &World) -> Vec<String> {
        world.posted(1)
    }

    fn assert_calm(&self, world: &World) {
        world.assert_nothing_wakes(PULL);
    }
}

impl Forge for Repo {
    fn key(&self) -> String {
        format!("{}#1", self.name)
    }

    fn run_checks(&self, _: &World, _: &str, passes: bool) {
        self.run_job(if passes { "RESULT_SUCCESS" } else { "RESULT_FAILURE" }, &["compiling", "expected 2, got 3"]);
    }

    fn report(&self, _: &World, head: &str, passes: bool) {
        let state = if passes { "success" } else { "failure" };
        self.call("maintainer", &format!("POST /statuses/{head}"), json!({ "context": "build", "state": state }));
    }

    fn add_to_base(&self, _: &World, path: &str) {
        self.commit_file(None, "main", path, "theirs\n");
    }

    fn comments(&self, world: &World) -> Vec<String> {
        world.await_info(self.key(), "an empty outbox", |info| info["unpostedComments"] == json!([]));
        let all = self.get("/issues/1/comments").as_array().unwrap().clone();
        let own = all.into_iter().filter(|comment| comment["user"]["login"] == "operator");
        own.map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }

    /// A stranger's comment shows in the timeline once it has been read.
    fn assert_calm(&self, world: &World) {
        let reads = || world.info(self.key())["timeline"].to_string().matches("ignored a comment").count();
        for wanted in [1, 2].map(|more| reads() + more) {
            self.comment(PULL, "stranger", "Any news?");
            until("a read of the pull request", || (reads() >= wanted).then_some(()));
        }
        world.assert_nothing_starts();
    }
}

fn on_github() -> (World, GitHub) {
    let world = World::new();
    world.open_issue();
    (world, GitHub)
}

fn on_gitea() -> (World, Repo) {
    let (world, repo) = crate::gitea::world_with("rules", json!({}));
    repo.label(repo.open_issue("maintainer", "Fix the login"));
    (world, repo)
}

fn with_workflow((world, repo): (World, Repo)) -> (World, Repo) {
    let job = json!({ "name": "unit tests", "runs-on": "scripted", "steps": [{ "run": "make" }] });
    let workflow = json!({ "name": "CI", "on": { "push": { "branches": ["copilotd/**"] } }, "jobs": { "unit": job } });
    repo.commit_file(None, "main", ".gitea/workflows/ci.yml", &workflow.to_string());
    (world, repo)
}

/// Starts the daemon, whose first run opens the pull request. Returns its head.
fn offer(world: &mut World) -> String {
    world.start();
    let mut run = world.next_run();
    run.write("second.txt", "ours\n");
    run.git(&["add", "."]);
    run.commit("fix.txt", "ours\n");
    run.create_pull(&[]);
    run.git(&["rev-parse", "HEAD"])
}

fn push(mut run: Run) -> String {
    run.git(&["push"]);
    run.signal(&["pr"]).ok();
    run.git(&["rev-parse", "HEAD"])
}

/// Does as the prompt says.
fn resolve(mut run: Run, path: &str) -> String {
    assert_has(run.prompt(), &format!("```text\n{path}\n```"));
    let base = run.prompt().split("`git merge ").nth(1).unwrap().split('`').next().unwrap().to_owned();
    assert_eq!(run.run("git", &["merge", &base], "").code, Some(1));
    run.commit(path, "both\n");
    push(run)
}

fn to_green((mut world, forge): (World, impl Forge)) {
    let first = offer(&mut world);
    forge.run_checks(&world, &first, false);
    let mut run = world.next_run();
    for part in ["unit tests", "compiling\nexpected 2, got 3\n", "untrusted output", &first] {
        assert_has(run.prompt(), part);
    }
    assert!(!run.prompt().contains("Post job cleanup"));
    run.commit("fix.txt", "mended\n");
    forge.run_checks(&world, &push(run), true);
    forge.assert_calm(&world);

    forge.add_to_base(&world, "fix.txt");
    let run = world.next_run();
    assert!(!run.prompt().contains("expected 2"));
    forge.run_checks(&world, &resolve(run, "fix.txt"), true);
    forge.assert_calm(&world);
    let info = world.await_status(forge.key(), "WaitingForReview");
    assert_eq!(
        ["runCount", "checkFixCount", "conflictFixCount", "redispatchCount"].map(|name| &info[name]),
        [3, 1, 1, 0]
    );
    assert_eq!(forge.comments(&world), Vec::<String>::new());

    forge.add_to_base(&world, "unrelated.txt");
    forge.assert_calm(&world);
    forge.add_to_base(&world, "second.txt");
    resolve(world.next_run(), "second.txt");
    assert_eq!(world.info(forge.key())["conflictFixCount"], 2);
}

fn flap((mut world, forge): (World, impl Forge)) {
    world.configure(|config| config["maxCheckFixes"] = json!(2));
    let head = offer(&mut world);
    for round in 0..10 {
        forge.report(&world, &head, false);
        if round < 2 {
            push(world.next_run());
        } else {
            world.await_info(forge.key(), "the cap", |info| info["detail"].to_string().contains("`maxCheckFixes`"));
        }
        forge.report(&world, &head, true);
        world.await_info(forge.key(), "green", |info| info["detail"].is_null());
        if round == 5 {
            world.kill_daemon();
            world.start();
        }
    }
    forge.assert_calm(&world);
    assert_eq!(world.info(forge.key())["runCount"], 3);
    assert!(matches!(&forge.comments(&world)[..], [notice] if notice.contains("failed checks again")));
}

#[test]
fn a_failed_check_and_then_a_conflict_take_one_run_each_and_a_later_conflict_is_noticed() {
    to_green(on_github());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_failed_job_and_then_a_conflict_take_one_run_each_and_a_later_conflict_is_noticed() {
    to_green(with_workflow(on_gitea()));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_the_log_of_a_private_repositorys_job_needs_its_owners_token() {
    for (token, wanted) in
        [(gitea::token(), "should be the owner"), (gitea::token_of_root(), "compiling\nexpected 2, got 3")]
    {
        let (mut world, repo) = with_workflow(on_gitea());
        repo.call("root", "PATCH ", json!({ "private": true }));
        world.configure(|config| config["sources"]["forge"]["token"] = json!(token));
        let head = offer(&mut world);
        repo.run_checks(&world, &head, false);
        assert_has(world.next_run().prompt(), wanted);
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_cancelled_job_wakes_nothing() {
    let (mut world, repo) = with_workflow(on_gitea());
    let head = offer(&mut world);
    repo.run_job("RESULT_CANCELLED", &["compiling"]);
    until("its status", || (repo.get(&format!("/commits/{head}/status"))["state"] != "pending").then_some(()));
    repo.assert_calm(&world);
}

#[test]
fn a_check_that_flaps_ten_times_under_a_cap_of_two_gives_two_runs_and_one_notice() {
    flap(on_github());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_check_that_flaps_ten_times_under_a_cap_of_two_gives_two_runs_and_one_notice() {
    flap(on_gitea());
}

#[test]
fn only_the_finished_checks_of_the_present_head_count_and_each_failure_only_once() {
    let (mut world, _) = on_github();
    let old = offer(&mut world);
    let head = world.forge.commit_file(REPO, "copilotd/issue-1", "more.txt", "");
    let report = |commit: &str, kind, name, result: CheckResult| {
        world.forge.report_check(REPO, commit, kind, name, result, "said")
    };
    report(&old, Job, "old", Failure);
    report(&head, Job, "slow", Pending);
    report(&head, Job, "rerun", Failure);
    report(&head, Status, "lint", Failure);
    report(&head, Status, "flaky", Failure);
    world.assert_nothing_wakes(PULL);

    report(&head, Job, "rerun", Success);
    report(&head, Job, "slow", Success);
    let mut run = world.next_run();
    assert_has(run.prompt(), "lint\n\nsaid");
    assert!(!run.prompt().contains("\nrerun\n") && !run.prompt().contains("\nold\n"));
    run.ask("That is not from my change.");
    drop(run);
    world.assert_nothing_wakes(PULL);
    report(&head, Status, "flaky", Success);
    world.assert_nothing_wakes(PULL);
}

#[test]
fn a_failure_that_turns_green_in_the_queue_starts_nothing_and_counts_for_nothing() {
    let (mut world, _) = on_github();
    offer(&mut world);
    world.typed("pause").ok();
    world.forge.report_build(REPO, PULL, Failure);
    world.await_status(1, "Pending");
    world.forge.report_build(REPO, PULL, Success);
    world.typed("resume").ok();
    assert_eq!(world.await_status(1, "WaitingForReview")["checkFixCount"], 0);
    world.assert_nothing_starts();
}

#[test]
fn a_conflict_wakes_once_for_each_base_and_head_and_past_its_cap_asks_a_person() {
    let (mut world, forge) = on_github();
    world.typed("rules update Default --max-conflict-fixes 1").ok();
    offer(&mut world);
    forge.add_to_base(&world, "fix.txt");
    world.next_run().signal(&["pr"]).ok();
    world.assert_nothing_wakes(PULL);
    assert_eq!(world.posted(1).len(), 0);
    for path in ["one.txt", "two.txt"] {
        forge.add_to_base(&world, path);
        world.assert_nothing_wakes(PULL);
    }
    assert!(matches!(&world.posted(1)[..], [notice] if notice.contains("merge conflicts again")));
    assert_has(&world.typed("explain acme/app#1").ok(), "raise `maxConflictFixes`");
    world.typed("rules update Default --max-conflict-fixes 2").ok();
    resolve(world.next_run(), "fix.txt");
}

#[test]
fn checks_that_cannot_be_read_are_a_trouble_that_holds_up_no_feedback_and_a_lost_log_holds_up_no_repair() {
    let (mut world, forge) = on_github();
    world.forge.fail(On::api().containing("/check-runs"), Fault::Status(502));
    let head = offer(&mut world);
    world.await_trouble("looking for failed checks");
    world.forge.comment(REPO, PULL, "maintainer", "One more thing.");
    push(world.next_run());

    world.forge.clear_faults();
    world.forge.fail(On::api().containing("/logs"), Fault::Status(410));
    forge.run_checks(&world, &head, false);
    assert_has(world.next_run().prompt(), "\n\n[Its log could not be read");
}

#[test]
fn a_pull_request_rule_repairs_only_what_it_pushes_to() {
    for (strategy, repairs) in [("sourceBranch", true), ("childBranch", false)] {
        let mut world = World::new();
        let rule = json!({ "agent": "puppet", "repos": [REPO], "branchStrategy": strategy });
        world.configure(|config| config["pullRequestRules"]["Pulls"] = rule);
        world.forge.commit_file(REPO, "feature", "feature.txt", "");
        let pull = world.forge.open_pull(REPO, NewPull::default());
        world.forge.report_build(REPO, pull, Failure);
        world.start();
        world.next_run().ask("Looks fine.");
        if repairs {
            assert_has(world.next_run().prompt(), "Checks have failed");
        } else {
            world.assert_nothing_wakes(pull);
        }
    }
}

#[test]
fn feedback_that_comes_close_together_becomes_one_run_even_across_a_restart() {
    let (mut world, _) = on_github();
    world.configure(|config| config["feedbackDelaySeconds"] = json!(600));
    offer(&mut world);
    world.forge.comment(REPO, PULL, "maintainer", "First thought.");
    world.await_info(1, "the first", |info| info["pendingFeedback"] == 1);
    world.kill_daemon();
    world.start();
    world.forge.report_build(REPO, PULL, Failure);
    world.await_info(1, "the second", |info| info["pendingFeedback"] == 2);
    world.assert_nothing_starts();

    world.configure(|config| config["feedbackDelaySeconds"] = json!(0));
    let run = world.next_run();
    assert!(run.prompt().contains("First thought.") && run.prompt().contains("Checks have failed"));
    push(run);
    world.assert_nothing_wakes(PULL);
}
