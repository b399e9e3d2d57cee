//! Not knowing changes nothing, and effects are safe to repeat.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use copilotd_testkit::github::{Fault, NewIssue, NewPull, On, Service};
use serde_json::{Value, json};

use crate::support::{REPO, World, assert_has, until};

#[test]
fn no_kind_of_outage_stops_removes_or_restarts_anything() {
    let mut world = World::new();
    let mut running = world.first_run();
    running.leave_unsaved_work();
    let waiting = world.open_issue();
    world.next_run().ask("Which one?");
    let completed = world.open_issue();
    world.next_run().signal(&["complete"]).ok();
    world.await_end(completed);
    world.await_info(waiting, "its run to end", |info| info["lastRun"]["agentPid"].is_null());
    world.posted(waiting);
    let sessions = |world: &World| -> Vec<Value> {
        let all = world.status()["sessions"].as_array().unwrap().clone();
        all.iter().map(|one| json!([one["status"], one["runCount"], one["retryCount"], one["worktree"]])).collect()
    };
    let before = sessions(&world);

    for (round, (fault, named)) in [
        (Fault::Status(502), "GitHub answered 502"),
        (Fault::Status(401), "refused the token"),
        (Fault::Status(403), "GitHub answered 403"),
        (Fault::Status(404), "GitHub answered 404"),
        (Fault::HalfBody, "could not be read"),
        (Fault::Hang, "timed out"),
    ]
    .into_iter()
    .enumerate()
    {
        world.forge.fail(On::api(), fault);
        // A reload makes the daemon read every live session directly, which is the only way that one can end.
        world.configure(|config| config["maxRedispatches"] = json!(20 + round));
        for about in ["polling github:acme/app", "reading acme/app#1", "reading acme/app#2"] {
            until(&format!("{about}: {named}"), || {
                let troubles = world.status()["troubles"].as_array().unwrap().clone();
                troubles.into_iter().find(|one| one["about"] == about && one["message"].to_string().contains(named))
            });
        }
        assert_has(&world.cli(&["status"]).ok(), named);
        assert_eq!(sessions(&world), before);
        world.forge.clear_faults();
        world.await_no_trouble();
    }

    world.assert_nothing_starts();
    assert_eq!(sessions(&world), before);
    running.assert_unsaved_work_is_in_place();
    assert!(world.worktree(waiting).exists());
}

#[test]
fn the_daemon_starts_during_an_outage_that_hides_a_known_repository() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.kill_daemon();
    world.forge.fail(On::api().containing("/repos/"), Fault::Status(404));
    world.start();
    world.await_trouble("reading acme/app#1");
    assert_has(&run.ask("Still there?"), "now waits");
    world.forge.clear_faults();
    assert_eq!(world.posted(1).len(), 1);
}

#[test]
fn rows_that_shift_between_pages_are_all_queued_once_and_end_nothing() {
    let mut world = World::new();
    world.configure(|config| config["maxInstances"] = json!(1));
    let mut oldest = world.first_run();
    world.stop(&["--keep-runs"]);
    world.sql("DELETE FROM positions");
    let unrelated = world.forge.open_issue(REPO, NewIssue::default());
    for _ in 1..250 {
        world.open_issue();
    }
    world.forge.set_offset_paging(true);
    // Closing a row of page 1 moves the first row of page 2 onto the page that has already been read.
    world.forge.before(On::api().containing("sort=created page=2"), move |forge| forge.close(REPO, unrelated));
    // The probe could also find the hidden row, so it is kept from seeing past its first page.
    world.forge.fail(On::api().containing("sort=updated page=2"), Fault::Status(502));

    world.start();
    let sessions = until("the queue", || world.status()["sessions"].as_array().cloned().filter(|all| all.len() > 1));
    let keys: std::collections::BTreeSet<&str> = sessions.iter().map(|one| one["key"].as_str().unwrap()).collect();
    assert_eq!((sessions.len(), keys.len()), (250, 250));
    assert!(!world.forge.is_open(REPO, unrelated));
    world.forge.clear_faults();
    world.assert_nothing_starts();
    assert_eq!(world.info(1)["status"], "Running");
    assert_eq!(world.status()["sessions"].as_array().unwrap().len(), 250);
    let shown = world.cli(&["status"]).ok();
    assert!(shown.contains("Running") && shown.contains("And 150 more"), "{shown}");

    oldest.ask("Next, please.");
    drop(oldest);
    assert_eq!(world.next_run().key(), "acme/app#3");
}

#[test]
fn a_rate_limit_is_waited_out_and_the_comment_follows() {
    let mut world = World::new();
    let mut run = world.first_run();
    let reset = UNIX_EPOCH + Duration::from_secs(SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 5);
    world.forge.fail(On::api(), Fault::RateLimit { reset });
    world.await_trouble("rate limit is used up until");
    let noticed = SystemTime::now();
    run.ask("Which one?");

    assert_eq!(world.posted(1).len(), 1);
    let early = world.forge.requests().into_iter().filter(|request| (noticed..reset).contains(&request.time));
    assert_eq!(early.filter(|request| request.service != Service::Git).count(), 0);
}

#[test]
fn a_comment_whose_response_is_lost_is_posted_once() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.forge.fail(On::api().containing("POST /comments").times(1), Fault::LostResponse);
    run.ask("Which one?");
    drop(run);
    assert_eq!(world.posted(1).len(), 1);
    assert_has(&world.log(), "commenting on acme/app#1: no answer");
    world.assert_nothing_starts();
}

#[test]
fn a_pull_request_that_ended_before_the_daemon_knew_of_it_is_opened_again_only_for_other_work() {
    for has_other_work in [false, true] {
        let mut world = World::new();
        let mut run = world.first_run();
        run.commit("fix.txt", "first");
        run.git(&["push"]);
        world.kill_daemon();
        let new = NewPull { author: "operator", head: "copilotd/issue-1", ..NewPull::default() };
        world.forge.close(REPO, world.forge.open_pull(REPO, new));
        world.start();
        if has_other_work {
            run.commit("fix.txt", "second");
        }
        run.create_pull(&[]);
        drop(run);
        let status = if has_other_work { "WaitingForReview" } else { "Completed" };
        assert_eq!(world.await_status(1, status)["pullRequest"], 2 + u64::from(has_other_work));
        assert_eq!(world.forge.pull_requests(REPO).len(), 1 + usize::from(has_other_work));
    }
}

#[test]
fn an_open_pull_request_counts_before_one_that_has_ended_though_the_first_lookup_missed_it() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    run.git(&["push"]);
    let new = || NewPull { author: "operator", head: "copilotd/issue-1", ..NewPull::default() };
    world.kill_daemon();
    world.forge.close(REPO, world.forge.open_pull(REPO, new()));
    world.start();
    world.forge.before(On::api().containing("/pulls?state=closed"), move |forge| _ = forge.open_pull(REPO, new()));
    run.create_pull(&[]);
    drop(run);
    assert_eq!(world.await_status(1, "WaitingForReview")["pullRequest"], 3);
}

#[test]
fn a_replaced_token_is_read_again() {
    let mut world = World::new();
    world.write("token", &format!("{}\r\n", world.forge.token("operator")));
    let url = world.forge.url();
    world.configure(|config| config["sources"] = json!({ "github": { "url": url, "token": { "file": "~/token" } } }));
    let mut run = world.first_run();
    let token = world.forge.replace_token("operator");
    run.ask("Which one?");
    world.await_trouble("commenting on acme/app#1");
    world.write("token", &token);
    assert_eq!(world.posted(1).len(), 1);
}

#[test]
fn a_session_follows_a_rename_and_ends_with_a_transfer_or_deletion() {
    let mut world = World::new();
    let mut renamed = world.first_run();
    let (transferred, _run) = (world.open_issue(), world.next_run());
    let (deleted, _run) = (world.open_issue(), world.next_run());
    world.stop(&["--keep-runs"]);
    world.forge.create_repo("acme/other");
    world.forge.transfer_issue(REPO, transferred, "acme/other");
    world.forge.delete_issue(REPO, deleted);
    world.forge.rename_repo(REPO, "acme/renamed");

    world.start();
    assert_has(world.await_end(transferred)["detail"].as_str().unwrap(), "moved to http://github.localhost/acme/other");
    assert_has(world.await_end(deleted)["detail"].as_str().unwrap(), "deleted");
    renamed.ask("Which one?");
    assert_eq!(world.posted(1).len(), 1);
    assert_eq!(world.info(1)["status"], "WaitingForFeedback");
}
