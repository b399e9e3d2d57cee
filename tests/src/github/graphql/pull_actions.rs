//! Drafts and the merge queue, which REST does not have.

use serde_json::json;

use super::Failure;
use super::operations::{Operation, Outcome, no_node, refused};
use crate::github::state::{Item, Repo};

impl Operation<'_> {
    pub fn pull_node(&self) -> Outcome {
        let (repo, item) = self.item("pullRequest", "a PullRequest", |item| item.pull.is_some())?;
        Ok(json!({ "repository": { "pullRequest": {
            "id": item.node_id(),
            "isDraft": item.pull.as_ref().is_some_and(|pull| pull.draft),
            "isMergeQueueEnabled": repo.merge_queue.is_some(),
            "isInMergeQueue": repo.merge_queue.iter().flatten().any(|number| *number == item.number),
        } } }))
    }

    pub fn mark_ready(&mut self) -> Outcome {
        let (_, item) = self.node("markPullRequestReadyForReview")?;
        item.pull_mut().draft = false;
        item.touch();
        Ok(json!({ "markPullRequestReadyForReview": { "clientMutationId": null } }))
    }

    pub fn enqueue(&mut self) -> Outcome {
        let commit = self.variables["commit"].clone();
        let (queue, item) = self.node("enqueuePullRequest")?;
        let queue = queue.as_mut().filter(|_| commit == item.pull_mut().head_sha);
        queue.ok_or_else(|| refused("enqueuePullRequest", "Pull request cannot be enqueued".into()))?.push(item.number);
        Ok(json!({ "enqueuePullRequest": { "clientMutationId": null } }))
    }

    /// The pull request with the id in the variables, and its repository's merge queue.
    fn node(&mut self, mutation: &str) -> Result<(&mut Option<Vec<u64>>, &mut Item), Failure> {
        let id = self.variables["id"].as_str().unwrap_or_default();
        let mut repos = self.state.repos.iter_mut();
        let found = repos.find_map(|Repo { merge_queue, items, .. }| {
            Some((merge_queue, items.values_mut().find(|item| item.node_id() == id)?))
        });
        found.ok_or_else(|| no_node(mutation, id))
    }
}
