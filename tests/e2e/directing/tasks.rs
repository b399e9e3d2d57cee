//! `copilotd task`.

use std::thread;

use serde_json::json;

use super::team::{Forge, Team};
use crate::support::{REPO, World, assert_has};

on_both!(a_sentence_in_a_clone_becomes_an_issue_that_is_followed_until_it_needs_a_review);

fn a_sentence_in_a_clone_becomes_an_issue_that_is_followed_until_it_needs_a_review(forge: Forge) {
    let mut team = Team::new(forge, json!({ "labels": ["copilotd", "new label"], "user": "maintainer" }));
    team.world.cwd = team.make_clone();
    team.world.start();
    let shown = thread::scope(|scope| {
        let mut command = team.world.command(crate::support::BINARY);
        let following =
            scope.spawn(move || crate::support::Output::of(command.args(["task", "--follow", "Add a limit"])).ok());
        let mut run = team.world.next_run();
        assert_has(run.prompt(), "Add a limit");
        run.signal(&["info"]).ok();
        run.run("copilotd", &["task", "More"], "").fails_with(&["may not"]);
        run.commit("fix.txt", "limit");
        run.create_pull(&[]);
        drop(run);
        following.join().unwrap()
    });
    assert_eq!(shown.lines().next(), Some(&*team.key(1)));
    ["Run 1 of", "waits for your review: http"].iter().for_each(|part| assert_has(&shown, part));
}

#[test]
fn nothing_is_opened_unless_one_repository_is_meant_and_a_rule_would_take_it() {
    let mut world = World::new();
    world.cli(&["task", " "]).fails_with(&["empty"]);
    world.typed("task Fix --repo acme/lib").fails_with(&["no rule takes issues for acme/lib"]);
    world.typed("rules update Default --milestone v2 --add-repo acme/lib").ok();
    assert_has(&world.typed("task Fix").stderr, "choose with --repo");
    world.typed("task Fix --repo acme/app").fails_with(&["`Default` would not take", "milestone"]);
    world.git(&world.path(""), &["init", "other"]);
    world.cwd = world.path("other");
    world.typed("task Fix").fails_with(&["no rule takes issues for", "other"]);
    assert_eq!(world.forge.issues(REPO), []);

    world.typed("rules add Small --repo acme/app --label small --agent puppet").ok();
    world.typed("rules add Urgent --repo acme/app --label small --label urgent --agent puppet").ok();
    world.typed("task Fix --repo acme/app --rule Urgent").fails_with(&["the earlier rule `Small`"]);
    let long = format!("{}\r\nwith details", "word ".repeat(100));
    let opened = world.cli(&["task", "--repo", "ACME/app", "--json", &long]);
    assert_has(&opened.stderr, "copilotd start");
    assert_eq!(opened.json()["key"], "acme/app#1");
    world.typed("rules update Default --delete-repo acme/lib").ok();
    world.start();
    assert_has(world.next_run().prompt(), "with details");
}
