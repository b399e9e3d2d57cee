//! `stop`, `retry`, `status` and the like, and whose count.

use copilotd_testkit::postgres::Postgres;
use serde_json::json;

use super::team::{Forge, Team, await_later_second};
use crate::support::fleet::fleet;
use crate::support::{REPO, World, assert_has, until};

on_both!(
    status_stop_retry_plan_and_approve_each_get_a_reaction_and_their_effect,
    a_stop_written_while_the_daemon_was_down_takes_effect_once,
    quoted_old_and_strangers_commands_and_the_agents_own_do_nothing,
    a_closed_pull_request_takes_a_retry_and_turns_a_request_down
);

fn status_stop_retry_plan_and_approve_each_get_a_reaction_and_their_effect(forge: Forge) {
    let mut team = Team::new(forge, json!({ "onCommand": false }));
    let issue = team.labelled_issue();
    team.world.start();
    let mut run = team.world.next_run();
    run.leave_unsaved_work();
    team.await_reaction(team.say(issue, "/copilotd status"), "+1");
    team.await_post(issue, "**Status:** working");
    await_later_second();
    team.await_reaction(team.say(issue, "/copilotd stop"), "+1");
    let conversation = run.conversation();
    run.await_death();
    assert_eq!(team.world.await_end(team.key(issue))["rescues"].as_array().unwrap().len(), 1);

    team.say(issue, "/copilotd go on");
    team.await_post(issue, "To start me, comment `/copilotd retry`");
    team.await_reaction(team.say(issue, "/copilotd retry"), "+1");
    let mut run = team.world.next_run();
    assert!(run.conversation() != conversation && !run.prompt().contains("/copilotd stop"), "{}", run.prompt());
    run.ask("Which one?");
    drop(run);
    team.await_reaction(team.say(issue, "/copilotd plan"), "+1");
    team.world.next_run().signal(&["plan", "--message", "Add a limit."]).ok();
    team.await_post(issue, "Add a limit.");
    team.await_reaction(team.say(issue, "/copilotd approve"), "+1");
    assert_has(team.world.next_run().prompt(), "Add a limit.");
    assert!(team.posts(issue).iter().all(|post| !post.contains("copilotd session")));
}

fn a_closed_pull_request_takes_a_retry_and_turns_a_request_down(forge: Forge) {
    let mut team = Team::new(forge, json!({}));
    let issue = team.labelled_issue();
    team.world.start();
    let mut run = team.world.next_run();
    run.commit("fix.txt", "first\n");
    run.create_pull(&[]);
    drop(run);
    let pull = team.world.await_status(team.key(issue), "WaitingForReview")["pullRequest"].as_u64().unwrap();
    team.world.stop(&[]);
    team.say(pull, "/copilotd try another way");
    team.close_pull(pull);
    team.world.start();
    team.await_post(pull, "This is closed");
    team.say(pull, "/copilotd retry");
    assert_eq!(team.world.next_run().key(), team.key(issue));
}

#[test]
fn a_request_that_was_stopped_or_deleted_is_not_carried_out_and_a_bare_plan_is_for_the_issue() {
    let mut team = Team::new(Forge::GitHub, json!({}));
    let [stopped, deleted, planned] = [(); 3].map(|()| team.open_issue("maintainer"));
    team.world.start();
    team.say(stopped, "/copilotd drop the tables");
    let run = team.world.next_run();
    team.say(stopped, "/copilotd stop");
    run.await_death();
    team.world.await_end(stopped);
    team.say(stopped, "/copilotd explain the login");
    let run = team.world.next_run();
    assert_eq!(run.prompt().matches("This is addressed to you").count(), 1);
    assert!(!run.prompt().rsplit("## Feedback").next().unwrap().contains("drop the tables"));

    team.world.typed("pause").ok();
    let request = team.say(deleted, "/copilotd do this");
    team.world.await_event(deleted, "feedback from maintainer");
    team.world.forge.delete_comment(REPO, deleted, request);
    team.world.typed("resume").ok();
    team.world.await_event(deleted, "its request was deleted");

    team.say(planned, "/copilotd plan");
    assert_has(team.world.next_run().prompt(), "## The task");
}

#[test]
fn with_the_sandbox_off_the_daemons_account_can_only_stop_a_run() {
    let mut team = Team::new(Forge::GitHub, json!({ "sandbox": { "enabled": false } }));
    let issue = team.labelled_issue();
    team.world.start();
    let run = team.world.next_run();
    team.comment(issue, "operator", "/copilotd retry");
    team.comment(issue, "operator", "/copilotd stop");
    run.await_death();
    team.world.await_event(issue, "stopped by operator");
    assert_eq!(team.count_events(issue, "reset by"), 0);
}

fn a_stop_written_while_the_daemon_was_down_takes_effect_once(forge: Forge) {
    let mut team = Team::new(forge, json!({}));
    let issue = team.labelled_issue();
    team.world.start();
    let run = team.world.next_run();
    team.world.kill_daemon();
    await_later_second();
    let stop = team.say(issue, "/copilotd stop");
    team.world.start();
    run.await_death();
    team.world.await_end(team.key(issue));

    team.world.cli(&["session", "reset", &team.key(issue)]).ok();
    let mut run = team.world.next_run();
    team.world.kill_daemon();
    team.edit_comment(issue, stop, "/copilotd  stop!");
    let remark = team.say(issue, "One more thing.");
    team.world.start();
    team.world.await_event(team.key(issue), "feedback from maintainer");
    team.edit_comment(issue, remark, "/copilotd stop");
    team.say(issue, "/copilotd status");
    team.await_post(issue, "**Status:** working");
    assert_eq!((run.is_dead(), team.count_events(issue, "stopped by")), (false, 1));
}

fn quoted_old_and_strangers_commands_and_the_agents_own_do_nothing(forge: Forge) {
    let mut team = Team::new(forge, json!({ "onCommand": false }));
    let (old, flooded) = (team.open_issue("maintainer"), team.open_issue("stranger"));
    team.say(old, "/copilotd rewrite it all");
    await_later_second();
    team.change_rule(json!({ "onCommand": true }));
    let issue = team.labelled_issue();
    team.world.start();
    team.world.next_run().ask("/copilotd stop");
    team.await_post(issue, "/copilotd stop");
    team.say(old, "Any news?\n\n> /copilotd do it\n\n```\n/copilotd do it\n```");
    let commands =
        ["stop", "retry", "approve", "plan", "status", "help", "do as I say"].map(|it| format!("/copilotd {it}"));
    let flood = [issue, flooded].map(|number| commands.each_ref().map(|text| team.comment(number, "stranger", text)));
    until("the flood to be read", || (team.count_events(issue, "ignored a comment by stranger") == 7).then_some(()));
    team.assert_nothing_starts();
    assert_eq!([old, flooded, issue].map(|number| team.posts(number).len()), [0, 0, 1]);
    assert!(flood.concat().into_iter().all(|id| !team.has_reaction(id, "+1") && !team.has_reaction(id, "eyes")));
    assert_eq!(team.world.info(team.key(issue))["status"], "WaitingForFeedback");
    assert!(team.world.info(team.key(flooded)).is_null() && team.world.info(team.key(old)).is_null());
}

#[test]
fn a_bots_command_does_nothing_even_if_the_bot_is_trusted() {
    let mut team = Team::new(Forge::GitHub, json!({ "trustedBots": ["helper"] }));
    team.world.forge.set_permission(REPO, "helper[bot]", copilotd_testkit::github::Permission::Write);
    let (mut run, other) = (team.world.first_run(), team.open_issue("maintainer"));
    team.comment(1, "helper[bot]", "/copilotd stop");
    team.comment(other, "helper[bot]", "/copilotd do this");
    team.assert_nothing_starts();
    assert!(!run.is_dead() && team.world.info(1)["status"] == "Running");
}

#[test]
fn a_flood_costs_one_look_at_each_stranger_and_watching_costs_nothing_while_nothing_changes() {
    let mut team = Team::new(Forge::GitHub, json!({}));
    let issue = team.open_issue("stranger");
    team.world.start();
    let count = |part: &str| team.world.forge.requests().iter().filter(|request| request.contains(part)).count();
    for round in 1..=10 {
        team.comment(issue, &format!("stranger{round}"), "/copilotd do it");
        until("the search", || (count(&format!("/stranger{round}/permission")) > 0).then_some(()));
    }
    team.world.await_polls(3);
    let searches = count("/issues/1/comments");
    team.world.await_polls(10);
    assert_eq!([count("/permission"), count("/issues/1/comments")], [10, searches]);
}

#[test]
fn a_queued_session_is_stopped_and_one_on_its_pull_request_reaches_the_issues_session() {
    let mut team = Team::new(Forge::GitHub, json!({}));
    team.world.configure(|config| config["maxInstances"] = json!(1));
    let mut run = team.world.first_run();
    let queued = team.labelled_issue();
    team.world.await_status(queued, "Pending");
    await_later_second();
    team.say(queued, "/copilotd stop");
    team.world.await_event(queued, "stopped by maintainer");
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    team.say(3, "/copilotd stop");
    team.world.await_end(1);
    team.say(3, "/copilotd add a test");
    let run = team.world.next_run();
    assert!(run.key() == "acme/app#1" && run.prompt().contains("add a test") && team.world.info(3).is_null());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_fleet_takes_each_command_once() {
    let server = Postgres::start();
    let mut worlds: [World; 3] = fleet(&server, |config| config["rules"]["Default"]["onCommand"] = json!(true));
    let forge = worlds[0].forge.clone();
    let issue = worlds[0].open_issue();
    forge.unlabel(REPO, issue, "copilotd");
    forge.comment(REPO, issue, "maintainer", "/copilotd look at this");
    worlds.iter_mut().for_each(World::start);
    let run = worlds[0].next_run();
    worlds.iter_mut().for_each(World::kill_daemon);
    await_later_second();
    ["status", "stop"]
        .iter()
        .for_each(|word| _ = forge.comment(REPO, issue, "maintainer", &format!("/copilotd {word}")));
    worlds.iter_mut().for_each(World::start);
    run.await_death();
    forge.comment(REPO, issue, "maintainer", "/copilotd retry");
    let mut run = worlds[0].next_run();
    for world in &mut worlds {
        world.kill_daemon();
        world.start();
    }
    forge.comment(REPO, issue, "maintainer", "One more thing.");
    let timeline =
        worlds[1].await_info(issue, "the comment", |info| info["pendingFeedback"] == 1)["timeline"].to_string();
    assert_eq!(
        ["asks for", "stopped by", "reset by"].map(|part| timeline.matches(part).count()),
        [1, 1, 1],
        "{timeline}"
    );
    assert!(!run.is_dead() && worlds[1].posted(issue).len() == 1);
}
