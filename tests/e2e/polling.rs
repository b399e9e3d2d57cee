//! What polling costs on GitHub, and what `status` says about it. `tests/simulation/pacing.rs` has its timing.

use std::fs;
use std::time::{Duration, SystemTime};

use copilotd_testkit::github::{CheckResult, Fault, LoggedRequest, NewIssue, On, Service};
use serde_json::json;

use crate::support::{REPO, World, assert_has, until};

fn offer_pull(world: &mut World) -> u64 {
    let mut run = world.first_run();
    let pull = world.open_pull(&mut run, "");
    run.signal(&["pr", &pull.to_string()]).ok();
    pull
}

fn rest_requests(world: &World) -> Vec<LoggedRequest> {
    world.forge.requests().into_iter().filter(|request| request.service == Service::Rest).collect()
}

fn await_request(world: &World, part: &str) {
    let count =
        || world.forge.requests().iter().filter(|request| request.contains(part) && request.status.is_some()).count();
    let earlier = count();
    until(part, || (count() > earlier).then_some(()));
}

fn await_free_probes(world: &World) {
    until("twenty free requests in a row, from both probes", || {
        let latest: Vec<_> = rest_requests(world).into_iter().rev().skip(1).take(20).collect();
        let are_free = latest.iter().all(|request| !request.billed && request.status == Some(304));
        (are_free && latest.iter().any(|request| request.contains("/pulls?"))).then_some(())
    });
}

#[test]
fn idle_probes_are_free() {
    let mut world = World::new();
    offer_pull(&mut world);
    await_free_probes(&world);
}

#[test]
fn a_restart_is_free_too_and_damage_to_the_kept_responses_loses_nothing() {
    let mut world = World::new();
    let issue = world.forge.open_issue(REPO, NewIssue::default());
    world.forge.backdate(REPO, issue, Duration::from_secs(3600));
    world.start_with(&["run"]);
    until("the first poll", || world.status()["sources"][0]["polledAt"].as_str().map(drop));
    world.stop(&[]);
    let earlier = rest_requests(&world).len();
    world.start_with(&["run"]);
    world.await_polls(1);
    world.stop(&[]);
    let lists = rest_requests(&world).split_off(earlier).into_iter().filter(|request| request.contains("/issues"));
    for request in lists {
        assert!(request.contains("sort=updated") && !request.billed, "{request:?}");
    }

    for file in fs::read_dir(world.home().join("responses")).unwrap() {
        fs::write(file.unwrap().path(), b"{\xff").unwrap();
    }
    world.forge.label(REPO, issue, "copilotd");
    world.start_with(&["run"]);
    assert_eq!(world.next_run().key(), "acme/app#1");
}

#[test]
fn a_change_that_no_list_shows_is_found_by_the_status_check() {
    let mut world = World::new();
    let pull = offer_pull(&mut world);
    let path = format!("/pulls/{pull}");
    let reads = |world: &World| rest_requests(world).iter().filter(|request| request.path.ends_with(&path)).count();
    // By then the reads that follow the pull request's opening are over.
    (0..6).for_each(|_| await_request(&world, "graphql Watch"));
    let earlier = reads(&world);
    (0..2).for_each(|_| await_request(&world, "graphql Watch"));
    assert_eq!(reads(&world), earlier);
    world.forge.report_build(REPO, pull, CheckResult::Failure);
    until("a read of the pull request", || (reads(&world) > earlier).then_some(()));
}

#[test]
fn a_spent_graphql_quota_holds_up_no_feedback() {
    let mut world = World::new();
    let pull = offer_pull(&mut world);
    world.forge.fail(On::api(), Fault::GraphqlRateLimit { reset: SystemTime::now() + Duration::from_secs(3600) });
    await_request(&world, "graphql Watch");
    world.forge.comment(REPO, pull, "maintainer", "One more thing.");
    assert_has(world.next_run().prompt(), "One more thing.");
}

#[test]
fn many_repositories_are_swept_and_fed_and_only_the_changed_one_is_read() {
    let mut world = World::new();
    let others: Vec<String> = (1..30).map(|number| format!("acme/other-{number}")).collect();
    for repo in &others {
        world.forge.create_repo_from(repo, REPO);
    }
    world.configure(|config| config["rules"]["Default"]["repos"] = json!([&others[..], &[REPO.into()]].concat()));
    // That lists them all at once, which the cap would spread over a minute.
    world.cli(&["run", "--once"]).ok();
    world.start_with(&["run"]);
    await_request(&world, "graphql Sweep");
    await_request(&world, "/orgs/acme/issues");
    world.open_issue();
    assert_eq!(world.next_run().key(), "acme/app#1");
    assert_has(&world.cli(&["status"]).ok(), "30 repositories on github, the stalest polled");
    assert!(world.forge.requests().iter().all(|request| request.status != Some(501)));
}

#[test]
fn status_shows_the_quota_and_the_freshness_and_asks_nothing() {
    let mut world = World::new();
    world.configure(|config| config["sources"] = json!({ "github": { "requestsPerMinute": 60 } }));
    world.forge.set_remaining("operator", Service::Rest, 900);
    world.start_with(&["run"]);
    let source =
        until("a poll", || Some(world.status()["sources"][0].clone()).filter(|one| one["polledAt"].is_string()));
    assert_eq!(
        [&source["name"], &source["repositories"], &source["requestsPerMinute"]],
        [&json!("github"), &json!(1), &json!(60)]
    );
    let quota = &source["quotas"][0];
    assert_eq!([&quota["pool"], &quota["limit"], &quota["inReserve"]], [&json!("core"), &json!(5000), &json!(true)]);
    assert!((890..900).contains(&quota["remaining"].as_u64().unwrap()), "{quota}");
    assert_has(&world.cli(&["status"]).ok(), "in the last minute, of at most 60");

    world.stop(&[]);
    let earlier = world.forge.requests().len();
    let shown = world.cli(&["status"]).ok();
    for part in ["github:acme/app, polled", "of 5000 left", "polling is slowed"] {
        assert_has(&shown, part);
    }
    assert_eq!(world.forge.requests().len(), earlier);
}

#[test]
fn a_warm_start_with_a_refused_token_still_fails_and_leaves_the_runs() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.stop(&["--keep-runs"]);
    world.forge.replace_token("operator");
    world.cli(&["run"]).fails_with(&["refused the token"]);
    assert_has(&run.git(&["branch", "--show-current"]), "issue-1");
}

#[test]
fn editing_a_source_does_not_renew_its_cap_and_status_says_when_that_holds_polling_up() {
    let mut world = World::new();
    world.configure(|config| config["sources"] = json!({ "github": { "requestsPerMinute": 30 } }));
    world.open_issue();
    world.start_with(&["run"]);
    let _run = world.next_run();
    // Each new token builds the source anew, and has the session read again.
    until("the cap to fill", || {
        world.typed(&format!("config --set sources.github.token={}", world.forge.replace_token("operator"))).ok();
        world.cli(&["status"]).ok().contains("polling waits for room").then_some(())
    });
    let times: Vec<_> = rest_requests(&world).iter().map(|request| request.time).collect();
    let spans = times.windows(31).map(|sent| sent[30].duration_since(sent[0]).unwrap_or_default());
    assert!(spans.min().is_none_or(|span| span > Duration::from_secs(60)), "{} requests", times.len());
}
