//! One repository on a real Gitea: the requests while nothing happens, and how soon a label is seen at that pace.

use std::thread;
use std::time::{Duration, Instant};

use copilotd_testkit::gitea::{self, Repo};
use copilotd_testkit::relay::Relay;
use fastrand::Rng;
use serde_json::json;

use super::{Bench, Measurement, events};
use crate::daemon::Daemon;
use crate::forge::{ISSUE_LABEL, InReview, Issue, MAINTAINER, PULL_LABEL, Size, TITLE};
use crate::installation::{Installation, succeed};
use crate::report::{Figure, Unit};
use crate::{parallel, sessions};

const TARGET_REQUESTS_A_MINUTE: f64 = 15.0;

struct Trial<'a> {
    installation: Installation<'a>,
    repo: Repo,
    relay: Relay,
}

pub fn prepare<'a>(bench: &'a Bench, name: &str) -> Measurement<'a> {
    let quiet = Trial::prepare(bench);
    let shares = events::shares(bench, name).into_iter();
    let busy: Vec<_> = shares.map(|(count, random)| (Trial::prepare(bench), count, random)).collect();
    Box::new(move || {
        thread::scope(|scope| {
            let requests = scope.spawn(move || quiet.idle_requests_a_minute(bench));
            let samples = parallel::map(busy, |(trial, count, random)| trial.react(count, random)).concat();
            let requests = requests.join().expect("count the requests");
            vec![
                Figure::new("Requests to Gitea in an idle minute", Unit::Rate, requests, TARGET_REQUESTS_A_MINUTE),
                Figure::median("Label to agent, Gitea", samples, None),
            ]
        })
    })
}

impl<'a> Trial<'a> {
    /// With a rule for issues, one for pull requests, and one session that waits for review.
    fn prepare(bench: &'a Bench) -> Trial<'a> {
        let (repo, relay) = (Repo::create_apart(), Relay::to(gitea::url().replace("http://", "")));
        let installation = Installation::new(bench, Size::NONE);
        let rule = |label| json!({ "source": "forge", "agent": "bench", "repos": [repo.name], "labels": [label] });
        let source = json!({ "plugin": "gitea", "url": format!("http://{}", relay.address), "token": gitea::token() });
        installation.configure(json!({
            "sources": { "forge": source },
            "rules": { sessions::RULE: rule(ISSUE_LABEL) },
            "pullRequestRules": { "Pulls": rule(PULL_LABEL) },
        }));
        installation.clone_repo(&format!("http://{}", relay.address), &repo.name);
        let helper = format!("!f() {{ echo username=operator; echo password={}; }}; f", gitea::PASSWORD);
        let mut git = installation.command(installation.path("bin/git"));
        succeed(git.args(["config", "--global", &format!("credential.http://{}.helper", relay.address), &helper]));
        let issue = Issue { repo: repo.name.clone(), number: repo.open_issue(MAINTAINER, TITLE) };
        repo.label(issue.number);
        let review =
            InReview { issue, pull: repo.open_pull("fix"), issue_comments: Vec::new(), pull_comments: Vec::new() };
        let mut session = sessions::waiting_for_review(&review);
        session.key.source = "forge".into();
        // Another text would count as an edit, and wake it.
        session.subject.body = repo.get(&format!("/issues/{}", review.issue.number))["body"].as_str().unwrap().into();
        session.task.text = copilotd_core::TaskText::of(&session.subject);
        installation.add_sessions(&[session]);
        Trial { installation, repo, relay }
    }

    fn idle_requests_a_minute(self, bench: &Bench) -> f64 {
        let mut daemon = Daemon::start(&self.installation);
        // Gitea's issues cannot be backdated, so the first minute is spent on what has just been written.
        (0..2).for_each(|_| daemon.settle());
        let (began, earlier) = (Instant::now(), self.relay.requests());
        thread::sleep(bench.settings.idle);
        let rate = (self.relay.requests() - earlier) as f64 * 60.0 / began.elapsed().as_secs_f64();
        assert_eq!(self.installation.count("WaitingForReview"), 1);
        daemon.stop();
        rate
    }

    fn react(self, count: usize, mut random: Rng) -> Vec<Duration> {
        let span = events::MEAN_GAP * count as u32;
        let schedule: Vec<_> =
            (0..count).map(|_| (self.repo.open_issue(MAINTAINER, TITLE), span.mul_f64(random.f64()))).collect();
        let mut daemon = Daemon::start(&self.installation);
        daemon.settle();
        let samples = parallel::map(schedule, |(number, moment)| {
            thread::sleep(moment);
            let key = format!("{}#{number}", self.repo.name);
            let (delay, run) = self.installation.agents.time_start(&key, || self.repo.label(number));
            run.complete();
            delay
        });
        daemon.stop();
        samples
    }
}
