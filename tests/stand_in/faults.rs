//! The faults that a test can switch on.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use copilotd_testkit::github::{Fault, GitHub, On};
use copilotd_testkit::wait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Api, REPO, github, open_issue};

const COMMENTS: &str = "/repos/acme/app/issues/1/comments";

fn wait_for_a_hung_request(github: &GitHub) {
    wait::until("a hung request", || github.requests().into_iter().find(|request| request.status.is_none()));
}

#[test]
fn a_fault_hits_only_the_selected_requests_and_only_so_often() {
    let github = github();
    let issue = open_issue(&github);
    github.fail(On::api().containing("POST /comments").times(2), Fault::Status(502));
    github.fail(On::git(), Fault::Status(500));
    let api = Api::of(&github, "operator");
    let post = || api.post(COMMENTS, json!({ "body": "Hello" })).status;
    assert_eq!([post(), api.get(COMMENTS).status, post(), post()], [502, 200, 502, 201]);
    assert_eq!(github.comments(REPO, issue).len(), 1);
}

#[test]
fn half_a_body_comes_with_the_etag_of_the_whole() {
    let github = github();
    let api = Api::of(&github, "operator");
    let whole = api.get("/user");
    github.fail(On::api(), Fault::HalfBody);
    let half = api.get_unless("/user", whole.header("etag").unwrap());
    assert_eq!((half.status, half.header("etag")), (200, whole.header("etag")));
    assert!(serde_json::from_str::<Value>(&half.text).unwrap_err().is_eof());
    github.clear_faults();
    assert_eq!(api.get("/user").text, whole.text);
}

#[test]
fn a_hung_request_is_answered_once_faults_are_cleared_and_holds_up_no_other() {
    let github = github();
    github.fail(On::api().times(1), Fault::Hang);
    let api = Api::of(&github, "operator");
    std::thread::scope(|scope| {
        let hung = scope.spawn(|| api.get("/user").status);
        wait_for_a_hung_request(&github);
        assert_eq!(api.get("/user").status, 200);
        assert!(!hung.is_finished());
        github.clear_faults();
        assert_eq!(hung.join().unwrap(), 200);
    });
}

#[test]
fn dropping_the_stand_in_ends_a_hang_and_removes_its_repositories() {
    let github = github();
    github.fail(On::api(), Fault::Hang);
    let request = Api::of(&github, "operator").request(Method::GET, "/user");
    let hung = std::thread::spawn(move || request.send().is_err_and(|error| error.is_timeout()));
    wait_for_a_hung_request(&github);
    let bare = github.bare_path(REPO);
    drop(github);
    assert!(!hung.join().unwrap(), "the client had to time out");
    assert!(!bare.exists());
}

#[test]
fn the_primary_limit_names_its_reset_time_and_lifts_then() {
    let github = github();
    let api = Api::of(&github, "operator");
    github.fail(On::api(), Fault::RateLimit { reset: UNIX_EPOCH + Duration::from_millis(9_000_000_000_500) });
    let refused = api.get("/user");
    assert_eq!((refused.status, refused.header("x-ratelimit-remaining")), (403, Some("0")));
    assert_eq!(refused.header("x-ratelimit-reset"), Some("9000000001"));

    github.clear_faults();
    let reset = SystemTime::now() + Duration::from_millis(200);
    github.fail(On::api(), Fault::RateLimit { reset });
    wait::until("the limit to lift", || (api.get("/user").status == 200).then_some(()));
    assert!(SystemTime::now() >= reset);
}

#[test]
fn the_secondary_limit_comes_with_or_without_retry_after() {
    let github = github();
    for (retry_after, header) in [(Some(7), Some("7")), (None, None)] {
        github.fail(On::api().times(1), Fault::SecondaryLimit { retry_after });
        let refused = Api::of(&github, "operator").get("/user");
        assert_eq!((refused.status, refused.header("retry-after")), (403, header));
        assert_eq!(refused.header("x-ratelimit-remaining"), Some("5000"));
        assert!(refused.text.contains("secondary rate limit"));
    }
}

#[test]
fn the_graphql_limit_hides_in_a_200_and_spares_rest() {
    let github = github();
    let issue = open_issue(&github);
    github.fail(On::api().times(1), Fault::GraphqlRateLimit { reset: SystemTime::now() + Duration::from_secs(600) });
    let api = Api::of(&github, "operator");
    assert_eq!(api.get("/user").status, 200);
    let refused = api.last_edits(issue);
    assert_eq!((refused.status, &refused.json()["errors"][0]["type"]), (200, &json!("RATE_LIMITED")));
}

#[test]
fn a_write_whose_response_is_lost_still_happens() {
    let github = github();
    let issue = open_issue(&github);
    github.fail(On::api().containing("POST"), Fault::LostResponse);
    let request = Api::of(&github, "operator").request(Method::POST, COMMENTS).body(r#"{"body":"Hello"}"#);
    assert!(request.send().is_err());
    assert_eq!(github.comments(REPO, issue)[0].body, "Hello");
}

#[test]
fn a_hook_runs_once_before_its_request_is_answered() {
    let github = github();
    let issue = open_issue(&github);
    github.before(On::api().containing("GET /comments"), move |github| {
        github.comment(REPO, issue, "maintainer", "Just in time");
    });
    let api = Api::of(&github, "operator");
    assert_eq!(api.get("/repos/acme/app/issues/1").json()["comments"], 0);
    assert_eq!([api.get(COMMENTS).column("id").len(), api.get(COMMENTS).column("id").len()], [1, 1]);
}
