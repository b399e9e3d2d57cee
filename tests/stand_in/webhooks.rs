//! Webhook deliveries and their signatures.

use std::collections::HashMap;

use copilotd_testkit::github::webhook_signature;
use serde_json::Value;

use crate::support::{REPO, github, open_issue, open_pull};

#[test]
fn the_signature_matches_the_example_that_github_publishes() {
    assert_eq!(
        webhook_signature("It's a Secret to Everybody", b"Hello, World!"),
        "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    );
}

#[test]
fn a_delivery_names_its_subject_and_is_signed() {
    let github = github();
    let (issue, pull) = (open_issue(&github), open_pull(&github, "topic", ""));
    for (number, event, field) in [(issue, "issues", "issue"), (pull, "pull_request", "pull_request")] {
        let (headers, body) = github.delivery("secret", REPO, number);
        let (headers, payload) = (HashMap::<_, _>::from_iter(headers), serde_json::from_str::<Value>(&body).unwrap());
        assert_eq!(headers["X-GitHub-Event"], event);
        assert_eq!(headers["X-Hub-Signature-256"], webhook_signature("secret", body.as_bytes()));
        assert_eq!(payload[field]["number"], number);
        assert_eq!(payload["repository"]["full_name"], REPO);
    }
}
