//! A rule's `schedule`.

use copilotd_testkit::github::{Fault, On};
use copilotd_testkit::postgres::Postgres;
use serde_json::{Value, json};

use super::team::{Forge, Team};
use crate::support::fleet::fleet;
use crate::support::{REPO, World, assert_has, until};

const MISS_TURNS: &str = "UPDATE schedules SET document = json_set(document, '$.turn_at', 0)";

on_both!(
    a_turn_is_skipped_while_the_last_is_live_and_an_issue_with_nothing_to_do_is_closed,
    downtime_is_made_up_by_one_turn
);

fn schedule(cron: &str) -> Value {
    json!({ "schedule": { "cron": cron, "timeZone": "Europe/Berlin", "title": "Update the\npackages\0", "body": "All of them." } })
}

fn a_turn_is_skipped_while_the_last_is_live_and_an_issue_with_nothing_to_do_is_closed(forge: Forge) {
    let mut team = Team::new(forge, schedule("* * * * * *"));
    team.world.start();
    let mut run = team.world.next_run();
    assert!(run.prompt().contains("Update the packages\n\nAll of them.") && !run.prompt().contains("dedupe-key"));
    until("two skipped turns", || (team.world.log().matches("skips a turn").count() >= 2).then_some(()));
    assert_eq!(team.last_issue(), 1);
    run.signal(&["complete"]).ok();
    drop(run);

    let mut run = team.world.next_run();
    assert!(run.key() == team.key(2) && !team.is_open(1));
    run.ask("Which ones?");
    drop(run);
    team.world.await_status(team.key(2), "WaitingForFeedback");
    team.say(2, "/copilotd stop");
    assert_eq!(team.world.next_run().key(), team.key(3));
    assert!(team.is_open(2));
}

fn downtime_is_made_up_by_one_turn(forge: Forge) {
    let mut team = Team::new(forge, schedule("0 0 1 1 *"));
    team.world.start();
    until("the schedule's record", || team.world.sql("SELECT name FROM schedules").pop());
    team.world.kill_daemon();
    assert_eq!(team.last_issue(), 0);
    team.world.sql(MISS_TURNS);
    team.world.start();
    team.world.next_run().signal(&["complete"]).ok();
    until("the issue to be closed", || (!team.is_open(1)).then_some(()));
    team.world.kill_daemon();
    team.world.start();
    team.world.assert_nothing_starts();
    assert_eq!(team.last_issue(), 1);
}

#[test]
fn a_lost_response_opens_no_second_issue() {
    let mut team = Team::new(Forge::GitHub, schedule("* * * * * *"));
    team.world.forge.fail(On::api().containing("POST /issues").times(1), Fault::LostResponse);
    team.world.start();
    let _run = team.world.next_run();
    assert_has(&team.world.log(), "the schedule of `Default` in acme/app: working again");
    assert_eq!(team.last_issue(), 1);
}

#[test]
fn a_rule_that_would_not_take_its_own_issue_opens_none() {
    let mut team = Team::new(Forge::GitHub, schedule("* * * * * *"));
    team.change_rule(json!({ "authors": ["maintainer"] }));
    team.world.start();
    team.world.await_trouble("would not take its own issue");
    assert_eq!(team.last_issue(), 0);
}

#[test]
fn a_schedule_that_cannot_work_is_refused_with_its_line() {
    let world = World::new();
    let set = |key: &str, value: Value| world.cli(&["config", "--set", &format!("rules.Default.{key}={value}")]);
    set("schedule", json!({ "cron": "nightly", "title": "A" }))
        .fails_with(&["`nightly` is no cron pattern", "30 2 * * 1-5"]);
    set("schedule", json!({ "cron": "@daily", "timeZone": "Berlin", "title": "A" })).fails_with(&["Europe/Berlin"]);
    set("schedule", json!({ "cron": "@daily" })).fails_with(&["`title` is missing"]);
    set("schedule", json!({ "cron": "@daily", "title": "A" })).ok();
    world.typed("config --set rules.Default.schedule.timeZone=asia/tokyo").ok();
    assert_has(&world.typed("doctor").stdout, "T15:00:00Z");
    world.typed("rules update Default --milestone v2").fails_with(&["no milestone"]);
    world.typed("rules update Default --delete-label copilotd").fails_with(&["needs `labels`"]);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_fleet_takes_each_turn_once() {
    let server = Postgres::start();
    let mut worlds: [World; 3] =
        fleet(&server, |config| config["rules"]["Default"]["schedule"] = schedule("* * * * * *")["schedule"].clone());
    worlds.iter_mut().for_each(World::start);
    for turn in 1..=3 {
        let mut run = worlds[0].next_run();
        let skips =
            |worlds: &[World]| worlds.iter().map(|world| world.log().matches("skips a turn").count()).sum::<usize>();
        let before = skips(&worlds);
        worlds[turn - 1].stop(&["--keep-runs"]);
        worlds[turn - 1].start();
        until("a skipped turn", || (skips(&worlds) > before + 1).then_some(()));
        assert_eq!(worlds[0].forge.issues(REPO).len(), turn);
        run.signal(&["complete"]).ok();
    }
}
