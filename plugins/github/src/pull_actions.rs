//! Labels, requests for reviews, drafts and merges. Only GraphQL can end a draft or use a merge queue.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Host, MergeMethod, PullRequestActions, Result, issue_number, people_and_teams};
use serde::Deserialize;
use serde_json::json;

use crate::failure::ApiError;
use crate::{GitHub, api};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullNode {
    id: String,
    is_draft: bool,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

impl GitHub {
    fn pull_node(&self, host: &dyn Host, repo: &str, id: &str) -> Result<PullNode> {
        self.api(host).query(include_str!("queries/pull_node.graphql"), repo, id, "pullRequest")
    }
}

impl PullRequestActions for GitHub {
    fn add_labels(&self, host: &dyn Host, repo: &str, id: &str, labels: &[String]) -> Result<()> {
        let path = format!("/issues/{}/labels", issue_number(id)?);
        self.repo(host, repo)?.call("POST", &path, Some(json!({ "labels": labels }))).map(drop)
    }

    fn request_reviews(&self, host: &dyn Host, repo: &str, id: &str, reviewers: &[String]) -> Result<()> {
        let (path, (people, teams)) =
            (format!("/pulls/{}/requested_reviewers", issue_number(id)?), people_and_teams(reviewers));
        self.repo(host, repo)?
            .call("POST", &path, Some(json!({ "reviewers": people, "team_reviewers": teams })))
            .map(drop)
    }

    fn mark_ready(&self, host: &dyn Host, repo: &str, id: &str) -> Result<()> {
        let PullNode { id, is_draft: true, .. } = self.pull_node(host, repo, id)? else { return Ok(()) };
        self.api(host)
            .query_despite(include_str!("queries/mark_ready.graphql"), json!({ "id": id }), |_| false)
            .map(drop)
    }

    fn merge(&self, host: &dyn Host, repo: &str, id: &str, commit: &str, method: MergeMethod) -> Result<()> {
        match self.pull_node(host, repo, id)? {
            PullNode { is_in_merge_queue: true, .. } => Ok(()),
            PullNode { is_merge_queue_enabled: true, id, .. } => {
                let variables = json!({ "id": id, "commit": commit });
                self.api(host).query_despite(include_str!("queries/enqueue.graphql"), variables, |_| false).map(drop)
            }
            PullNode { .. } => {
                let (api, fields) = (self.repo(host, repo)?, json!({ "sha": commit, "merge_method": method.name() }));
                match api.try_call("PUT", &format!("/pulls/{}/merge", issue_number(id)?), Some(fields))? {
                    refusal if matches!(refusal.status, 405 | 409) => {
                        Err(Error::Rejected(api::parse::<ApiError>(&refusal)?.message))
                    }
                    response => api.successful(response).map(drop),
                }
            }
        }
    }
}
