//! What a request costs, in quota and in time.

use std::time::{Duration, Instant};

use copilotd_testkit::github::Service;
use serde_json::json;

use crate::support::{Api, github};

#[test]
fn graphql_is_billed_by_the_connections_that_it_could_fetch() {
    let github = github();
    let api = Api::of(&github, "operator");
    let nested = "fragment row on Issue { labels(first: 60) { nodes { name } } } # issues(first: 9) { id }
        query UserCurrent($repos: Int, $issues: Int = 50) { viewer { repositories(first: $repos) { nodes {
            issues(last: $issues, orderBy: { field: UPDATED_AT }, after: \"{\") { nodes { ...row } } } } } }";
    api.graphql("query UserCurrent { viewer { login } }", json!({}));
    api.graphql(nested, json!({ "repos": 3 }));
    let last = api.graphql(nested, json!({ "repos": 100 }));
    api.get("/user");
    assert_eq!(github.requests().iter().map(|request| request.points).collect::<Vec<_>>(), [1, 2, 51, 1]);
    assert_eq!(last.header("x-ratelimit-used"), Some("54"));
}

#[test]
fn without_quotas_a_spent_pool_refuses_nothing_and_still_counts() {
    let github = github();
    let api = Api::of(&github, "operator");
    github.set_remaining("operator", Service::Rest, 1);
    assert_eq!(api.get("/user").header("x-ratelimit-remaining"), Some("0"));
    assert_eq!(api.get("/user").status, 403);
    github.set_quotas(false);
    let answer = api.get("/user");
    assert_eq!((answer.status, answer.header("x-ratelimit-used")), (200, Some("5001")));
}

#[test]
fn latency_delays_an_answer() {
    let (github, latency) = (github(), Duration::from_millis(50));
    let api = Api::of(&github, "operator");
    github.set_latency(latency);
    let began = Instant::now();
    api.get("/user");
    assert!(began.elapsed() >= latency);
}
