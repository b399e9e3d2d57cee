//! Opening issues.

use copilotd_sdk::Subject;
use copilotd_sdk::source::{Blockers, Host, IssueCreation, PullRequestActions, Result, escape, issue_number};
use serde::Deserialize;
use serde_json::json;

use crate::wire::Item;
use crate::{GitHub, api};

/// An issue's id differs from its number.
#[derive(Deserialize)]
struct Identified {
    id: u64,
}

impl IssueCreation for GitHub {
    fn issues_by(&self, host: &dyn Host, repo: &str, login: &str) -> Result<Vec<Subject>> {
        let creator = if login.is_empty() { String::new() } else { format!("&creator={}", escape(login)) };
        let path = format!("/issues?state=all&sort=created&direction=desc&per_page=100{creator}");
        let items = self.repo(host, repo)?.get::<Vec<Item>>(&path)?.into_iter();
        Ok(items.filter(|item| !item.is_pull_request()).map(Subject::from).collect())
    }

    fn create_issue(&self, host: &dyn Host, repo: &str, title: &str, body: &str) -> Result<Subject> {
        let created = self.repo(host, repo)?.call("POST", "/issues", Some(json!({ "title": title, "body": body })))?;
        api::parse::<Item>(&created).map(Subject::from)
    }

    fn add_blocker(&self, host: &dyn Host, repo: &str, id: &str, blocker: &str) -> Result<()> {
        if self.open_blockers(host, repo, id)?.iter().any(|known| known.id == blocker) {
            return Ok(());
        }
        let api = self.repo(host, repo)?;
        let blocker: Identified = api.get(&format!("/issues/{}", issue_number(blocker)?))?;
        let path = format!("/issues/{}/dependencies/blocked_by", issue_number(id)?);
        api.call("POST", &path, Some(json!({ "issue_id": blocker.id }))).map(drop)
    }

    fn trigger(&self, host: &dyn Host, repo: &str, id: &str, labels: &[String], assignee: Option<&str>) -> Result<()> {
        if let Some(login) = assignee {
            let path = format!("/issues/{}/assignees", issue_number(id)?);
            self.repo(host, repo)?.call("POST", &path, Some(json!({ "assignees": [login] })))?;
        }
        if labels.is_empty() { Ok(()) } else { self.add_labels(host, repo, id, labels) }
    }

    fn close_issue(&self, host: &dyn Host, repo: &str, id: &str) -> Result<()> {
        let path = format!("/issues/{}", issue_number(id)?);
        self.repo(host, repo)?.call("PATCH", &path, Some(json!({ "state": "closed" }))).map(drop)
    }
}
