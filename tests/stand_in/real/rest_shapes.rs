//! REST replies against GitHub's OpenAPI description.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use copilotd_testkit::github::{
    CheckKind, CheckResult, Fault, GitHub, InlineComment, NewIssue, NewPull, NewWorkflowRun, On, ReviewState,
    rest_routes,
};
use serde_json::json;

use super::description::Description;
use crate::support::{Answer, Api, REPO, github, open_issue, open_pull};

const REPOSITORY: &str = "/repos/{owner}/{repo}";
const PERMISSION: &str = "/repos/{owner}/{repo}/collaborators/{username}/permission";
const ISSUES: &str = "/repos/{owner}/{repo}/issues";
const ISSUE: &str = "/repos/{owner}/{repo}/issues/{issue_number}";
const COMMENTS: &str = "/repos/{owner}/{repo}/issues/{issue_number}/comments";
const PULLS: &str = "/repos/{owner}/{repo}/pulls";
const PULL: &str = "/repos/{owner}/{repo}/pulls/{pull_number}";
const REVIEWS: &str = "/repos/{owner}/{repo}/pulls/{pull_number}/reviews";
const REVIEW_COMMENTS: &str = "/repos/{owner}/{repo}/pulls/{pull_number}/comments";

const REPLIES: &str = "/repos/{owner}/{repo}/pulls/{pull_number}/comments/{comment_id}/replies";
const COMMENT: &str = "/repos/{owner}/{repo}/issues/comments/{comment_id}";
const BLOCKERS: &str = "/repos/{owner}/{repo}/issues/{issue_number}/dependencies/blocked_by";
const LABELS: &str = "/repos/{owner}/{repo}/issues/{issue_number}/labels";
const ASSIGNEES: &str = "/repos/{owner}/{repo}/issues/{issue_number}/assignees";
const REVIEWERS: &str = "/repos/{owner}/{repo}/pulls/{pull_number}/requested_reviewers";
const MERGE: &str = "/repos/{owner}/{repo}/pulls/{pull_number}/merge";
const CHECK_RUNS: &str = "/repos/{owner}/{repo}/commits/{ref}/check-runs";
const STATUS: &str = "/repos/{owner}/{repo}/commits/{ref}/status";
const LOG: &str = "/repos/{owner}/{repo}/actions/jobs/{job_id}/logs";
const RUNS: &str = "/repos/{owner}/{repo}/actions/runs";
const JOBS: &str = "/repos/{owner}/{repo}/actions/runs/{run_id}/jobs";
const ANNOTATIONS: &str = "/repos/{owner}/{repo}/check-runs/{check_run_id}/annotations";
const REACTIONS: [[&str; 2]; 3] = [
    [
        "/repos/{owner}/{repo}/issues/{issue_number}/reactions",
        "/repos/{owner}/{repo}/issues/{issue_number}/reactions/{reaction_id}",
    ],
    [
        "/repos/{owner}/{repo}/issues/comments/{comment_id}/reactions",
        "/repos/{owner}/{repo}/issues/comments/{comment_id}/reactions/{reaction_id}",
    ],
    [
        "/repos/{owner}/{repo}/pulls/comments/{comment_id}/reactions",
        "/repos/{owner}/{repo}/pulls/comments/{comment_id}/reactions/{reaction_id}",
    ],
];

struct Checker {
    api: Api,
    description: Description,
    succeeded: BTreeSet<(&'static str, &'static str)>,
}

impl Checker {
    /// `argument` fills the route's last placeholder, or is its query if it starts with `?`.
    fn get(&mut self, route: &'static str, argument: impl ToString, status: u16) {
        let answer = self.api.get(&path(route, &argument.to_string()));
        self.check("GET", route, &answer, status);
    }

    fn post_comment(&mut self, number: u64, body: &str, status: u16) {
        let answer = self.api.post(&path(COMMENTS, &number.to_string()), json!({ "body": body }));
        self.check("POST", COMMENTS, &answer, status);
    }

    fn check(&mut self, method: &'static str, route: &'static str, answer: &Answer, status: u16) {
        assert_eq!(answer.status, status, "{method} {route}: {}", answer.text);
        assert_ne!(answer.text, "[]", "{method} {route}: an empty list fits any schema");
        if let Err(reason) = self.description.check(method, route, status, &answer.json()) {
            panic!("{method} {route} {status}: {reason}");
        }
        if status < 300 {
            self.succeeded.insert((method, route));
        }
    }
}

fn path(route: &str, argument: &str) -> String {
    let path = route.replace("{owner}/{repo}", REPO);
    match path.split(['{', '}']).collect::<Vec<_>>()[..] {
        [before, _, after] => format!("{before}{argument}{after}"),
        _ => format!("{path}{argument}"),
    }
}

/// Gives the numbers of a bare issue, one with every field set, and one whose author is gone.
fn varied_issues(github: &GitHub) -> [u64; 3] {
    let full = NewIssue {
        author: "filer[bot]",
        body: "Text",
        labels: &["good first issue"],
        assignees: &["operator"],
        milestone: Some("v1"),
        issue_type: Some("Bug"),
        ..NewIssue::default()
    };
    let orphan = NewIssue { author: "departed", ..NewIssue::default() };
    let numbers = [open_issue(github), github.open_issue(REPO, full), github.open_issue(REPO, orphan)];
    for number in numbers {
        for login in ["maintainer", "filer[bot]", "departed"] {
            github.comment(REPO, number, login, "A comment");
        }
    }
    github.close(REPO, numbers[1]);
    numbers
}

/// Gives the numbers of an open pull request, a merged one, and a draft whose author and fork are gone.
fn varied_pulls(github: &GitHub) -> [u64; 3] {
    github.commit_file(REPO, "orphan", "orphan.txt", "");
    let orphan = NewPull { author: "departed", head: "orphan", draft: true, ..NewPull::default() };
    let numbers = [open_pull(github, "open", "Text"), open_pull(github, "merged", ""), github.open_pull(REPO, orphan)];
    let inline = [InlineComment { path: "change.txt", line: 1, body: "Why?" }];
    for number in numbers {
        github.label(REPO, number, "bug");
        github.review(REPO, number, "maintainer", ReviewState::Approved, "", &inline);
        github.review(REPO, number, "departed", ReviewState::ChangesRequested, "No", &inline);
        github.review(REPO, number, "operator", ReviewState::Pending, "Draft", &inline);
    }
    github.move_head_to_fork(REPO, numbers[0], "stranger/app");
    github.merge(REPO, numbers[1]);
    github.delete_head_repo(REPO, numbers[2]);
    numbers
}

fn checker(github: &GitHub) -> Checker {
    Checker { api: Api::of(github, "operator"), description: Description::load(), succeeded: BTreeSet::new() }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_replies_of_every_route_fit_the_description() {
    let github = github();
    let (issues, pulls) = (varied_issues(&github), varied_pulls(&github));
    github.delete_user("departed");
    let mut checker = checker(&github);
    for route in ["/", "/user", "/user/repos", REPOSITORY] {
        checker.get(route, "", 200);
    }
    for login in ["acme", "maintainer", "filer[bot]"] {
        checker.get(PERMISSION, login, 200);
    }
    checker.get(ISSUES, "?state=all", 200);
    checker.get(PULLS, "?state=all", 200);
    let feed = checker.api.get("/orgs/acme/issues?filter=all&state=all&sort=updated&direction=desc");
    checker.check("GET", "/orgs/{org}/issues", &feed, 200);
    for number in issues {
        checker.get(ISSUE, number, 200);
        checker.get(COMMENTS, number, 200);
        checker.post_comment(number, "Hello", 201);
    }
    for number in pulls {
        // The second time, mergeability is known.
        for route in [ISSUE, PULL, PULL, REVIEWS, REVIEW_COMMENTS] {
            checker.get(route, number, 200);
        }
    }
    let (comment, inline) = (github.comments(REPO, issues[0])[0].id, github.inline_comments(REPO, pulls[0])[0].0);
    github.commit_file(REPO, "new", "new.txt", "");
    let answer = checker.api.post(&path(PULLS, ""), json!({ "title": "New", "head": "new", "base": "main" }));
    checker.check("POST", PULLS, &answer, 201);
    let replies = REPLIES.replace("{pull_number}", &pulls[0].to_string());
    let reply = |api: &Api| api.post(&path(&replies, &inline.to_string()), json!({ "body": "Because." }));
    // The operator has a draft review.
    assert_eq!(reply(&checker.api).status, 422);
    checker.check("POST", REPLIES, &reply(&Api::of(&github, "maintainer")), 201);
    let answer = checker.api.patch(&path(PULL, &pulls[0].to_string()), json!({ "title": "Edited" }));
    checker.check("PATCH", PULL, &answer, 200);
    let timed_out = [("build", CheckResult::TimedOut)];
    let run = NewWorkflowRun { name: "CI", result: CheckResult::Cancelled, jobs: &timed_out, is_in_merge_queue: false };
    github.run_workflow(REPO, pulls[0], run);
    checker.get(RUNS, "", 200);
    let run = checker.api.get(&path(RUNS, "")).json()["workflow_runs"][0]["id"].to_string();
    checker.get(JOBS, &run, 200);
    checker.get(ANNOTATIONS, &checker.api.get(&path(JOBS, &run)).json()["jobs"][0]["id"], 200);
    for ([adding, removing], target) in REACTIONS.into_iter().zip([issues[0], comment, inline]) {
        let path = path(adding, &target.to_string());
        let [first, again] = [(); 2].map(|()| checker.api.post(&path, json!({ "content": "eyes" })));
        checker.check("POST", adding, &first, 201);
        checker.check("POST", adding, &again, 200);
        if adding.contains("comments") {
            checker.get(adding, target, 200);
        }
        assert_eq!(checker.api.delete(&format!("{path}/{}", again.json()["id"])).status, 204);
        checker.succeeded.insert(("DELETE", removing));
    }
    let answer = checker.api.patch(&path(COMMENT, &comment.to_string()), json!({ "body": "Edited" }));
    checker.check("PATCH", COMMENT, &answer, 200);
    assert_eq!(checker.api.delete(&path(COMMENT, &comment.to_string())).status, 204);
    checker.succeeded.insert(("DELETE", COMMENT));
    github.set_blockers(REPO, issues[0], &issues[1..]);
    checker.get(BLOCKERS, issues[0], 200);
    let id = checker.api.get(&path(ISSUE, &issues[0].to_string())).json()["id"].clone();
    for (route, argument, body, status) in [
        (ISSUES, String::new(), json!({ "title": "New" }), 201),
        (LABELS, issues[0].to_string(), json!({ "labels": ["bug"] }), 200),
        (ASSIGNEES, issues[0].to_string(), json!({ "assignees": ["operator"] }), 201),
        (BLOCKERS, issues[1].to_string(), json!({ "issue_id": id }), 201),
        (REVIEWERS, pulls[0].to_string(), json!({ "reviewers": ["operator"] }), 201),
    ] {
        checker.check("POST", route, &checker.api.post(&path(route, &argument), body), status);
    }
    let closed = checker.api.patch(&path(ISSUE, &issues[1].to_string()), json!({ "state": "closed" }));
    checker.check("PATCH", ISSUE, &closed, 200);
    let newest = github.pull_requests(REPO).pop().unwrap();
    for (sha, status) in [("0".repeat(40), 409), (newest.head_sha.clone(), 200), (newest.head_sha, 405)] {
        let answer = checker.api.put(&path(MERGE, &newest.number.to_string()), json!({ "sha": sha }));
        checker.check("PUT", MERGE, &answer, status);
    }
    let (head, mut job) = (github.branch_sha(REPO, "new").unwrap(), 0);
    for result in [CheckResult::Pending, CheckResult::Success, CheckResult::Failure] {
        github.report_check(REPO, &head, CheckKind::Status, &format!("{result:?}"), result, "Said");
        job = github.report_check(REPO, &head, CheckKind::Job, "build", result, "A log");
    }
    checker.get(CHECK_RUNS, &head, 200);
    checker.get(STATUS, &head, 200);
    // The description gives it no body.
    assert_eq!(checker.api.get(&path(LOG, &job.to_string())).status, 302);
    checker.succeeded.insert(("GET", LOG));
    assert_eq!(checker.succeeded, rest_routes().into_iter().collect(), "every route must be checked here");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn errors_and_redirects_fit_the_description() {
    let github = github();
    let [kept, deleted, transferred] = varied_issues(&github);
    github.create_repo("acme/other");
    github.delete_issue(REPO, deleted);
    github.transfer_issue(REPO, transferred, "acme/other");
    let mut checker = checker(&github);
    for route in [ISSUE, COMMENTS, PULL, PERMISSION] {
        checker.get(route, 99, 404);
    }
    checker.get(ISSUE, transferred, 301);
    checker.get(ISSUE, deleted, 410);
    checker.get(COMMENTS, deleted, 410);
    checker.get(ISSUES, "?state=sideways", 422);
    checker.get(PULLS, "?state=sideways", 422);
    checker.post_comment(99, "Hello", 404);
    checker.post_comment(deleted, "Hello", 410);
    checker.post_comment(kept, &"x".repeat(65_537), 422);

    let faults = [
        (Fault::Status(401), 401),
        (Fault::Status(403), 403),
        (Fault::RateLimit { reset: SystemTime::now() + Duration::from_secs(600) }, 403),
        (Fault::SecondaryLimit { retry_after: None }, 403),
    ];
    for (fault, status) in faults {
        github.fail(On::api().times(1), fault);
        checker.get("/user", "", status);
    }

    github.rename_repo(REPO, "acme/renamed");
    checker.get(REPOSITORY, "", 301);
    checker.get(ISSUES, "", 301);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_damaged_reply_is_rejected() {
    let github = github();
    open_issue(&github);
    let Checker { api, mut description, .. } = checker(&github);
    let issue = api.get(&path(ISSUE, "1")).json();
    assert_eq!(description.check("GET", ISSUE, 200, &issue), Ok(()));

    let mut without_login = issue.clone();
    without_login["user"].as_object_mut().unwrap().remove("login");
    assert!(description.check("GET", ISSUE, 200, &without_login).unwrap_err().contains("login"));
    for (field, value) in [("title", json!(null)), ("updated_at", json!("yesterday"))] {
        let mut damaged = issue.clone();
        damaged[field] = value;
        assert!(description.check("GET", ISSUE, 200, &damaged).unwrap_err().contains(field));
    }
}
