//! Budgets, `usage`, `pause` and `resume`.

use copilotd_testkit::github::NewIssue;
use serde_json::{Value, json};

use crate::support::{REPO, Run, World, assert_has, until};

fn ask_having_used(mut run: Run, usage: Value) {
    let file = run.given.env["COPILOTD_USAGE_FILE"].clone();
    run.write(&file, &usage.to_string());
    run.ask("Which one?");
}

fn notices(world: &World, issue: u64) -> usize {
    world.posted(issue).iter().filter(|comment| comment.contains("My budget")).count()
}

#[test]
fn a_spent_budget_stops_new_runs_across_twenty_polls_and_a_restart_and_says_so_once() {
    for (scope, measure, limit) in
        [("perDay", "runs", 1), ("perSession", "tokens", 500), ("perDay", "premiumRequests", 2)]
    {
        let mut world = World::new();
        world.typed(&format!("config --set budget.{scope}.{measure}={limit}")).ok();
        ask_having_used(world.first_run(), json!({ "tokens": 500, "premiumRequests": 2.5 }));
        world.forge.comment(REPO, 1, "maintainer", "That one.");
        world.await_event(1, "not started: the budget");
        world.await_polls(20);
        world.kill_daemon();
        world.start();
        world.forge.comment(REPO, 1, "maintainer", "Hello?");
        world.await_polls(20);
        world.assert_nothing_starts();
        assert_eq!((notices(&world, 1), &world.info(1)["runCount"]), (1, &json!(1)));
        for command in ["status", "explain acme/app#1", "run --dry-run"] {
            assert_has(&world.typed(command).ok(), &format!("`budget.{scope}.{measure}` is {limit}"));
        }

        world.typed(&format!("config --set budget.{scope}.{measure}=1000")).ok();
        let run = world.next_run();
        assert!(run.prompt().contains("That one.") && run.prompt().contains("Hello?"));
    }
}

#[test]
fn a_days_runs_are_not_overdrawn_by_sessions_that_start_together_and_the_next_day_refills_them() {
    let mut world = World::new();
    world.configure(|config| config["budget"] = json!({ "perDay": { "runs": 2 } }));
    (0..6).for_each(|_| assert!(world.open_issue() > 0));
    world.start();
    (0..2).for_each(|_| drop(world.next_run().ask("Which one?")));
    world.await_event(3, "not started: the budget");
    world.assert_nothing_starts();
    assert_eq!([3, 4, 5, 6].map(|issue| notices(&world, issue)), [1, 0, 0, 0]);

    world.stop(&[]);
    world.sql("UPDATE spending SET day = day - 1");
    world.start();
    let _runs = [world.next_run(), world.next_run()];
    world.await_event(5, "not started: the budget");
    world.assert_nothing_starts();
    assert_eq!(notices(&world, 5), 1);
}

#[test]
fn a_run_is_stopped_when_its_minutes_are_spent_and_a_reset_refills_a_sessions_budget() {
    let mut world = World::new();
    world.typed("config --set rules.Default.budget.perSession.minutes=0.02").ok();
    assert_has(&world.typed("rules list").ok(), "budget.perSession.minutes");
    world.first_run().await_death();
    assert_eq!(world.await_event(1, "not started: the budget of minutes")["retryCount"], 0);
    world.assert_nothing_starts();
    world.typed("session reset acme/app#1").ok();
    world.next_run();
}

#[test]
fn usage_is_reported_by_rule_repository_and_day_and_a_rules_budget_stops_no_other_rule() {
    let mut world = World::new();
    assert_has(&world.typed("usage").ok(), "There has been no run");
    world.forge.create_repo("acme/docs");
    world.forge.set_permission("acme/docs", "maintainer", copilotd_testkit::github::Permission::Write);
    world.forge.set_permission("acme/docs", "operator", copilotd_testkit::github::Permission::Write);
    world.configure(|config| {
        config["rules"]["Default"]["budget"] = json!({ "perDay": { "tokens": 100 } });
        config["rules"]["Docs"] = json!({ "agent": "puppet", "repos": ["acme/docs"] });
    });
    ask_having_used(world.first_run(), json!({ "tokens": 100, "premiumRequests": 0.33 }));
    world.await_info(1, "its usage", |info| info["spent"]["tokens"] == 100);
    world.open_issue();
    world.forge.open_issue("acme/docs", NewIssue::default());
    let run = world.next_run();
    assert_eq!(run.key(), "acme/docs#1");
    ask_having_used(run, json!({ "tokens": 7 }));

    let usage =
        until("both", || Some(world.typed("usage --json").json()).filter(|usage| usage["total"]["tokens"] == 107));
    let rows = |list: &str, name: &str| -> Value {
        usage[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row[name], row["runs"], row["tokens"], row["premiumRequests"]]))
            .collect()
    };
    assert_eq!(rows("byRule", "rule"), json!([["Default", 1, 100, 0.33], ["Docs", 1, 7, 0.0]]));
    assert_eq!(rows("byRepo", "repo"), json!([["acme/app", 1, 100, 0.33], ["acme/docs", 1, 7, 0.0]]));
    assert_eq!(usage["byDay"][0]["day"].as_str().unwrap().len(), 10);
    assert_has(&world.typed("usage").ok(), "Default    tokens: 100 of 100, spent");
    world.stop(&[]);
    world.sql("UPDATE spending SET day = day - 2 WHERE rule = 'Docs'");
    assert_eq!(world.typed("usage --days 2 --json").json()["total"]["tokens"], 100);
}

#[test]
fn copilots_totals_are_counted_once_however_often_it_is_resumed() {
    let mut world = World::new();
    world.fake_copilot("1.0.102");
    let mut run = world.first_run();
    for (round, total) in [100, 250].into_iter().enumerate() {
        let model = json!({ "usage": { "inputTokens": total - 10, "outputTokens": 10, "cacheReadTokens": 50 } });
        let keeping = format!("mkdir -p ~/.copilot/session-state/{}", run.option("--session-id").unwrap());
        run.run("sh", &["-c", &keeping], "").ok();
        let file = run.option("--usage-output-file").unwrap().to_owned();
        run.write(
            &file,
            &json!({ "totalPremiumRequestCost": round + 1, "modelMetrics": { "one": model } }).to_string(),
        );
        run.ask("Which one?");
        drop(run);
        world.await_info(1, "its usage", |info| {
            info["spent"]["tokens"] == total && info["spent"]["premiumRequests"] == round as f64 + 1.0
        });
        world.forge.comment(REPO, 1, "maintainer", "That one.");
        run = world.next_run();
    }
}

#[test]
fn a_pause_outlasts_a_restart_and_holds_back_only_new_runs() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.run("copilotd", &["pause"], "").fails_with(&["an agent may not"]);
    assert_has(&world.typed("pause").ok(), "No new run starts");
    world.open_issue();
    run.ask("Which one?");
    drop(run);
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.await_status(1, "Pending");
    world.stop(&[]);
    assert_has(&world.typed("pause").ok(), "already paused");
    world.start();
    world.assert_nothing_starts();
    assert_has(&world.typed("status").ok(), "until `copilotd resume`");
    assert_has(&world.typed("explain acme/app#2").ok(), "New runs are paused");

    world.typed("resume").ok();
    let _runs = [world.next_run(), world.next_run()];
    assert_eq!(world.status()["pausedSince"], Value::Null);
}

#[test]
fn a_misspelled_limit_is_an_error() {
    let mut world = World::new();
    world.configure(|config| config["budget"] = json!({ "perDay": { "token": 5 } }));
    world.typed("run").fails_with(&["`token` is not a known key", "tokens"]);
}

#[test]
fn a_run_that_a_reset_ends_counts_for_the_day_and_not_for_the_session() {
    let mut world = World::new();
    world.typed("config --set budget.perSession.tokens=1000").ok();
    let mut run = world.first_run();
    run.write(&run.given.env["COPILOTD_USAGE_FILE"].clone(), r#"{ "tokens": 1500 }"#);
    world.typed("session reset acme/app#1").ok();
    let _next = world.next_run();
    assert_eq!(world.typed("usage --json").json()["total"]["tokens"], 1500);
}

#[test]
fn a_usage_file_that_counts_for_nothing_is_named() {
    let mut world = World::new();
    ask_having_used(world.first_run(), json!({ "tokens": "1200" }));
    until("the warning", || world.log().contains("usage.json does not count").then_some(()));
    assert_has(&world.typed("session info acme/app#1").ok(), "usage.json does not count");
}
