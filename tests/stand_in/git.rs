//! Git over HTTP.

use std::process::Command;

use copilotd_testkit::github::{Fault, GitHub, NewRepo, On, Permission};
use copilotd_testkit::wait;
use tempfile::{TempDir, tempdir};

use crate::support::{REPO, complaint, github, isolated, open_pull, succeed};

fn git(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = isolated("git", folder.path());
    command.args(arguments);
    command
}

fn url_with(github: &GitHub, repo: &str, token: &str) -> String {
    github.clone_url(repo).replace("http://", &format!("http://x-access-token:{token}@"))
}

#[test]
fn anyone_can_fetch_but_a_push_needs_a_token_with_write_access() {
    let (github, clone) = (github(), tempdir().unwrap());
    succeed(&mut git(&clone, &["clone", &github.clone_url(REPO), "."]));
    succeed(&mut git(&clone, &["commit", "--allow-empty", "-m", "Change"]));
    let push = |url: String| git(&clone, &["push", &url, "HEAD:refs/heads/topic"]);
    assert!(complaint(&mut push(github.clone_url(REPO))).contains("could not read Username"));
    assert!(complaint(&mut push(url_with(&github, REPO, "unknown"))).contains("Authentication failed"));
    assert!(complaint(&mut push(url_with(&github, REPO, &github.token("stranger")))).contains("403"));
    assert_eq!(github.branch_sha(REPO, "topic"), None);

    succeed(&mut push(url_with(&github, REPO, &github.token("operator"))));
    assert_eq!(github.branch_sha(REPO, "topic"), Some(succeed(&mut git(&clone, &["rev-parse", "HEAD"]))));
}

#[test]
fn a_private_repository_needs_a_token_to_fetch() {
    let (github, home) = (github(), tempdir().unwrap());
    let repo = "acme/private";
    github.create_repo_with(repo, NewRepo { private: true, ..NewRepo::default() });
    let signed_in = url_with(&github, repo, &github.token("operator"));
    assert!(complaint(&mut git(&home, &["ls-remote", &github.clone_url(repo)])).contains("could not read Username"));
    assert!(complaint(&mut git(&home, &["ls-remote", &signed_in])).contains("not found"));
    github.set_permission(repo, "operator", Permission::Read);
    assert!(succeed(&mut git(&home, &["ls-remote", &signed_in])).contains("refs/heads/main"));
}

#[test]
fn a_repository_can_start_empty_and_change_its_default_branch() {
    let (github, home) = (github(), tempdir().unwrap());
    let repo = "acme/new";
    github.create_repo_with(repo, NewRepo { default_branch: "trunk", empty: true, ..NewRepo::default() });
    let head = || succeed(&mut git(&home, &["ls-remote", "--symref", &github.clone_url(repo), "HEAD"]));
    assert_eq!(head(), "");
    github.commit_file(repo, "trunk", "docs/first.md", "First");
    assert!(head().starts_with("ref: refs/heads/trunk"));
    github.set_default_branch(repo, "next");
    assert!(head().starts_with("ref: refs/heads/next"));
}

#[test]
fn a_push_by_either_address_or_by_path_moves_the_pull_request() {
    let (github, clone) = (github(), tempdir().unwrap());
    open_pull(&github, "topic", "");
    succeed(&mut git(&clone, &["clone", "--branch", "topic", &github.clone_url(REPO), "."]));
    let path = github.bare_path(REPO).display().to_string();
    for remote in ["origin", "http://github.localhost/acme/app.git", &path] {
        succeed(&mut git(&clone, &["commit", "--amend", "-m", remote]));
        succeed(git(&clone, &["push", "--force", remote, "topic"]).envs(github.gh_env("operator", clone.path())));
        let commit = succeed(&mut git(&clone, &["rev-parse", "HEAD"]));
        assert_eq!(github.pull_requests(REPO)[0].head_sha, commit);
        assert!(succeed(&mut git(&clone, &["ls-remote", "origin", "refs/pull/1/head"])).starts_with(&commit));
    }
}

#[test]
fn a_fetch_long_enough_for_git_to_compress_works() {
    let (github, clone) = (github(), tempdir().unwrap());
    let commits: Vec<_> =
        (0..30).map(|n| github.commit_file(REPO, &format!("topic-{n}"), "n", &n.to_string())).collect();
    succeed(&mut git(&clone, &["clone", &github.clone_url(REPO), "."]));
    assert_eq!(succeed(&mut git(&clone, &["rev-parse", "origin/topic-29"])), commits[29]);
}

#[test]
fn git_requests_can_fail_and_hang() {
    let (github, home) = (github(), tempdir().unwrap());
    let mut list = git(&home, &["ls-remote", &github.clone_url(REPO)]);
    github.fail(On::api(), Fault::Status(500));
    github.fail(On::git().times(1), Fault::Status(502));
    assert!(complaint(&mut list).contains("502"));

    github.fail(On::git(), Fault::Hang);
    let hung = std::thread::spawn(move || succeed(&mut list));
    wait::until("a hung fetch", || github.requests().into_iter().find(|request| request.status.is_none()));
    github.clear_faults();
    assert!(hung.join().unwrap().contains("refs/heads/main"));
}
