//! What CI reports.

use crate::github::state::{Check, Stamp, WorkflowRun, new_id};
use crate::github::{CheckKind, CheckResult, GitHub};

/// A finished run of a workflow on a pull request's head.
#[derive(Clone, Copy, Debug)]
pub struct NewWorkflowRun<'a> {
    /// The workflow's name.
    pub name: &'a str,
    /// The run's own conclusion, which a job with `continue-on-error` does not spoil.
    pub result: CheckResult,
    /// Each job's name and conclusion. Its log says `log of JOB in WORKFLOW`.
    pub jobs: &'a [(&'a str, CheckResult)],
    /// True for a run on the merge queue's commit, in place of the head.
    pub is_in_merge_queue: bool,
}

impl GitHub {
    /// Adds a workflow's run with its jobs.
    pub fn run_workflow(&self, repo: &str, pull: u64, new: NewWorkflowRun) {
        let (mut state, id, created) = (self.state(), new_id(), Stamp::now());
        let NewWorkflowRun { name, result, jobs, is_in_merge_queue } = new;
        let commit =
            if is_in_merge_queue { format!("{id:040}") } else { state.item(repo, pull).pull_mut().head_sha.clone() };
        let repo = state.repo(repo);
        for (job, result) in jobs {
            let (output, commit) = (format!("log of {job} in {name}"), commit.clone());
            let (name, kind) = (job.to_string(), CheckKind::Job);
            repo.checks.push(Check { id: new_id(), suite: id, kind, commit, name, result: *result, output, created });
        }
        let workflow_id = repo.workflow_runs.iter().find(|run| run.name == name).map_or(id, |run| run.workflow_id);
        let name = name.into();
        repo.workflow_runs.push(WorkflowRun {
            id,
            workflow_id,
            name,
            commit,
            pull,
            is_in_merge_queue,
            result,
            created,
        });
    }

    /// Adds an attempt of the check `name`, and gives its id. As on GitHub, no time of update moves.
    pub fn report_check(
        &self,
        repo: &str,
        commit: &str,
        kind: CheckKind,
        name: &str,
        result: CheckResult,
        output: &str,
    ) -> u64 {
        let (id, [commit, name, output]) = (new_id(), [commit, name, output].map(String::from));
        self.state().repo(repo).checks.push(Check {
            id,
            suite: id,
            kind,
            commit,
            name,
            result,
            output,
            created: Stamp::now(),
        });
        id
    }

    /// Reports the status `build` on a pull request's head.
    pub fn report_build(&self, repo: &str, pull: u64, result: CheckResult) {
        let head = self.state().item(repo, pull).pull_mut().head_sha.clone();
        self.report_check(repo, &head, CheckKind::Status, "build", result, "");
    }
}
