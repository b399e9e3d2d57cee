//! Work from a fork, on a real Gitea where the daemon's account can only read.

use copilotd_testkit::gitea::{self, Repo};
use serde_json::json;

use crate::gitea::{key, world_with};
use crate::support::{World, assert_has};

fn as_reader(settings: serde_json::Value) -> (World, Repo) {
    let (world, repo) = world_with("rules", settings);
    repo.call("root", "PUT /collaborators/operator", json!({ "permission": "read" }));
    repo.label(repo.open_issue("maintainer", "Fix the login"));
    (world, repo)
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn an_issue_becomes_a_pull_request_from_the_accounts_fork_with_a_review_and_a_conflict() {
    let (mut world, repo) = as_reader(json!({ "pullRequest": { "fork": true } }));
    world.start();
    let mut run = world.next_run();
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    let (pull, key) = (repo.get("/pulls/2"), key(&repo, 1));
    let fork = repo.name.replace("acme/", "operator/");
    assert_eq!([&pull["head"]["repo"]["full_name"], &pull["head"]["ref"]], [&fork, "copilotd/issue-1"]);
    assert_eq!(repo.get("/branches").as_array().unwrap().len(), 1);

    // Someone adds to the branch in the fork, and the base moves on.
    let theirs = json!({ "branch": "copilotd/issue-1", "content": "dGhlaXJz" });
    gitea::call("operator", &format!("POST /repos/{fork}/contents/theirs.txt"), theirs);
    repo.comment(2, "maintainer", "Polish it.");
    let mut run = world.next_run();
    assert_has(run.prompt(), "Polish it.");
    assert_eq!(run.git(&["show", "HEAD:theirs.txt"]), "theirs");
    let base = repo.commit_file(None, "main", "other.txt", "");
    run.git(&["fetch"]);
    assert_eq!(
        run.git(&["rev-parse", "origin/main", "origin/copilotd/issue-1"]),
        format!("{base}\n{}", run.git(&["rev-parse", "HEAD"]))
    );
    run.commit("fix.txt", "second");
    run.git(&["push"]);
    run.signal(&["pr", "2"]).ok();
    drop(run);

    world.await_status(&key, "WaitingForReview");
    repo.commit_file(None, "main", "fix.txt", "clashing");
    let mut run = world.next_run();
    assert_has(run.prompt(), "fix.txt");
    run.git(&["merge", "--strategy-option=ours", "--no-edit", "origin/main"]);
    run.signal(&["pr"]).ok();
    drop(run);
    repo.merge(2);
    assert_eq!(world.await_end(&key)["rescues"], json!([]));

    // The fork is there now, is behind, and has a branch of the next session's name.
    gitea::call("operator", &format!("POST /repos/{fork}/branches"), json!({ "new_branch_name": "copilotd/issue-3" }));
    repo.label(repo.open_issue("maintainer", "Fix the logout"));
    let mut run = world.next_run();
    assert_eq!(
        [run.git(&["branch", "--show-current"]), run.git(&["show", "HEAD:fix.txt"])],
        ["copilotd/issue-3-2", "second"]
    );
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn an_account_that_may_not_push_is_told_of_forks_and_goes_on_once_they_are_on() {
    let (mut world, _repo) = as_reader(json!({}));
    world.start();
    world.await_trouble("`pullRequest.fork`");
    world.typed("config --set pullRequest.fork=true").ok();
    world.next_run();
}
