//! A request in a comment is a task.

use copilotd_testkit::github::{Fault, NewPull, On};
use serde_json::json;

use super::team::{Forge, Team, await_later_second};
use crate::support::{REPO, assert_has, until};

on_both!(
    a_question_on_any_issue_is_answered_without_a_change_and_the_next_one_starts_the_session_again,
    an_inline_request_on_a_colleagues_pull_request_adds_a_commit_and_their_later_talk_wakes_nobody,
    a_request_approves_an_outsiders_text_only_as_it_then_was,
    a_mention_counts_once_the_account_is_known_to_be_a_bots,
    with_wake_on_commands_thanks_cost_no_run
);

fn a_question_on_any_issue_is_answered_without_a_change_and_the_next_one_starts_the_session_again(forge: Forge) {
    let mut team = Team::new(forge, json!({}));
    let issue = team.open_issue("maintainer");
    team.world.start();
    let comment = team.say(issue, "/copilotd why does it hang?");
    let mut run = team.world.next_run();
    assert_has(
        run.prompt(),
        "This is addressed to you. maintainer commented on the task:\n```text\n/copilotd why does",
    );
    run.signal(&["reply", "--message", "It has no time limit."]).ok();
    run.signal(&["complete"]).ok();
    drop(run);
    team.await_post(issue, "It has no time limit.");
    team.world.await_end(team.key(issue));
    until("a reaction", || ["eyes", "+1"].iter().any(|emoji| team.has_reaction(comment, emoji)).then_some(()));

    team.say(issue, "Thanks.");
    team.assert_nothing_starts();
    team.say(issue, "/copilotd then add one");
    let mut run = team.world.next_run();
    assert_has(run.prompt(), "then add one");
    run.commit("fix.txt", "limit");
    run.create_pull(&[]);
    drop(run);
    team.merge(team.world.await_status(team.key(issue), "WaitingForReview")["pullRequest"].as_u64().unwrap());
    assert_eq!(team.world.await_end(team.key(issue))["runCount"], 2);
}

fn an_inline_request_on_a_colleagues_pull_request_adds_a_commit_and_their_later_talk_wakes_nobody(forge: Forge) {
    let mut team = Team::new(forge, json!({}));
    let pull = team.open_pull();
    team.world.start();
    team.assert_nothing_starts();
    await_later_second();
    team.say_inline(pull, "topic", "/copilotd say second here");
    let mut run = team.world.next_run();
    ["topic, line 1", "say second here", "someone else's branch"]
        .iter()
        .for_each(|part| assert_has(run.prompt(), part));
    run.commit("topic", "second\n");
    run.git(&["push"]);
    assert_eq!(team.topic_head(), run.git(&["rev-parse", "HEAD"]));
    run.signal(&["pr"]).ok();
    drop(run);
    team.say(pull, "Looks good to me.");
    team.world.await_event(team.key(pull), "feedback from maintainer");
    team.assert_nothing_starts();
    team.say(pull, "/copilotd and third");
    assert_has(team.world.next_run().prompt(), "and third");
}

fn a_request_approves_an_outsiders_text_only_as_it_then_was(forge: Forge) {
    let mut team = Team::new(forge, json!({}));
    let (plain, edited) = (team.open_issue("reporter"), team.open_issue("reporter"));
    await_later_second();
    [plain, edited].into_iter().for_each(|issue| _ = team.say(issue, "/copilotd fix this"));
    await_later_second();
    team.edit_body(edited, "reporter", "Planted later");
    team.world.start();
    let run = team.world.next_run();
    assert_eq!((run.key(), &team.world.info(team.key(plain))["approvedBy"]), (&*team.key(plain), &json!("maintainer")));
    assert_has(&team.await_post(edited, "after maintainer"), "`/copilotd approve`");
    team.comment(edited, "reporter", "/copilotd approve");
    team.assert_nothing_starts();
    await_later_second();
    team.say(edited, "/copilotd approve");
    assert_has(team.world.next_run().prompt(), "Planted later");
}

fn a_mention_counts_once_the_account_is_known_to_be_a_bots(forge: Forge) {
    let mut team = Team::new(forge, json!({}));
    let (first, second) = (team.open_issue("maintainer"), team.open_issue("maintainer"));
    team.world.start();
    team.say(first, "What do you think, @operator?");
    team.assert_nothing_starts();
    assert_has(&team.world.typed("doctor").stdout, "a mention of it is no command");
    let source = if matches!(forge, Forge::Gitea) { "forge" } else { "github" };
    team.world.typed(&format!("config --set sources.{source}.botAccount=true")).ok();
    team.say(second, "Can you look at this, @Operator?");
    assert_eq!(team.world.next_run().key(), team.key(second));
}

fn with_wake_on_commands_thanks_cost_no_run(forge: Forge) {
    let mut team = Team::new(forge, json!({ "wakeOn": "commands" }));
    let issue = team.labelled_issue();
    team.world.start();
    team.world.next_run().ask("Which one?");
    team.await_post(issue, "Begin an answer with `/copilotd`");
    team.say(issue, "Thanks, let me think.");
    team.say(issue, "/copilotd status\nJust curious.");
    team.await_post(issue, "**Status:**");
    team.assert_nothing_starts();
    team.say(issue, "/copilotd the new one");
    let mut run = team.world.next_run();
    ["let me think", "the new one"].iter().for_each(|part| assert_has(run.prompt(), part));
    run.commit("fix.txt", "first\n");
    run.create_pull(&[]);
    drop(run);
    let pull = team.world.await_status(team.key(issue), "WaitingForReview")["pullRequest"].as_u64().unwrap();
    await_later_second();
    team.say_inline(pull, "fix.txt", "Say second here.");
    assert_has(team.world.next_run().prompt(), "Say second here.");
}

#[test]
fn a_request_on_a_forks_pull_request_covers_one_head_and_pushes_nowhere() {
    let mut team = Team::new(Forge::GitHub, json!({}));
    team.world.forge.commit_file(REPO, "topic", "topic", "first\n");
    let pull = team.world.forge.open_pull(REPO, NewPull { author: "stranger", head: "topic", ..NewPull::default() });
    team.world.forge.move_head_to_fork(REPO, pull, "stranger/app");
    await_later_second();
    team.say(pull, "/copilotd review this");
    await_later_second();
    team.world.forge.push_to_fork(REPO, pull, "topic", "planted\n");
    team.world.start();
    team.await_post(pull, "I will not start on this yet");
    await_later_second();
    team.say(pull, "/copilotd review it as it is now");
    let mut run = team.world.next_run();
    run.commit("fix.txt", "mine");
    assert_ne!(run.run("git", &["push", "origin", "HEAD:refs/heads/topic"], "").code, Some(0));
    assert_eq!(team.world.forge.branch_sha(REPO, "topic"), None);
}

#[test]
fn a_rule_with_no_condition_takes_only_requests_and_a_label_later_makes_it_an_ordinary_session() {
    let mut team = Team::new(Forge::GitHub, json!({ "labels": [] }));
    team.world.typed("rules add Labelled --repo acme/app --label copilotd --agent puppet").ok();
    let issue = team.open_issue("maintainer");
    team.world.start();
    team.assert_nothing_starts();
    team.say(issue, "/copilotd is this hard?");
    team.world.next_run().signal(&["complete"]).ok();
    team.world.await_end(issue);
    team.world.forge.label(REPO, issue, "copilotd");
    let _run = team.world.next_run();
    assert_eq!(team.world.info(issue)["rule"], "Labelled");
}

#[test]
fn a_request_counts_though_its_issue_was_hidden_when_it_was_first_searched() {
    let mut team = Team::new(Forge::GitHub, json!({}));
    let issue = team.open_issue("maintainer");
    team.world.start();
    team.assert_nothing_starts();
    await_later_second();
    team.world.forge.fail(On::api().containing(&format!("GET /issues/{issue}/comments")).times(2), Fault::Status(404));
    team.say(issue, "/copilotd why does it hang?");
    assert_has(team.world.next_run().prompt(), "why does it hang?");
}

#[test]
fn an_issue_that_stays_hidden_is_given_up_and_holds_up_no_other_search() {
    let team = Team::new(Forge::GitHub, json!({}));
    let [hidden, shown] = [(); 2].map(|()| team.open_issue("maintainer"));
    team.world.typed("pause").ok();
    team.world.typed("run --once").ok();
    await_later_second();
    let search = format!("GET /issues/{hidden}/comments");
    team.world.forge.fail(On::api().containing(&search), Fault::Status(404));
    let count = |team: &Team| team.world.forge.requests().iter().filter(|request| request.contains(&search)).count();
    let before = count(&team);
    team.say(hidden, "/copilotd why does it hang?");
    team.say(shown, "/copilotd why does it hang?");
    team.world.typed("run --once").ok();
    assert_eq!(count(&team) - before, 3);
    assert_eq!(team.world.info(team.key(shown))["status"], "Pending");
}
