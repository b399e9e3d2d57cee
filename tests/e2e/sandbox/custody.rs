//! A worktree passes between the agent and a person, whatever the agent has left in it.

use std::fs;
use std::os::unix::fs::DirBuilderExt;

use serde_json::json;

use super::{outside, sh};
use crate::support::{REPO, World, assert_has, until};

#[test]
fn no_repository_or_unfinished_rebase_in_a_held_worktree_runs_the_agents_command() {
    let evil = r#"printf '#!/bin/sh\ntouch ~/ran\n' > evil; chmod +x evil; EVIL=$PWD/evil"#;
    let embedded =
        "git init -q --bare src; printf '[core]\\nbare=false\\nworktree=.\\nfsmonitor=%s\\n' $EVIL >> src/config";
    let misread = r#"git init -q sub; git -C sub commit -q --allow-empty -m Sub; git add sub; cp -r sub/.git .git/x
        cp -r .git/x "$(printf '.git/x\r')"; git config -f .git/x/config core.fsmonitor $EVIL; rm .git/x/HEAD
        printf '../../.git/x\r\n' > sub/.git/commondir"#;
    let hooked = "git init -q --bare src; rm src/config; cp evil src/hooks/reference-transaction";
    let updating = "cd src; git update-ref refs/x $(git hash-object -w HEAD)";
    let rebase = "git commit -q --allow-empty -m Mine; git rebase -q HEAD^ --exec false --exec $EVIL; true";
    for (planting, typed) in [
        (embedded, "cd src; git status"),
        (misread, "git status"),
        (hooked, updating),
        (rebase, "git rebase --continue"),
    ] {
        for is_held in [false, true] {
            let mut world = World::new();
            let mut run = world.first_run();
            sh(&mut run, &format!("{evil}; {planting}")).ok();
            if is_held {
                world.typed("session hold acme/app#1").ok();
            }
            outside(&world, &format!("cd src/acme/app_sessions/issue-1; {typed} || true"));
            assert_eq!(world.path("ran").exists(), !is_held, "{planting}");
        }
    }
}

#[test]
fn the_projects_own_bare_repository_is_left_alone_and_the_agents_comes_back() {
    let mut world = World::new();
    for (file, text) in
        [("HEAD", "ref: refs/heads/main\n"), ("config", "[a]\nb = c\n"), ("objects/x", ""), ("refs/x", "")]
    {
        world.forge.commit_file(REPO, "main", &format!("fixture/{file}"), text);
    }
    let mut run = world.first_run();
    sh(&mut run, "git init -q --bare new && git -C new config a.b c && git add new && git commit -m New").ok();
    world.typed("session hold acme/app#1").ok();
    assert_eq!(world.git(&world.worktree(1), &["status", "--short", "fixture"]), "");
    world.typed("session release acme/app#1").ok();
    assert_eq!(world.next_run().git(&["status", "--short"]), "");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_hook_that_has_outlived_the_daemon_is_ended_before_a_person_gets_the_worktree() {
    let mut world = World::new();
    let command = &world.effective_config()["agents"]["puppet"]["command"];
    world.configure(|config| config["workspaceHooks"]["beforeRun"] = json!(format!("{} {}", command[0], command[1])));
    let mut hook = world.first_run();
    world.kill_daemon();
    world.typed("pause").ok();
    world.start();
    world.typed("session hold acme/app#1").ok();
    assert!(hook.is_dead());
}

#[test]
fn a_push_that_the_agent_has_made_to_hang_does_not_keep_the_operator_from_stopping_it() {
    let mut world = World::new();
    let mut run = world.first_run();
    let config = world.worktree(1).join(".git/config");
    sh(&mut run, "rm .git/config; mkfifo .git/config").ok();
    let push = json!({ "Push": { "commit": "1".repeat(40), "to": "refs/heads/copilotd/issue-1", "replaces": null } });
    run.send(json!({ "do": "call", "line": push.to_string() }));
    // Opening the pipe returns once the daemon's git reads it.
    let _held_open = fs::File::options().write(true).open(&config).unwrap();
    assert_has(&world.typed("session reset acme/app#1").ok(), "is queued to start again");
    until("the agent's end", || run.is_dead().then_some(()));
    fs::remove_file(config).unwrap();
}

#[test]
fn a_persons_commits_show_in_the_clone_once_they_hand_a_waiting_session_back() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.commit("fix.txt", "");
    run.create_pull(&[]);
    world.typed("session hold acme/app#1").ok();
    assert_has(&world.git(&world.worktree(1), &["status"]), "up to date with 'origin/copilotd/issue-1'");
    world.git(&world.worktree(1), &["commit", "--allow-empty", "--message", "Mine"]);
    world.typed("session release acme/app#1").ok();
    world.await_run_end(1);
    assert_eq!(world.git(&world.clone_path(), &["log", "-1", "--format=%s", "copilotd/issue-1"]), "Mine");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_closed_folder_such_as_a_containers_volume_stops_nothing() {
    let mut world = World::new();
    world.leave_root();
    let _run = world.first_run();
    fs::DirBuilder::new().mode(0o000).create(world.worktree(1).join("volume")).unwrap();
    world.typed("session hold acme/app#1").ok();
    world.typed("session release acme/app#1").ok();
    assert_has(world.next_run().prompt(), "Someone else has had your worktree");
}

#[test]
fn a_hook_outside_the_sandbox_can_set_git_up_for_the_agent_but_passes_on_no_credential() {
    let mut world = World::new();
    let after_create =
        "! git config core.hooksPath && git config core.hooksPath .husky && git config http.extraHeader canary";
    let hooks = json!({ "afterCreate": after_create, "beforeRun": "git config a.b c", "outsideSandbox": ["afterCreate", "beforeRun"] });
    world.configure(|config| config["workspaceHooks"] = hooks);
    let settings = world.first_run().git(&["config", "--list", "--local"]);
    assert!(
        settings.contains("hookspath=.husky") && settings.contains("a.b=c") && !settings.contains("canary"),
        "{settings}"
    );
}

#[test]
fn a_lock_that_a_killed_git_has_left_between_runs_is_removed() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.await_run_end(1);
    fs::write(world.worktree(1).join(".git/index.lock"), "").unwrap();
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.next_run().commit("fix.txt", "");
}
