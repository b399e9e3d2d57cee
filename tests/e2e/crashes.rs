//! Many issues at once, while the daemon, shims and agents are killed at random. `KILLS=200` sets how often.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use copilotd_testkit::github::LoggedRequest;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Output, REPO, Run, World, kill, until};

const ISSUES: u64 = 30;
const USUAL_KILLS: usize = 20;
/// One more would end the session.
const MOST_DEATHS_IN_A_ROW: u32 = 3;

#[derive(Default)]
struct Issue {
    /// With the number of steps that it has taken.
    agent: Option<(Run, u32)>,
    killed: Option<Run>,
    deaths_in_a_row: u32,
    /// What the agent was told had been done.
    files: Vec<String>,
    commits: Vec<String>,
    questions: Vec<String>,
    unheard: BTreeSet<String>,
}

struct Storm {
    world: World,
    rng: Rng,
    issues: BTreeMap<u64, Issue>,
    kills: usize,
}

fn running(program: &str, args: &[&str]) -> Value {
    json!({ "do": "run", "program": program, "args": args })
}

/// Git can leave one behind when it is ended. The agent or the operator then deletes it, as git's message tells them
/// to.
fn delete_lock(world: &World, name: &str) {
    let _ = fs::remove_file(world.clone_path().join(format!(".git/{name}.lock")));
}

impl Storm {
    fn word(&mut self) -> String {
        format!("w{:016x}", self.rng.u64(..))
    }

    fn comment(&mut self) {
        let (number, text) = (self.rng.u64(1..=ISSUES), self.word());
        self.world.forge.comment(REPO, number, "maintainer", &text);
        self.issues.entry(number).or_default().unheard.insert(text);
    }

    fn working(&mut self) -> Vec<u64> {
        while let Some(run) = self.world.run_if_started() {
            let number = run.key().rsplit('#').next().unwrap().parse().unwrap();
            let issue = self.issues.entry(number).or_default();
            assert!(
                issue.agent.is_none() && issue.killed.take().is_none_or(|mut last| last.is_dead()),
                "two agents on {number}"
            );
            for file in &issue.files {
                assert!(run.given.cwd.join(file).exists(), "{number} resumes without {file}");
            }
            for name in ["worktrees/@/index", "worktrees/@/HEAD", "refs/heads/copilotd/@"] {
                delete_lock(&self.world, &name.replace('@', &format!("issue-{number}")));
            }
            issue.unheard.retain(|text| !run.prompt().contains(text));
            issue.agent = Some((run, 0));
        }
        self.issues.iter().filter(|(_, issue)| issue.agent.is_some()).map(|(number, _)| *number).collect()
    }

    /// The agent's next step. Any kill comes while that is under way.
    fn advance(&mut self, number: u64, may_kill: bool) {
        let (word, choice, opens_pull) = (self.word(), self.rng.u8(..9), self.rng.bool());
        let issue = self.issues.get_mut(&number).unwrap();
        let (mut run, steps) = issue.agent.take().unwrap();
        let victim = (may_kill && choice < 2 && issue.deaths_in_a_row < MOST_DEATHS_IN_A_ROW)
            .then(|| self.world.info(number)["lastRun"][["agentPid", "shimPid"][usize::from(choice)]].clone())
            .filter(Value::is_number);
        run.send(match steps {
            0 => json!({ "do": "write", "path": word, "content": word }),
            1 => running("sh", &["-c", &format!("echo {word} >> log && git add log && git commit --message {word}")]),
            _ if opens_pull => running("copilotd", &["session", "pr", "--create"]),
            _ => running("copilotd", &["session", "comment", "--message", &word]),
        });
        if let Some(pid) = victim {
            kill(&pid);
            (issue.killed, issue.deaths_in_a_row, self.kills) = (Some(run), issue.deaths_in_a_row + 1, self.kills + 1);
            return;
        }
        if may_kill && choice == 2 {
            self.world.kill_daemon();
            // Each new daemon reads everything again.
            self.world.forge.refill_rate_limits();
            self.world.start();
            self.kills += 1;
        }
        let mut reply = run.reply();
        // A hand-in is refused once for untracked files, and once for each batch of unread comments.
        while let Some(said) = reply["stderr"].as_str().filter(|said| said.contains("run the same command again")) {
            issue.unheard.retain(|text| !said.contains(text));
            reply = run.order(running("copilotd", &["session", "pr", "--create"]));
        }
        assert!(steps == 0 || reply["code"] == 0, "{number}: {reply}");
        match steps {
            0 => issue.files.push(word),
            1 => issue.commits.push(word),
            _ => {
                issue.questions.extend((!opens_pull).then_some(word));
                issue.deaths_in_a_row = 0;
                return;
            }
        }
        issue.agent = Some((run, steps + 1));
    }

    fn rage(&mut self, kills: usize) {
        while self.kills < kills {
            if self.rng.u8(..3) == 0 || self.issues.values().all(|issue| issue.unheard.is_empty()) {
                self.comment();
            }
            let working = until("an agent", || Some(self.working()).filter(|working| !working.is_empty()));
            let number = self.rng.choice(working).unwrap();
            self.advance(number, true);
        }
    }

    fn settle(&mut self) {
        while let Some(number) = until("the feedback to be delivered, and every session to wait", || {
            if let Some(number) = self.working().pop() {
                return Some(Some(number));
            }
            let is_waiting = |session: &Value| {
                session["status"].as_str().unwrap().starts_with("Waiting") && session["pendingFeedback"] == 0
            };
            let sessions = self.world.typed("session list --json").json();
            let waiting = sessions.as_array().unwrap().iter().filter(|session| is_waiting(session)).count() as u64;
            (waiting == ISSUES && self.issues.values().all(|issue| issue.unheard.is_empty())).then_some(None)
        }) {
            self.advance(number, false);
        }
    }
}

#[test]
fn random_kills_lose_nothing_repeat_nothing_and_leave_no_process() {
    let kills = std::env::var("KILLS").map_or(USUAL_KILLS, |kills| kills.parse().unwrap());
    let mut world = World::new();
    world.configure(|config| (config["maxInstances"], config["maxRedispatches"]) = (json!(4), json!(1000)));
    world.configure(|config| config["budget"]["perDay"]["runs"] = json!(100_000));
    (1..=ISSUES).for_each(|number| assert_eq!(world.open_issue(), number));
    world.start();
    let mut storm = Storm { world, rng: Rng::with_seed(kills as u64), issues: BTreeMap::new(), kills: 0 };
    storm.rage(kills);
    storm.settle();

    let Storm { mut world, issues, .. } = storm;
    delete_lock(&world, "packed-refs");
    let pulls = world.forge.pull_requests(REPO);
    let is_creation = |request: &&LoggedRequest| request.contains("POST") && request.path.ends_with("/pulls");
    assert_eq!(world.forge.requests().iter().filter(is_creation).count(), pulls.len(), "one was asked for twice");
    for (number, issue) in &issues {
        let posted = world.posted(*number);
        let first_lines: BTreeSet<_> = posted.iter().filter_map(|body| body.lines().next()).collect();
        assert_eq!(first_lines.len(), posted.len(), "a comment on {number} is repeated");
        assert!(issue.questions.iter().all(|question| first_lines.contains(question.as_str())), "{number}: {posted:?}");
        world.forge.close(REPO, *number);
    }
    for (number, issue) in issues {
        let rescues = world.await_end(number)["rescues"].to_string();
        let reference = &rescues[rescues.find("refs/").unwrap()..].split('"').next().unwrap();
        let kept = world.git(&world.clone_path(), &["log", "--format=%s", "--name-only", "-m", reference]);
        for word in issue.files.iter().chain(&issue.commits) {
            assert!(kept.contains(word), "{number} has lost {word}");
        }
        assert!(issue.killed.is_none_or(|mut run| run.is_dead()));
    }
    world.stop(&[]);
    let root = world.path("").display().to_string();
    let processes = Output::of(world.command("ps").args(["-e", "-ww", "-o", "args"])).ok();
    assert_eq!(processes.lines().find(|line| line.contains(&root)), None);
}
