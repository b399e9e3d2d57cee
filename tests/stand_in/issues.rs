//! Issues: their fields, comments, edits and moves.

use copilotd_testkit::github::NewIssue;
use serde_json::{Value, json};

use crate::support::{Api, REPO, github, open_issue};

#[test]
fn an_issue_shows_what_was_done_to_it() {
    let github = github();
    let new = NewIssue {
        author: "stranger",
        labels: &["bug"],
        assignees: &["operator"],
        milestone: Some("v1"),
        issue_type: Some("Bug"),
        ..NewIssue::default()
    };
    let number = github.open_issue(REPO, new);
    github.label(REPO, number, "copilot");
    github.unlabel(REPO, number, "bug");
    github.close(REPO, number);
    let api = Api::of(&github, "operator");
    let issue = api.get("/repos/acme/app/issues/1").json();
    let expected = [
        ("/user/login", "stranger"),
        ("/labels/0/name", "copilot"),
        ("/assignees/0/login", "operator"),
        ("/milestone/title", "v1"),
        ("/type/name", "Bug"),
        ("/state", "closed"),
    ];
    for (pointer, value) in expected {
        assert_eq!(issue.pointer(pointer), Some(&json!(value)), "{pointer}");
    }
    assert_eq!(issue["updated_at"].as_str().unwrap().len(), "2020-01-01T00:00:00Z".len());

    github.reopen(REPO, number);
    github.delete_user("stranger");
    let issue = api.get("/repos/acme/app/issues/1").json();
    assert_eq!((&issue["state"], &issue["user"]), (&json!("open"), &Value::Null));
}

#[test]
fn a_comment_is_limited_in_characters_not_bytes() {
    let github = github();
    let issue = open_issue(&github);
    let post = |length| {
        Api::of(&github, "operator").post("/repos/acme/app/issues/1/comments", json!({ "body": "é".repeat(length) }))
    };
    assert_eq!([post(65_536).status, post(65_537).status, post(0).status], [201, 422, 422]);
    let authors: Vec<_> = github.comments(REPO, issue).into_iter().map(|comment| comment.author).collect();
    assert_eq!(authors, ["operator"]);
}

#[test]
fn a_renamed_repository_redirects_to_its_id() {
    let github = github();
    open_issue(&github);
    github.rename_repo(REPO, "acme/renamed");
    let api = Api::of(&github, "operator");
    let read = api.get("/repos/acme/app/issues?state=all");
    let location = read.header("location").unwrap();
    assert_eq!(read.status, 301);
    assert!(location.contains("/api/v3/repositories/") && location.ends_with("/issues?state=all"), "{location}");
    assert_eq!(api.get(location).json()[0]["repository_url"], format!("{}/api/v3/repos/acme/renamed", github.url()));

    let write = api.post("/repos/acme/app/issues/1/comments", json!({ "body": "Hello" }));
    assert_eq!(write.status, 307);
    assert_eq!(api.post(write.header("location").unwrap(), json!({ "body": "Hello" })).status, 201);
    assert_eq!(github.comments("acme/renamed", 1).len(), 1);
}

#[test]
fn transferred_and_deleted_issues_leave_the_list_and_keep_their_numbers() {
    let github = github();
    github.create_repo("acme/other");
    let (deleted, transferred) = (open_issue(&github), open_issue(&github));
    github.delete_issue(REPO, deleted);
    assert_eq!(github.transfer_issue(REPO, transferred, "acme/other"), 1);
    open_issue(&github);

    let api = Api::of(&github, "operator");
    assert_eq!(api.get("/repos/acme/app/issues?state=all").column("number"), [3]);
    assert_eq!(api.get("/repos/acme/app/issues/1").status, 410);
    let moved = api.get("/repos/acme/app/issues/2");
    assert_eq!(moved.status, 301);
    let found = api.get(moved.header("location").unwrap()).json();
    assert_eq!(found["html_url"], format!("{}/acme/other/issues/1", github.url()));
}

#[test]
fn graphql_names_the_last_editors() {
    let github = github();
    let number = open_issue(&github);
    let api = Api::of(&github, "operator");
    let issue = || api.last_edits(number).json()["data"]["repository"]["issueOrPullRequest"].clone();
    assert_eq!(issue(), json!({ "title": "An issue", "body": "", "editor": null, "timelineItems": { "nodes": [] } }));

    github.edit_title(REPO, number, "maintainer", "First");
    github.edit_title(REPO, number, "stranger", "Second");
    github.edit_body(REPO, number, "tidy[bot]", "Text");
    let expected = json!({
        "title": "Second",
        "body": "Text",
        "editor": { "__typename": "Bot", "login": "tidy" },
        "timelineItems": { "nodes": [{ "actor": { "__typename": "User", "login": "stranger" } }] },
    });
    assert_eq!(issue(), expected);

    let missing = api.last_edits(99);
    assert_eq!((missing.status, &missing.json()["errors"][0]["type"]), (200, &json!("NOT_FOUND")));
}
