//! Every view, in light and dark, on a desktop and on a phone. With `COPILOTD_SCREENSHOTS`, each is saved in that folder.

use std::fs;

use copilotd_testkit::chat::Platform;
use copilotd_testkit::github::{Fault, NewIssue, On};
use copilotd_testkit::postgres::Postgres;
use copilotd_testkit::real;
use serde_json::json;

use super::browser::Browser;
use crate::chat::scene::Scene;
use crate::support::fleet::fleet;
use crate::support::{REPO, Run, World};

const QUESTION: &str = "The limit can apply in two places, and they behave differently for a large team:\n\n\
    1. **For each user**, in `UploadService`. Simple, but ten people can still fill the disk.\n\
    2. **For each team**, in the quota table. This needs a migration.\n\nWhich do you want?";
const PLAN: &str = "1. Add `retry_after` to the client, with a test for each status.\n\
    2. Use it in the importer and the exporter.\n3. Remove the two loops that sleep for a fixed time.";
const CODE: &str = "// The last row has no line break after it.\nexport function rows(text) {\n  \
    const lines = text.split(\"\\n\");\n  return lines.at(-1) === \"\" ? lines.slice(0, -1) : lines;\n}\n";

fn start(world: &World, title: &str) -> Run {
    let body = "Seen on the staging server, since the last release.";
    world.forge.open_issue(REPO, NewIssue { title, body, labels: &["copilotd"], ..NewIssue::default() });
    world.next_run()
}

/// Returns the pull request's number.
fn hand_in(world: &World, mut run: Run, file: &str) -> u64 {
    let key = run.key().to_owned();
    run.write(file, CODE);
    run.git(&["add", "."]);
    run.git(&["commit", "--message", "Keep the last row"]);
    run.order(json!({ "do": "print", "text": "Running the tests\n41 passed" }));
    run.create_pull(&[
        "--body",
        "The parser took a missing line break for the end of the file. `rows` now keeps that line.",
    ]);
    drop(run);
    world.await_status(key, "WaitingForReview")["pullRequest"].as_u64().unwrap()
}

/// Checks the view that is open. `landmark` is there once it is whole.
fn inspect(browser: &mut Browser, name: &str, landmark: &str) {
    browser.await_text(landmark, "");
    browser.evaluate(&(fs::read_to_string(real::axe()).unwrap() + ";0"));
    for (device, width, scheme) in [("desktop", 1280, "light"), ("desktop", 1280, "dark"), ("phone", 360, "light")] {
        browser.run(&format!("page.setViewportSize({{ width: {width}, height: 800 }})"));
        browser.run(&format!("page.emulateMedia({{ colorScheme: '{scheme}' }})"));
        if let Ok(folder) = std::env::var("COPILOTD_SCREENSHOTS") {
            let path = json!(format!("{folder}/{name}-{device}-{scheme}.png"));
            browser.run(&format!("void await page.screenshot({{ path: {path}, fullPage: true }})"));
        }
        let serious = "axe.run().then(({ violations }) => violations.filter(it => /serious|critical/.test(it.impact))\
            .flatMap(it => it.nodes.map(node => `${it.id}: ${node.html} ${node.failureSummary}`)))";
        assert_eq!(browser.evaluate(serious), json!([]), "{name} on a {device}, {scheme}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), width, "{name}");
    }
    browser.run("page.setViewportSize({ width: 1280, height: 800 })");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn each_view_fits_a_phone_and_axe_finds_nothing_serious() {
    let mut world = World::new();
    world.configure(|config| config["maxInstances"] = json!(1));
    world.start();
    let mut browser = Browser::open(&world);
    inspect(&mut browser, "empty", ".empty");
    world.forge.merge(REPO, hand_in(&world, start(&world, "Sort the members by name"), "members.js"));
    world.forge.close(REPO, hand_in(&world, start(&world, "Rewrite the router"), "router.js"));
    start(&world, "Limit uploads to 10 MB").ask(QUESTION);
    start(&world, "Back off when the API says so").signal(&["plan", "--message", PLAN]).ok();
    hand_in(&world, start(&world, "The export drops its last row"), "export.js");
    let (title, body) = ("Dates are off by one in Auckland", "A task that is due on the 3rd shows as due on the 2nd.");
    world
        .forge
        .open_issue(REPO, NewIssue { author: "stranger", title, body, labels: &["copilotd"], ..NewIssue::default() });
    world.await_status(9, "WaitingForApproval");
    let _working = start(&world, "Add a dark theme");
    world
        .forge
        .open_issue(REPO, NewIssue { title: "Update the dependencies", labels: &["copilotd"], ..NewIssue::default() });
    browser.await_text("#queued li", "Update the dependencies");
    inspect(&mut browser, "inbox", ".exact");
    for (tab, landmark) in [("changes", ".line"), ("transcript", ".output"), ("timeline", "#timeline li")] {
        browser.go_to_session("acme/app#7", tab);
        inspect(&mut browser, tab, landmark);
    }
    browser.go_to_session("acme/app#5", "conversation");
    inspect(&mut browser, "conversation", ".agents");
    browser.go("/history");
    inspect(&mut browser, "history", ".row");
    browser.click("Archive");
    browser.await_text("#found", "2 results");
    browser.go("/report");
    browser.await_text(".tiles", "1 of 2");
    assert_eq!(browser.run("page.getAttribute('#outcomes svg', 'aria-label')"), "Merged: 1, Rejected: 1");
    assert_eq!(browser.run("page.getAttribute('#usage svg', 'aria-label')"), "Runs: 6");
    inspect(&mut browser, "report", "progress");
    browser.press("?");
    inspect(&mut browser, "shortcuts", "dialog");
    browser.press("Escape");
    world.forge.fail(On::api(), Fault::Status(502));
    browser.click("failing");
    browser.await_text("#sources .badge", "Failing");
    inspect(&mut browser, "health", "#troubles .bad");
    browser.evaluate("localStorage.clear()");
    browser.await_text("h1", "locked");
    inspect(&mut browser, "locked", "h1");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn health_has_quotas_and_bots() {
    let mut scene = Scene::new(Platform::Mattermost);
    scene.start();
    let mut browser = Browser::open(&scene.world);
    browser.press("4");
    browser.await_text("#sources li", "Quota core:");
    browser.await_text("#bots li:has-text('helper')", "Connected");
    scene.server.set_down(true);
    browser.await_text("#bots li:has-text('helper')", "Failing");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn in_a_fleet_it_lists_the_machines_and_answers_anothers_session() {
    let server = Postgres::start();
    let [mut first, mut second] = fleet(&server, |_| {});
    first.first_run().ask("Which one?");
    first.await_status(1, "WaitingForFeedback");
    second.start();
    let mut browser = Browser::open(&second);
    browser.go_to_session("acme/app#1", "changes");
    browser.await_text("#changes", "is on the machine m0");
    browser.fill("Your answer", "The new one.");
    browser.click("Answer");
    assert!(first.next_run().prompt().contains("The new one."));
    browser.go("/health");
    browser.await_text("#machines li:has-text('m1 (this one)')", "Up");
    first.stop(&[]);
    browser.await_text("#machines li:has-text('m0')", "Failing");
}
