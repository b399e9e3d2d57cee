//! The issues that block an issue, which Gitea calls its dependencies.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Blocker, Blockers, Host, Result, issue_number};
use serde::Deserialize;

use crate::Gitea;

#[derive(Deserialize)]
struct Issue {
    number: u64,
    state: String,
    repository: Repository,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
}

impl Blockers for Gitea {
    fn open_blockers(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Blocker>> {
        let all: Vec<Issue> = match self.repo(host, repo)?.all(&format!("/issues/{}/dependencies?", issue_number(id)?))
        {
            // Dependencies may be switched off. Another call finds out whether the issue exists.
            Err(Error::NotVisible(_)) => Vec::new(),
            all => all?,
        };
        let open = all.into_iter().filter(|issue| issue.state == "open");
        Ok(open.map(|issue| Blocker { repo: issue.repository.full_name, id: issue.number.to_string() }).collect())
    }
}
