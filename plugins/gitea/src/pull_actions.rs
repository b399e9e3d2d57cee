//! Labels, requests for reviews, drafts and merges. In Gitea a draft is a pull request whose title has a prefix.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Host, MergeMethod, PullRequestActions, Result, issue_number, people_and_teams};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Gitea;
use crate::wire::Named;

/// The first of the prefixes that a server has by default.
pub const DRAFT_PREFIX: &str = "WIP: ";
const NEW_LABEL_COLOUR: &str = "#ededed";

#[derive(Deserialize)]
struct Label {
    id: u64,
    name: String,
}

impl PullRequestActions for Gitea {
    /// Gitea matches a name only in its exact letter case, and passes over one that it does not know. Such a label
    /// is made, as GitHub would make it.
    fn add_labels(&self, host: &dyn Host, repo: &str, id: &str, labels: &[String]) -> Result<()> {
        let (repo, path) = (self.repo(host, repo)?, format!("/issues/{}/labels", issue_number(id)?));
        let present: Vec<Named> = repo.api.post(&path, json!({ "labels": labels }))?;
        for (name, wanted) in labels.iter().map(|name| (name, name.to_lowercase())) {
            if present.iter().all(|label| label.name.to_lowercase() != wanted) {
                let found =
                    repo.all::<Label>("/labels?")?.into_iter().find(|label| label.name.to_lowercase() == wanted);
                let create = || repo.api.post("/labels", json!({ "name": name, "color": NEW_LABEL_COLOUR }));
                let found = found.map_or_else(create, Ok)?;
                repo.api.call("POST", &path, Some(json!({ "labels": [found.id] })))?;
            }
        }
        Ok(())
    }

    fn request_reviews(&self, host: &dyn Host, repo: &str, id: &str, reviewers: &[String]) -> Result<()> {
        let (path, (people, teams)) =
            (format!("/pulls/{}/requested_reviewers", issue_number(id)?), people_and_teams(reviewers));
        self.repo(host, repo)?
            .api
            .call("POST", &path, Some(json!({ "reviewers": people, "team_reviewers": teams })))
            .map(drop)
    }

    fn mark_ready(&self, host: &dyn Host, repo: &str, id: &str) -> Result<()> {
        let repo = self.repo(host, repo)?;
        let pull = repo.item("pulls", id)?;
        let Some(title) = pull.title.strip_prefix(DRAFT_PREFIX) else { return Ok(()) };
        repo.api.call("PATCH", &format!("/pulls/{}", pull.number), Some(json!({ "title": title }))).map(drop)
    }

    fn merge(&self, host: &dyn Host, repo: &str, id: &str, commit: &str, method: MergeMethod) -> Result<()> {
        let (api, fields) = (self.repo(host, repo)?.api, json!({ "Do": method.name(), "head_commit_id": commit }));
        let response = api.send("POST", &format!("/pulls/{}/merge", issue_number(id)?), Some(fields))?;
        if response.status != 405 {
            return api.successful(response).map(drop);
        }
        let why = response.json::<Value>().unwrap_or_default()["message"].as_str().unwrap_or_default().to_owned();
        // Gitea says this while it looks for conflicts.
        Err(if why.contains("try again later") {
            Error::Transient(why)
        } else {
            Error::Rejected(format!("Gitea refused: {why}"))
        })
    }
}
