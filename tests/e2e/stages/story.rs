//! From a plan to an automatic merge, through every stage.

use copilotd_testkit::gitea::{self, Repo};
use copilotd_testkit::github::{CheckKind, CheckResult, PullState, ReviewState};
use copilotd_testkit::model::Step;
use serde_json::{Value, json};

use super::{BRANCH, PULL, TESTS, world_with};
use crate::gitea::review;
use crate::real::Copilot;
use crate::support::{REPO, Run, World, assert_has, until};

/// The author and the reviewer, in turn.
trait Agents {
    /// Waits for the next run, and returns its prompt.
    fn begin(&mut self, world: &World) -> String;
    fn shell(&mut self, line: &str);
    fn end(&mut self);
}

impl Agents for Option<Run> {
    fn begin(&mut self, world: &World) -> String {
        self.insert(world.next_run()).prompt().into()
    }

    fn shell(&mut self, line: &str) {
        self.as_mut().unwrap().run("sh", &["-c", line], "").ok();
    }

    fn end(&mut self) {
        *self = None;
    }
}

impl Agents for Copilot {
    fn begin(&mut self, _: &World) -> String {
        self.heard()
    }

    fn shell(&mut self, line: &str) {
        Copilot::shell(self, line);
    }

    fn end(&mut self) {
        self.answer(Step::say("Done."));
    }
}

#[derive(Debug, PartialEq)]
struct Pull {
    is_draft: bool,
    is_merged: bool,
    body: String,
    labels: Vec<String>,
    reviewers: Vec<String>,
}

trait Forge {
    /// Opens and labels issue 1, and returns its key.
    fn open_issue(&self, world: &World) -> String;
    fn comment(&self, world: &World, login: &str, text: &str);
    fn daemons_comments(&self, world: &World, number: u64) -> Vec<String>;
    fn branch_head(&self, world: &World) -> Option<String>;
    fn pull(&self, world: &World) -> Pull;
    fn report_check(&self, world: &World, commit: &str, has_passed: bool);
    fn approve(&self, world: &World, login: &str);
}

struct GitHub;

impl Forge for GitHub {
    fn open_issue(&self, world: &World) -> String {
        format!("{REPO}#{}", world.open_issue())
    }

    fn comment(&self, world: &World, login: &str, text: &str) {
        world.forge.comment(REPO, 1, login, text);
    }

    fn daemons_comments(&self, world: &World, number: u64) -> Vec<String> {
        let own = world.forge.comments(REPO, number).into_iter().filter(|comment| comment.author == "operator");
        own.map(|comment| comment.body).collect()
    }

    fn branch_head(&self, world: &World) -> Option<String> {
        world.forge.branch_sha(REPO, BRANCH)
    }

    fn pull(&self, world: &World) -> Pull {
        let [pull] = world.forge.pull_requests(REPO).try_into().unwrap();
        let is_merged = pull.state == PullState::Merged;
        Pull {
            is_draft: pull.draft,
            is_merged,
            body: pull.body,
            labels: pull.labels,
            reviewers: pull.requested_reviewers,
        }
    }

    fn report_check(&self, world: &World, commit: &str, has_passed: bool) {
        let result = if has_passed { CheckResult::Success } else { CheckResult::Pending };
        world.forge.report_check(REPO, commit, CheckKind::Status, "build", result, "");
    }

    fn approve(&self, world: &World, login: &str) {
        world.forge.review(REPO, PULL, login, ReviewState::Approved, "", &[]);
    }
}

fn texts(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().into_iter().flatten().map(|row| row[field].as_str().unwrap().into()).collect()
}

impl Forge for Repo {
    fn open_issue(&self, _: &World) -> String {
        self.call("root", "POST /labels", json!({ "name": "Agent", "color": "ededed" }));
        self.commit_file(None, "main", "test.sh", TESTS);
        self.label(Repo::open_issue(self, "maintainer", "Fix the login"));
        crate::gitea::key(self, 1)
    }

    fn comment(&self, _: &World, login: &str, text: &str) {
        Repo::comment(self, 1, login, text);
    }

    fn daemons_comments(&self, _: &World, number: u64) -> Vec<String> {
        let all = self.get(&format!("/issues/{number}/comments"));
        let own = all.as_array().unwrap().iter().filter(|comment| comment["user"]["login"] == "operator");
        texts(&own.cloned().collect(), "body")
    }

    fn branch_head(&self, world: &World) -> Option<String> {
        let listed = world.git(&world.path(""), &["ls-remote", &format!("{}/{}", gitea::url(), self.name), BRANCH]);
        listed.split_whitespace().next().map(String::from)
    }

    fn pull(&self, _: &World) -> Pull {
        let pull = self.get(&format!("/pulls/{PULL}"));
        Pull {
            is_draft: pull["draft"] == true,
            is_merged: pull["merged"] == true,
            body: pull["body"].as_str().unwrap().into(),
            labels: texts(&pull["labels"], "name").iter().map(|name| name.to_lowercase()).collect(),
            reviewers: texts(&pull["requested_reviewers"], "login"),
        }
    }

    fn report_check(&self, _: &World, commit: &str, has_passed: bool) {
        let state = if has_passed { "success" } else { "pending" };
        self.call("maintainer", &format!("POST /statuses/{commit}"), json!({ "context": "build", "state": state }));
    }

    fn approve(&self, _: &World, login: &str) {
        review(self, PULL, login, "APPROVED", "", &[]);
    }
}

fn settings(agent: &str) -> Value {
    json!({
        "agent": agent, "planFirst": true, "verify": "sh test.sh", "reviewer": {},
        "pullRequest": { "draft": true, "labels": ["agent"], "autoMerge": "merge" },
    })
}

/// `between` is called after every step.
fn from_plan_to_merge(world: &mut World, forge: &impl Forge, agents: &mut impl Agents, between: fn(&mut World)) {
    let key = forge.open_issue(world);
    let mut run = |world: &mut World, told: &str, line: &str| {
        assert_has(&agents.begin(world), told);
        assert_eq!(forge.branch_head(world), None);
        between(world);
        agents.shell(line);
        between(world);
        agents.end();
        between(world);
    };
    let fix =
        |text: &str| format!("echo {text} > fix.txt && git add . && git commit -m Fix && copilotd session pr --create");
    world.start();

    run(world, "This run is for a plan", "copilotd session plan --message 'Write fix.txt.'");
    until("the plan", || forge.daemons_comments(world, 1).pop());
    forge.comment(world, "stranger", "/copilotd approve");
    world.await_event(&key, "ignored a comment by stranger");
    between(world);
    assert_eq!(world.info(&key)["status"], "WaitingForApproval");
    forge.comment(world, "maintainer", "/copilotd approve");
    between(world);

    run(world, "The plan that maintainer approved", &format!("{} --body 'Like so.'", fix("wrong")));
    run(world, "fix.txt must be right", &fix("rigth"));
    run(world, "+rigth", "copilotd session verdict changes --message 'It is misspelt.'");
    run(world, "It is misspelt.", &fix("right"));
    run(world, "+right", "copilotd session verdict approve");

    let worktree = world.await_status(&key, "WaitingForReview")["worktree"].as_str().unwrap().to_owned();
    let head = world.git(worktree.as_ref(), &["rev-parse", "HEAD"]);
    assert_eq!(forge.branch_head(world).as_ref(), Some(&head));
    forge.report_check(world, &head, false);
    between(world);
    world.await_event(&key, "label its pull request");
    let draft = forge.pull(world);
    assert_eq!((draft.is_draft, &draft.labels[..], &draft.reviewers[..]), (true, &["agent".to_owned()][..], &[][..]));
    for part in ["Like so.", &format!("`sh test.sh` passed on {head:.10}."), "asked for no change", "Closes #1"] {
        assert_has(&draft.body, part);
    }

    forge.report_check(world, &head, true);
    between(world);
    world.await_event(&key, "ask maintainer for a review");
    let ready = Pull { is_draft: false, reviewers: vec!["maintainer".into()], ..draft };
    assert_eq!(forge.pull(world), ready);
    forge.approve(world, "stranger");
    world.await_info(&key, "the stranger's review", |info| {
        info["timeline"].to_string().matches("by stranger").count() == 2
    });
    between(world);
    world.assert_nothing_starts();
    assert!(!forge.pull(world).is_merged);
    forge.approve(world, "maintainer");
    between(world);

    let info = world.await_end(&key);
    assert!(forge.pull(world).is_merged);
    assert_eq!([&info["outcome"], &info["retryCount"]], [&json!("merged"), &json!(0)]);
    assert_eq!([1, PULL].map(|number| forge.daemons_comments(world, number).len()), [1, 0]);
    let report = world.typed("report --json").json();
    assert_eq!([&report["total"]["merged"], &report["total"]["mergedAtFirstReview"]], [1, 1]);
    // Unlike `runCount`, this leaves out a launch that was killed before its agent started.
    assert_eq!(report["merged"][0]["spent"]["runs"], 6);
}

fn kill_and_start(world: &mut World) {
    world.kill_daemon();
    world.start();
}

#[test]
fn a_plan_becomes_a_merge() {
    from_plan_to_merge(&mut world_with(settings("puppet")), &GitHub, &mut None, |_| {});
}

#[test]
fn a_kill_after_every_step_repeats_nothing() {
    let mut world = world_with(settings("puppet"));
    from_plan_to_merge(&mut world, &GitHub, &mut None, kill_and_start);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn with_copilot_as_both_agents() {
    let mut world = world_with(settings("copilot"));
    let mut copilot = Copilot::install(&mut world);
    from_plan_to_merge(&mut world, &GitHub, &mut copilot, |_| {});
    let merged = &world.typed("report --json").json()["merged"][0];
    assert!(merged["dollars"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn with_copilot_as_both_agents_on_gitea_and_a_kill_after_every_step() {
    let (mut world, repo) = crate::gitea::world_with("rules", settings("copilot"));
    let mut copilot = Copilot::install(&mut world);
    from_plan_to_merge(&mut world, &repo, &mut copilot, kill_and_start);
}
