use copilotd_sdk::source::{Blocker, Blockers, Host, Result};
use serde::Deserialize;

use crate::GitHub;
use crate::api::{self, number};

#[derive(Deserialize)]
struct Issue {
    number: u32,
    state: String,
    repository_url: String,
}

impl Blockers for GitHub {
    /// An issue can have 50, so one page has them all.
    fn open_blockers(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Blocker>> {
        let api = self.api(host);
        let url = format!("{}/issues/{}/dependencies/blocked_by?per_page=100", api.repo_url(repo)?, number(id)?);
        let response = api.send(&url, None)?;
        // As on an Enterprise Server from before dependencies. Whether the issue is there is found out beside this.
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
