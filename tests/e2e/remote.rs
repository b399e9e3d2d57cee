//! Copilot on a pseudo-terminal. The puppet plays it, with events and log lines in the shapes that it is known to
//! write.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Run, Terminal, World, assert_has};

pub const TASK: &str = "https://github.com/acme/app/tasks/task-1";

fn world_with(version: &str) -> World {
    let mut world = World::new();
    world.fake_copilot(version);
    world.configure(|config| {
        (config["enableControlSession"], config["currentUser"]) = (json!(false), json!("operator"))
    });
    world
}

pub fn remote_run() -> (World, Run) {
    let mut world = world_with("1.0.51");
    world.typed("trust --yes").ok();
    let run = world.first_run();
    world.await_status(1, "Running");
    (world, run)
}

pub fn emit(run: &Run, events: &[Value]) {
    let folder =
        Path::new(&run.given.env["HOME"]).join(".copilot/session-state").join(run.option("--session-id").unwrap());
    fs::create_dir_all(&folder).unwrap();
    let mut file = fs::File::options().create(true).append(true).open(folder.join("events.jsonl")).unwrap();
    file.write_all(events.iter().map(|event| format!("{event}\n")).collect::<String>().as_bytes()).unwrap();
}

pub fn announcement() -> Value {
    json!({ "type": "session.info", "data": { "infoType": "remote", "url": TASK } })
}

fn stop_hook(run: &mut Run, is_repeat: bool) -> Value {
    let event = json!({ "sessionId": run.option("--session-id"), "stop_hook_active": is_repeat });
    run.run("copilotd", &["session", "event", "agent-stop"], &event.to_string()).json()["decision"].clone()
}

#[test]
fn a_trusted_folder_gets_a_terminal_and_its_task_can_be_connected_to() {
    let (world, run) = remote_run();
    assert!(run.given.has_terminal && run.has_flag("--remote"));
    assert_eq!(run.option("--name"), Some("(copilotd) acme/app#1"));
    let prompt = run.option("--interactive").unwrap().rsplit(' ').next().unwrap();
    assert_has(&fs::read_to_string(prompt).unwrap(), "Fix the login");
    world.typed("session connect acme/app#1").fails_with(&["no remote URL yet", "session list"]);

    emit(&run, &[announcement()]);
    for command in ["status", "session list", "session info acme/app#1"] {
        assert_has(&world.typed(command).ok(), &format!("{TASK}?author=operator"));
    }
    let connected = world.typed("session connect acme/app#1");
    assert_eq!((connected.code, connected.stderr.as_str()), (Some(7), ""));
    assert_eq!(connected.stdout.trim(), format!("--connect=task-1 in {}", world.clone_path().display()));
    assert_eq!(world.info(1)["status"], "Running");
}

#[test]
fn a_url_that_is_announced_only_in_copilots_log_is_found_and_an_old_version_cannot_connect() {
    let mut world = world_with("1.0.51");
    world.typed("trust --yes").ok();
    let run = world.first_run();
    let logs = run.option("--log-dir").unwrap();
    fs::create_dir_all(logs).unwrap();
    fs::write(format!("{logs}/process-1.log"), format!("2026-01-01T00:00:00Z [INFO] Remote session active: {TASK}\n"))
        .unwrap();
    world.await_info(1, "its URL", |info| info["remoteUrl"].is_string());
    world.fake_copilot("1.0.31");
    world.typed("session connect acme/app#1").fails_with(&["1.0.51 or newer", "1.0.31"]);
}

#[test]
fn an_untrusted_folder_falls_back_to_headless_with_a_note_until_the_operator_says_yes() {
    let mut world = world_with("1.0.51");
    let before = "// Managed by Copilot.\n{ \"trustedFolders\": [\"/elsewhere\"], \"theme\": \"dark\" }\n";
    world.write(".copilot/config.json", before);
    let mut run = world.first_run();
    assert!(!run.given.has_terminal && !run.has_flag("--remote"));
    assert_has(run.prompt(), "Fix the login");
    world.await_status(1, "Running");
    assert_has(&world.typed("status").ok(), "run `copilotd trust`");
    world.typed("session attach acme/app#1").fails_with(&["runs headless", "session logs --follow"]);
    run.run("copilotd", &["trust", "--yes"], "").fails_with(&["an agent may not"]);

    let stored = || fs::read_to_string(world.path(".copilot/config.json")).unwrap();
    assert_has(&world.typed("trust").ok(), "Nothing was changed");
    assert_eq!(stored(), before);
    let mut terminal = Terminal::open(&world, &["trust"]);
    terminal.answer("Trust them?", "y\r");
    assert_eq!(terminal.finish(), 0);
    let clone = world.clone_path().display().to_string();
    assert_eq!(stored(), before.replace("\"]", &format!("\", \"{clone}\", \"{clone}_sessions\"]")));
    drop(run);
    assert!(world.next_run().given.has_terminal);
}

#[test]
fn the_settings_of_a_rule_become_copilots_flags() {
    let mut world = world_with("1.0.51");
    world.typed("trust --yes").ok();
    world.typed("config --set launch_mode=headless").ok();
    world.typed("config --set default_model=usual").ok();
    world.typed("config --set session_name_format=$(repo)-$(issue_id)").ok();
    let flags =
        |run: &Run| ["--yolo", "--allow-all-tools", "--allow-all-urls", "--remote"].map(|flag| run.has_flag(flag));
    let run = world.first_run();
    assert_eq!((flags(&run), run.option("--model")), ([false, true, false, false], Some("usual")));
    assert_eq!((run.option("--name"), &world.info(1)["note"]), (Some("app-1"), &json!(null)));

    let next_after = |change: &str| {
        world.typed(&format!("rules update Default {change}")).ok();

        world.open_issue();
        world.next_run()
    };
    let second = next_after("--allow-all-tools false --allow-all-urls --model special");
    assert_eq!((flags(&second), second.option("--model")), ([false, false, true, false], Some("special")));
    assert_eq!(flags(&next_after("--yolo --launch-mode remote")), [true, false, false, true]);
}

#[test]
fn an_agent_that_stops_without_signalling_is_reminded_three_times_and_then_retried() {
    let (world, mut run) = remote_run();
    assert_eq!([false, true, true].map(|is_repeat| stop_hook(&mut run, is_repeat)), ["block"; 3]);
    let event = json!({ "stop_hook_active": true }).to_string();
    // It may be ended before it can report the answer.
    run.send(json!({ "do": "run", "program": "copilotd", "args": ["session", "event", "agent-stop"], "input": event }));
    world.await_event(1, "despite 3 reminders");

    let mut run = world.next_run();
    run.ask("Which one?");
    assert_eq!(stop_hook(&mut run, false), "allow");
}

#[test]
fn a_run_is_ended_once_the_shutdown_delay_has_passed() {
    let mut world = world_with("1.0.51");
    world.typed("trust --yes").ok();
    world.typed("config --set session_shutdown_delay_seconds=2").ok();
    let mut run = world.first_run();
    let signalled = std::time::Instant::now();
    run.ask("Which one?");
    run.await_death();
    assert!(signalled.elapsed().as_secs() >= 2);
    assert_eq!(world.info(1)["retryCount"], 0);
}

#[test]
fn attaching_shows_the_screen_passes_keys_and_leaves_the_run_going() {
    let (world, mut run) = remote_run();
    run.order(json!({ "do": "print", "text": "Said before." }));
    world.typed("session attach acme/app#1").fails_with(&["needs a terminal"]);
    let mut terminal = Terminal::open(&world, &["session", "attach", "acme/app#1"]);
    terminal.await_text("Said before.");
    terminal.press("Go left.\r");
    assert_eq!(run.order(json!({ "do": "read-line" })), "Go left.");
    terminal.press("\x1d");
    assert_eq!(terminal.finish(), 0);
    assert_has(&terminal.screen().contents(), "The run carries on");
    assert!(!terminal.screen().alternate_screen() && !run.is_dead());

    let mut terminal = Terminal::open(&world, &["session", "attach", "acme/app#1"]);
    terminal.await_text("Go left.");
    drop(run);
    assert_eq!(terminal.finish(), 0);
    assert_has(&terminal.screen().contents(), "The run has ended");
}

#[test]
fn the_transcript_tells_each_run_apart_and_a_dialog_shows_in_status() {
    let (world, mut run) = remote_run();
    let event = |kind: &str, data: Value| json!({ "type": kind, "data": data });
    let events = [
        event("assistant.message", json!({ "content": "I will \u{1b}[2Jlook." })),
        event("tool.execution_start", json!({ "toolName": "bash", "arguments": { "command": "seq 30" } })),
        event("tool.execution_complete", json!({ "success": true, "result": { "content": "line\n".repeat(30) } })),
        event("permission.requested", json!({ "permissionRequest": { "fullCommandText": "rm -r build" } })),
    ];
    emit(&run, &events);
    assert_has(&world.typed("status").ok(), "it waits for permission: rm -r build");
    run.ask("Which one?");
    drop(run);
    world.forge.comment(crate::support::REPO, 1, "maintainer", "That one.");
    let run = world.next_run();
    assert_eq!(run.option("--name"), None);
    emit(&run, &[event("assistant.message", json!({ "content": "Back again." }))]);

    let first = world.typed("session logs acme/app#1 --run 1").ok();
    for part in ["Agent\n  I will [2Jlook.", "Tool: bash\n  seq 30", "22 more lines"] {
        assert_has(&first, part);
    }
    assert!(!first.contains("Back again."));
    assert_eq!(world.typed("session logs acme/app#1 --full").ok().matches("    line\n").count(), 30);
    let second = world.typed("session logs acme/app#1 --run 2 --json").ok();
    let [prompt, message] =
        [0, 1].map(|line| serde_json::from_str::<Value>(second.lines().nth(line).unwrap()).unwrap());
    assert_has(prompt["text"].as_str().unwrap(), "That one.");
    assert_eq!(message, json!({ "run": 2, "kind": "message", "text": "Back again." }));
    world.typed("session logs acme/app#1 --run 3").fails_with(&["no run 3"]);
}

#[test]
fn an_agent_that_was_told_to_stop_is_started_again_when_its_queued_request_is_refused() {
    let (mut world, mut run) = remote_run();
    world.kill_daemon();
    world.typed("config --set session_shutdown_delay_seconds=0").ok();
    assert_has(&run.signal(&["pr", "99"]).ok(), "stop now");
    world.start();
    run.await_death();
    let _second = world.next_run();
    assert_has(&world.typed("session logs acme/app#1 --run 2 --full").ok(), "has no pull request 99");
}

#[test]
fn a_new_task_from_someone_attached_outweighs_the_spent_reminders() {
    let (world, mut run) = remote_run();
    run.order(json!({ "do": "print", "text": "Ready." }));
    let mut terminal = Terminal::open(&world, &["session", "attach", "acme/app#1"]);
    terminal.await_text("Ready.");
    assert_eq!([false, true, true, true].map(|is_repeat| stop_hook(&mut run, is_repeat))[3], "allow");
    emit(&run, &[json!({ "type": "user.message", "data": { "content": "Try this instead." } })]);
    terminal.press("\x1d");
    terminal.finish();
    world.assert_nothing_starts();
    assert!(!run.is_dead());
}
