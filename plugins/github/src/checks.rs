//! GitHub has three views of CI: check runs, statuses and workflow runs. A token may be able to read only some.

use std::cmp::Reverse;

use copilotd_sdk::source::{Check, CheckState, Checks, Host, Result, escape, without_timestamp};
use copilotd_sdk::{Error, attributes};
use serde::Deserialize;

use crate::GitHub;
use crate::api::Api;
use crate::workflows::{self, WORKFLOW_PREFIX, WorkflowRun};

/// A check run of GitHub Actions has the id of its job.
const JOB_PREFIX: &str = "job-";
/// The clean-up after the failing step can be long.
const LOG_BYTES: u32 = 256 << 10;
/// Each costs a request, and one failure can cancel a whole matrix.
const MAX_CANCELLED_JOBS_READ: usize = 10;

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
    check_suite: Option<CheckSuite>,
}

#[derive(Deserialize)]
struct CheckSuite {
    id: u64,
}

#[derive(Deserialize)]
struct Annotation {
    message: Option<String>,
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
        let mut unreadable = Vec::new();
        let runs = api.get_all_in(&format!("{path}/check-runs"), |page: CheckRuns| page.check_runs);
        let runs = or_note(runs, "check runs, which no fine-grained token can read", &mut unreadable)?;
        let statuses = api.get_all_in(&format!("{path}/status"), |page: CombinedStatus| page.statuses);
        let statuses = or_note(statuses, "statuses, which need the permission Commit statuses", &mut unreadable)?;
        let flows =
            or_note(api.workflow_runs(commit), "workflows, which need the permission Actions", &mut unreadable)?;
        let (flows, replaced) = workflows::latest(flows);
        let is_green = flows.iter().all(|flow| flow.conclusion.as_deref().is_some_and(|it| it != "failure"));
        let dropped = if is_green { api.failures_in_merge_queue(&flows)? } else { Vec::new() };
        let mut checks = api.jobs_and_workflows(runs, flows, &replaced)?;
        checks.extend(statuses.into_iter().map(Check::from).chain(dropped).chain(unreadable));
        Ok(checks)
    }

    fn check_log(&self, host: &dyn Host, repo: &str, _: &str, id: &str) -> Result<Option<String>> {
        let job = match id.strip_prefix(WORKFLOW_PREFIX) {
            Some(run) => self.repo(host, repo)?.failed_job(run)?.map(|job| job.to_string()),
            None => id.strip_prefix(JOB_PREFIX).map(String::from),
        };
        let Some(job) = job else { return Ok(None) };
        // The log is asked for by the repository's current name, since a download follows only one redirect.
        let present: crate::wire::RepositoryName = self.repo(host, repo)?.get("")?;
        let path = format!("/actions/jobs/{}/logs", escape(&job));
        let log = self.repo(host, &present.full_name)?.download_end(&path, LOG_BYTES)?;
        Ok(Some(up_to_last_error(&String::from_utf8_lossy(&log))))
    }
}

impl Api<'_> {
    /// The latest attempt of each check run, and each workflow whose state its jobs do not show.
    fn jobs_and_workflows(
        &self,
        mut runs: Vec<CheckRun>,
        flows: Vec<WorkflowRun>,
        replaced: &[WorkflowRun],
    ) -> Result<Vec<Check>> {
        let is_of = |run: &CheckRun, flow: &WorkflowRun| {
            run.check_suite.as_ref().is_some_and(|suite| Some(suite.id) == flow.check_suite_id)
        };
        runs.retain(|run| !replaced.iter().any(|flow| is_of(run, flow)));
        let mut runs: Vec<_> = runs.into_iter().map(|run| (flows.iter().position(|it| is_of(&run, it)), run)).collect();
        runs.sort_by(|(x, a), (y, b)| (x, &a.app, &a.name, Reverse(a.id)).cmp(&(y, &b.app, &b.name, Reverse(b.id))));
        runs.dedup_by(|(x, older), (y, newer)| (x, &older.app, &older.name) == (y, &newer.app, &newer.name));
        let cancelled = runs.iter_mut().filter(|(_, run)| run.conclusion.as_deref() == Some("cancelled"));
        for (_, run) in cancelled.take(MAX_CANCELLED_JOBS_READ) {
            if let Some(why) = self.timeout_of(run)? {
                (run.conclusion, run.output.text) = (Some("timed_out".into()), Some(why));
            }
        }
        let mut checks: Vec<(Option<usize>, Check)> = runs.into_iter().map(|(of, run)| (of, run.into())).collect();
        for (position, flow) in flows.into_iter().map(Check::from).enumerate() {
            let mut jobs = checks.iter_mut().filter(|(of, _)| *of == Some(position)).map(|(_, job)| job);
            match flow.state {
                // A job that fails in a workflow that passes has `continue-on-error`.
                CheckState::Passed => jobs
                    .filter(|job| job.state == CheckState::Failed)
                    .for_each(|job| job.state = CheckState::Other("allowed to fail".into())),
                _ if jobs.any(|job| job.state == flow.state) => {}
                _ => checks.push((None, flow)),
            }
        }
        Ok(checks.into_iter().map(|(_, check)| check).collect())
    }

    /// A job that runs out of time reads `cancelled`, and only an annotation says why.
    fn timeout_of(&self, run: &CheckRun) -> Result<Option<String>> {
        let annotations: Vec<Annotation> = self.get(&format!("/check-runs/{}/annotations", run.id))?;
        Ok(annotations.into_iter().filter_map(|it| it.message).find(|text| text.contains("maximum execution time")))
    }
}

/// No rows for a list that the token may not read, with a check in `unreadable` that says so.
fn or_note<T>(rows: Result<Vec<T>>, what: &str, unreadable: &mut Vec<Check>) -> Result<Vec<T>> {
    let Err(Error::NotVisible(_)) = rows else { return rows };
    unreadable.push(Check {
        id: format!("unreadable-{}", unreadable.len()),
        name: "Unreadable".into(),
        state: CheckState::Other("unreadable".into()),
        url: None,
        attributes: attributes([("summary", Some(what.into()))]),
    });
    Ok(Vec::new())
}

/// The log up to its last error, without the time that each line begins with.
fn up_to_last_error(log: &str) -> String {
    let untimed = |line| without_timestamp(line, |word| humantime::parse_rfc3339(word).is_ok());
    let lines: Vec<&str> = log.lines().map(untimed).collect();
    let last_error = lines.iter().rposition(|line| line.starts_with("##[error]"));
    lines[..last_error.map_or(lines.len(), |position| position + 1)].join("\n")
}

pub fn state(name: Option<String>) -> CheckState {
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
