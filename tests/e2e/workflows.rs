//! GitHub's checks and replies as they really answer.

use copilotd_testkit::github::CheckResult::{self, Cancelled, Failure, Skipped, StartupFailure, Success, TimedOut};
use copilotd_testkit::github::{Fault, InlineComment, NewWorkflowRun, On, ReviewState};
use serde_json::json;

use crate::feedback::waiting_for_review;
use crate::support::{REPO, World, assert_has, until};

const PULL: u64 = 2;

fn workflow<'a>(name: &'a str, result: CheckResult, jobs: &'a [(&'a str, CheckResult)]) -> NewWorkflowRun<'a> {
    NewWorkflowRun { name, result, jobs, is_in_merge_queue: false }
}

/// A session in review, whose daemon has been started again after these runs.
fn after(runs: &[NewWorkflowRun], world: &mut World) {
    assert_eq!(waiting_for_review(world), PULL);
    world.await_run_end(1);
    world.stop(&[]);
    runs.iter().for_each(|run| world.forge.run_workflow(REPO, PULL, *run));
    world.start();
}

#[test]
fn each_way_in_which_a_workflow_fails_is_repaired() {
    let in_queue = NewWorkflowRun { is_in_merge_queue: true, ..workflow("CI", Failure, &[("slow", Failure)]) };
    for (runs, evidence) in [
        (
            vec![workflow("Linux", Failure, &[("test", Failure)]), workflow("Mac", Success, &[("test", Skipped)])],
            "log of test in Linux",
        ),
        (vec![workflow("CI", Cancelled, &[("test", TimedOut)])], "maximum execution time"),
        (vec![workflow("CI", StartupFailure, &[])], "could not start"),
        (vec![workflow("CI", Success, &[("test", Success)]), in_queue], "log of slow in CI"),
    ] {
        let mut world = World::new();
        after(&runs, &mut world);
        assert_has(world.next_run().prompt(), evidence);
    }
}

#[test]
fn a_job_that_may_fail_a_cancelled_one_and_a_replaced_run_are_not_repaired() {
    let mut world = World::new();
    let runs = [
        workflow("Nightly", Success, &[("unstable", Failure)]),
        workflow("Docs", Cancelled, &[("build", Cancelled)]),
        workflow("CI", Failure, &[("old name", Failure)]),
        workflow("CI", Success, &[("test", Success)]),
    ];
    after(&runs, &mut world);
    world.assert_nothing_wakes(PULL);
}

#[test]
fn a_token_that_cannot_read_check_runs_uses_the_workflows_and_doctor_names_the_rest() {
    let mut world = World::new();
    world.forge.fail(On::api().containing("/check-runs"), Fault::Status(403));
    after(&[workflow("CI", Failure, &[("test", Failure)])], &mut world);
    assert_has(world.next_run().prompt(), "log of test in CI");
    assert_eq!(world.status()["troubles"], json!([]));
    assert_has(&world.typed("doctor").stdout, "check runs, which no fine-grained token can read");
}

#[test]
fn a_reply_that_its_thread_refuses_is_posted_in_the_conversation() {
    let mut world = World::new();
    waiting_for_review(&mut world);
    let inline = InlineComment { path: "fix.txt", line: 1, body: "Why?" };
    world.forge.review(REPO, PULL, "maintainer", ReviewState::Commented, "", &[inline]);
    let thread = world.forge.inline_comments(REPO, PULL)[0].0.to_string();
    world.forge.review(REPO, PULL, "operator", ReviewState::Pending, "A draft.", &[]);
    world.next_run().signal(&["reply", "--thread", &thread, "--message", "Because."]).ok();
    until("the reply", || world.forge.comments(REPO, PULL).pop().filter(|reply| reply.body.starts_with("Because.")));
}
