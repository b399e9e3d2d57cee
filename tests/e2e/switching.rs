//! Coming from the .NET copilotd. The fixtures have every key that it writes.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use copilotd_testkit::github::{NewIssue, NewPull, ReviewState};
use serde_json::{Value, json};

use crate::support::{Output, REPO, Run, World, assert_has, until};

const CONFIG: &str = include_str!("../fixtures/predecessor/config.json");
const STATE: &str = include_str!("../fixtures/predecessor/state.json");

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Leaves issue 1 as that tool does after a question, and returns its record.
pub fn waiting_session(world: &World) -> Value {
    assert_eq!(world.open_issue(), 1);
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "src/acme/app"]);
    world.git(
        &world.clone_path(),
        &["worktree", "add", "-b", "copilotd/issue-1-ab12", world.worktree(1).to_str().unwrap()],
    );
    let mut session = parse(STATE)["sessions"]["acme/app#42"].clone();
    let own = json!({
        "issueKey": "acme/app#1", "issueNumber": 1, "copilotSessionName": "(copilotd) acme/app#1",
        "worktreePath": world.worktree(1), "branchName": "copilotd/issue-1-ab12", "waitingSince": next_second(),
    });
    session.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
    session
}

pub fn write_state(world: &World, sessions: &[&Value]) {
    let keyed: Value =
        sessions.iter().map(|session| (session["issueKey"].as_str().unwrap(), (*session).clone())).collect();
    world.write(".copilotd/state.json", &json!({ "schemaVersion": 1, "sessions": keyed }).to_string());
}

/// A time that is after every comment so far and before every later one, although theirs have only whole seconds.
pub fn next_second() -> String {
    let text = |time| humantime::format_rfc3339_seconds(time).to_string();
    let next = text(SystemTime::now() + Duration::from_secs(1));
    until("the next second", || (text(SystemTime::now()) >= next).then_some(()));
    next.replace('Z', ".0000001+00:00")
}

#[track_caller]
fn assert_kept(original: &Value, loaded: &Value) {
    match original {
        Value::Object(entries) => entries.iter().for_each(|(key, value)| assert_kept(value, &loaded[key])),
        // A named value begins with a small letter here.
        Value::String(text) if loaded != text => assert_eq!(*loaded, text[..1].to_lowercase() + &text[1..]),
        _ => assert_eq!(loaded, original),
    }
}

#[test]
fn its_config_loads_with_every_value() {
    let world = World::new();
    world.write(".copilotd/config.json", CONFIG);
    let shown = world.typed("config --json");
    assert_eq!(shown.stderr, "");
    assert_kept(&parse(CONFIG), &shown.json());
}

#[test]
fn its_sessions_are_imported_once_in_the_format_of_either_era() {
    let newer = ["dispatchTrigger", "approv", "rejected", "rootProcess", "lastHook"];
    let mut older = parse(STATE);
    older["sessions"].as_object_mut().unwrap().remove("acme/lib#9");
    for session in older["sessions"].as_object_mut().unwrap().values_mut() {
        session.as_object_mut().unwrap().retain(|key, _| !newer.iter().any(|start| key.starts_with(start)));
    }
    for text in [STATE.to_owned(), format!("\u{feff}{older:#}").replace('\n', "\r\n")] {
        let world = World::new();
        world.write(".copilotd/state.json", &text);
        assert_has(&world.typed("session list").stderr, "Imported");
        for (key, old) in parse(text.trim_start_matches('\u{feff}'))["sessions"].as_object().unwrap() {
            let info = world.info(key);
            let status =
                if old["approvalBlocked"] == true { "WaitingForApproval" } else { old["status"].as_str().unwrap() };
            assert_eq!(info["status"], status.replace("Running", "Pending"), "{key}");
            for (ours, theirs) in [
                ("title", "subjectTitle"),
                ("rule", "ruleName"),
                ("worktree", "worktreePath"),
                ("branch", "branchName"),
                ("pullRequest", "pullRequestNumber"),
                ("conversationId", "copilotSessionId"),
                ("retryCount", "retryCount"),
                ("redispatchCount", "redispatchCount"),
            ] {
                assert_eq!(info[ours], old[theirs], "{key}: {ours}");
            }
            assert_eq!(info["createdAt"].as_str().unwrap()[..19], old["createdAt"].as_str().unwrap()[..19]);
            assert_eq!(&info["imported"], old);
        }
        assert_eq!(fs::read_to_string(world.home().join("state.json")).unwrap(), text);
        world.write(".copilotd/state.json", "no longer read");
        assert_eq!(world.typed("session list").stderr, "");
    }
}

#[test]
fn a_waiting_session_keeps_its_worktree_conversation_and_pull_request_and_a_finished_one_stays_so() {
    let mut world = World::new();
    let mut waiting = waiting_session(&world);
    fs::write(world.worktree(1).join("fix.txt"), "first").unwrap();
    for args in [&["add", "."][..], &["commit", "-m", "Fix"], &["push", "-u", "origin", "HEAD"]] {
        world.git(&world.worktree(1), args);
    }
    fs::write(world.worktree(1).join("draft.txt"), "unsaved").unwrap();
    let pull = world.forge.open_pull(REPO, NewPull { head: "copilotd/issue-1-ab12", ..NewPull::default() });
    world.forge.comment(REPO, 1, "maintainer", "Dealt with.");
    world.forge.review(REPO, pull, "maintainer", ReviewState::Commented, "Dealt with.", &[]);
    (waiting["status"], waiting["pullRequestNumber"], waiting["waitingSince"]) =
        (json!(8), json!(pull), json!(next_second()));
    world.write(".copilot/session-state/real-id/workspace.yaml", "name: \"(copilotd) acme/app#1\"\n");
    let finished = json!({
        "issueKey": "acme/app#3", "repo": REPO, "issueNumber": world.open_issue(), "ruleName": "Default", "status": "completed",
        "completedBySession": true, "createdAt": "2026-01-01T00:00:00+00:00", "updatedAt": "2026-01-01T00:00:00+00:00",
    });
    write_state(&world, &[&waiting, &finished]);
    world.start();
    world.assert_nothing_starts();

    world.forge.comment(REPO, pull, "maintainer", "One more thing.");
    let mut run = world.next_run();
    assert_eq!((run.conversation().as_str(), &run.given.cwd), ("real-id", &world.worktree(1)));
    assert_has(run.prompt(), "One more thing.");
    assert!(!run.prompt().contains("Dealt with."));
    assert_eq!(run.git(&["status", "--short"]), "?? draft.txt");
    run.commit("fix.txt", "second");
    run.git(&["push"]);
    assert_eq!(world.forge.pull_requests(REPO)[0].head_sha, run.git(&["rev-parse", "HEAD"]));
    let old_hook = run.signal(&["event", "agent-stop", "acme/app#1", "--session-id", "made-up"]);
    assert_eq!(old_hook.json()["decision"], "allow");
}

#[test]
#[cfg_attr(windows, ignore = "needs cat")]
fn an_agent_that_is_still_at_work_holds_its_session() {
    let mut world = World::new();
    let mut session = waiting_session(&world);
    let mut agent = world.command("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    (session["status"], session["processId"], session["processStartTime"]) =
        (json!("Running"), json!(agent.id()), json!(next_second()));
    write_state(&world, &[&session]);
    world.start();
    world.assert_nothing_starts();
    assert_has(world.info(1)["detail"].as_str().unwrap(), &format!("process {}", agent.id()));
    agent.wait().unwrap();
    world.typed("session release acme/app#1").ok();
    assert_has(world.next_run().prompt(), "You are resuming");
}

#[test]
fn the_two_daemons_keep_each_other_out() {
    let mut world = World::new();
    world.write(".copilotd/state.json", STATE);
    let lock = File::create(world.home().join(".lock")).unwrap();
    lock.lock().unwrap();
    for line in ["run", "start", "stop", "session complete acme/app#42"] {
        world.typed(line).fails_with(&["the .NET copilotd is running"]);
    }
    let Output { stdout, stderr, .. } = world.typed("session list");
    assert!(stdout.contains("acme/app#42") && stderr.contains("once it has stopped"));
    assert!(!world.home().join("state.db").exists());

    lock.unlock().unwrap();
    world.write(".copilotd/state.json", &STATE.replacen("WaitingForReview", "Dozing", 1));
    world.typed("run").fails_with(&["state.json cannot be imported", "Dozing", "line", "move it away"]);
    fs::remove_file(world.home().join("state.json")).unwrap();
    world.start();
    assert!(lock.try_lock().is_err());
}

#[test]
fn every_other_status_goes_on_as_the_docs_say() {
    let mut world = World::new();
    world.configure(|config| config["maxInstances"] = json!(9));
    let mut running = waiting_session(&world);
    let hooks = world.worktree(1).join(".github/hooks/copilotd.hooks.json");
    world.write(hooks.to_str().unwrap(), "{}");
    let record = |status: &str, more: Value| {
        let issue = NewIssue { author: "stranger", body: "The real text.", ..NewIssue::default() };
        let number = world.forge.open_issue(REPO, issue);
        world.forge.label(REPO, number, "copilotd");
        let mut record = json!({
            "issueKey": format!("{REPO}#{number}"), "repo": REPO, "issueNumber": number, "ruleName": "Default", "status": status,
            "subjectTitle": "An issue", "createdAt": "2026-01-01T00:00:00+00:00", "updatedAt": "2026-01-01T00:00:00+00:00",
        });
        record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        record
    };
    let [orphaned, stopped, failed, joined] =
        ["Orphaned", "Completed", "Failed", "Joined"].map(|status| record(status, json!({})));
    let blocked = record("Failed", json!({ "approvalBlocked": true }));
    world.forge.edit_body(REPO, 6, "stranger", "Planted later");
    let retried = record(
        "Pending",
        json!({ "pullRequestNumber": 8, "hasStarted": true, "copilotSessionId": running["copilotSessionId"] }),
    );
    world.forge.commit_file(REPO, "copilotd/issue-7-ab12", "fix.txt", "first");
    world.forge.open_pull(REPO, NewPull { head: "copilotd/issue-7-ab12", ..NewPull::default() });
    world.forge.comment(REPO, 1, "maintainer", "Dealt with.");
    world.write(".copilot/session-state/real-id/workspace.yaml", "name: \"(copilotd) acme/app#1\"\n");
    (running["status"], running["waitingSince"], running["processStartTime"]) =
        (json!("Running"), json!(null), json!(next_second()));
    write_state(&world, &[&running, &orphaned, &stopped, &failed, &joined, &blocked, &retried]);
    world.start();

    let mut runs = [(); 4].map(|()| world.next_run());
    runs.sort_by_key(|run| run.key().to_owned());
    assert_eq!(runs.each_ref().map(Run::key), [1, 2, 3, 7].map(|number| format!("{REPO}#{number}")));
    world.assert_nothing_starts();
    assert!(!runs[0].prompt().contains("Dealt with.") && !hooks.exists());
    runs[3].commit("fix.txt", "second");
    runs[3].git(&["push"]);
    assert_eq!(world.forge.pull_requests(REPO)[0].head_sha, runs[3].git(&["rev-parse", "HEAD"]));
    assert_eq!([4, 5, 6].map(|number| world.info(number)["status"].clone()), ["Failed", "Held", "WaitingForApproval"]);
    world.typed("session reset acme/app#4").ok();
    assert_has(world.next_run().prompt(), "The real text.");
}

#[test]
fn a_conversation_that_is_not_found_is_made_up_for_with_the_earlier_comments() {
    let mut world = World::new();
    let mut session = waiting_session(&world);
    world.forge.comment(REPO, 1, "maintainer", "An earlier answer.");
    session["waitingSince"] = json!(next_second());
    write_state(&world, &[&session]);
    assert_has(&world.typed("status").stderr, "no conversation of its name");
    world.start();
    world.assert_nothing_starts();
    world.forge.comment(REPO, 1, "maintainer", "Go on.");
    assert_has(world.next_run().prompt(), "An earlier answer.");
}

#[test]
fn a_session_with_no_approved_text_does_not_take_an_outsiders_later_edit() {
    let mut world = World::new();
    let mut session = waiting_session(&world);
    let issue = world.forge.open_issue(REPO, NewIssue { author: "stranger", ..NewIssue::default() });
    world.forge.unlabel(REPO, 1, "copilotd");
    world.forge.label(REPO, issue, "copilotd");
    world.forge.edit_body(REPO, issue, "stranger", "Planted later");
    session.as_object_mut().unwrap().retain(|key, _| !key.starts_with("approv"));
    (session["issueKey"], session["issueNumber"], session["status"]) =
        (json!("acme/app#2"), json!(2), json!("Running"));
    write_state(&world, &[&session]);
    world.start();
    world.await_status(issue, "WaitingForApproval");
    world.assert_nothing_starts();
}

#[test]
fn a_state_file_that_cannot_be_read_is_explained_without_rust_types() {
    let world = World::new();
    for (text, wanted) in [
        ("{\n  oops", "line 2, column 3: this is not valid JSON"),
        ("7", "line 1: the file cannot be 7"),
        (r#"{"sessions": {"a": {"repo": 7}}}"#, "line 1: `sessions.a.repo` cannot be 7"),
        (r#"{"sessions": {"a": {}}}"#, "line 1: `sessions.a` has no `repo`"),
    ] {
        world.write(".copilotd/state.json", text);
        world.typed("session list").fails_with(&[&format!("cannot be imported: {wanted}\n")]);
    }
    let refusal = world.typed("plugin test trust --settings 7").stderr;
    assert!(refusal.contains("must be a JSON object") && !refusal.contains("invalid type"), "{refusal}");
}
