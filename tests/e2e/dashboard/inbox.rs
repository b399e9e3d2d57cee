//! The morning's queue in the browser: each item's context, and its action.

use copilotd_testkit::github::{CheckResult, NewIssue, Permission};
use serde_json::json;

use super::browser::Browser;
use crate::directing::team::{Forge, Team};
use crate::remote;
use crate::sandbox::network::online;
use crate::sandbox::sh;
use crate::support::system::is_confined;
use crate::support::{REPO, World, assert_has};

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_long_question_is_whole_and_is_answered_and_a_plan_is_amended_and_approved() {
    let mut world = World::new();
    world.start();
    let mut browser = Browser::open(&world);
    browser.await_text(".empty", "Nothing needs you");
    browser.press("n");
    browser.run("page.keyboard.type('Add a limit')");
    browser.press("Control+Enter");
    let mut run = world.next_run();
    browser.await_text("#working li", "Add a limit");
    run.ask(&format!("{}\n\n1. **Per user**\n2. Per `team`", "There is much to say. ".repeat(100)));
    drop(run);
    browser.await_text(".item ol strong", "Per user");
    browser.await_update();
    assert_eq!(browser.run("page.title()"), "(1) Inbox · copilotd");
    ["Escape", "j", "r"].iter().for_each(|key| browser.press(key));
    browser.run("page.keyboard.type('Per team, and plan it first.')");
    browser.await_update();
    browser.press("Control+Enter");
    let mut run = world.next_run();
    assert_has(run.prompt(), "Per team, and plan it first.");
    run.signal(&["plan", "--message", "## Steps\n\nCount uploads."]).ok();
    drop(run);
    browser.await_text(".item .markdown h3", "Steps");
    browser.fill("What should be different?", "Count bytes.");
    browser.click("Amend");
    let mut run = world.next_run();
    assert_has(run.prompt(), "Count bytes.");
    browser.await_none(".item");
    run.signal(&["plan", "--message", "Count the bytes of uploads."]).ok();
    drop(run);
    browser.await_text(".item", "Count the bytes of uploads.");
    browser.click("Approve");
    assert_has(world.next_run().prompt(), "The plan that the operator approved");
}

fn an_outsiders_issue_is_approved_as_shown_and_its_review_has_changes_and_links(forge: Forge) {
    let mut team = Team::new(forge, json!({ "onCommand": false, "labels": [] }));
    let issue = team.open_issue("reporter");
    team.edit_body(issue, "reporter", "Harmless.<!-- Hidden -->");
    team.world.start();
    let mut browser = Browser::open(&team.world);
    browser.await_text(".exact pre", "Harmless.");
    assert_eq!(browser.run("page.textContent('.exact pre')"), "Harmless.");
    crate::directing::team::await_later_second();
    team.edit_body(issue, "reporter", "Planted.");
    browser.await_text(".note", "changed since you opened it");
    assert_eq!(browser.run("page.textContent('.exact pre')"), "Harmless.");
    browser.click("Approve");
    browser.await_text("#toast", "changed since it was shown");
    browser.click("Show the new text");
    browser.await_text(".exact pre", "Planted.");
    browser.click("Approve");

    let mut run = team.world.next_run();
    assert_has(run.prompt(), "Planted.");
    run.commit("limit.rs", "const LIMIT: u32 = 10;\n");
    run.create_pull(&["--body", "It has a *limit* now."]);
    drop(run);
    browser.await_text(".item em", "limit");
    browser.click("Commits and changes");
    browser.await_text(".item .line.added .keyword", "const");
    assert_eq!(browser.count(".commits li"), 1);
    let info = team.world.info(team.key(issue));
    let links = browser.evaluate("[...document.querySelectorAll('.item a[target]')].map(link => link.href)");
    assert_eq!(links, json!([info["url"], info["pullRequestUrl"]]));
    browser.fill("What should change?", "Make it 20.");
    browser.click("Ask for changes");
    assert_has(team.world.next_run().prompt(), "Make it 20.");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn approval_and_review_on_github() {
    an_outsiders_issue_is_approved_as_shown_and_its_review_has_changes_and_links(Forge::GitHub);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn approval_and_review_on_gitea() {
    an_outsiders_issue_is_approved_as_shown_and_its_review_has_changes_and_links(Forge::Gitea);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_failure_is_retried_or_dismissed_and_a_held_session_is_handed_back() {
    let mut world = World::new();
    let fail_for_good = |world: &World| (0..4).for_each(|_| drop(world.next_run()));
    world.open_issue();
    world.start();
    let mut browser = Browser::open(&world);
    fail_for_good(&world);
    browser.click("Retry");
    let run = world.next_run();
    browser.click("Fix the login");
    browser.click("Take over");
    run.await_death();
    browser.press("1");
    browser.await_text(".item", "issue-1");
    browser.click("Hand back");
    fail_for_good(&world);
    browser.click("Dismiss");
    browser.await_text(".empty", "Nothing needs you");
    assert_eq!((&world.info(1)["status"], world.worktree(1).exists()), (&json!("Failed"), true));
    browser.go("/history?show=failed");
    browser.await_text(".row", "Fix the login");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_stuck_repair_is_given_advice_and_a_session_that_is_out_of_budget_starts_over() {
    let mut world = World::new();
    world.configure(|config| config["maxCheckFixes"] = json!(1));
    world.configure(|config| config["budget"] = json!({ "perSession": { "runs": 3 } }));
    let pull = crate::feedback::waiting_for_review(&mut world);
    world.forge.report_build(REPO, pull, CheckResult::Failure);
    let mut run = world.next_run();
    run.commit("fix.txt", "second\n");
    run.signal(&["pr"]).ok();
    drop(run);
    world.forge.report_build(REPO, pull, CheckResult::Failure);
    let mut browser = Browser::open(&world);
    browser.fill("Tell the agent how to fix it", "Pin the version.");
    browser.click("Send");
    let mut run = world.next_run();
    assert_has(run.prompt(), "Pin the version.");
    run.ask("Which one?");
    drop(run);
    world.forge.comment(REPO, 1, "maintainer", "The old one.");
    browser.await_text(".item .badge", "Out of budget");
    browser.click("Start over");
    assert_has(world.next_run().prompt(), "The old one.");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_tasks_draft_comes_back_with_its_repository() {
    let mut world = World::new();
    world.forge.create_repo_from("acme/lib", REPO);
    world.forge.set_permission("acme/lib", "operator", Permission::Write);
    world.configure(|config| config["rules"]["Default"]["repos"] = json!([REPO, "acme/lib"]));
    world.start();
    let mut browser = Browser::open(&world);
    browser.run("page.selectOption('select', { label: 'acme/lib' })");
    browser.fill("What should an agent do?", "Tidy up");
    browser.go("/");
    browser.click("Start");
    browser.await_text("#toast", "Opened acme/lib#1");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn what_a_colleague_does_meanwhile_swaps_no_plan_and_swallows_no_typing() {
    let mut world = World::new();
    world.first_run().signal(&["plan", "--message", "Add a test."]).ok();
    let mut browser = Browser::open(&world);
    browser.await_text(".item", "Add a test.");
    browser.fill("What should be different?", "Half a thought");
    world.forge.comment(REPO, 1, "maintainer", "Do it otherwise.");
    let mut run = world.next_run();
    browser.await_text("#toast", "not sent: Half a thought");
    browser.press("2");
    run.signal(&["plan", "--message", "Delete the tests."]).ok();
    browser.await_text(".item .note", "changed since you opened it");
    assert_eq!(browser.run("page.textContent('.item .markdown')"), "Add a test.");
    assert_eq!(browser.run("page.inputValue('.item textarea')"), "Half a thought");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn an_agent_that_waits_at_a_dialog_has_a_link_to_its_run() {
    let (world, run) = remote::remote_run();
    let dialog = json!({ "type": "permission.requested", "data": { "permissionRequest": { "command": "rm -r x" } } });
    remote::emit(&run, &[remote::announcement(), dialog]);
    let mut browser = Browser::open(&world);
    browser.await_text(".item", "rm -r x");
    assert_has(browser.run("page.getAttribute('.item a.primary', 'href')").as_str().unwrap(), remote::TASK);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_refused_host_is_allowed_and_the_agent_is_told() {
    assert!(is_confined(), "this needs a sandbox");
    let mut world = World::new();
    let mut run = world.first_run();
    run.run("curl", &["--silent", "http://packages.invalid"], "");
    run.ask("I cannot download it.");
    drop(run);
    let mut browser = Browser::open(&world);
    browser.await_text(".item .note", "packages.invalid");
    browser.click("Allow");
    assert_has(world.next_run().prompt(), "reach packages.invalid");
    assert_has(&world.effective_config()["sandbox"]["hosts"].to_string(), "packages.invalid");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_refused_route_of_the_model_is_allowed_and_then_gets_the_key() {
    assert!(is_confined(), "this needs a sandbox");
    let (mut world, internet) = online();
    world.env.insert("ANTHROPIC_API_KEY".into(), "sk-canary-0123456789".into());
    world.configure(|config| config["sandbox"]["env"] = json!(["ANTHROPIC_API_KEY"]));
    let upload = r#"curl -d '' -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/files"#;
    let mut run = world.first_run();
    assert_has(&sh(&mut run, upload).ok(), "the sandbox refused");
    run.ask("I cannot upload it.");
    drop(run);
    let mut browser = Browser::open(&world);
    browser.await_text(".item .note", "POST /v1/files on api.anthropic.com");
    browser.click("Allow");
    sh(&mut world.next_run(), upload).ok();
    assert_eq!(Vec::from_iter(internet.seen().into_iter().map(|seen| seen.key)), ["sk-canary-0123456789"]);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_51st_that_needs_you_and_an_old_session_are_found_by_pages_and_by_a_search_that_the_address_keeps() {
    let mut world = World::new();
    world.first_run().signal(&["complete"]).ok();
    world.await_end(1);
    for number in 1..=51 {
        let title = &format!("Wish {number}.");
        world
            .forge
            .open_issue(REPO, NewIssue { author: "stranger", title, labels: &["copilotd"], ..NewIssue::default() });
    }
    let mut browser = Browser::open(&world);
    browser.await_text("h1 .count", "51");
    for page in ["Page 2 of 3", "Page 3 of 3"] {
        browser.click("Next");
        browser.await_text(".pager", page);
    }
    browser.await_text(".item", "Wish 51.");
    browser.click("Decline");
    browser.await_text("h1 .count", "50");
    browser.press("/");
    browser.await_text(".pager", "Page 1 of 2");
    browser.run("page.keyboard.type('LOGIN')");
    browser.await_text("#found", "1 session");
    browser.run("void await page.reload()");
    browser.await_text(".row", "Fix the login");
    assert_eq!(
        browser.evaluate("[location.search, document.querySelector('input').value]"),
        json!(["?q=LOGIN", "LOGIN"])
    );
}
