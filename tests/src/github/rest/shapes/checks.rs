//! Check runs and statuses.

use serde_json::{Value, json};

use super::Shapes;
use crate::github::CheckResult;
use crate::github::state::Check;

impl Shapes<'_> {
    pub fn annotation(&self, message: &str) -> Value {
        json!({
            "path": ".github", "start_line": 1, "end_line": 1, "start_column": null, "end_column": null, "title": "",
            "annotation_level": "failure", "message": message, "raw_details": "", "blob_href": self.site.web,
        })
    }

    pub fn workflow_run(&self, run: &crate::github::state::WorkflowRun) -> Value {
        let (time, url) = (run.created.text(), format!("{}/actions/runs/{}", self.api_url(), run.id));
        let end = json!({ "ref": "main", "sha": run.commit, "repo": { "id": self.repo.id, "url": self.api_url(), "name": self.repo.name } });
        let pull = json!({ "id": run.pull, "number": run.pull, "url": url, "head": end, "base": end });
        let (branch, pulls) = match run.is_in_merge_queue {
            true => (format!("gh-readonly-queue/main/pr-{}-{}", run.pull, run.commit), json!([])),
            false => ("feature".into(), json!([pull])),
        };
        let mut shape = json!({
            "id": run.id, "node_id": format!("WFR_{}", run.id), "name": run.name, "display_title": run.name,
            "workflow_id": run.workflow_id, "check_suite_id": run.id, "path": ".github/workflows/ci.yml",
            "run_number": 1, "run_attempt": 1, "event": run.event(), "status": "completed", "conclusion": run.result.name(),
            "head_branch": branch, "head_sha": run.commit, "head_commit": null, "pull_requests": pulls,
            "repository": self.repository(), "head_repository": self.repository(), "created_at": time, "updated_at": time,
        });
        for link in
            "url html_url jobs_url logs_url check_suite_url artifacts_url cancel_url rerun_url workflow_url".split(' ')
        {
            shape[link] = url.clone().into();
        }
        shape
    }

    pub fn job(&self, check: &Check) -> Value {
        let (time, url) = (check.created.text(), format!("{}/actions/jobs/{}", self.api_url(), check.id));
        json!({
            "id": check.id, "run_id": check.suite, "node_id": format!("CR_{}", check.id), "name": check.name,
            "head_sha": check.commit, "head_branch": null, "workflow_name": null, "status": "completed",
            "conclusion": check.result.name(), "created_at": time, "started_at": time, "completed_at": time,
            "url": url, "html_url": url, "run_url": url, "check_run_url": url, "labels": [],
            "runner_id": null, "runner_name": null, "runner_group_id": null, "runner_group_name": null,
        })
    }

    pub fn check_run(&self, check: &Check) -> Value {
        let (time, is_over) = (check.created.text(), check.result != CheckResult::Pending);
        let url = format!("{}/check-runs/{}", self.api_url(), check.id);
        let page = format!("{}/{}/runs/{}", self.site.web, self.repo.full_name(), check.id);
        let app = json!({
            "id": 15368, "node_id": "A_15368", "slug": "github-actions", "name": "GitHub Actions", "description": null,
            "owner": self.author(self.repo.owner.id), "external_url": self.site.web, "html_url": self.site.web,
            "created_at": time, "updated_at": time, "permissions": {}, "events": [],
        });
        json!({
            "id": check.id,
            "node_id": format!("CR_{}", check.id),
            "external_id": "",
            "head_sha": check.commit,
            "name": check.name,
            "url": url,
            "html_url": page,
            "details_url": page,
            "status": if is_over { "completed" } else { "in_progress" },
            "conclusion": is_over.then(|| check.result.name()),
            "started_at": time,
            "completed_at": is_over.then_some(&time),
            "output": { "title": null, "summary": null, "text": null, "annotations_count": 0, "annotations_url": format!("{url}/annotations") },
            "check_suite": { "id": check.suite },
            "app": app,
            "pull_requests": [],
        })
    }

    pub fn status(&self, check: &Check) -> Value {
        json!({
            "id": check.id,
            "node_id": format!("SC_{}", check.id),
            "context": check.name,
            "state": check.result.name(),
            "description": Some(&check.output).filter(|text| !text.is_empty()),
            "url": format!("{}/statuses/{}", self.api_url(), check.commit),
            "target_url": null,
            "avatar_url": null,
            "created_at": check.created.text(),
            "updated_at": check.created.text(),
        })
    }

    /// Without its statuses.
    pub fn combined_status(&self, commit: &str, state: CheckResult, count: usize) -> Value {
        let url = format!("{}/commits/{commit}", self.api_url());
        json!({
            "state": state.name(),
            "sha": commit,
            "total_count": count,
            "repository": self.repository(),
            "commit_url": url,
            "url": format!("{url}/status"),
        })
    }
}
