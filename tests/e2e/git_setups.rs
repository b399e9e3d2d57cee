//! Whatever state git is in, nothing waits at a prompt, and the cause is named before an agent starts.

use copilotd_testkit::github::{Fault, NewRepo, On};
use serde_json::json;

use crate::support::{REPO, World, assert_has};

#[track_caller]
fn assert_refused_with(mut world: World, cause: &str) {
    world.configure(|config| config["retryBackoffSeconds"] = json!(600));
    world.open_issue();
    world.start();
    world.await_trouble(cause);
    let info = world.info(1);
    assert_eq!(json!([info["status"], info["runCount"], info["retryCount"]]), json!(["Pending", 0, 0]));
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
fn a_single_pass_fails_if_a_launch_does() {
    let mut world = World::with_repo(NewRepo { empty: true, ..NewRepo::default() });
    world.configure(|config| config["retryBackoffSeconds"] = json!(600));
    world.open_issue();
    world.cli(&["run", "--once"]).fails_with(&["acme/app#1: could not start: the repository is empty"]);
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
fn an_outage_of_git_alone_spends_no_retry_and_loses_no_feedback() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.forge.fail(On::git().containing("git-upload-pack").times(4), Fault::Status(502));
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let run = world.next_run();
    assert_has(run.prompt(), "That one.");
    let info = world.info(1);
    assert_eq!((info["timeline"].to_string().matches("could not start").count(), &info["retryCount"]), (4, &json!(0)));
}

#[test]
fn an_issue_that_is_unlabelled_during_the_clone_gets_no_run() {
    let mut world = World::new();
    world.forge.fail(On::git(), Fault::Hang);
    world.open_issue();
    world.start();
    world.await_status(1, "Dispatching");
    world.forge.unlabel(REPO, 1, "copilotd");
    world.await_polls(3);
    world.forge.clear_faults();
    assert_eq!(world.await_end(1)["runCount"], 0);
}

#[test]
fn submodules_are_whole_after_a_failed_first_try_and_follow_other_peoples_pushes() {
    let mut world = World::new();
    let seed = world.add_submodules(&["one", "two"]);
    world.forge.fail(On::git().containing("acme/two").times(2), Fault::Status(502));
    let mut run = world.first_run();
    assert!(world.worktree(1).join("one/README.md").exists() && world.worktree(1).join("two/README.md").exists());
    run.git(&["push"]);
    run.ask("Which one?");
    drop(run);

    world.forge.commit_file("acme/one", "main", "newer.txt", "newer");
    world.git(&seed, &["submodule", "update", "--remote"]);
    world.git(&seed, &["commit", "--all", "--message", "Update one"]);
    world.git(&seed, &["push", "origin", "HEAD:copilotd/issue-1"]);
    world.forge.comment(REPO, 1, "maintainer", "I updated it.");
    assert_eq!(world.next_run().git(&["status", "--short"]), "");
    assert!(world.worktree(1).join("one/newer.txt").exists());
}

#[test]
fn a_force_push_that_only_drops_commits_is_followed_and_they_are_rescued() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.open_pull(&mut run, "");
    run.commit("leak.txt", "secret");
    run.git(&["push"]);
    run.ask("Which one?");
    let leak = run.git(&["rev-parse", "HEAD"]);
    drop(run);
    world.git(&world.forge.bare_path(REPO), &["update-ref", "refs/heads/copilotd/issue-1", &format!("{leak}^")]);
    world.forge.comment(REPO, 1, "maintainer", "I dropped that.");
    let mut run = world.next_run();
    assert_eq!(run.git(&["rev-parse", "HEAD"]), run.git(&["rev-parse", &format!("{leak}^")]));
    let rescue = world.info(1)["rescues"][0]["ref"].as_str().unwrap().to_owned();
    assert_has(run.prompt(), &rescue);
    assert_eq!(run.git(&["show", &format!("{rescue}:leak.txt")]), "secret");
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
