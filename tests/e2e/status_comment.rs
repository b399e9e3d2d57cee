//! One comment says how a session stands.

use copilotd_testkit::github::{Fault, On};
use serde_json::json;

use crate::support::{REPO, World, until};

/// Returns its id, and asserts that it is the only one.
#[track_caller]
fn await_status_comment(world: &World, text: &str) -> u64 {
    until(text, || {
        let mut all = world.forge.comments(REPO, 1);
        all.retain(|comment| comment.author == "operator" && comment.body.starts_with("**Status:**"));
        assert!(all.len() <= 1, "{all:?}");
        all.pop().filter(|comment| comment.body.contains(text)).map(|comment| comment.id)
    })
}

#[test]
fn it_is_posted_once_edited_in_place_and_wakes_nobody() {
    let mut world = World::new();
    world.configure(|config| config["enableStatusComment"] = json!(true));
    world.forge.fail(On::api().containing("POST /issues/1/comments").times(1), Fault::LostResponse);
    let mut run = world.first_run();
    let id = await_status_comment(&world, "working\n\n**Runs:** 1");
    run.ask("Which one?");
    drop(run);
    assert_eq!(await_status_comment(&world, "waiting for an answer"), id);
    world.kill_daemon();
    world.start();
    world.assert_nothing_starts();

    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let mut run = world.next_run();
    assert!(!run.prompt().contains("**Status:**"));
    let pull = world.open_pull(&mut run, "");
    run.signal(&["pr"]).ok();
    drop(run);
    assert_eq!(
        await_status_comment(&world, "for a review\n\n**Pull request:** http://github.localhost/acme/app/pull/2"),
        id
    );
    world.forge.merge(REPO, pull);
    assert_eq!(await_status_comment(&world, "merged"), id);
}

#[test]
fn it_is_opt_in_and_a_deleted_one_is_replaced_but_never_by_a_strangers_copy() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.await_polls(8);
    assert_eq!(world.forge.comments(REPO, 1), []);
    world.typed("rules update Default --enable-status-comment").ok();
    let id = await_status_comment(&world, "working");

    let copy = world.forge.comments(REPO, 1).remove(0).body;
    world.forge.comment(REPO, 1, "stranger", &copy);
    world.forge.delete_comment(REPO, 1, id);
    run.ask("Which one?");
    assert_ne!(await_status_comment(&world, "waiting for an answer"), id);
    assert_eq!(world.forge.comments(REPO, 1)[0].body, copy);
}
