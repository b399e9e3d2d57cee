//! What it costs to poll by starting the real `gh` for every question, once a minute.

use std::time::{Duration, Instant};

use copilotd_testkit::real;

use super::Bench;
use crate::forge::{Forge, ISSUE_LABEL, InReview, PULL_LABEL, Size};
use crate::installation::{Installation, succeed};
use crate::proc;
use crate::settings::LATENCY;

const CYCLES_AN_HOUR: u32 = 60;
const ISSUE_FIELDS: &str = "number,title,author,assignees,labels,milestone,issueType";
const PULL_FIELDS: &str = "number,title,author,assignees,labels,baseRefName,headRefName,headRepository,\
                           headRepositoryOwner,headRefOid,isDraft,reviewDecision,state";

/// For an hour at the usual size.
pub struct Baseline {
    pub points: u32,
    pub cpu: Duration,
}

/// Nothing else may start processes meanwhile, since their time would count too.
pub fn measure(bench: &Bench) -> Baseline {
    let installation = Installation::new(bench, Size::USUAL);
    let forge = &installation.forge;
    let call = |line: &String| drop(succeed(installation.command(real::gh()).args(line.split(' '))));
    forge.github.set_quotas(false);
    // Whatever `gh` caches on the disk is paid for once, and not in every cycle.
    lists(&forge.repos[0]).iter().chain(&checks(&forge.in_review[0])).for_each(call);
    forge.github.set_latency(LATENCY);

    let (earlier, cpu_before, began) = (forge.api_requests().len(), proc::reaped_time(), Instant::now());
    let calls = cycle(forge);
    calls.iter().for_each(call);
    let (cpu, took) = (proc::reaped_time() - cpu_before, began.elapsed());
    forge.assert_everything_was_served();
    let requests = forge.api_requests().split_off(earlier);
    let points: u32 = requests.iter().map(|request| request.points).sum();
    let hour = Baseline { points: points * CYCLES_AN_HOUR, cpu: cpu * CYCLES_AN_HOUR };
    let (calls, requests) = (calls.len(), requests.len());
    println!("one cycle: {calls} calls of gh in {took:.1?}, {requests} requests, {points} billed, {cpu:.2?} of CPU");
    println!("an hour: {} billed requests and points, {:.0?} of CPU", hour.points, hour.cpu);
    hour
}

fn cycle(forge: &Forge) -> Vec<String> {
    forge.repos.iter().flat_map(|repo| lists(repo)).chain(forge.in_review.iter().flat_map(checks)).collect()
}

/// One for each rule.
fn lists(repo: &str) -> [String; 2] {
    [("issue", ISSUE_FIELDS, ISSUE_LABEL), ("pr", PULL_FIELDS, PULL_LABEL)].map(|(kind, fields, label)| {
        format!("{kind} list --repo {repo} --state open --json {fields} --limit 100 --label {label}")
    })
}

fn checks(InReview { issue, pull, .. }: &InReview) -> [String; 3] {
    [
        format!("pr view {pull} --repo {} --json state", issue.repo),
        format!("pr view {pull} --repo {} --json comments,reviews", issue.repo),
        format!("api repos/{}/issues/{}/comments?per_page=100", issue.repo, issue.number),
    ]
}
