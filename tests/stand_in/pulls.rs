//! Pull requests: pushes, reviews and merges.

use copilotd_testkit::github::{InlineComment, PullState, ReviewState};
use serde_json::{Value, json};

use crate::support::{Api, REPO, github, isolated, open_issue, open_pull, succeed};

#[test]
fn pull_requests_are_rows_of_the_issue_list_under_another_id() {
    let github = github();
    open_pull(&github, "first", "");
    let api = Api::of(&github, "operator");
    let (issues, pulls) = (api.get("/repos/acme/app/issues"), api.get("/repos/acme/app/pulls"));
    assert!(issues.json()[0]["pull_request"].is_object());
    assert_eq!(issues.column("number"), pulls.column("number"));
    assert_ne!(issues.column("id"), pulls.column("id"));
}

#[test]
fn a_push_moves_the_head_and_the_update_order() {
    let github = github();
    open_pull(&github, "first", "");
    open_pull(&github, "second", "");
    let commit = github.commit_file(REPO, "first", "more.txt", "more");
    let api = Api::of(&github, "operator");
    assert_eq!(api.get("/repos/acme/app/pulls?sort=updated").column("number"), [2, 1]);
    let filtered = api.get("/repos/acme/app/pulls?head=acme:first");
    assert_eq!(filtered.column("number"), [1]);
    assert_eq!(filtered.json()[0]["head"]["sha"], commit);
}

#[test]
fn mergeability_is_unknown_at_first_and_after_the_base_moves() {
    let github = github();
    open_pull(&github, "first", "");
    let api = Api::of(&github, "operator");
    let mergeable = || api.get("/repos/acme/app/pulls/1").json()["mergeable"].as_bool();
    assert_eq!([mergeable(), mergeable()], [None, Some(true)]);
    github.commit_file(REPO, "main", "change.txt", "conflicting");
    assert_eq!([mergeable(), mergeable()], [None, Some(false)]);
}

#[test]
fn a_pending_review_is_seen_only_by_its_author_until_it_is_submitted() {
    let github = github();
    let pull = open_pull(&github, "first", "");
    let inline = InlineComment { path: "change.txt", line: 1, body: "Why?" };
    let review = github.review(REPO, pull, "maintainer", ReviewState::Pending, "Draft", &[inline]);
    let seen_by = |login| {
        let api = Api::of(&github, login);
        let reviews = api.get("/repos/acme/app/pulls/1/reviews").column("id");
        [reviews, api.get("/repos/acme/app/pulls/1/comments").column("pull_request_review_id")].concat()
    };
    assert_eq!((seen_by("maintainer"), seen_by("operator")), (vec![review, review], vec![]));

    github.submit_review(REPO, pull, review, ReviewState::ChangesRequested);
    assert_eq!(seen_by("operator"), [review, review]);
}

#[test]
fn a_review_moves_the_issue_row_only_when_switched_on() {
    for (switch, issue_order) in [(false, [2, 1]), (true, [1, 2])] {
        let github = github();
        github.set_reviews_move_issue_row(switch);
        open_pull(&github, "first", "");
        open_pull(&github, "second", "");
        github.review(REPO, 1, "maintainer", ReviewState::Approved, "", &[]);
        let api = Api::of(&github, "operator");
        assert_eq!(api.get("/repos/acme/app/issues?sort=updated").column("number"), issue_order);
        assert_eq!(api.get("/repos/acme/app/pulls?sort=updated&direction=desc").column("number"), [1, 2]);
    }
}

#[test]
fn a_merge_lands_the_change_and_closes_the_issue_it_names() {
    let github = github();
    let (fixed, mentioned) = (open_issue(&github), open_issue(&github));
    let merged = open_pull(&github, "first", "See #2.\n\nCloses #1.");
    let abandoned = open_pull(&github, "second", "Closes #2");
    let commit = github.merge(REPO, merged);
    github.close(REPO, abandoned);

    assert_eq!(github.branch_sha(REPO, "main"), Some(commit));
    assert_eq!(succeed(isolated("git", &github.bare_path(REPO)).args(["show", "main:change.txt"])), "first");
    assert_eq!([github.is_open(REPO, fixed), github.is_open(REPO, mentioned)], [false, true]);
    let states: Vec<_> = github.pull_requests(REPO).iter().map(|pull| pull.state).collect();
    assert_eq!(states, [PullState::Merged, PullState::Closed]);
    assert_eq!(Api::of(&github, "operator").get("/repos/acme/app/pulls/3").json()["merged"], json!(true));
}

#[test]
fn a_deleted_head_repository_is_null() {
    let github = github();
    github.delete_head_repo(REPO, open_pull(&github, "first", ""));
    let rows = Api::of(&github, "operator").get("/repos/acme/app/pulls").json();
    assert_eq!(rows.pointer("/0/head/repo"), Some(&Value::Null));
}
