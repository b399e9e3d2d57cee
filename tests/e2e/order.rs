//! Which queued session starts next.

use copilotd_testkit::github::{Fault, NewIssue, On, Permission};
use serde_json::json;

use crate::support::{REPO, Run, World, assert_has};

fn explain(world: &World, issue: u64) -> String {
    world.await_status(issue, "Pending");
    world.typed(&format!("explain {REPO}#{issue}")).ok()
}

fn offer(mut run: Run) {
    run.commit("fix.txt", "fixed");
    run.create_pull(&[]);
}

#[test]
fn a_higher_priority_goes_first_and_then_the_older() {
    let mut world = World::new();
    world.configure(|config| config["maxInstances"] = json!(1));
    for (name, priority) in [("urgent", 5), ("chore", -1)] {
        world
            .typed(&format!("rules add {name} --repo {REPO} --label {name} --agent puppet --priority {priority}"))
            .ok();
    }
    for label in ["chore", "copilotd", "urgent", "copilotd", "urgent"] {
        world.forge.open_issue(REPO, NewIssue { labels: &[label], ..NewIssue::default() });
    }
    world.start();
    for issue in [3, 5, 2, 4, 1] {
        let mut run = world.next_run();
        assert_eq!(run.key(), format!("{REPO}#{issue}"));
        if issue == 3 {
            assert_has(&explain(&world, 1), "with 3 ahead of it");
        }
        run.ask("Which one?");
    }
    world.typed("rules update urgent --priority 1001").fails_with(&["from -1000 to 1000"]);
}

#[test]
fn a_full_repository_lets_the_others_pass() {
    let mut world = World::new();
    world.forge.create_repo("acme/docs");
    ["operator", "maintainer"]
        .iter()
        .for_each(|login| world.forge.set_permission("acme/docs", login, Permission::Write));
    world.configure(|config| {
        config["maxInstancesPerRepo"] = json!(1);
        config["rules"]["Default"]["repos"] = json!([REPO, "acme/docs"]);
    });
    let mut first = world.first_run();
    assert_has(&explain(&world, world.open_issue()), "`maxInstancesPerRepo` is 1");
    world.forge.open_issue("acme/docs", NewIssue { labels: &["copilotd"], ..NewIssue::default() });
    let other = world.next_run();
    assert_eq!(other.key(), "acme/docs#1");
    world.assert_nothing_starts();
    first.ask("Which one?");
    drop(first);
    assert_eq!(world.next_run().key(), "acme/app#2");
}

#[test]
fn no_issue_is_begun_while_enough_await_review_but_those_are_still_answered() {
    for setting in ["maxAwaitingReview", "rules.Default.maxAwaitingReview"] {
        let mut world = World::new();
        world.typed(&format!("config --set {setting}=1")).ok();
        let run = world.first_run();
        assert_has(&explain(&world, world.open_issue()), "`maxAwaitingReview` is 1");
        assert_has(world.info(2)["detail"].as_str().unwrap(), "`maxAwaitingReview` is 1");
        offer(run);
        assert_has(&world.typed("status").ok(), "`maxAwaitingReview` is 1");
        world.kill_daemon();
        world.start();
        world.assert_nothing_starts();

        world.forge.comment(REPO, 3, "maintainer", "One more thing.");
        let mut run = world.next_run();
        assert_eq!(run.key(), "acme/app#1");
        run.signal(&["pr"]).ok();
        drop(run);
        world.assert_nothing_starts();
        world.forge.merge(REPO, 3);
        assert_eq!(world.next_run().key(), "acme/app#2");
    }
}

#[test]
fn a_blocked_issue_waits_until_its_blockers_are_closed_or_unlinked_and_an_outage_unblocks_nothing() {
    let mut world = World::new();
    let [blocked, unlinked] = [(); 2].map(|()| world.open_issue());
    let [first, second, third] = [(); 3].map(|()| world.forge.open_issue(REPO, NewIssue::default()));
    world.forge.set_blockers(REPO, blocked, &[first, second]);
    world.forge.set_blockers(REPO, unlinked, &[third]);
    world.start();
    world.await_event(blocked, "blocked by acme/app#3, acme/app#4");
    world.forge.close(REPO, first);
    world.await_info(blocked, "one blocker", |info| info["blockers"] == json!(["acme/app#4"]));
    assert_has(&world.typed("status").ok(), "It is blocked by acme/app#4.");

    world.forge.fail(On::api().containing("/blocked_by"), Fault::Status(502));
    world.await_trouble("502");
    world.assert_nothing_starts();
    world.forge.clear_faults();
    world.forge.close(REPO, second);
    let run = world.next_run();
    assert_eq!(run.key(), "acme/app#1");
    world.forge.set_blockers(REPO, unlinked, &[]);
    assert_eq!(world.next_run().key(), "acme/app#2");
}

#[test]
fn blockers_stop_nothing_on_a_server_without_them_or_under_a_rule_that_ignores_them() {
    let mut world = World::new();
    world.forge.fail(On::api().containing("/issues/1/dependencies"), Fault::Status(404));
    let _first = world.first_run();
    world.stop(&["--keep-runs"]);
    world.forge.set_blockers(REPO, world.open_issue(), &[1]);
    world.start();
    world.await_event(2, "blocked by");
    world.typed("config --set rules.Default.ignoreBlockers=true").ok();
    world.next_run();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_blocked_issue_waits_and_then_gets_its_status_comment() {
    let (mut world, repo) = crate::gitea::world_with("rules", json!({ "enableStatusComment": true }));
    let [blocked, blocker] = ["Blocked", "Blocker"].map(|title| repo.open_issue("maintainer", title));
    let (owner, name) = repo.name.split_once('/').unwrap();
    repo.call("maintainer", "POST /issues/1/dependencies", json!({ "owner": owner, "repo": name, "index": blocker }));
    repo.label(blocked);
    world.start();
    world.await_event(format!("{}#1", repo.name), &format!("blocked by {}#2", repo.name));
    world.assert_nothing_starts();
    repo.call("maintainer", "PATCH /issues/2", json!({ "state": "closed" }));
    let says = |text: &str| {
        crate::support::until(text, || {
            matches!(&repo.get("/issues/1/comments").as_array()?[..], [only] if only["body"].as_str()?.contains(text))
                .then_some(())
        })
    };
    let run = world.next_run();
    says("working");
    offer(run);
    says("waiting for a review");
}
