//! Whatever removes a worktree, the work in it can be had from a ref that `session info` names.

use std::fs;

use serde_json::json;

use crate::support::{REPO, Run, World, assert_has};

fn world_with_unsaved_work() -> (World, Run) {
    let mut world = World::new();
    let mut run = world.first_run();
    run.leave_unsaved_work();
    (world, run)
}

#[track_caller]
fn rescue_refs(world: &World) -> Vec<String> {
    let info = world.await_info(1, "a rescue ref", |info| info["rescues"][0].is_object());
    let refs: Vec<String> =
        info["rescues"].as_array().unwrap().iter().map(|one| one["ref"].as_str().unwrap().into()).collect();
    let shown = world.cli(&["session", "info", "acme/app#1"]).ok();
    refs.iter().for_each(|reference| assert_has(&shown, reference));
    refs
}

#[track_caller]
fn assert_rescued(world: &World) {
    let [reference] = &rescue_refs(world)[..] else { panic!("expected one rescue ref") };
    let show = |what: &str| world.git(&world.clone_path(), &["show", &format!("{reference}{what}")]);
    assert_eq!(
        [show(":README.md"), show(":untracked.txt"), show("^:committed.txt")],
        ["edited", "untracked", "committed"]
    );
}

#[test]
fn unlabelling_stops_the_run_and_rescues_its_work_and_labelling_again_says_where_it_is() {
    let (world, run) = world_with_unsaved_work();
    world.forge.unlabel(REPO, 1, "copilotd");
    run.await_death();
    assert_rescued(&world);
    assert!(!world.worktree(1).exists());

    world.forge.label(REPO, 1, "copilotd");
    assert_has(world.next_run().prompt(), &rescue_refs(&world)[0]);
}

#[test]
fn closing_rescues_the_work() {
    let (world, run) = world_with_unsaved_work();
    world.forge.close(REPO, 1);
    run.await_death();
    assert_rescued(&world);
    assert_eq!(world.await_end(1)["detail"], "ended because it is closed");
    assert!(!world.worktree(1).exists());
}

#[test]
fn a_reset_rescues_the_work_and_starts_clean_in_a_new_conversation() {
    let (world, run) = world_with_unsaved_work();
    let conversation = run.conversation();
    world.cli(&["session", "reset", "acme/app#1"]).ok();
    run.await_death();
    let mut fresh = world.next_run();
    assert_rescued(&world);
    assert_ne!(fresh.conversation(), conversation);
    assert_eq!(fresh.git(&["ls-files", "--cached", "--others"]), "README.md");
}

#[test]
fn pruning_a_failed_session_rescues_the_work_and_does_not_start_it_again() {
    let (mut world, run) = world_with_unsaved_work();
    drop(run);
    for _retry in 0..3 {
        drop(world.next_run());
    }
    world.await_status(1, "Failed");
    assert_has(&world.cli(&["status"]).ok(), "acme/app#1 failed: the run ended with no signal");
    assert!(world.worktree(1).exists());
    assert!(matches!(&world.posted(1)[..], [notice] if notice.contains("stopped trying")));

    world.configure(|config| config["pruneAfterDays"] = json!(0));
    world.await_event(1, "pruned");
    assert_rescued(&world);
    assert!(!world.worktree(1).exists());
    assert_eq!(world.status()["sessions"], json!([]));
    world.assert_nothing_starts();
    assert_eq!(fs::read_dir(world.home().join("runs")).unwrap().count(), 0);
}

#[test]
fn an_unfinished_rebase_and_nested_repositories_are_rescued() {
    let mut world = World::new();
    world.add_submodules(&["lib"]);
    let mut run = world.first_run();
    assert!(world.worktree(1).join("lib/README.md").exists());
    run.commit("README.md", "one");
    run.commit("README.md", "two");
    run.commit("last.txt", "not yet rebased");
    assert_ne!(run.run("git", &["rebase", "--onto", "HEAD~3", "HEAD~2"], "").code, Some(0));
    run.write("lib/inner.txt", "committed in the submodule");
    run.git(&["-C", "lib", "add", "."]);
    run.git(&["-C", "lib", "commit", "--message", "Inner"]);
    run.git(&["init", "scratch"]);
    run.write("scratch/note.txt", "in a repository with no commits");

    world.cli(&["session", "complete", "acme/app#1"]).ok();
    drop(run);
    world.await_end(1);
    let refs = rescue_refs(&world);
    let history = world.git(
        &world.clone_path(),
        &[&["log", "--patch", "-m"][..], &refs.iter().map(String::as_str).collect::<Vec<_>>()].concat(),
    );
    for part in ["not yet rebased", "<<<<<<<", "committed in the submodule", "in a repository with no commits"] {
        assert_has(&history, part);
    }
    assert!(!world.worktree(1).exists());
}

#[test]
fn nothing_is_removed_while_the_work_cannot_be_saved() {
    let (mut world, run) = world_with_unsaved_work();
    world.write("src/acme/app/.git/refs/copilotd/rescue", "in the way of every rescue ref");
    world.forge.close(REPO, 1);
    run.await_death();
    world.await_trouble("its work could not be saved");
    assert_eq!(fs::read_to_string(world.worktree(1).join("untracked.txt")).unwrap(), "untracked");

    fs::remove_file(world.clone_path().join(".git/refs/copilotd/rescue")).unwrap();
    world.stop(&[]);
    world.start();
    assert_rescued(&world);
}

#[test]
fn a_lock_that_git_left_in_the_clone_is_named_and_loses_nothing() {
    let (mut world, run) = world_with_unsaved_work();
    let lock = world.clone_path().join(".git/packed-refs.lock");
    fs::write(&lock, "").unwrap();
    world.forge.close(REPO, 1);
    run.await_death();
    world.await_trouble("packed-refs.lock");

    fs::remove_file(lock).unwrap();
    world.stop(&[]);
    world.start();
    let files = |reference: &String| world.git(&world.clone_path(), &["ls-tree", "--name-only", reference]);
    assert_has(&rescue_refs(&world).iter().map(files).collect::<String>(), "untracked.txt");
}

#[test]
fn a_worktree_deleted_by_hand_is_rebuilt_with_its_submodules_commits() {
    let mut world = World::new();
    world.add_submodules(&["lib"]);
    let mut run = world.first_run();
    run.write("lib/inner.txt", "committed in the submodule");
    run.git(&["-C", "lib", "add", "."]);
    run.git(&["-C", "lib", "commit", "--message", "Inner"]);
    run.git(&["add", "lib"]);
    run.leave_unsaved_work();
    run.ask("Which one?");
    drop(run);
    world.await_run_end(1);
    fs::remove_dir_all(world.worktree(1)).unwrap();
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let mut run = world.next_run();
    assert_eq!(run.git(&["show", "HEAD:committed.txt"]), "committed");
    assert_eq!(run.git(&["-C", "lib", "show", "HEAD:inner.txt"]), "committed in the submodule");
    assert_eq!(run.git(&["status", "--short"]), "");
}

#[test]
fn a_reset_keeps_a_pull_request_that_was_never_reported() {
    let mut world = World::new();
    let mut run = world.first_run();
    let pull = world.open_pull(&mut run, "");
    world.cli(&["session", "reset", "acme/app#1"]).ok();
    assert_has(world.next_run().prompt(), &format!("Pull request {pull} is already open"));
}

#[test]
fn a_foreign_folder_at_the_worktrees_path_is_named_and_never_touched() {
    let mut world = World::new();
    world.write("src/acme/app_sessions/issue-1/mine.txt", "mine");
    world.open_issue();
    world.start();
    world.await_event(1, "no retries are left");
    assert_has(world.info(1)["detail"].as_str().unwrap(), &format!("{} is in the way", world.worktree(1).display()));
    world.configure(|config| config["pruneAfterDays"] = json!(0));
    world.await_event(1, "pruned");
    assert!(world.worktree(1).join("mine.txt").exists());
}

#[test]
fn a_rescue_that_a_person_has_deleted_is_no_longer_offered() {
    let (world, run) = world_with_unsaved_work();
    world.forge.close(REPO, 1);
    run.await_death();
    let reference = world.await_end(1)["rescues"][0]["ref"].as_str().unwrap().to_owned();
    world.git(&world.clone_path(), &["update-ref", "-d", &reference]);
    assert_eq!(world.info(1)["rescues"], json!([]));
    world.typed("session restore acme/app#1").fails_with(&["no rescued work"]);
}

#[test]
fn rescued_work_comes_back_as_a_branch_and_its_ref_expires() {
    let (mut world, run) = world_with_unsaved_work();
    world.typed("session restore acme/app#1").fails_with(&["no rescued work"]);
    world.forge.close(REPO, 1);
    run.await_death();
    world.await_end(1);
    world.typed("session restore acme/app#1 --branch main").fails_with(&["already has a branch main", "--branch"]);
    world.typed("session restore acme/app#1 --branch mine").ok();

    world.stop(&[]);
    world.age_rescues(31);
    assert_has(&world.typed("run --dry-run").ok(), "would delete refs/copilotd/rescue/");
    world.start();
    world.await_event(1, "past `keepRescuesDays`");
    assert_eq!(world.git(&world.clone_path(), &["for-each-ref", "refs/copilotd/rescue"]), "");
    assert_eq!(world.git(&world.clone_path(), &["show", "mine:untracked.txt"]), "untracked");
}
