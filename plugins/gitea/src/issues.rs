//! Opening issues.

use copilotd_sdk::Subject;
use copilotd_sdk::source::{Blockers, Host, IssueCreation, PullRequestActions, Result, escape, issue_number};
use serde_json::json;

use crate::Gitea;
use crate::wire::{Item, Repository};

impl IssueCreation for Gitea {
    fn issues_by(&self, host: &dyn Host, repo: &str, login: &str) -> Result<Vec<Subject>> {
        let newest =
            self.repo(host, repo)?.page(&format!("/issues?state=all&type=issues&created_by={}", escape(login)), 1)?;
        Ok(newest.rows.into_iter().map(|item| self.subject_of(item)).collect())
    }

    fn create_issue(&self, host: &dyn Host, repo: &str, title: &str, body: &str) -> Result<Subject> {
        let created: Item = self.repo(host, repo)?.api.post("/issues", json!({ "title": title, "body": body }))?;
        Ok(self.subject_of(created))
    }

    fn add_blocker(&self, host: &dyn Host, repo: &str, id: &str, blocker: &str) -> Result<()> {
        if self.open_blockers(host, repo, id)?.iter().any(|known| known.id == blocker) {
            return Ok(());
        }
        let api = self.repo(host, repo)?.api;
        // Gitea takes a name in another letter case for another repository.
        let Repository { full_name, .. } = api.get("")?;
        let (owner, name) = full_name.split_once('/').unwrap_or_default();
        let blocker = json!({ "owner": owner, "repo": name, "index": issue_number(blocker)? });
        api.call("POST", &format!("/issues/{}/dependencies", issue_number(id)?), Some(blocker)).map(drop)
    }

    fn trigger(&self, host: &dyn Host, repo: &str, id: &str, labels: &[String], assignee: Option<&str>) -> Result<()> {
        if let Some(login) = assignee {
            let path = format!("/issues/{}", issue_number(id)?);
            self.repo(host, repo)?.api.call("PATCH", &path, Some(json!({ "assignees": [login] })))?;
        }
        if labels.is_empty() { Ok(()) } else { self.add_labels(host, repo, id, labels) }
    }

    fn close_issue(&self, host: &dyn Host, repo: &str, id: &str) -> Result<()> {
        let path = format!("/issues/{}", issue_number(id)?);
        self.repo(host, repo)?.api.call("PATCH", &path, Some(json!({ "state": "closed" }))).map(drop)
    }
}
