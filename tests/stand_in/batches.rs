//! The GraphQL operations that cover many repositories at once.

use copilotd_testkit::github::{CheckResult, NewRepo, ReviewState};
use serde_json::json;

use crate::support::{Api, REPO, github, open_issue, open_pull};

#[test]
fn a_sweep_gives_the_newest_of_each_kind_and_a_hole_for_a_hidden_repository() {
    let github = github();
    github.create_repo_with("acme/secret", NewRepo { private: true, ..NewRepo::default() });
    github.create_repo("acme/empty");
    let [older, _] = [open_issue(&github), open_issue(&github)];
    let [reviewed, _] = [open_pull(&github, "one", ""), open_pull(&github, "two", "")];
    github.close(REPO, older);
    github.review(REPO, reviewed, "maintainer", ReviewState::Approved, "", &[]);

    let api = Api::of(&github, "operator");
    let variables = json!({
        "owner0": "acme", "name0": "app", "owner1": "acme", "name1": "secret", "owner2": "acme", "name2": "empty",
    });
    let answer = api.graphql("query Sweep { id }", variables).json();
    for (kind, path) in [("issues", format!("issues/{older}")), ("pullRequests", format!("pulls/{reviewed}"))] {
        let row = api.get(&format!("/repos/{REPO}/{path}")).json();
        let nodes = json!([{ "id": row["node_id"], "updatedAt": row["updated_at"] }]);
        assert_eq!(answer["data"]["r0"][kind], json!({ "totalCount": 2, "nodes": nodes }));
        assert_eq!(answer["data"]["r2"][kind], json!({ "totalCount": 0, "nodes": [] }));
    }
    assert!(answer["data"]["r1"].is_null());
    assert_eq!([&answer["errors"][0]["type"], &answer["errors"][0]["path"][0]], ["NOT_FOUND", "r1"]);
}

#[test]
fn a_watch_shows_what_moves_no_time_of_update() {
    let github = github();
    let (pull, issue) = (open_pull(&github, "topic", ""), open_issue(&github));
    let api = Api::of(&github, "operator");
    let variables = json!({
        "owner0": "acme", "name0": "app", "number0": pull, "owner1": "acme", "name1": "app", "number1": issue,
    });
    let watch = || api.graphql("query Watch { id }", variables.clone()).json();
    let status = |mergeable, checks| json!({ "state": "OPEN", "reviewDecision": null, "mergeable": mergeable, "statusCheckRollup": checks });
    assert_eq!(watch()["data"]["r0"]["pullRequest"], status("UNKNOWN", json!(null)));

    github.report_build(REPO, pull, CheckResult::Failure);
    let answer = watch();
    assert_eq!(answer["data"]["r0"]["pullRequest"], status("MERGEABLE", json!({ "state": "FAILURE" })));
    assert_eq!(answer["data"]["r1"], json!({ "pullRequest": null }));
    assert_eq!(answer["errors"][0]["type"], "NOT_FOUND");
    assert_eq!(api.get("/repos/acme/app/issues?sort=updated").column("number"), [issue, pull]);
}
