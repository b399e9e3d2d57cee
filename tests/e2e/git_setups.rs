//! Whatever state git is in, nothing waits at a prompt, and the cause is named before an agent starts.

use copilotd_testkit::github::{Fault, NewRepo, On};
use serde_json::json;

use crate::support::{REPO, World, assert_has};

#[track_caller]
fn assert_refused_with(mut world: World, cause: &str) {
    world.configure(|config| config["retryBackoffSeconds"] = json!(600));
    world.open_issue();
    world.start();
    let info = world.await_status(1, "Failed");
    assert_eq!(info["runCount"], 0);
    assert_has(&world.cli(&["status"]).ok(), cause);
}

fn without_credentials(repo: NewRepo) -> World {
    let mut world = World::with_repo(repo);
    world.env.remove("GIT_CONFIG_COUNT");
    world
}

fn configure_git(world: &World, key: &str, value: &str) {
    world.git(&world.path(""), &["config", "--global", key, value]);
}

#[test]
fn a_private_repository_without_credentials() {
    assert_refused_with(without_credentials(NewRepo { private: true, ..NewRepo::default() }), "no working credentials");
}

#[test]
fn a_public_repository_without_the_credentials_to_push() {
    assert_refused_with(without_credentials(NewRepo::default()), "no working credentials");
}

#[test]
fn no_identity() {
    let world = World::new();
    // Or git would make one up on a machine whose name looks like a domain.
    world.write(".gitconfig", "[user]\nuseConfigOnly = true\n");
    assert_refused_with(world, "set `user.name` and `user.email`");
}

#[test]
fn a_signing_key_that_cannot_be_used() {
    let world = World::new();
    configure_git(&world, "commit.gpgSign", "true");
    // Git stands in for a gpg that refuses: it fails on gpg's options.
    configure_git(&world, "gpg.program", "git");
    assert_refused_with(world, "unlock the signing key");
}

#[test]
fn an_empty_repository() {
    assert_refused_with(World::with_repo(NewRepo { empty: true, ..NewRepo::default() }), "the repository is empty");
}

#[test]
fn work_starts_from_the_latest_default_branch_whatever_it_is_called() {
    let mut world = World::with_repo(NewRepo { default_branch: "trunk", ..NewRepo::default() });
    // Found by its origin, wherever it is. Shallow, so that it fetches no other branch by itself.
    let url = "http://github.localhost/acme/app.git";
    world.git(&world.path(""), &["clone", "--depth=1", url, "src/work/my-app"]);
    configure_git(&world, "push.default", "upstream");
    let trunk = world.forge.commit_file(REPO, "trunk", "new.txt", "after the clone");
    let mut first = world.first_run();
    assert_eq!(first.given.cwd, world.path("src/work/my-app_sessions/issue-1"));
    assert_eq!(first.git(&["rev-parse", "HEAD"]), trunk);
    first.commit("fix.txt", "fix");
    first.git(&["push"]);
    assert_eq!(world.forge.branch_sha(REPO, "copilotd/issue-1"), Some(first.git(&["rev-parse", "HEAD"])));
    assert_eq!(world.forge.branch_sha(REPO, "trunk"), Some(trunk));

    world.forge.set_default_branch(REPO, "next");
    let next = world.forge.commit_file(REPO, "next", "newer.txt", "on the new default");
    world.open_issue();
    assert_eq!(world.next_run().git(&["rev-parse", "HEAD"]), next);
    assert!(!world.clone_path().exists());
}

#[test]
fn a_failed_fetch_is_retried() {
    let mut world = World::new();
    world.forge.fail(On::git().times(1), Fault::Status(502));
    let _run = world.first_run();
    assert_eq!(world.info(1)["retryCount"], 1);
}

#[test]
fn someone_elses_push_is_taken_in_or_pointed_out_and_never_overwritten() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.open_pull(&mut run, "");
    run.ask("Which one?");
    drop(run);
    let theirs = world.forge.commit_file(REPO, "copilotd/issue-1", "theirs.txt", "theirs");
    world.forge.comment(REPO, 1, "maintainer", "I pushed a fix.");
    let mut run = world.next_run();
    assert_has(run.prompt(), "Their commits are now in your worktree");
    assert_eq!(run.git(&["rev-parse", "HEAD"]), theirs);

    run.commit("ours.txt", "not pushed");
    world.forge.commit_file(REPO, "copilotd/issue-1", "theirs.txt", "theirs again");
    drop(run);
    let mut run = world.next_run();
    assert_has(run.prompt(), "does not have their commits yet");
    assert_eq!(run.git(&["show", "HEAD:ours.txt"]), "not pushed");
}
