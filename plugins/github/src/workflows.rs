//! Runs of GitHub Actions' workflows. They tell what a job's own check does not: which workflow it is of, whether its
//! failure counts, and what failed before any job began.

use std::cmp::Reverse;

use copilotd_sdk::attributes;
use copilotd_sdk::source::{Check, CheckState, Result, escape};
use serde::Deserialize;

use crate::api::Api;
use crate::checks::state;

/// The prefix of the id of a check that stands for a whole run.
pub const WORKFLOW_PREFIX: &str = "workflow-";

#[derive(Deserialize)]
struct WorkflowRuns {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    id: u64,
    run_attempt: Option<u32>,
    workflow_id: u64,
    pub check_suite_id: Option<u64>,
    name: Option<String>,
    event: String,
    head_branch: Option<String>,
    pub conclusion: Option<String>,
    html_url: String,
    created_at: String,
    pull_requests: Option<Vec<PullRequestRef>>,
}

#[derive(Deserialize)]
struct PullRequestRef {
    number: u32,
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    conclusion: Option<String>,
}

impl Api<'_> {
    pub fn workflow_runs(&self, commit: &str) -> Result<Vec<WorkflowRun>> {
        self.get_all_in(&format!("/actions/runs?head_sha={}", escape(commit)), |page: WorkflowRuns| page.workflow_runs)
    }

    /// The runs for which the merge queue has dropped the pull request since `of_head` began. They are on a commit of
    /// the queue's own, whose branch has the pull request's number.
    pub fn failures_in_merge_queue(&self, of_head: &[WorkflowRun]) -> Result<Vec<Check>> {
        let pulls = of_head.iter().flat_map(|run| run.pull_requests.iter().flatten());
        let names: Vec<String> = pulls.map(|pull| format!("/pr-{}-", pull.number)).collect();
        let Some(pushed_at) = of_head.iter().map(|run| &run.created_at).min().filter(|_| !names.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut queued = self.get::<WorkflowRuns>("/actions/runs?event=merge_group&per_page=100")?.workflow_runs;
        let is_its = |branch: &String| names.iter().any(|name| branch.contains(name));
        queued.retain(|run| run.created_at >= *pushed_at && run.head_branch.as_ref().is_some_and(is_its));
        let failed = latest(queued).0.into_iter().map(Check::from).filter(|check| check.state == CheckState::Failed);
        Ok(failed.map(|check| Check { name: format!("{} (in the merge queue)", check.name), ..check }).collect())
    }

    /// The first job that failed in the run which a check's `id` names after its prefix.
    pub fn failed_job(&self, id: &str) -> Result<Option<u64>> {
        let run = escape(id.split('.').next().unwrap_or(id));
        let jobs = self.get_all_in(&format!("/actions/runs/{run}/jobs"), |page: Jobs| page.jobs)?;
        Ok(jobs.into_iter().find(|job| state(job.conclusion.clone()) == CheckState::Failed).map(|job| job.id))
    }
}

/// Splits runs into each workflow's latest for each event, and the ones that these have replaced.
pub fn latest(mut runs: Vec<WorkflowRun>) -> (Vec<WorkflowRun>, Vec<WorkflowRun>) {
    runs.sort_by_key(|run| Reverse(run.id));
    let (mut latest, mut replaced) = (Vec::<WorkflowRun>::new(), Vec::new());
    for run in runs {
        let is_replaced = latest.iter().any(|newer| (newer.workflow_id, &newer.event) == (run.workflow_id, &run.event));
        if is_replaced { &mut replaced } else { &mut latest }.push(run);
    }
    (latest, replaced)
}

impl From<WorkflowRun> for Check {
    fn from(run: WorkflowRun) -> Check {
        let summary = (run.conclusion.as_deref() == Some("startup_failure"))
            .then(|| "The workflow could not start. Its file is probably not valid.".into());
        Check {
            id: format!("{WORKFLOW_PREFIX}{}.{}", run.id, run.run_attempt.unwrap_or(1)),
            name: run.name.unwrap_or("A workflow".into()),
            state: state(run.conclusion),
            url: Some(run.html_url),
            attributes: attributes([("summary", summary)]),
        }
    }
}
