//! `plugin test`: one suite for every source. Gitea takes it in `gitea`.

use std::fs;

use copilotd_testkit::github::{NewPull, ReviewState};
use serde_json::{Value, json};

use crate::support::{REPO, World, assert_has, rogue};

pub const FOR_EVERY_SOURCE: [&str; 11] = [
    "description",
    "account",
    "repository",
    "unknown repository",
    "open subjects",
    "changes",
    "one subject",
    "unknown subject",
    "activity",
    "roles",
    "posting",
];

/// Asserts that the shared checks and `more` all pass, and that there are no others. Returns them.
#[track_caller]
pub fn assert_keeps_contract(world: &World, args: &[&str], more: &[&str]) -> Value {
    let checks = world.cli(&[&["plugin", "test", "--json"], args].concat()).json();
    let mut outcomes: Vec<(&str, &str)> = checks
        .as_array()
        .unwrap()
        .iter()
        .map(|check| (check["name"].as_str().unwrap(), check["outcome"].as_str().unwrap()))
        .collect();
    let mut wanted: Vec<(&str, &str)> = FOR_EVERY_SOURCE.iter().chain(more).map(|name| (*name, "passed")).collect();
    outcomes.sort();
    wanted.sort();
    assert_eq!(outcomes, wanted);
    checks
}

#[test]
fn github_keeps_it_and_its_recording_plays_with_no_server_and_no_secret() {
    let mut world = World::new();
    world.open_issue();
    world.forge.commit_file(REPO, "feature", "feature.txt", "");
    let pull = world.forge.open_pull(REPO, NewPull::default());
    world.forge.review(REPO, pull, "maintainer", ReviewState::Approved, "Fine.", &[]);
    let more = [
        "edit history",
        "timeline",
        "pull requests",
        "checks",
        "blockers",
        "editing",
        "reactions",
        "sweep",
        "change feed",
        "webhooks",
    ];
    let args = |mode| ["github", "--source", "github", "--repo", REPO, "--write-on", "1", mode, "tape.json"];
    let live = assert_keeps_contract(&world, &args("--record"), &more);
    assert!(!fs::read_to_string(world.path("tape.json")).unwrap().contains(&world.env.remove("GH_TOKEN").unwrap()));

    let before = world.forge.requests().len();
    assert_eq!(assert_keeps_contract(&world, &args("--replay"), &more), live);
    let elsewhere = world.typed("plugin test github --source github --repo acme/other --replay tape.json");
    assert_has(&elsewhere.stdout, "the recording has no GET");
    assert_eq!((elsewhere.code, world.forge.requests().len()), (Some(1), before));
}

#[test]
fn local_keeps_it() {
    let world = World::new();
    world.write("tasks/app/fix.md", "# Fix the login\n");
    assert_keeps_contract(
        &world,
        &["local", "--settings", r#"{"folder": "tasks"}"#, "--repo", "app", "--write-on", "fix"],
        &[],
    );
}

#[test]
fn a_plugin_that_breaks_it_fails_the_check_that_it_breaks() {
    let world = World::new();
    let failed = |kind: &str, settings: Value, more: &[&str]| {
        let output = world
            .cli(&[&["plugin", "test", "--json", &rogue(kind), "--settings", &settings.to_string()], more].concat());
        let checks: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
        let is_unset = settings == json!({});
        output.fails_with(&[if is_unset { "could not be put to work" } else { "does not keep the contract" }]);
        checks
            .into_iter()
            .filter(|check| check["outcome"] == "failed")
            .map(|check| check["name"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(failed("trust", json!({ "mischief": "hasty" }), &[]), ["an outage"]);
    assert_eq!(failed("trust", json!({}), &[]), ["settings"]);
    assert_eq!(failed("branch", json!({ "mischief": "a..b" }), &[]).len(), 7);
    let unused = "http://127.0.0.1:1";
    let careless = json!({ "mischief": "none", "url": unused, "second": unused, "folder": "." });
    assert_eq!(
        failed("source", careless, &["--repo", "app", "--write-on", "1"]),
        ["unknown repository", "unknown subject", "roles", "posting"]
    );
    assert_has(&world.cli(&["plugin", "test", &rogue("source")]).ok(), "1 passed, 0 failed, 1 not run");
}
