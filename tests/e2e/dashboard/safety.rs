//! Other people's text in the browser, and other servers on the same machine.

use copilotd_testkit::github::NewIssue;
use serde_json::json;

use super::browser::Browser;
use super::site::Site;
use crate::support::{REPO, World, assert_has};

const MARKUP: &str =
    r#"<img src=x onerror="document.body.dataset.ran=1"><script>document.body.dataset.ran=1</script></title>"#;
const TRACES: &str = "[document.querySelectorAll('main :is(img, script, [href^=javascript])').length, document.body.dataset.ran ?? null]";

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn markup_stays_text_everywhere_and_nothing_is_loaded_from_elsewhere() {
    let mut world = World::new();
    world.start();
    let mut browser = Browser::open(&world);
    let elsewhere = browser.run("elsewhere.url").as_str().unwrap().to_owned();
    let (markup, file) = (MARKUP.to_owned(), "<img src=x onerror=alert(1)>.html");
    let text = format!("{markup}\n\n[a link](javascript:alert(1)) ![a picture]({elsewhere}picture) `{markup}`");
    world
        .forge
        .open_issue(REPO, NewIssue { title: &markup, body: &text, labels: &["copilotd"], ..NewIssue::default() });
    let body = &format!("```\n{markup}\n```");
    world.forge.open_issue(REPO, NewIssue { author: "stranger", body, labels: &["copilotd"], ..NewIssue::default() });
    let mut run = world.next_run();
    run.write(file, &markup);
    run.git(&["add", "."]);
    run.git(&["commit", "--message", &markup]);
    run.order(json!({ "do": "print", "text": markup }));
    run.ask(&text);
    world.forge.comment(REPO, 1, "stranger", "Not for the agent");
    let shows = |browser: &mut Browser, selectors: &[&str]| {
        selectors.iter().for_each(|selector| browser.await_text(selector, &markup));
        assert_eq!(browser.evaluate(TRACES), json!([0, null]));
    };
    shows(&mut browser, &[".item h2", ".item .markdown", ".item .markdown code", ".exact pre"]);
    world.typed("pause").ok();
    world.forge.comment(REPO, 1, "maintainer", &format!("Said: {markup}"));
    for (tab, selectors) in [
        ("conversation", &["h1", ".messages .agents", ".messages li:has-text('Said:')"][..]),
        ("changes", &[".commits li", ".line.added"]),
        ("transcript", &[".output"]),
        ("timeline", &["#timeline li"]),
    ] {
        browser.go_to_session("acme/app#1", tab);
        shows(&mut browser, selectors);
    }
    browser.click("Changes");
    browser.await_text(".file summary", file);
    browser.go(&format!("/history?q=%3Cimg&rule={}", markup.replace('"', "%22")));
    browser.await_text("#found", "0 sessions");
    browser.go("/history?q=%3Cimg");
    shows(&mut browser, &[".row"]);
    assert_eq!(browser.run("elsewhere.heard"), json!([]));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_server_on_another_port_learns_nothing_and_its_page_can_do_nothing() {
    let mut world = World::new();
    world.start();
    let mut browser = Browser::open(&world);
    let (origin, link) = (browser.origin.clone(), world.typed("dashboard --print").ok());
    assert_eq!(browser.run("page.url()"), format!("{origin}/"));
    let key = browser.evaluate("localStorage['copilotd.key']").as_str().unwrap().to_owned();
    browser.run("await page.evaluate(url => void (location = url), elsewhere.url), page.waitForURL(elsewhere.url)");
    let heard = browser.run("elsewhere.heard").to_string();
    assert_has(&heard, "user-agent");
    for secret in ["cookie", &origin, "authorization", &key, &Site::of(&world).token] {
        assert!(!heard.contains(secret), "{heard}");
    }
    assert_eq!(browser.evaluate("[document.cookie, localStorage.length, sessionStorage.length]"), json!(["", 0, 0]));
    let send = format!("fetch('{origin}/api/v1/pause', {{ method: 'POST', credentials: 'include', mode: 'no-cors' }})");
    assert_eq!(browser.evaluate(&format!("{send}.then(() => 'sent', () => 'blocked')")), "blocked");
    assert!(world.status()["pausedSince"].is_null());

    // Whoever reads a used link in a command line is too late.
    for words in ["Needs you", "This dashboard is locked"] {
        browser.run(&format!("void await page.goto({})", json!(link.trim())));
        browser.await_text("h1", words);
        browser.run("await page.evaluate(() => localStorage.clear()), void await page.goto(elsewhere.url)");
    }
}
