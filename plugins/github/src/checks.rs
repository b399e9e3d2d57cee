//! GitHub has two systems for CI: check runs, and statuses.

use std::cmp::Reverse;

use copilotd_sdk::attributes;
use copilotd_sdk::source::{Check, CheckState, Checks, Host, Result, escape, without_timestamp};
use serde::Deserialize;

use crate::GitHub;

/// A check run of GitHub Actions has the id of its job.
const JOB_PREFIX: &str = "job-";
/// The clean-up after the failing step can be long.
const LOG_BYTES: u32 = 256 << 10;

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Output,
    app: Option<App>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct App {
    slug: Option<String>,
}

/// The combined status of a commit. Its own `state` is not read, since that is `pending` when there are no statuses.
#[derive(Deserialize)]
struct CombinedStatus {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl Checks for GitHub {
    fn checks(&self, host: &dyn Host, repo: &str, commit: &str) -> Result<Vec<Check>> {
        let (api, path) = (self.repo(host, repo)?, format!("/commits/{}", escape(commit)));
        let mut runs = api.get_all_in(&format!("{path}/check-runs"), |page: CheckRuns| page.check_runs)?;
        // A workflow that is triggered again leaves its earlier runs in the list.
        runs.sort_by(|a, b| (&a.app, &a.name, Reverse(a.id)).cmp(&(&b.app, &b.name, Reverse(b.id))));
        runs.dedup_by(|older, newer| (&older.app, &older.name) == (&newer.app, &newer.name));
        let statuses = api.get_all_in(&format!("{path}/status"), |page: CombinedStatus| page.statuses)?;
        Ok(runs.into_iter().map(Check::from).chain(statuses.into_iter().map(Check::from)).collect())
    }

    fn check_log(&self, host: &dyn Host, repo: &str, _: &str, id: &str) -> Result<Option<String>> {
        let Some(job) = id.strip_prefix(JOB_PREFIX) else { return Ok(None) };
        // The log is asked for by the repository's current name, since a download follows only one redirect.
        let present: crate::wire::RepositoryName = self.repo(host, repo)?.get("")?;
        let path = format!("/actions/jobs/{}/logs", escape(job));
        let log = self.repo(host, &present.full_name)?.download_end(&path, LOG_BYTES)?;
        Ok(Some(up_to_last_error(&String::from_utf8_lossy(&log))))
    }
}

/// The log up to its last error, without the time that each line begins with.
fn up_to_last_error(log: &str) -> String {
    let untimed = |line| without_timestamp(line, |word| humantime::parse_rfc3339(word).is_ok());
    let lines: Vec<&str> = log.lines().map(untimed).collect();
    let last_error = lines.iter().rposition(|line| line.starts_with("##[error]"));
    lines[..last_error.map_or(lines.len(), |position| position + 1)].join("\n")
}

fn state(name: Option<String>) -> CheckState {
    match name.as_deref().unwrap_or("pending") {
        "pending" => CheckState::Pending,
        "success" => CheckState::Passed,
        "failure" | "error" | "timed_out" | "startup_failure" => CheckState::Failed,
        other => CheckState::Other(other.into()),
    }
}

impl From<CheckRun> for Check {
    fn from(run: CheckRun) -> Check {
        let is_job = run.app.and_then(|app| app.slug).is_some_and(|slug| slug == "github-actions");
        let said: Vec<String> = [run.output.title, run.output.summary, run.output.text].into_iter().flatten().collect();
        Check {
            id: format!("{}{}", if is_job { JOB_PREFIX } else { "run-" }, run.id),
            name: run.name,
            state: state(run.conclusion),
            url: run.html_url,
            attributes: attributes([("summary", Some(said.join("\n\n")).filter(|said| !said.is_empty()))]),
        }
    }
}

impl From<Status> for Check {
    fn from(status: Status) -> Check {
        Check {
            id: format!("status-{}", status.id),
            name: status.context,
            state: state(Some(status.state)),
            url: status.target_url,
            attributes: attributes([("summary", status.description)]),
        }
    }
}
