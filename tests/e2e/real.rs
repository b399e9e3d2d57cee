//! With the real Copilot CLI, offline against a scripted model, and the real `gh` against the stand-in.

use std::fs;
use std::sync::Once;

use copilotd_testkit::github::NewIssue;
use copilotd_testkit::model::{ScriptedModel, Step};
use copilotd_testkit::real;
use serde_json::json;

use crate::story::{Agent, from_label_to_merge};
use crate::support::{Output, REPO, World, assert_has, until};

pub struct Copilot {
    pub model: ScriptedModel,
    /// How many of the model's requests have been answered.
    answered: usize,
}

impl Copilot {
    pub fn install(world: &mut World) -> Copilot {
        let model = ScriptedModel::start();
        install_programs(world);
        world.env.extend(model.copilot_env(world.path("copilot")));
        world.env.insert("COPILOT_PKG_CACHE_HOME".into(), unpacked_copilot(world).into());
        Copilot { model, answered: 0 }
    }

    /// The last message of the request that the model has not answered yet.
    pub fn heard(&self) -> String {
        let request = until("a request to the model", || self.model.requests().into_iter().nth(self.answered));
        request.last().unwrap().text.clone()
    }

    pub fn answer(&mut self, step: Step) {
        self.model.push(step);
        self.answered += 1;
    }

    #[track_caller]
    pub fn shell(&mut self, command: &str) {
        self.answer(Step::shell(command));
        assert_has(&self.heard(), "completed with exit code 0");
    }
}

impl Agent for Copilot {
    fn begin(&mut self, _: &World) -> String {
        self.heard()
    }

    fn assert_resumed(&self, first_prompt: &str) {
        let history = self.model.requests().remove(self.answered);
        let earlier = &history[..history.len() - 1];
        assert!(earlier.iter().any(|message| message.role == "user" && message.text == first_prompt));
    }

    fn ask(&mut self, question: &str) {
        self.shell(&format!("copilotd session comment --message-file - <<'EOF'\n{question}\nEOF"));
    }

    fn commit_and_push(&mut self, content: &str) {
        self.shell(&format!(
            "echo {content} > fix.txt && git add fix.txt && git commit -m 'Write fix.txt' && git push"
        ));
    }

    fn open_pull_request(&mut self) {
        self.shell("copilotd session pr --create");
    }

    fn report(&mut self, pull_request: u64) {
        self.shell(&format!("copilotd session pr {pull_request}"));
    }

    fn end(&mut self) {
        self.answer(Step::say("Done."));
    }
}

/// Copilot takes over a second to unpack itself, so these tests share one copy. Those in `agents` have their own.
fn unpacked_copilot(world: &World) -> &'static str {
    const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/copilot");
    static UNPACKED: Once = Once::new();
    let unpack = || Output::of(world.command(real::copilot()).arg("--version").env("COPILOT_PKG_CACHE_HOME", FOLDER));
    UNPACKED.call_once(|| drop(unpack().ok()));
    FOLDER
}

fn install_programs(world: &World) {
    world.install("gh", &real::gh());
    world.install("copilot", &real::copilot());
    world.install("node", &which::which("node").unwrap());
}

pub fn use_copilot(config: &mut serde_json::Value) {
    config["rules"]["Default"]["agent"] = json!("copilot");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn with_no_config_copilot_takes_a_labelled_issue_to_a_merged_pull_request() {
    let mut world = World::new();
    let mut copilot = Copilot::install(&mut world);
    fs::remove_dir_all(world.home()).unwrap();
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "src/acme/app"]);
    world.cwd = world.clone_path();

    from_label_to_merge(&mut world, &mut copilot);
    assert_has(&world.log(), "watches acme/app for issues labelled `copilotd` and assigned to operator");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_stopped_copilot_resumes_and_a_model_error_is_named() {
    let mut world = World::new();
    let mut copilot = Copilot::install(&mut world);
    world.configure(use_copilot);
    world.configure(|config| config["retryBackoffSeconds"] = json!(600));
    world.open_issue();
    world.start();
    let first = copilot.begin(&world);
    copilot.shell("echo draft > draft.txt");

    // Copilot exits with 0 when it is terminated.
    world.stop(&[]);
    copilot.answered += 1;
    assert_eq!(world.info(1)["status"], "Pending");
    world.start();
    assert_has(&copilot.begin(&world), "You are resuming");
    copilot.assert_resumed(&first);
    copilot.shell("grep draft draft.txt");

    copilot.answer(Step::Status(400));
    let info = world.await_status(1, "Orphaned");
    assert_has(info["detail"].as_str().unwrap(), "Copilot error (query)");
    assert_eq!(info["retryCount"], 1);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn copilot_with_no_tools_allowed_can_still_signal() {
    let mut world = World::new();
    let mut copilot = Copilot::install(&mut world);
    world.configure(use_copilot);
    world.configure(|config| config["rules"]["Default"]["allowAllTools"] = json!(false));
    world.open_issue();
    world.start();
    copilot.begin(&world);
    copilot.answer(Step::shell("touch forbidden.txt"));
    copilot.heard();
    copilot.ask("May I write files?");
    copilot.end();

    world.await_status(1, "WaitingForFeedback");
    assert!(!world.worktree(1).join("forbidden.txt").exists());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_demo_runs_with_copilot() {
    let mut world = World::new();
    let copilot = Copilot::install(&mut world);
    for command in [
        "copilotd session comment --message 'And with no name?'",
        "echo 'echo Hi ${1:-world}!' > greet.sh && git commit -am Greet && copilotd session pr",
        "echo 'It takes a name.' >> README.md && git commit -am Describe && copilotd session pr",
    ] {
        copilot.model.push(Step::shell(command));
        copilot.model.push(Step::say("Done."));
    }
    let shown = world.cli(&["demo", "--agent", "copilot"]).ok();
    for part in ["And with no name?", "is Completed", "+echo Hi", "+It takes a name."] {
        assert_has(&shown, part);
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_token_comes_from_gh_when_no_variable_has_one() {
    let mut world = World::new();
    install_programs(&world);
    let token = world.env.remove("GH_TOKEN").unwrap();
    world.forge.open_issue(REPO, NewIssue { labels: &["copilotd"], ..NewIssue::default() });
    world.cli(&["run", "--dry-run"]).fails_with(&["no token for github.localhost"]);

    let hosts = format!("github.localhost:\n  user: operator\n  oauth_token: {token}\n");
    world.write("gh/config.yml", "version: \"1\"\n");
    world.write("gh/hosts.yml", &hosts);
    assert_has(&world.cli(&["run", "--dry-run"]).ok(), "acme/app#1: matches the rule `Default`");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_logged_out_copilot_stops_the_start() {
    let mut world = World::new();
    install_programs(&world);
    // With no token at all, Copilot has nothing to ask any server about.
    let token = world.env.remove("GH_TOKEN").unwrap();
    world.env.insert("COPILOT_AUTO_UPDATE".into(), "false".into());
    world.configure(use_copilot);
    world.configure(|config| config["sources"] = json!({ "github": { "token": token } }));

    world.cli(&["run"]).fails_with(&["not logged in", "copilot login"]);
    assert_eq!(fs::read_dir(world.home()).unwrap().count(), 1);
    assert_eq!(world.forge.refused(), Vec::<String>::new());
}
