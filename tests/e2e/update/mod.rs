//! Installing and updating, against a release server on loopback.

// A newer release is a shell script here.
#![cfg(unix)]

mod installer;
mod releases;

use std::fs;

use copilotd_testkit::real;
use releases::{NEWER, Scene, THIS};
use serde_json::json;

use crate::support::{Output, World, assert_has, until};

#[test]
fn a_run_lives_through_an_update_and_the_new_daemon_adopts_it() {
    let mut scene = Scene::new();
    scene.world.open_issue();
    scene.start(&["--disable-self-updates"]);
    let mut run = scene.world.next_run();
    run.leave_unsaved_work();
    scene.publish(NEWER);
    run.run("copilotd", &["update"], "").fails_with(&["an agent may not"]);
    assert_has(&scene.cli(&["update"]).ok(), "900.0.0 is staged");
    assert_eq!((scene.version(), &scene.status()["stagedUpdate"]), (THIS.into(), &json!(NEWER)));

    scene.world.stop(&["--keep-runs"]);
    assert_eq!((scene.version(), scene.files()), (NEWER.into(), "lock old release".into()));
    scene.start(&[]);
    run.assert_unsaved_work_is_in_place();
    run.ask("Which one?");
    assert_eq!(scene.world.await_status(1, "WaitingForFeedback")["runCount"], 1);
}

#[test]
fn the_daemon_stages_a_release_and_the_start_after_a_crash_installs_it() {
    let mut scene = Scene::new();
    scene.publish(NEWER);
    scene.start(&[]);
    until("the staged version", || (scene.status()["stagedUpdate"] == NEWER).then_some(()));
    scene.world.kill_daemon();
    assert_eq!(scene.version(), THIS);
    scene.start(&[]);
    assert_has(&scene.world.log(), &format!("Updated to {NEWER}"));
    assert_eq!(scene.version(), NEWER);
}

#[test]
fn another_home_folders_daemon_holds_it_back_and_a_start_says_so() {
    let mut scene = Scene::new();
    scene.start(&["--disable-self-updates"]);
    scene.publish(NEWER);
    scene.publish("901.0.0-rc.1");
    scene.cli(&["update", "--pre-release"]).ok();
    assert_has(&scene.cli(&["update"]).ok(), "901.0.0-rc.1 is staged");
    let other = Output::of(scene.world.neighbour().command(scene.program()).args(["run", "--once"]));
    assert_has(&other.stderr, "the other home folders' daemons");
    assert_eq!(scene.version(), THIS);
}

#[test]
fn a_failed_check_is_shown_and_not_repeated_at_the_next_start() {
    let mut scene = Scene::new();
    scene.start(&[]);
    assert_has(&until("the problem", || scene.status()["updateProblem"].as_str().map(String::from)), "404");
    scene.world.stop(&[]);
    scene.start(&[]);
    scene.world.await_polls(3);
    assert_eq!(scene.server.seen().len(), 1);
}

#[test]
fn the_flag_the_variable_and_an_install_by_cargo_each_keep_it_from_asking() {
    let mut scene = Scene::new();
    scene.publish(NEWER);
    let assert_silent = |scene: &mut Scene, flags: &[&str]| {
        scene.start(flags);
        scene.world.await_polls(3);
        scene.world.stop(&[]);
        assert_eq!((scene.server.seen().len(), scene.version()), (0, THIS.into()));
    };
    assert_silent(&mut scene, &["--disable-self-updates"]);
    scene.world.env.insert("COPILOTD_DISABLE_SELF_UPDATES".into(), "1".into());
    assert_silent(&mut scene, &[]);
    scene.world.env.remove("COPILOTD_DISABLE_SELF_UPDATES");
    fs::remove_file(scene.beside("release")).unwrap();
    assert_silent(&mut scene, &[]);

    scene.cli(&["update"]).fails_with(&["cargo or your package manager"]);
    let checked = scene.cli(&["update", "--check", "--json"]).json();
    assert_eq!(checked, json!({ "version": THIS, "newest": NEWER, "available": true, "updatesItself": false }));
}

#[test]
fn what_was_not_signed_as_this_version_for_this_system_is_refused() {
    let scene = Scene::new();
    let assert_refused = |why: &str| {
        for args in [&["update"][..], &["update", "--dry-run"]] {
            scene.cli(args).fails_with(&[why]);
        }
        assert_eq!((scene.version(), scene.files()), (THIS.into(), "release".into()));
    };
    scene.publish(NEWER);
    fs::write(scene.published(NEWER, "tar.gz"), releases::archive("9.9.9")).unwrap();
    assert_refused("its archive is not the one that was signed");

    scene.publish(NEWER);
    let statement = fs::read_to_string(scene.published(NEWER, "txt")).unwrap();
    scene.sign(NEWER, &statement, &releases::key(2));
    assert_refused("its signature was not made for it");

    scene.publish(NEWER);
    fs::write(scene.published(NEWER, "txt"), format!("{statement}\n")).unwrap();
    assert_refused("its signature was not made for it");

    scene.sign(NEWER, &statement.replace("target ", "target other-"), &releases::key(1));
    assert_refused("its signature is for the target other-");

    scene.publish("0.0.1");
    scene.publish(NEWER);
    for suffix in ["txt", "txt.sig", "tar.gz"] {
        fs::copy(scene.published("0.0.1", suffix), scene.published(NEWER, suffix)).unwrap();
    }
    assert_refused("its signature is for the version 0.0.1");
}

#[test]
fn it_never_goes_back_and_never_to_a_program_that_does_not_work() {
    let scene = Scene::new();
    scene.publish("0.0.1");
    assert_has(&scene.cli(&["update"]).ok(), "never goes back");

    scene.publish_archive(NEWER, &releases::archive("0.0.1"));
    scene.cli(&["update"]).fails_with(&["it calls itself 0.0.1"]);

    scene.world.write("older", &releases::script("0.0.1"));
    Output::of(scene.world.command("install").arg("older").arg(scene.beside("staged"))).ok();
    scene.cli(&["run", "--once"]).ok();
    assert_eq!((scene.version(), scene.files()), (THIS.into(), "lock release".into()));
}

#[test]
fn a_check_and_a_dry_run_change_nothing_and_a_pre_release_must_be_asked_for() {
    let scene = Scene::new();
    scene.publish(THIS);
    scene.publish("9.0.0-rc.1");
    assert_has(&scene.cli(&["update"]).ok(), "the newest version");
    assert_has(&scene.cli(&["update", "--check", "--pre-release"]).ok(), "9.0.0-rc.1 is out");
    assert_has(&scene.cli(&["update", "--dry-run", "--pre-release"]).ok(), "is genuine");
    assert_eq!(scene.files(), "release");
    assert_has(&scene.cli(&["update", "--pre-release"]).ok(), "to 9.0.0-rc.1");
    assert_eq!(scene.version(), "9.0.0-rc.1");
}

#[test]
fn a_build_with_no_address_asks_for_one() {
    assert!(option_env!("COPILOTD_RELEASES").is_none(), "run the tests without COPILOTD_RELEASES");
    World::new().typed("update --check").fails_with(&["COPILOTD_UPDATE_SOURCE"]);
}

/// strace kills it as it enters the first call of a kind, then the second, and so on until it gets through.
#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_kill_at_each_step_leaves_a_working_program_and_the_next_update_finishes() {
    let scene = Scene::new();
    scene.publish(NEWER);
    let mut left_behind = Vec::new();
    for calls in ["flock", "fchmod", "fsync", "copy_file_range", "/^unlink", "rename", "/^renameat"] {
        for count in 1.. {
            scene.install();
            fs::write(scene.beside("old"), "an earlier version").unwrap();
            let mut strace = scene.world.command(real::strace());
            strace.args(["-o", "trace", "-e", &format!("inject={calls}:signal=KILL:when={count}")]);
            let traced = Output::of(strace.arg(scene.program()).arg("update"));
            if traced.code.is_some() {
                assert_has(&traced.ok(), "Updated from");
                break;
            }
            left_behind.push(format!("{} {}", scene.version(), scene.files()));
            if scene.version() != NEWER {
                assert_eq!(scene.version(), THIS);
                scene.cli(&["update"]).ok();
            }
            assert_eq!((scene.version(), scene.files()), (NEWER.into(), "lock old release".into()));
        }
    }
    let steps = ["lock old part release", "lock old release staged", "lock part release staged"];
    for step in steps.map(|files| format!("{THIS} {files}")).into_iter().chain([format!("{NEWER} lock old release")]) {
        assert!(left_behind.contains(&step), "no kill left `{step}`: {left_behind:#?}");
    }
}
