//! The dashboard in headless Chromium.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use copilotd_testkit::github::NewIssue;
use copilotd_testkit::real;
use serde_json::{Value, json};

use crate::support::{REPO, World, assert_has, until};

const MARKUP: &str =
    r#"</title><img src=x onerror="document.body.dataset.ran=1"><script>document.body.dataset.ran=1</script>"#;

/// Runs Playwright's statements, one at a time, with `page` at hand.
struct Browser {
    driver: Child,
    replies: BufReader<ChildStdout>,
}

impl Browser {
    fn start(world: &World) -> Browser {
        let chromium =
            which::which("chromium").expect("`chromium` must be on the PATH; Debian's package has that name");
        let mut command = world.command(which::which("node").unwrap());
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/dashboard/driver.cjs")).arg(chromium);
        let mut driver = command
            .env("NODE_PATH", real::node_modules())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Browser { replies: BufReader::new(driver.stdout.take().unwrap()), driver }
    }

    #[track_caller]
    fn run(&mut self, expression: &str) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{}", json!(expression)).unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let reply: Value = serde_json::from_str(&line).expect("the driver has died");
        assert!(reply["error"].is_null(), "{expression}: {}", reply["error"]);
        reply["value"].clone()
    }

    #[track_caller]
    fn await_text(&mut self, selector: &str, text: &str) {
        self.run(&format!("page.locator({}, {{ hasText: {} }}).first().waitFor()", json!(selector), json!(text)));
    }

    #[track_caller]
    fn assert_markup_stayed_text(&mut self) {
        assert_eq!(
            self.run(
                "page.evaluate(() => [document.images.length, document.scripts.length, document.body.dataset.ran])"
            ),
            json!([0, 1, null])
        );
    }

    #[track_caller]
    fn assert_fits_a_phone(&mut self) {
        self.run("page.setViewportSize({ width: 360, height: 740 })");
        assert_eq!(self.run("page.evaluate(() => document.documentElement.scrollWidth)"), 360);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.driver.stdin.take());
        let _ = self.driver.wait();
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn it_is_live_shows_markup_as_text_obeys_its_buttons_and_refuses_another_origin() {
    let mut world = World::new();
    world.start();
    let (url, mut browser) = (world.typed("dashboard --print").ok(), Browser::start(&world));
    let home = url.split('?').next().unwrap();
    assert_eq!(browser.run(&format!("(await page.goto('{home}')).status()")), 401);
    assert_eq!(browser.run(&format!("(await page.goto('{url}')).url()")), home);
    browser.await_text("h2", "No sessions");

    browser.run("page.focus('#chart-tokens'), page.evaluate(() => window.wasNotReloaded = true)");
    world.forge.open_issue(REPO, NewIssue { title: MARKUP, labels: &["copilotd"], ..NewIssue::default() });
    let mut run = world.next_run();
    let outsiders = NewIssue {
        author: "stranger",
        title: &"Long".repeat(60),
        body: &format!("```\n{MARKUP}\n```"),
        labels: &["copilotd"],
        ..NewIssue::default()
    };
    world.forge.open_issue(REPO, outsiders);
    browser.await_text("#working li", MARKUP);
    browser.await_text("#needs-you li", "Needs approval");
    let state = "page.evaluate(() => [window.wasNotReloaded, document.activeElement.id, document.querySelector('#sessions section').id])";
    assert_eq!(browser.run(state), json!([true, "chart-tokens", "needs-you"]));
    assert_has(
        browser.run("page.getAttribute('svg.chart', 'aria-label')").as_str().unwrap(),
        "runs of the last 30 days. 2",
    );
    browser.assert_markup_stayed_text();
    browser.assert_fits_a_phone();
    let background = "page.evaluate(() => getComputedStyle(document.body).backgroundColor)";
    assert_ne!(
        browser.run(background),
        browser.run(&format!("await page.emulateMedia({{ colorScheme: 'dark' }}), {background}"))
    );

    browser.run("page.press('#working a.title', 'Enter')");
    browser.await_text("h1", MARKUP);
    run.order(json!({ "do": "print", "text": format!("Thinking about {MARKUP}") }));
    browser.await_text("#entries .output", &format!("Thinking about {MARKUP}"));
    browser.await_text("#timeline li", "run 1 started");
    browser.assert_markup_stayed_text();
    browser.assert_fits_a_phone();
    browser.run("page.click('#reset')");
    run.await_death();
    let run = world.next_run();
    browser.await_text("#transcript h2", "of run 2");
    browser.run("page.click('#complete')");
    run.await_death();
    browser.await_text("#summary", "Completed by the operator");

    browser.run("page.click('#pause')");
    browser.await_text("#paused", "New runs are paused");
    browser.run("page.click('#needs-you a.title')");
    browser.await_text("#approval pre", MARKUP);
    browser.assert_markup_stayed_text();
    browser.run("page.click('#approve')");
    browser.await_text("#summary", "until copilotd resume");

    // Another port of the same host is the same site, so the browser does send the cookie from there.
    let attempts = format!(
        "await page.goto(elsewhere), [
            await page.evaluate(() => fetch('{home}', {{ credentials: 'include' }}).then(() => 'read', () => 'blocked')),
            await page.evaluate(() => fetch('{home}resume', {{ method: 'POST', credentials: 'include', mode: 'no-cors' }}).then(() => 'sent', () => 'blocked')),
            (await Promise.all([page.waitForResponse(answer => answer.request().isNavigationRequest()), page.evaluate(() => {{
                document.body.innerHTML = '<form method=post action={home}resume></form>'; document.forms[0].submit(); }})]))[0].status()]"
    );
    assert_eq!(browser.run(&attempts), json!(["blocked", "blocked", 403]));
    world.assert_nothing_starts();
    browser
        .run(&format!("await page.waitForURL('**/resume'), await page.goto('{home}'), page.press('#pause', 'Enter')"));
    assert_eq!(world.next_run().key(), "acme/app#2");

    browser.await_text("#pause", "Pause");
    world.kill_daemon();
    until("the warning", || {
        browser.run("page.textContent('#offline')").as_str()?.contains("out of date").then_some(())
    });
}
