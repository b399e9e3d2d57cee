//! Headless Chromium. A script's error on the page fails the test.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use copilotd_testkit::real;
use serde_json::{Value, json};

use crate::support::World;

/// Runs Playwright's statements, one at a time, with `page` at hand.
pub struct Browser {
    /// The dashboard's address, without a final slash.
    pub origin: String,
    driver: Child,
    replies: BufReader<ChildStdout>,
}

impl Browser {
    /// Follows the link that `copilotd dashboard` prints.
    pub fn open(world: &World) -> Browser {
        let chromium =
            which::which("chromium").expect("`chromium` must be on the PATH; Debian's package has that name");
        let mut command = world.command(which::which("node").unwrap());
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/dashboard/driver.cjs")).arg(chromium);
        command.env("NODE_PATH", real::node_modules()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut driver, link) = (command.spawn().unwrap(), world.typed("dashboard --print").ok());
        let (origin, replies) =
            (link.split("/#").next().unwrap().into(), BufReader::new(driver.stdout.take().unwrap()));
        let mut browser = Browser { origin, replies, driver };
        browser.run(&format!("void await page.goto({})", json!(link.trim())));
        browser.await_text("h1", "Needs you");
        browser
    }

    #[track_caller]
    pub fn run(&mut self, expression: &str) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{}", json!(expression)).unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let reply: Value = serde_json::from_str(&line).expect("the driver has died");
        assert!(reply["error"].is_null(), "{expression:.300}: {}", reply["error"]);
        reply["value"].clone()
    }

    /// Within the page.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.run(&format!("page.evaluate({})", json!(expression)))
    }

    #[track_caller]
    pub fn go(&mut self, path: &str) {
        self.run(&format!(
            "await page.goto({}), page.locator('h1').waitFor()",
            json!(format!("{}{path}", self.origin))
        ));
    }

    #[track_caller]
    pub fn go_to_session(&mut self, key: &str, tab: &str) {
        self.go(&format!("/sessions/{}?tab={tab}", key.replace('/', "%2F").replace('#', "%23")));
    }

    #[track_caller]
    pub fn await_text(&mut self, selector: &str, text: &str) {
        self.run(&format!("page.locator({}, {{ hasText: {} }}).first().waitFor()", json!(selector), json!(text)));
    }

    #[track_caller]
    pub fn await_none(&mut self, selector: &str) {
        self.run(&format!("page.locator({}).first().waitFor({{ state: 'detached' }})", json!(selector)));
    }

    /// The first button, link or folded section with these words.
    #[track_caller]
    pub fn click(&mut self, words: &str) {
        let all = format!("page.locator('button, a, summary').filter({{ hasText: {} }})", json!(words));
        self.run(&format!("{all}.first().click()"));
    }

    #[track_caller]
    pub fn fill(&mut self, label: &str, text: &str) {
        self.run(&format!("page.getByLabel({}, {{ exact: true }}).first().fill({})", json!(label), json!(text)));
    }

    #[track_caller]
    pub fn press(&mut self, keys: &str) {
        self.run(&format!("page.keyboard.press({})", json!(keys)));
    }

    #[track_caller]
    pub fn count(&mut self, selector: &str) -> Value {
        self.run(&format!("page.locator({}).count()", json!(selector)))
    }

    /// Waits until the page has been brought up to date from what is true now.
    #[track_caller]
    pub fn await_update(&mut self) {
        self.run("await page.waitForRequest('**/status'), await page.waitForRequest('**/status'), null");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.driver.stdin.take());
        let _ = self.driver.wait();
    }
}
