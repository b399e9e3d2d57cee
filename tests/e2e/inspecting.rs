//! Finding out what is going on, and taking over.

use std::fs;

use copilotd_testkit::github::{Fault, NewIssue, On};
use serde_json::json;

use crate::support::{REPO, Terminal, World, assert_has};

#[test]
fn explain_goes_through_each_condition_and_says_what_is_waited_for() {
    let mut world = World::new();
    world.typed("rules update Default --write-only-authors").ok();
    world.typed("config --set max_instances=1").ok();
    world.forge.open_issue(REPO, NewIssue { author: "stranger", ..NewIssue::default() });
    let shown = world.typed("explain http://github.localhost/acme/app/issues/1#issuecomment-5").ok();
    assert_has(
        &shown,
        "does not match\n  ✓  it is open\n  ✗  it is not labelled `copilotd`\n  ✗  stranger has no write access",
    );
    assert_has(&shown, "The daemon is not running");
    world.typed("explain acme/lib#1").fails_with(&["no rule watches acme/lib"]);
    world.typed("explain acme/app#9").fails_with(&["acme/app#9 cannot be read"]);
    assert_eq!(world.typed("explain 1").code, Some(2));

    let outlook =
        |world: &World, id| world.typed(&format!("explain ACME/app#{id} --json")).json()["outlook"].to_string();
    let [first, second] = [(); 2].map(|()| world.open_issue());
    assert_has(&outlook(&world, first), "queued under the rule `Default` at the next poll");
    world.start();
    let mut run = world.next_run();
    assert_has(&outlook(&world, second), "It waits for a slot");
    run.ask("Which one?");
    drop(run);
    let _second = world.next_run();
    world.forge.fail(On::api(), Fault::Status(502));
    assert_has(&outlook(&world, first), "a comment by someone whom `collaborators` trusts");
}

#[test]
fn tables_fit_eighty_columns_and_say_the_same_without_colour() {
    let mut world = World::new();
    let long = "acme/a-repository-with-a-name-too-long-for-a-column";
    world.forge.create_repo(long);
    world.forge.open_issue(long, NewIssue { labels: &["copilotd"], ..NewIssue::default() });
    world.configure(|config| config["maxInstances"] = json!(1));
    let title = "A title that goes on and on, well past the room that is left for it on the line";
    world.forge.open_issue(REPO, NewIssue { title, labels: &["copilotd"], ..NewIssue::default() });
    world.start();
    world.next_run().ask("Which one?");
    world.configure(|config| config["rules"]["Default"]["repos"] = json!([REPO, long]));
    world.await_info(format!("{long}#1"), "a session", |info| info.is_object());
    world.stop(&[]);
    for args in [&["status"][..], &["session", "list"], &["explain", "acme/app#1"]] {
        let [coloured, plain] = ["", "1"].map(|no_colour| {
            world.env.insert("NO_COLOR".into(), no_colour.into());
            let mut terminal = Terminal::open(&world, args);
            assert_eq!(terminal.finish(), 0);
            let screen = terminal.screen();
            assert!((0..screen.size().0).all(|row| !screen.row_wrapped(row)), "{}", screen.contents());
            assert_has(&screen.contents(), "WaitingForFeedback");
            String::from_utf8(screen.contents_formatted()).unwrap().contains("\x1b[33m")
        });
        assert_eq!((coloured, plain), (true, false), "{args:?}");
    }
}

#[test]
fn doctor_names_every_problem_at_once() {
    let mut world = World::new();
    let healthy = world.typed("doctor").ok();
    for part in ["✓  git", "acts as operator", "to be cloned into", "!  daemon"] {
        assert_has(&healthy, part);
    }
    world.configure(|config| {
        config["rules"]["Default"]["repos"] = json!(["acme/typo"]);
        config["agents"]["puppet"]["command"] = json!(["no-such-program"]);
    });
    let output = world.typed("doctor --json");
    let findings: Vec<serde_json::Value> = serde_json::from_str(&output.stdout).unwrap();
    let failed = findings.iter().filter(|finding| finding["level"] == "error").map(|finding| &finding["about"]);
    assert_eq!(failed.collect::<Vec<_>>(), ["acme/typo", "agent puppet"]);
    output.fails_with(&["2 of the checks failed"]);
}

#[test]
fn a_held_worktree_is_left_alone_whatever_happens_and_the_agent_is_told_afterwards() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.signal(&["hold"]).fails_with(&["an agent may not"]);
    assert_has(&world.typed("session hold acme/app#1").ok(), world.worktree(1).to_str().unwrap());
    assert!(run.is_dead());
    fs::write(world.worktree(1).join("by-hand.txt"), "mine").unwrap();
    world.forge.comment(REPO, 1, "maintainer", "Meanwhile.");
    world.assert_nothing_starts();
    world.typed("session reset acme/app#1").fails_with(&["release it first"]);
    assert_eq!(world.typed("sessions --filter joined --json").json()[0]["status"], "Held");

    world.typed("session release acme/app#1").ok();
    let run = world.next_run();
    assert_has(run.prompt(), "Meanwhile.");
    assert_has(run.prompt(), "Someone else has had your worktree");
    world.typed("session release acme/app#1").fails_with(&["not on hold"]);

    world.typed("session hold acme/app#1").ok();
    world.forge.close(REPO, 1);
    world.await_event(1, "it is closed");
    world.await_polls(4);
    assert!(world.worktree(1).join("by-hand.txt").exists());
    world.typed("session release acme/app#1").ok();
    assert_eq!(world.await_end(1)["rescues"].as_array().unwrap().len(), 1);
}

#[test]
fn following_the_logs_goes_through_later_runs_to_the_end() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.order(json!({ "do": "print", "text": "In the first run." }));
    let mut terminal = Terminal::open(&world, &["session", "logs", "--follow", "acme/app#1"]);
    terminal.await_text("In the first run.");
    drop(run);
    let mut run = world.next_run();
    run.order(json!({ "do": "print", "text": "In the second run." }));
    terminal.await_text("In the second run.");
    run.signal(&["complete"]).ok();
    drop(run);
    assert_eq!(terminal.finish(), 0);
}

#[test]
fn a_completed_issue_that_still_matches_does_not_start_again_after_pruning() {
    let mut world = World::new();
    world.configure(|config| config["pruneAfterDays"] = json!(0));
    world.first_run().signal(&["complete"]).ok();
    world.await_event(1, "pruned");
    world.stop(&[]);
    world.start();
    world.assert_nothing_starts();
    assert_eq!(world.status()["sessions"], json!([]));
}

#[test]
fn completions_and_help_know_every_command() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish", "PowerShell", "elvish"] {
        assert_has(&world.cli(&["completions", shell]).ok(), "branch-strategy");
    }
    assert_has(&world.typed("rules add -?").ok(), "--review-decision");
}

#[test]
fn completions_offer_nothing_that_help_hides() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish", "PowerShell", "elvish"] {
        let script = world.cli(&["completions", shell]).ok();
        ["keep-runs", "sessions", "no-open"].iter().for_each(|offered| assert_has(&script, offered));
        for hidden in ["demo-agent", "precompile", "manual", "log-folder", "session-id"] {
            assert!(!script.contains(hidden), "{shell} is offered {hidden}");
        }
    }
}

#[test]
fn status_shows_the_configs_warnings_with_and_without_a_daemon() {
    let mut world = World::new();
    assert_eq!(world.status()["configWarnings"], json!([]));
    world.configure(|config| config["maxInstancse"] = json!(2));
    let assert_warns = |world: &World| {
        assert_has(&world.typed("status").ok(), "did you mean `maxInstances`?");
        assert_has(world.status()["configWarnings"][0].as_str().unwrap(), "maxInstancse");
    };
    assert_warns(&world);
    world.start();
    assert_warns(&world);
}
