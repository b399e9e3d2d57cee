//! The issues that block an issue.

use copilotd_sdk::source::{Blocker, Blockers, Host, Result, issue_number};
use serde::Deserialize;

use crate::{GitHub, api};

#[derive(Deserialize)]
struct Issue {
    number: u32,
    state: String,
    repository_url: String,
}

impl Blockers for GitHub {
    /// An issue can have at most 50 blockers, so one page has them all.
    fn open_blockers(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Blocker>> {
        let api = self.repo(host, repo)?;
        let response = api.try_get(&format!("/issues/{}/dependencies/blocked_by?per_page=100", issue_number(id)?))?;
        // An older Enterprise Server has no dependencies. Another call finds out whether the issue exists.
        if matches!(response.status, 404 | 410) {
            return Ok(Vec::new());
        }
        let blocker = |issue: Issue| Blocker {
            repo: issue.repository_url.split_once("/repos/").map_or(repo, |(_, name)| name).into(),
            id: issue.number.to_string(),
        };
        let all: Vec<Issue> = api::parse(&api.successful(response)?)?;
        Ok(all.into_iter().filter(|issue| issue.state == "open").map(blocker).collect())
    }
}
