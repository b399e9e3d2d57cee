//! The operator's commands around a worktree's life.

use std::fs;

use copilotd_testkit::github::{NewIssue, NewPull};
use serde_json::{Value, json};

use crate::support::{REPO, World, assert_has, until};

const NOTE: &str = r#"echo "$COPILOTD_HOOK" >> "$HOME/notes/hooks.log""#;

/// Hooks can write to its folder `notes`.
fn world_with_notes() -> World {
    let mut world = World::new();
    world.write("notes/token", &world.env["GH_TOKEN"]);
    world.configure(|config| config["sandbox"]["writable"] = json!(["~/notes"]));
    world
}

/// A line that never ends, with a child that `next_run` returns.
fn hanging(world: &World) -> String {
    let command = &world.effective_config()["agents"]["puppet"]["command"];
    format!("{} {} & wait", command[0], command[1])
}

fn noting_hooks() -> Value {
    json!({ "afterCreate": NOTE, "beforeRun": NOTE, "afterRun": NOTE, "beforeRemove": NOTE })
}

fn noted(world: &World) -> Vec<String> {
    fs::read_to_string(world.path("notes/hooks.log")).unwrap_or_default().lines().map(String::from).collect()
}

fn clone_with_secrets(world: &World) {
    world.forge.commit_file(REPO, "main", ".gitignore", ".env\n");
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "src/acme/app"]);
    [".env", "deep/.env", "unignored.txt"]
        .iter()
        .for_each(|file| world.write(&format!("src/acme/app/{file}"), "KEY=1"));
}

#[test]
#[cfg_attr(windows, ignore = "its hooks are for sh")]
fn each_runs_at_its_time_in_the_worktree_with_the_subject_only_in_its_environment() {
    let mut world = world_with_notes();
    clone_with_secrets(&world);
    world.configure(|config| {
        config["workspaceHooks"] = noting_hooks();
        let describe =
            r#"printf '%s\n' "$COPILOTD_KEY" "$COPILOTD_TITLE" "$COPILOTD_BRANCH" "$(cat .env)" > given.txt"#;
        let files = [".env", "deep/.env", "unignored.txt", "missing"];
        config["rules"]["Default"]["workspaceHooks"] =
            json!({ "afterCreate": format!("{describe}; {NOTE}"), "copyFiles": files });
    });
    let title = r#"'"; touch planted; $(touch planted) `touch planted`"#;
    world.forge.open_issue(REPO, NewIssue { title, labels: &["copilotd"], ..NewIssue::default() });
    world.start();
    let mut run = world.next_run();
    let read = |file: &str| fs::read_to_string(world.worktree(1).join(file)).ok();
    assert_eq!(read("given.txt"), Some(format!("acme/app#1\n{title}\ncopilotd/issue-1\nKEY=1\n")));
    assert_eq!(["deep/.env", "unignored.txt", "planted"].map(read), [Some("KEY=1".into()), None, None]);
    for remark in ["`unignored.txt` was not copied, since git does not ignore it", "`missing` was not copied"] {
        world.await_event(1, remark);
    }
    run.write(".env", "KEY=2");
    run.ask("Which one?");
    drop(run);
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let mut run = world.next_run();
    assert_eq!(read(".env").unwrap(), "KEY=2");
    run.signal(&["complete"]).ok();
    drop(run);
    world.await_end(1);
    assert_eq!(noted(&world), ["afterCreate", "beforeRun", "afterRun", "beforeRun", "afterRun", "beforeRemove"]);

    world.typed("session reset acme/app#1").ok();
    let _run = world.next_run();
    assert_eq!(noted(&world)[6..], ["afterCreate", "beforeRun"]);
}

#[test]
#[cfg_attr(windows, ignore = "its hooks are for sh")]
fn a_session_that_was_closed_while_the_daemon_was_down_gets_its_last_hooks_once() {
    let mut world = world_with_notes();
    world.configure(|config| {
        config["workspaceHooks"] = json!({ "afterRun": NOTE, "beforeRemove": format!("test -f README.md && {NOTE}") })
    });
    let mut run = world.first_run();
    world.kill_daemon();
    run.ask("Which one?");
    drop(run);
    world.forge.close(REPO, 1);
    for _ in 0..2 {
        world.start();
        world.await_end(1);
        world.await_polls(8);
        world.kill_daemon();
        assert_eq!(noted(&world), ["afterRun", "beforeRemove"]);
    }
}

#[test]
#[cfg_attr(windows, ignore = "its hooks are for sh")]
fn a_failure_before_a_run_fails_the_launch_and_a_hang_after_it_is_ended_and_keeps_nothing() {
    for outside in [json!([]), json!(["beforeRun", "beforeRemove"])] {
        let mut world = world_with_notes();
        let failing = r#"echo "no database for $(cat ~/notes/token)"; exit 3"#;
        let hooks = json!({
            "afterCreate": NOTE, "beforeRun": failing, "beforeRemove": hanging(&world), "timeoutSeconds": 3, "outsideSandbox": outside,
        });
        world.configure(|config| config["workspaceHooks"] = hooks);
        world.open_issue();
        world.start();
        world.await_event(1, "no retries are left");
        let info = world.info(1);
        for part in ["`beforeRun` failed: exit", " 3; its last output: no database for ********"] {
            assert_has(info["detail"].as_str().unwrap(), part);
        }
        assert_eq!((&info["runCount"], noted(&world)), (&json!(0), vec!["afterCreate".into()]));

        world.forge.close(REPO, 1);
        world.next_run().await_death();
        until("the removal", || (!world.worktree(1).exists()).then_some(()));
        world.await_event(1, "`beforeRemove` failed: it took more than 3 s");
    }
}

#[test]
#[cfg_attr(windows, ignore = "its hooks are for sh")]
fn a_forks_checkout_gets_neither_hooks_nor_files_unless_its_rule_asks() {
    for is_asked in [false, true] {
        let mut world = world_with_notes();
        clone_with_secrets(&world);
        world.configure(|config| {
            config["workspaceHooks"] = noting_hooks();
            config["workspaceHooks"]["copyFiles"] = json!([".env"]);
            config["pullRequestRules"]["Forks"] =
                json!({ "agent": "puppet", "repos": [REPO], "branchStrategy": "readOnly", "hooksOnForks": is_asked });
        });
        world.forge.commit_file(REPO, "feature", "feature.txt", "");
        world.forge.move_head_to_fork(REPO, world.forge.open_pull(REPO, NewPull::default()), "maintainer/app");
        world.start();
        let mut run = world.next_run();
        assert_eq!(run.given.cwd.join(".env").exists(), is_asked);
        run.signal(&["complete"]).ok();
        drop(run);
        world.await_end(1);
        assert_eq!(noted(&world).len(), if is_asked { 4 } else { 0 });
    }
}

#[test]
fn a_file_outside_the_clone_is_refused_in_the_config() {
    let world = world_with_notes();
    for file in ["../.env", "/etc/passwd", "~/.env", ".git/config", "*.env", "."] {
        world.typed(&format!("config --set workspaceHooks.copyFiles={file}")).fails_with(&["cannot be copied"]);
    }
}

#[test]
#[cfg_attr(windows, ignore = "its hooks are for sh")]
fn a_folder_that_was_deleted_is_set_up_again_and_a_failed_hook_hides_no_push_from_the_agent() {
    let mut world = world_with_notes();
    let fail_if_told = r#"! rm "$HOME/notes/fail-once""#;
    world.configure(|config| config["workspaceHooks"] = json!({ "afterCreate": NOTE, "beforeRun": fail_if_told }));
    let mut run = world.first_run();
    run.commit("fix.txt", "ours");
    run.git(&["push"]);
    run.ask("Which one?");
    drop(run);
    world.await_run_end(1);
    fs::remove_dir_all(world.worktree(1)).unwrap();
    world.forge.commit_file(REPO, "copilotd/issue-1", "theirs.txt", "");
    world.write("notes/fail-once", "");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    assert_has(world.next_run().prompt(), "Someone else pushed to your branch");
    world.await_event(1, "`beforeRun` failed");
    assert_eq!(noted(&world), ["afterCreate"; 2]);
}

#[test]
fn a_blank_hook_is_saved_and_so_switches_off_the_global_one() {
    let world = world_with_notes();
    world.typed("config --set rules.Default.workspaceHooks.afterCreate=").ok();
    assert_eq!(world.effective_config()["rules"]["Default"]["workspaceHooks"]["afterCreate"], "");
}
