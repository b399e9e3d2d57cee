//! From a label on an issue to the start of its agent's process.

use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use copilotd_testkit::ports::free_address;
use fastrand::Rng;
use serde_json::json;

use super::{Bench, Measurement, events};
use crate::daemon::{self, Daemon};
use crate::forge::{ISSUE_LABEL, Issue, Size};
use crate::installation::Installation;
use crate::parallel;
use crate::report::Figure;

const SECRET: &str = "the secret of the benchmark";

/// How the daemon can learn of the label.
#[derive(Clone, Copy, PartialEq)]
pub enum Notice {
    Polling,
    Webhook,
}

struct Trial<'a> {
    installation: Installation<'a>,
    /// Each issue, and how long after the daemon has settled it is labelled.
    schedule: Vec<(Issue, Duration)>,
    webhooks: Option<SocketAddr>,
}

pub fn prepare<'a>(bench: &'a Bench, name: &str, size: Size, notice: Notice, target: Duration) -> Measurement<'a> {
    let shares = events::shares(bench, name).into_iter();
    let trials: Vec<_> = shares.map(|(count, random)| Trial::prepare(bench, size, notice, count, random)).collect();
    let way = if notice == Notice::Webhook { " by webhook" } else { "" };
    Box::new(move || {
        let samples = parallel::map(trials, Trial::run).concat();
        let (name, tail) =
            (format!("Label to agent{way}, {}", size.name), (notice == Notice::Webhook).then_some(target));
        vec![Figure::median(&name, samples.clone(), target), Figure::percentile_95(&name, samples, tail)]
    })
}

impl<'a> Trial<'a> {
    fn prepare(bench: &'a Bench, size: Size, notice: Notice, count: usize, mut random: Rng) -> Trial<'a> {
        let installation = Installation::new(bench, size);
        let webhooks = (notice == Notice::Webhook).then(free_address);
        if let Some(address) = webhooks {
            let sources = json!({ "github": { "webhookSecret": SECRET } });
            installation.configure(json!({ "webhooks": { "listen": address }, "sources": sources }));
        }
        let issues = installation.forge.pick_issues(count, &mut random);
        installation.clone_repos_of(&issues);
        daemon::warm(&installation);
        let span = events::MEAN_GAP * count as u32;
        let schedule = issues.into_iter().map(|issue| (issue, span.mul_f64(random.f64()))).collect();
        Trial { installation, schedule, webhooks }
    }

    fn run(self) -> Vec<Duration> {
        let mut daemon = Daemon::start(&self.installation);
        daemon.settle();
        let samples = parallel::map(&self.schedule, |(issue, moment)| {
            thread::sleep(*moment);
            let (delay, run) = self.installation.agents.time_start(&issue.key(), || self.label(issue));
            run.complete();
            delay
        });
        daemon.stop();
        samples
    }

    fn label(&self, issue: &Issue) {
        let github = &self.installation.forge.github;
        github.label(&issue.repo, issue.number, ISSUE_LABEL);
        let Some(address) = self.webhooks else { return };
        let (headers, body) = github.delivery(SECRET, &issue.repo, issue.number);
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        let request = client.post(format!("http://{address}/webhooks/github")).body(body);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        assert_eq!(request.send().expect("deliver a webhook").status(), 202, "the delivery was not accepted");
    }
}
