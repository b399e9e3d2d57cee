//! A fault that is not a session's own pauses what it affects, spends no retry, and lifts by itself.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use copilotd_testkit::github::{Fault, On};
use serde_json::json;

use crate::support::{REPO, World, assert_has, until};

/// Lets every session in `issues` ask a question, and asserts that none has spent a retry.
fn assert_all_go_on(world: &World, issues: u64) {
    (0..issues).for_each(|_| _ = world.next_run().ask("Which one?"));
    for issue in 1..=issues {
        let timeline = world.await_status(issue, "WaitingForFeedback")["timeline"].to_string();
        assert!(!timeline.contains("no retries are left") && !timeline.contains("failed: \""), "{timeline}");
    }
    world.await_no_trouble();
}

fn await_attempts(world: &World, count: usize) {
    world.await_info(1, "more attempts", |info| {
        assert_ne!(info["status"], "Failed", "{info:#}");
        info["timeline"].to_string().matches("could not start").count() >= count
    });
}

#[test]
fn a_missing_agent_fails_no_session_and_spends_no_budget() {
    let mut world = World::new();
    world.fake_copilot("1.0.60");
    world.configure(|config| config["budget"]["perDay"]["runs"] = json!(2));
    world.start();
    fs::rename(world.installed("copilot"), world.path("away")).unwrap();
    (0..2).for_each(|_| _ = world.open_issue());
    await_attempts(&world, 3);
    world.await_trouble("copilot");
    fs::rename(world.path("away"), world.installed("copilot")).unwrap();
    assert_all_go_on(&world, 2);
}

#[test]
fn a_missing_interpreter_fails_no_session() {
    let mut world = World::new();
    world.write("agent", "#!/usr/bin/env no-such-interpreter\n");
    fs::set_permissions(world.path("agent"), PermissionsExt::from_mode(0o755)).unwrap();
    world.configure(|config| config["agents"]["puppet"]["command"] = json!(["~/agent"]));
    world.open_issue();
    world.start();
    world.await_trouble("no-such-interpreter");
    assert_eq!(world.await_event(1, "retries in 2 s")["retryCount"], 0);
}

#[test]
fn a_damaged_clone_is_named_and_fails_no_session() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.await_run_end(1);
    for (file, named) in [("config", "is damaged"), ("HEAD", "is in the way")] {
        let path = world.clone_path().join(".git").join(file);
        let whole = fs::read(&path).unwrap();
        if file == "HEAD" { fs::remove_file(&path) } else { fs::write(&path, "[[[") }.unwrap();
        world.forge.comment(REPO, 1, "maintainer", "Go on.");
        world.await_trouble(&format!("{} {named}", world.clone_path().display()));
        fs::write(&path, whole).unwrap();
        world.next_run().ask("And now?");
        world.await_run_end(1);
    }
}

#[test]
fn a_missing_git_identity_fails_no_session() {
    let mut world = World::new();
    let settings = fs::read_to_string(world.path(".gitconfig")).unwrap();
    world.write(".gitconfig", "[user]\nuseConfigOnly = true\n");
    world.open_issue();
    world.start();
    await_attempts(&world, 3);
    world.await_trouble("user.email");
    world.write(".gitconfig", &settings);
    assert_all_go_on(&world, 1);
}

#[test]
fn a_failing_server_is_tried_with_backoff_by_one_session_while_the_others_wait() {
    let mut world = World::new();
    world.forge.fail(On::git(), Fault::Status(500));
    world.configure(|config| config["maxInstances"] = json!(1));
    (0..2).for_each(|_| _ = world.open_issue());
    world.start();
    await_attempts(&world, 3);
    let waits = world.info(1)["timeline"].to_string();
    ["retries in 1 s", "retries in 2 s", "retries in 4 s"].iter().for_each(|wait| assert_has(&waits, wait));
    assert_has(&world.typed("explain acme/app#2").ok(), "Its repository is paused, since acme/app#1");
    world.forge.clear_faults();
    assert_all_go_on(&world, 2);
}

#[test]
fn git_that_is_killed_thirty_times_fails_no_session() {
    let mut world = World::new();
    let script = format!(
        "#!/bin/sh\ncount={}\nif [ -e $count ] && echo >>$count && lines=$(wc -l <$count) && [ $lines -le 210 ] && [ $((lines % 7)) = 0 ]; then\n  \
         {git} \"$@\" & kill -9 $! $$\nfi\nexec {git} \"$@\"\n",
        world.path("count").display(),
        git = which::which("git").unwrap().display()
    );
    fs::remove_file(world.installed("git")).unwrap();
    fs::write(world.installed("git"), script).unwrap();
    fs::set_permissions(world.installed("git"), PermissionsExt::from_mode(0o755)).unwrap();
    world.configure(|config| config["maxInstances"] = json!(21));
    (0..21).for_each(|_| _ = world.open_issue());
    world.start();
    world.write("count", "");
    assert_all_go_on(&world, 21);
    assert_has(&world.log(), "it was killed");
}

#[test]
fn a_day_has_a_hundred_runs_by_default_and_that_is_said_once() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.stop(&[]);
    world.sql("UPDATE spending SET runs = 99");
    (0..10).for_each(|_| _ = world.open_issue());
    world.start();
    world.next_run().ask("Which one?");
    let notice = until("the notice", || world.posted(3).pop());
    assert_has(&notice, "`budget.perDay.runs`");
    world.assert_nothing_starts();
    assert_eq!((4..=11).map(|issue| world.forge.comments(REPO, issue).len()).sum::<usize>(), 0);
    world.typed("config --set budget.perDay.runs=101").ok();
    world.next_run();
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "mounts a disk, as root or with sudo: run `cargo xtask test-real`"]
fn a_full_disk_starts_nothing_is_named_and_fails_no_session() {
    for folder in ["src", ".copilotd"] {
        let mut world = World::new();
        world.configure(|config| config["maxInstances"] = json!(2));
        let config = fs::read(world.home().join("config.json")).unwrap();
        let disk = crate::support::disk::SmallDisk::over(world.path(folder), 40);
        fs::write(world.home().join("config.json"), config).unwrap();
        let dying = world.first_run();
        disk.fill();
        drop(dying);
        (0..4).for_each(|_| _ = world.open_issue());
        world.await_trouble("takes no more");
        until("several attempts", || {
            (world.log().matches("takes no more").count() >= if folder == "src" { 6 } else { 1 }).then_some(())
        });
        assert!(world.run_if_started().is_none() && world.status()["pid"].is_u64());
        disk.make_room();
        assert_all_go_on(&world, 5);
        world.stop(&[]);
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "mounts a disk, as root or with sudo: run `cargo xtask test-real`"]
fn a_full_disk_fails_no_session_before_the_first_clone() {
    let mut world = World::new();
    let disk = crate::support::disk::SmallDisk::over(world.path("src"), 40);
    disk.fill();
    world.open_issue();
    world.start();
    world.await_trouble("takes no more");
    assert!(!world.log().contains("`git clone` failed"), "{}", world.log());
    disk.make_room();
    assert_all_go_on(&world, 1);
    world.stop(&[]);
}
