//! The page while the daemon is frozen, gone, paused or out of budget.

use copilotd_testkit::github::NewIssue;
use serde_json::json;

use super::browser::Browser;
use crate::support::system::Signal;
use crate::support::{REPO, World, assert_has};

const IS_IN_VIEW: &str =
    "(({ top }) => scrollY > 500 && top >= 0 && top < 200)(document.querySelector('#offline').getBoundingClientRect())";

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_frozen_or_stopped_daemon_is_plain_to_see_and_the_tab_and_its_draft_outlive_a_restart() {
    let mut world = World::new();
    world.first_run().ask(&"A line.\n\n".repeat(80));
    world.await_run_end(1);
    let mut browser = Browser::open(&world);
    browser.fill("Your answer", "The second one.");
    world.signal_daemon(Signal::Stop);
    browser.await_text("#offline", "does not answer");
    assert_eq!(browser.evaluate(IS_IN_VIEW), true);
    browser.click("Answer");
    browser.await_text("#toast", "nothing was sent");
    world.signal_daemon(Signal::Continue);
    browser.await_none("#offline");

    world.stop(&[]);
    browser.await_text("#offline", "does not answer");
    assert_eq!(browser.evaluate(IS_IN_VIEW), true);
    browser.click("Close");
    browser.click("Pause");
    browser.await_text("#toast", "nothing was sent");
    world.start();
    browser.await_none("#offline");
    assert_eq!(browser.run("page.inputValue('.item textarea')"), "The second one.");
    browser.go("/");
    browser.click("Answer");
    assert_eq!(world.next_run().prompt().matches("The second one.").count(), 1);
    browser.go_to_session("acme/app#1", "conversation");
    assert_eq!(browser.run("page.inputValue('textarea')"), "");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_pause_stays_on_the_page_and_has_a_banner_and_so_has_a_spent_budget() {
    let mut world = World::new();
    world.configure(|config| config["budget"] = json!({ "perDay": { "runs": 2 } }));
    let _run = world.first_run();
    let mut browser = Browser::open(&world);
    browser.go_to_session("acme/app#1", "timeline");
    let address = browser.run("page.url()");
    browser.click("Pause");
    browser.await_text("#banners", "New runs are paused");
    world.forge.open_issue(REPO, NewIssue { labels: &["copilotd"], ..NewIssue::default() });
    world.await_status(2, "Pending");
    world.assert_nothing_starts();
    browser.click("Resume");
    assert_has(world.next_run().key(), "#2");
    browser.await_text("#banners", "Today's budget is spent (runs: 2)");
    assert_eq!((browser.run("page.url()"), browser.count("#paused")), (address, json!(0)));
}
