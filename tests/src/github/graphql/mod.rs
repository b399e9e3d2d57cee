//! GraphQL without an engine: the operation's name picks the answer.

mod batches;
mod cost;
mod lists;
mod operations;
mod pull_actions;
mod shapes;

use serde_json::{Value, json};

use self::operations::Operation;
use super::address::Site;
use super::errors;
use super::state::{State, UserId};
use crate::server::{Reply, Request};

/// An entry of `errors`, and the `data` that goes with it.
struct Failure {
    kind: &'static str,
    message: String,
    data: Value,
}

/// The name after `query` or `mutation`. Fragments may come first.
pub(super) fn operation_name(request: &Request) -> Option<String> {
    let body: Value = serde_json::from_slice(&request.body).ok()?;
    let lines = body["query"].as_str()?.lines().filter_map(|line| line.split('#').next());
    let mut words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')).filter(|w| !w.is_empty());
    words.find(|word| ["query", "mutation"].contains(word))?;
    words.next().map(str::to_owned)
}

pub(super) fn points(request: &Request) -> u32 {
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    cost::points(body["query"].as_str().unwrap_or_default(), &body["variables"])
}

pub(super) fn answer(state: &mut State, request: &Request, site: &Site, viewer: UserId) -> Reply {
    let Ok(body) = serde_json::from_slice::<Value>(&request.body) else {
        return errors::error(400, "Problems parsing JSON");
    };
    let query = body["query"].as_str().unwrap_or_default();
    let mut operation = Operation { state, site, viewer, query, variables: &body["variables"] };
    let outcome = match operation_name(request).unwrap_or_default().as_str() {
        "Sweep" => return Reply::json(200, &operation.sweep()),
        "Watch" => return Reply::json(200, &operation.watch()),
        "LastEdits" => operation.last_edits(),
        "ReviewDecision" => operation.review_decision(),
        "PullNode" => operation.pull_node(),
        "MarkReady" => operation.mark_ready(),
        "Enqueue" => operation.enqueue(),
        "Timeline" => operation.timeline(),
        "UserCurrent" => Ok(operation.viewer()),
        "RepositoryInfo" => operation.repository(),
        "IssueByNumber" => operation.issue_or_pull(),
        "PullRequestByNumber" => operation.pull(),
        "SearchType_enumValues" => Ok(operation.search_types()),
        "IssueList" => operation.list("issues"),
        "PullRequestList" => operation.list("pullRequests"),
        "IssueSearch" | "PullRequestSearch" => operation.search(),
        "PullRequestForBranch" => operation.pulls_for_branch(),
        "PullRequestCreate" => operation.create_pull(),
        "CommentCreate" => operation.create_comment(),
        name => return errors::error(501, &format!("The stand-in does not implement the operation {name:?}")),
    };
    let body = match outcome {
        Ok(data) => json!({ "data": data }),
        Err(Failure { kind, message, data }) => {
            json!({ "data": data, "errors": [{ "type": kind, "message": message }] })
        }
    };
    Reply::json(200, &body)
}
