//! What the stand-in has no model of: forks, merge trains and the times of pushes.

use copilotd_sdk::source::{Forks, MergeMethod, NewPullRequest, PullRequestActions, PullRequests, Timeline};
use copilotd_sdk::testing::{FakeHost, load};
use serde_json::{Value, json};

use crate::GitLab;

const PAGE: &str = "per_page=100&page=1";

fn gitlab() -> GitLab {
    load(json!({})).unwrap()
}

/// Each route is a method and a path below the API.
fn server(routes: impl IntoIterator<Item = (String, u16, Value)>) -> FakeHost {
    let common = [
        ("GET /user", json!({ "id": 1, "username": "bot" })),
        ("GET /projects/a%2Fb", json!({ "id": 1, "path_with_namespace": "a/b", "merge_trains_enabled": true })),
        ("GET /projects/2", fork()),
        ("GET /projects/a%2Fb/merge_requests/1", merge_request()),
    ];
    let all = common.into_iter().map(|(route, body)| (route.to_owned(), 200, body)).chain(routes);
    all.fold(FakeHost::default(), |host, (route, status, body)| {
        host.answering(&route.replacen(' ', " https://gitlab.com/api/v4", 1), status, body)
    })
}

fn fork() -> Value {
    json!({ "id": 2, "path_with_namespace": "bot/b" })
}

fn merge_request() -> Value {
    json!({
        "iid": 1, "title": "", "description": null, "state": "opened", "web_url": "", "labels": [], "user_notes_count": 0,
        "created_at": "1970-01-01T00:00:01Z", "updated_at": "1970-01-01T00:00:01Z", "sha": "ab", "draft": false,
        "source_branch": "fix", "target_branch": "main", "source_project_id": 2, "target_project_id": 1,
    })
}

#[test]
fn a_push_that_left_the_time_unmoved_counts_as_the_last_change() {
    let lists = ["discussions", "resource_label_events", "resource_milestone_events", "resource_state_events"];
    let path = "GET /projects/a%2Fb/merge_requests/1";
    let pushed =
        (format!("{path}/versions"), 200, json!([{ "head_commit_sha": "ab", "created_at": "1970-01-01T00:00:11Z" }]));
    let host = server(lists.map(|list| (format!("{path}/{list}?{PAGE}"), 200, json!([]))).into_iter().chain([pushed]));
    assert_eq!(gitlab().history(&host, "a/b", "mr-1").unwrap().updated, 11_000);
}

#[test]
fn work_is_offered_from_the_accounts_own_fork_and_not_from_its_groups() {
    let forks = json!([{ "id": 3, "path_with_namespace": "group/b" }, fork()]);
    let host = server([
        (format!("GET /projects/a%2Fb/forks?owned=true&{PAGE}"), 200, forks),
        (format!("GET /projects/a%2Fb/merge_requests?state=all&source_branch=fix&{PAGE}"), 200, json!([])),
        ("POST /projects/bot%2Fb/merge_requests".into(), 201, merge_request()),
    ]);
    let fork = gitlab().get_or_create_fork(&host, "a/b").unwrap();
    assert_eq!(fork.clone_url, "https://gitlab.com/bot/b.git");
    let (branch, base, title, body) = ("fix".into(), "main".into(), "Fix".into(), String::new());
    let new =
        NewPullRequest { branch, base, title, body, closes: None, attributes: vec![("head-repo".into(), fork.repo)] };
    let opened = gitlab().create_pull_request(&host, "a/b", new).unwrap();
    assert!(opened.branch.is_none() && opened.attributes.contains(&("head-repo".into(), "bot/b".into())));
    let sent = host.requests.take().into_iter().find(|request| request.method == "POST").unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&sent.body).unwrap()["target_project_id"], 1);
}

#[test]
fn a_merge_request_that_has_ended_with_the_same_work_is_not_opened_again() {
    for (state, commit, source, is_same) in [
        ("merged", "ab", "Bot/b", true),
        ("closed", "ab", "bot/b", true),
        ("opened", "ab", "bot/b", false),
        ("closed", "cd", "bot/b", false),
        ("closed", "ab", "other/b", false),
    ] {
        let mut earlier = merge_request();
        (earlier["iid"], earlier["state"]) = (7.into(), state.into());
        let host = server([
            (format!("GET /projects/a%2Fb/merge_requests?state=all&source_branch=fix&{PAGE}"), 200, json!([earlier])),
            (format!("POST /projects/{}/merge_requests", source.replace('/', "%2F")), 201, merge_request()),
        ]);
        let attributes = vec![("head-repo".into(), source.into()), ("head-commit".into(), commit.into())];
        let (branch, base, title, body) = ("fix".into(), "main".into(), "Fix".into(), String::new());
        let new = NewPullRequest { branch, base, title, body, closes: None, attributes };
        let id = gitlab().create_pull_request(&host, "a/b", new).unwrap().id;
        assert_eq!(id, if is_same { "mr-7" } else { "mr-1" }, "{state} {commit} {source}");
    }
}

#[test]
fn joining_a_merge_train_is_safe_to_repeat_but_needs_the_right_head() {
    let is_accepted = |message: &str| {
        let host =
            server([("POST /projects/a%2Fb/merge_trains/merge_requests/1".into(), 409, json!({ "message": message }))]);
        gitlab().merge(&host, "a/b", "mr-1", "ab", MergeMethod::Merge).is_ok()
    };
    assert!(is_accepted("Merge request is already set to Auto-Merge") && !is_accepted("SHA does not match HEAD"));
}
