//! Opens issues, each once.

use copilotd_core::ports::{IssueCreation, SourceResult};
use copilotd_core::{Subject, marker};

use crate::DaemonSetup;

/// The newest issues that the daemon has opened in a repository.
pub(super) struct OwnIssues<'a> {
    issues: &'a dyn IssueCreation,
    repo: &'a str,
    machine_id: &'a str,
    known: Vec<Subject>,
}

impl<'a> OwnIssues<'a> {
    pub async fn list(setup: &'a DaemonSetup, source: &str, repo: &'a str) -> SourceResult<OwnIssues<'a>> {
        let (issues, login) = (setup.issue_creation(source)?, setup.cached(source)?.login().await?);
        let mut known = issues.list_by(repo, &login).await?;
        known.retain(|issue| issue.author.as_ref().is_some_and(|author| author.is_account(&login)));
        Ok(OwnIssues { issues, repo, machine_id: &setup.policy.machine.id, known })
    }

    /// Returns the issue that an earlier attempt has opened with the same key, if there is one.
    pub async fn open_once(&self, title: &str, body: &str, dedupe_key: &str) -> SourceResult<Subject> {
        // A server or a file drops the blank lines before a marker that stands alone.
        let body = marker::mark(if body.trim().is_empty() { title } else { body }, self.machine_id, dedupe_key);
        match self.known.iter().find(|issue| marker::has_key(&issue.body, dedupe_key)) {
            Some(issue) => Ok(issue.clone()),
            None => self.issues.create(self.repo, title, &body).await,
        }
    }
}
