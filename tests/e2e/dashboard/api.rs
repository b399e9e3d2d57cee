//! The JSON API, as a script uses it.

use std::io::{BufRead, BufReader};

use copilotd_testkit::github::NewIssue;
use copilotd_testkit::real;
use serde_json::{Value, json};

use super::site::Site;
use crate::support::{Output, REPO, World, assert_has, until};

const FIRST: &str = "/sessions/acme%2Fapp%231";

fn keys(page: &Value) -> Vec<&str> {
    page["items"].as_array().unwrap().iter().map(|item| item["key"].as_str().unwrap()).collect()
}

#[test]
fn an_approval_is_only_for_the_text_that_was_shown() {
    let mut world = World::new();
    let issue = NewIssue { author: "stranger", body: "Harmless.", labels: &["copilotd"], ..NewIssue::default() };
    world.forge.open_issue(REPO, issue);
    world.start();
    world.await_status(1, "WaitingForApproval");
    let (site, approve) = (Site::of(&world), format!("{FIRST}/approve"));
    let approval_of = |text: &str| {
        let approval = until(text, || Some(site.get(FIRST)["approval"].take()).filter(|it| it["body"] == text));
        json!({ "shown": approval["shown"] })
    };
    let stale = approval_of("Harmless.");
    world.forge.edit_body(REPO, 1, "stranger", "Planted.");
    let present = approval_of("Planted.");
    assert_has(&site.post(&approve, stale).1.to_string(), "changed since it was shown");
    world.assert_nothing_starts();
    assert_eq!(site.post(&approve, present), (200, json!({ "isQueued": false })));
    assert_has(world.next_run().prompt(), "Planted.");
}

#[test]
fn a_list_is_searched_filtered_and_paged_and_bad_input_names_its_field() {
    let mut world = World::new();
    world.first_run().signal(&["complete"]).ok();
    world.await_end(1);
    world.typed("pause").ok();
    for title in ["Größe ändern", "Speed up the export", "Export to CSV"] {
        let number = world.forge.open_issue(REPO, NewIssue { title, labels: &["copilotd"], ..NewIssue::default() });
        world.await_status(number, "Pending");
    }
    let site = Site::of(&world);
    assert_eq!(keys(&site.get("/sessions?q=EXPORT+up")), ["acme/app#3"]);
    assert_eq!(keys(&site.get("/sessions?q=GR%C3%96")), ["acme/app#2"]);
    assert_eq!(keys(&site.get("/sessions?outcome=completed&repo=ACME/app&rule=default")), ["acme/app#1"]);
    let last = site.get("/sessions?group=queued&perPage=2&page=9");
    assert_eq!(
        (keys(&last), [&last["total"], &last["page"], &last["pages"]]),
        (vec!["acme/app#4"], [&json!(3), &json!(2), &json!(2)])
    );
    assert_eq!(last["items"][0]["summary"], "New runs are paused.");

    let say = "/sessions/acme%2Fapp%232/say";
    for (method, path, body, status, part) in [
        ("GET", "/sessions?page=0", "", 400, "page"),
        ("GET", "/sessions?perPage=201", "", 400, "at most 200"),
        ("GET", "/sessions?group=done", "", 400, "needsYou"),
        ("GET", "/sessions?search=a", "", 400, "unknown field `search`"),
        ("GET", "/sessions/acme%2Fapp%239", "", 404, "no session"),
        ("GET", &format!("{FIRST}/transcript?run=2"), "", 404, "no run 2"),
        ("POST", say, "text=a", 400, "JSON object"),
        ("POST", say, "{}", 400, "missing field `text`"),
        ("POST", say, r#"{"text": " "}"#, 400, "empty"),
        ("POST", say, &json!({ "text": "x".repeat(65_001) }).to_string(), 400, "shorten"),
        ("POST", &format!("{FIRST}/say"), r#"{"text": "a"}"#, 409, "has ended"),
        ("POST", &format!("{FIRST}/dismiss"), "", 409, "failed for good"),
        ("POST", &format!("{FIRST}/allow"), r#"{"host": "any.test"}"#, 409, "has not refused"),
        ("POST", "/tasks", r#"{"text": "a", "repo": "acme/lib"}"#, 409, "no rule takes"),
    ] {
        let answer = site.call(method, path, body);
        assert!(answer.0 == status && answer.1["error"].as_str().unwrap().contains(part), "{path}: {answer:?}");
    }
}

#[test]
fn a_transcript_without_end_is_cut_with_a_mark() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.order(json!({ "do": "print", "text": "\n".repeat(1_000_000) }));
    let site = Site::of(&world);
    let page =
        until("the cut", || Some(site.get(&format!("{FIRST}/transcript"))).filter(|it| it["isFinished"] == true));
    assert_has(page["entries"][299]["text"].as_str().unwrap(), "too long to show");
}

#[test]
fn the_stream_tells_of_a_change_and_of_what_was_missed() {
    let mut world = World::new();
    let mut run = world.first_run();
    let site = Site::of(&world);
    let lines = |more: &[&str]| {
        let stream = site.open("GET /api/v1/events", &[&[site.bearer().as_str()], more].concat(), "");
        BufReader::new(stream).lines().map(Result::unwrap).take(200)
    };
    let mut live = lines(&[]);
    let id = live.find_map(|line| line.strip_prefix("id: ").map(String::from)).unwrap();
    run.ask("Which one?");
    let is_change = |line: String| line.ends_with(r#""key":"acme/app#1","status":"WaitingForFeedback"}"#);
    assert!(live.any(is_change));
    assert!(lines(&[&format!("last-event-id: {id}")]).any(is_change));
}

#[test]
fn a_session_that_is_forgotten_leaves_the_list_and_stays_in_the_archive() {
    let mut world = World::new();
    let pull = crate::feedback::waiting_for_review(&mut world);
    let site = Site::of(&world);
    assert_eq!(site.get("/sessions")["items"][0]["need"], "review");
    world.configure(|config| config["pruneAfterDays"] = json!(0));
    world.forge.merge(REPO, pull);
    world.forge.close(REPO, 1);
    until("the list to empty", || (site.get("/sessions")["total"] == 0).then_some(()));
    assert_eq!([keys(&site.get("/outcomes?q=login")).len(), keys(&site.get("/outcomes?q=logout")).len()], [1, 0]);
}

#[test]
fn a_pruned_session_leaves_the_list_although_its_record_is_kept() {
    let mut world = World::new();
    world.configure(|config| config["pruneAfterDays"] = json!(0));
    world.first_run().signal(&["complete"]).ok();
    let site = Site::of(&world);
    until("the list to empty", || (site.get("/sessions")["total"] == 0).then_some(()));
    world.await_status(1, "Completed");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn schemathesis_finds_no_server_error_and_no_response_that_differs_from_its_schema() {
    let mut world = World::new();
    crate::feedback::waiting_for_review(&mut world);
    world.typed("pause").ok();
    let site = Site::of(&world);
    let id = site.get(FIRST)["id"].take();
    for settings in [format!("[parameters]\n\"path.id\" = {id}"), String::new()] {
        world.write("schemathesis.toml", &settings);
        let mut command = world.command(real::schemathesis());
        command.current_dir(world.path("")).args(["run", &format!("http://{}/api/v1/openapi.json", site.address)]);
        command.args(["--header", &site.bearer(), "--seed=1", "--max-examples=15", "--phases=coverage,fuzzing"]);
        command.args(["--exclude-path=/events", "--exclude-path=/resume", "--generation-database=none"]);
        command.arg("--checks=not_a_server_error,response_schema_conformance,content_type_conformance");
        let report = Output::of(&mut command).ok();
        assert_has(&report, "Tested: 21");
    }
}
