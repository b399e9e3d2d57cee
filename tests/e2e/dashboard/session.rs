//! A session's page in the browser.

use copilotd_testkit::github::CheckResult;
use copilotd_testkit::model::Step;
use serde_json::json;

use super::browser::Browser;
use crate::agents;
use crate::support::{REPO, World, assert_has};

fn select(selector: &str) -> String {
    format!(
        "getSelection().selectAllChildren([...document.querySelectorAll('{selector}')].at(-1)), String(getSelection())"
    )
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_live_transcript_keeps_a_selection_goes_back_to_its_start_and_takes_a_message() {
    let mut world = World::new();
    let mut run = world.first_run();
    let lines = |from: u32, to: u32| (from..to).map(|number| format!("line {number}.")).collect::<Vec<_>>().join("\n");
    run.order(json!({ "do": "print", "text": lines(0, 700) }));
    let mut browser = Browser::open(&world);
    browser.go_to_session("acme/app#1", "transcript");
    browser.await_text(".output", "line 699.");
    assert_eq!(browser.evaluate(&select(".output")), "line 699.");
    let position = "document.querySelector('.log').scrollTop";
    let before = browser.evaluate(position);
    run.order(json!({ "do": "print", "text": lines(700, 1100) }));
    browser.await_text(".output", "line 1099.");
    assert_eq!(browser.evaluate(&format!("[String(getSelection()), {position}]")), json!(["line 699.", before]));
    for part in ["line 101.", "line 0."] {
        browser.click("Show earlier");
        browser.await_text(".output", part);
    }
    let all = "[...document.querySelectorAll('.output')].map(line => line.textContent).join('\\n')";
    assert_eq!((browser.evaluate(all), browser.count(".prompt")), (json!(lines(0, 1100)), json!(1)));

    browser.fill("Write to the agent", "Keep the old name.");
    browser.click("Send");
    browser.await_text("#toast", "has your message");
    browser.click("Timeline");
    browser.await_text("#timeline li", "run 1 started");
    let selected = browser.evaluate(&select("#timeline li > :first-child"));
    run.commit("fix.txt", "first\n");
    run.signal(&["pr", "--create"]).fails_with(&["Keep the old name."]);
    run.ask("Like so?");
    browser.await_text("#timeline li", "Like so?");
    assert_eq!(browser.evaluate("String(getSelection())"), selected);
    browser.click("Conversation");
    browser.await_text(".messages .agents", "Like so?");
    let leads = browser.evaluate("[...document.querySelectorAll('.messages bdi')].map(lead => lead.textContent)");
    assert_eq!(leads, json!(["The task, by maintainer", "You wrote", "The agent commented"]));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn each_real_agents_tool_calls_are_folded_with_their_results() {
    for agent in ["copilot", "claude", "codex"] {
        let (mut world, model) = agents::world_with(agent);
        model.push(Step::shell("echo $((6 * 7))"));
        model.push(Step::shell("copilotd session comment --message Which?"));
        model.push(Step::say("That is **all**."));
        world.start();
        let mut browser = Browser::open(&world);
        browser.click("Fix the login");
        browser.click("Transcript");
        browser.await_text(".message strong", "all");
        let result = "page.locator('.call:has-text(\"6 * 7\") .result')";
        assert_eq!(browser.run(&format!("{result}.isVisible()")), false, "{agent}");
        browser.click("6 * 7");
        assert_has(browser.run(&format!("{result}.innerText()")).as_str().unwrap(), "42");
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn it_shows_what_verify_and_the_reviewer_said_then_checks_and_cost_and_is_started_over_and_ended() {
    let mut world = World::new();
    world.configure(|config| {
        config["verify"] = json!("! grep wrong fix.txt && echo All is well.");
        (config["reviewer"], config["prices"]) = (json!({}), json!({ "millionTokens": { "puppet": 2, "copilot": 2 } }));
    });
    world.open_issue();
    world.start();
    let hand_in = |text: &str| {
        let mut run = world.next_run();
        run.commit("fix.txt", text);
        run.write(&run.given.env["COPILOTD_USAGE_FILE"].clone(), r#"{"tokens": 500000}"#);
        run.create_pull(&[]);
    };
    let review = |verdict: &[&str]| {
        let mut run = world.next_run();
        run.write(&run.given.env["COPILOTD_USAGE_FILE"].clone(), r#"{"tokens": 250000}"#);
        run.signal(&[&["verdict"], verdict].concat()).ok();
    };
    hand_in("a wrong word\n");
    let mut browser = Browser::open(&world);
    browser.go_to_session("acme/app#1", "conversation");
    browser.await_text("#gate pre", "a wrong word");
    hand_in("a word\n");
    browser.await_text("#summary", "being reviewed by a second agent");
    review(&["changes", "--message", "Say **more**."]);
    browser.await_text("#gate strong", "more");
    hand_in("more words\n");
    review(&["approve"]);
    world.await_status(1, "WaitingForReview");
    world.forge.report_build(REPO, 2, CheckResult::Success);
    browser.go_to_session("acme/app#1", "changes");
    browser.await_text("#checks li:has-text('build')", "Passed");
    browser.await_text("#gate .badge", "Passed");
    browser.await_text("#gate pre", "All is well.");
    browser.await_text("#facts", "$4.00");
    browser.await_text(".changes", "3 commits");

    browser.click("Start over");
    let run = world.next_run();
    browser.await_text("#summary .badge", "Working");
    browser.run("page.getByRole('button', { name: 'End', exact: true }).click()");
    run.await_death();
    browser.await_text("#summary", "Completed by the operator");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_diff_of_50000_lines_is_shown_in_parts_and_can_be_read_to_its_end() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.run("sh", &["-c", "seq -f 'let x = %g;' 50000 > big.js && git add . && git commit -qm Big"], "").ok();
    let mut browser = Browser::open(&world);
    browser.go_to_session("acme/app#1", "changes");
    browser.await_text(".file summary", "+50000");
    assert_eq!(browser.count(".line"), 0);
    browser.click("big.js");
    browser.await_text(".file button", "49,501 lines left");
    assert_eq!(browser.count(".line"), 500);
    browser.evaluate("for (let more; (more = document.querySelector('.file button')); ) more.click()");
    assert_eq!(browser.evaluate("[...document.querySelectorAll('.line')].at(-1).textContent"), "+let x = 50000;");
}
