//! The real Copilot CLI on a pseudo-terminal. It is logged out, so nothing here reaches GitHub's remote control.

use std::fs;
use std::path::Path;

use copilotd_testkit::model::{Message, Step};
use serde_json::json;

use crate::real::{Copilot, use_copilot};
use crate::story::Agent;
use crate::support::{Output, REPO, Terminal, World, assert_has, until};
use crate::switching::{waiting_session, write_state};

fn on_a_terminal(has_control_session: bool) -> (World, Copilot) {
    let mut world = World::new();
    let copilot = Copilot::install(&mut world);
    world.configure(use_copilot);
    world.configure(|config| {
        (config["enableControlSession"], config["sessionShutdownDelaySeconds"]) =
            (json!(has_control_session), json!(5));
    });
    world.typed("trust --yes").ok();
    (world, copilot)
}

/// Has the agent view the file that its first message points to, and returns what it saw.
fn read_prompt(copilot: &mut Copilot) -> String {
    let pointer = copilot.heard();
    let file = pointer.split_whitespace().find(|word| word.ends_with("part-1.md")).unwrap();
    copilot.answer(Step::View(file.into()));
    copilot.heard()
}

fn history(copilot: &Copilot) -> String {
    copilot.model.requests().pop().unwrap().into_iter().map(|Message { text, .. }| text).collect()
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn it_starts_is_reminded_signals_is_shut_down_and_resumes() {
    let (mut world, mut copilot) = on_a_terminal(false);
    world.open_issue();
    world.start();
    assert_has(&read_prompt(&mut copilot), "Fix the login");
    let info = world.await_status(1, "Running");
    assert_eq!(info["lastRun"]["hasTerminal"], true);
    let about = Path::new(info["lastRun"]["events"].as_str().unwrap()).with_file_name("workspace.yaml");
    assert_has(&fs::read_to_string(about).unwrap(), "(copilotd) acme/app#1");

    copilot.answer(Step::say("I have had a look."));
    assert_has(&copilot.heard(), "You have not told copilotd how this run ended");
    let mut terminal = Terminal::open(&world, &["session", "attach", "acme/app#1"]);
    terminal.await_text("I have had a look.");
    terminal.press("\x1d");
    assert_eq!(terminal.finish(), 0);
    copilot.ask("Which one?");
    copilot.end();
    world.await_info(1, "its shutdown", |info| info["lastRun"]["agentPid"].is_null());
    assert_eq!((world.posted(1).len(), &world.info(1)["status"]), (1, &json!("WaitingForFeedback")));

    world.forge.comment(REPO, 1, "maintainer", "That one.");
    assert_has(&read_prompt(&mut copilot), "That one.");
    assert_has(&history(&copilot), "I have had a look.");
    copilot.shell("copilotd session complete");
    copilot.end();
    assert_eq!(world.await_end(1)["retryCount"], 0);
    let transcript = world.typed("session logs acme/app#1").ok();
    for part in ["Agent\n  I have had a look.", "Run 2 of acme/app#1", "Tool: bash\n  copilotd session complete"] {
        assert_has(&transcript, part);
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn an_imported_session_is_found_by_its_name_and_resumes_with_its_history() {
    let (mut world, mut copilot) = on_a_terminal(false);
    let session = waiting_session(&world);
    copilot.answer(Step::say("Said under the old tool."));
    let mut first = world.command("copilot");
    first.args(["--name", "(copilotd) acme/app#1", "--prompt", "Begin."]).current_dir(world.worktree(1));
    Output::of(&mut first).ok();
    write_state(&world, &[&session]);
    world.start();
    assert_ne!(world.info(1)["conversationId"], session["copilotSessionId"]);

    world.forge.comment(REPO, 1, "maintainer", "That one.");
    assert_has(&read_prompt(&mut copilot), "That one.");
    assert_has(&history(&copilot), "Said under the old tool.");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_control_session_runs_copilotd_but_waits_for_permission_for_anything_else() {
    let (mut world, mut copilot) = on_a_terminal(true);
    world.start();
    assert_has(&read_prompt(&mut copilot), "You help the operator");
    copilot.shell("copilotd session list --all");
    copilot.answer(Step::shell("mkdir forbidden"));
    let private = fs::read_dir(world.home().join("sandboxes")).unwrap().next().unwrap().unwrap().path();
    let conversations = fs::read_dir(private.join("home/.copilot/session-state")).unwrap().flatten();
    let events = conversations.map(|folder| folder.path().join("events.jsonl")).find(|file| file.exists()).unwrap();
    until("a dialog", || {
        let events = fs::read_to_string(&events).unwrap();
        events
            .lines()
            .any(|event| event.contains("permission.requested") && event.contains("mkdir forbidden"))
            .then_some(())
    });
    assert!(!world.home().join("control-session/forbidden").exists());
    assert_has(world.status()["controlSession"]["detail"].as_str().unwrap(), "--remote");
}
