//! One reaction shows how a session stands.

use copilotd_testkit::github::{Fault, InlineComment, On, ReviewState};
use serde_json::json;

use crate::support::{REPO, World};

#[test]
fn it_follows_the_session_and_the_comment_that_woke_it() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.await_reactions(&["rocket on issues/1"]);
    run.ask("Which one?");
    drop(run);
    world.await_reactions(&["eyes on issues/1"]);

    let answer = world.forge.comment(REPO, 1, "maintainer", "That one.");
    let mut run = world.next_run();
    world.await_reactions(&[&format!("rocket on issues/comments/{answer}")]);
    let pull = world.open_pull(&mut run, "");
    run.signal(&["pr"]).ok();
    drop(run);
    world.await_reactions(&["eyes on issues/1"]);

    let inline = InlineComment { path: "fix.txt", line: 1, body: "Why?" };
    world.forge.review(REPO, pull, "maintainer", ReviewState::ChangesRequested, "No.", &[inline]);
    let mut run = world.next_run();
    world.await_reactions(&[&format!("rocket on pulls/comments/{}", world.forge.inline_comments(REPO, pull)[0].0)]);
    run.signal(&["pr"]).ok();
    drop(run);
    world.forge.merge(REPO, pull);
    world.await_reactions(&["+1 on issues/1"]);
}

#[test]
fn a_failure_gets_a_thumb_down_and_an_unmatched_session_none() {
    let mut world = World::new();
    world.forge.fail(On::api().containing("POST /reactions").times(1), Fault::LostResponse);
    drop(world.first_run());
    (0..3).for_each(|_| drop(world.next_run()));
    world.await_reactions(&["-1 on issues/1"]);

    world.typed("session reset acme/app#1").ok();
    let run = world.next_run();
    world.await_reactions(&["rocket on issues/1"]);
    world.forge.unlabel(REPO, 1, "copilotd");
    run.await_death();
    world.await_reactions(&[]);
}

#[test]
fn a_rule_can_overrule_the_global_switch_and_a_refused_reaction_stops_nothing() {
    let mut world = World::new();
    world.configure(|config| config["enableReactions"] = json!(false));
    let mut run = world.first_run();
    world.await_polls(8);
    assert!(world.forge.requests().iter().all(|request| !request.contains("/reactions")));
    world.configure(|config| config["rules"]["Default"]["enableReactions"] = json!(true));
    world.await_reactions(&["rocket on issues/1"]);

    world.forge.fail(On::api().containing("/reactions"), Fault::Status(403));
    run.ask("Which one?");
    drop(run);
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.next_run();
}
