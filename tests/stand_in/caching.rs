//! ETags, and what requests cost.

use crate::support::{Api, REPO, github, open_issue};

const ISSUES: &str = "/repos/acme/app/issues?per_page=1";

#[test]
fn an_unchanged_page_is_a_free_304_without_a_link() {
    let github = github();
    open_issue(&github);
    let newest = open_issue(&github);
    let api = Api::of(&github, "operator");
    let first = api.get(ISSUES);
    let etag = first.header("etag").unwrap();
    assert!(first.next_page().is_some());

    let again = api.get_unless(ISSUES, etag);
    assert_eq!((again.status, again.header("link")), (304, None));
    assert_eq!(again.header("x-ratelimit-remaining"), Some("4999"));

    github.label(REPO, newest, "bug");
    let changed = api.get_unless(ISSUES, etag);
    assert_eq!((changed.status, changed.header("x-ratelimit-remaining")), (200, Some("4998")));
    let log: Vec<_> = github.requests().iter().map(|request| (request.status, request.billed)).collect();
    assert_eq!(log, [(Some(200), true), (Some(304), false), (Some(200), true)]);
}

#[test]
fn an_etag_belongs_to_one_token() {
    let github = github();
    let first = Api::of(&github, "operator").get(ISSUES);
    github.replace_token("operator");
    let second = Api::of(&github, "operator").get_unless(ISSUES, first.header("etag").unwrap());
    assert_eq!((second.status, second.text), (200, first.text));
}

#[test]
fn anonymous_callers_pay_for_a_304_and_run_out_after_60_requests() {
    let github = github();
    let api = Api::anonymous(&github);
    let first = api.get(ISSUES);
    for _ in 1..60 {
        assert_eq!(api.get_unless(ISSUES, first.header("etag").unwrap()).status, 304);
    }
    let refused = api.get(ISSUES);
    assert_eq!((refused.status, refused.header("x-ratelimit-remaining")), (403, Some("0")));
}
