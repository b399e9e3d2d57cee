//! A second agent reads the work before any person does.

use serde_json::json;

use super::{hand_in, world_with};
use crate::support::system::is_confined;
use crate::support::{REPO, assert_has};

#[test]
fn it_starts_afresh_changes_nothing_and_its_last_findings_are_listed() {
    let mut world = world_with(json!({ "reviewer": { "maxRounds": 1, "prompt": "Mind the tone." } }));
    let mut author = world.first_run();
    let conversation = author.conversation();
    author.signal(&["verdict", "approve"]).fails_with(&["an agent may not run"]);
    let commit = hand_in(author, "first");

    let mut reviewer = world.next_run();
    assert_ne!(reviewer.conversation(), conversation);
    for part in ["Fix the login", "+first", "Like so.", "Mind the tone."] {
        assert_has(reviewer.prompt(), part);
    }
    assert_eq!(reviewer.git(&["rev-parse", "HEAD"]), commit);
    if is_confined() {
        for file in [reviewer.given.cwd.join("fix.txt"), world.worktree(1).join("fix.txt")] {
            assert_ne!(reviewer.run("sh", &["-c", &format!("echo x > {}", file.display())], "").code, Some(0));
        }
    }
    for signal in [&["pr", "--create"][..], &["complete"], &["comment", "--message", "Hello"]] {
        reviewer.signal(signal).fails_with(&["reviewer"]);
    }
    reviewer.signal(&["verdict", "changes", "--message", "Say second."]).ok();
    drop(reviewer);

    let author = world.next_run();
    assert_eq!(author.conversation(), conversation);
    assert_has(author.prompt(), "Say second.");
    hand_in(author, "still first");
    world.next_run().signal(&["verdict", "changes", "--message", "It must say second, @everyone."]).ok();
    world.await_status(1, "WaitingForReview");
    assert_has(&world.forge.pull_requests(REPO)[0].body, "still asks for this:\n\n```text\nIt must say second");
    assert_eq!(world.posted(1), Vec::<String>::new());
}

#[test]
fn one_that_gives_no_verdict_does_not_hold_up_the_work() {
    let mut world = world_with(json!({ "reviewer": {} }));
    hand_in(world.first_run(), "first");
    (0..2).for_each(|_| drop(world.next_run()));
    world.await_status(1, "WaitingForReview");
    assert_has(&world.forge.pull_requests(REPO)[0].body, "gave no verdict");
}

#[test]
fn its_run_counts_toward_the_budget() {
    let mut world = world_with(json!({ "reviewer": {} }));
    world.configure(|config| config["budget"] = json!({ "perDay": { "runs": 1 } }));
    hand_in(world.first_run(), "first");
    world.await_run_end(1);
    world.assert_nothing_starts();
    assert_eq!(world.info(1)["stage"], "review");
    world.configure(|config| config["budget"]["perDay"]["runs"] = json!(2));
    assert_has(world.next_run().prompt(), "You are the reviewer");
}

#[test]
fn closing_the_issue_stops_it_and_removes_its_checkout() {
    let mut world = world_with(json!({ "reviewer": {} }));
    hand_in(world.first_run(), "first");
    let reviewer = world.next_run();
    let checkout = reviewer.given.cwd.clone();
    world.forge.close(REPO, 1);
    reviewer.await_death();
    world.await_end(1);
    assert!(!checkout.exists());
}
