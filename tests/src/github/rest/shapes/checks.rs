//! Check runs and statuses.

use serde_json::{Value, json};

use super::Shapes;
use crate::github::CheckResult;
use crate::github::state::Check;

impl Shapes<'_> {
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
            "check_suite": { "id": check.id },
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
