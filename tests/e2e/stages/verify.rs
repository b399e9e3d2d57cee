//! Only a commit that has passed `verify` is pushed.

use std::fs;

use serde_json::json;

use super::{BRANCH, PULL, hand_in, world_with};
use crate::support::system::is_confined;
use crate::support::{REPO, World, assert_has};

fn verified_world() -> World {
    world_with(json!({ "verify": "sh test.sh", "maxVerifyFixes": 1 }))
}

#[test]
fn it_runs_on_the_commit_alone_and_no_push_gets_round_it() {
    let mut world = verified_world();
    let mut run = world.first_run();
    run.commit("fix.txt", "wrong");
    assert_has(&run.run("git", &["push"], "").stderr, "commits are checked before they are pushed");
    run.create_pull(&["--title", "Mend it", "--body", "Like so."]);
    run.write("fix.txt", "right, but not committed");
    run.write("test.sh", "exit 0");
    drop(run);

    let mut run = world.next_run();
    assert_has(run.prompt(), "fix.txt must be right");
    assert_eq!((world.forge.branch_sha(REPO, BRANCH), world.posted(1)), (None, Vec::new()));
    run.git(&["checkout", "test.sh"]);
    run.git(&["commit", "--all", "--message", "Mend"]);
    let passed = run.git(&["rev-parse", "HEAD"]);
    run.create_pull(&[]);
    run.commit("late.txt", "after the hand-in");
    drop(run);
    world.await_status(1, "WaitingForReview");
    let pull = world.forge.pull_requests(REPO).remove(0);
    assert_eq!([pull.title, pull.head_sha], ["Mend it".into(), passed]);
}

#[test]
fn a_later_round_is_checked_too_and_the_description_names_the_new_commit() {
    let mut world = verified_world();
    let first = hand_in(world.first_run(), "right");
    world.await_status(1, "WaitingForReview");
    world.forge.comment(REPO, PULL, "maintainer", "Say more.");
    let mut last = String::new();
    for content in ["wrong", "right again"] {
        let mut run = world.next_run();
        assert_eq!(world.forge.branch_sha(REPO, BRANCH).as_ref(), Some(&first));
        run.commit("fix.txt", content);
        run.signal(&["pr", "2"]).ok();
        last = run.git(&["rev-parse", "HEAD"]);
    }
    world.await_event(1, &format!("pushed {last:.10}"));
    let body = world.forge.pull_requests(REPO).remove(0).body;
    assert!(body.starts_with("Like so.") && body.contains(&last[..10]) && !body.contains(&first[..10]), "{body}");
    assert_eq!(world.forge.comments(REPO, PULL).len(), 1);
}

#[test]
fn at_the_cap_a_person_is_asked_once_and_their_answer_lifts_it() {
    let mut world = verified_world();
    hand_in(world.first_run(), "wrong");
    hand_in(world.next_run(), "wrong again");
    world.await_status(1, "WaitingForFeedback");
    world.assert_nothing_starts();
    let [plea] = world.posted(1).try_into().unwrap();
    assert!(plea.contains("`sh test.sh` still fails") && plea.contains("fix.txt must be right"), "{plea}");

    world.forge.comment(REPO, 1, "maintainer", "Write right.");
    hand_in(world.next_run(), "wrong once more");
    hand_in(world.next_run(), "right");
    world.await_status(1, "WaitingForReview");
    assert_eq!(world.posted(1).len(), 1);
}

#[test]
fn a_base_that_fails_too_is_not_blamed_on_the_agent() {
    let mut world = verified_world();
    let base = world.forge.commit_file(REPO, "main", "test.sh", "echo broken for all; exit 3\n");
    hand_in(world.first_run(), "right");
    world.await_status(1, "WaitingForFeedback");
    world.assert_nothing_starts();
    assert_has(&world.posted(1)[0], &format!("also without my change, at {base:.10}"));
    assert_eq!(world.forge.branch_sha(REPO, BRANCH), None);
}

#[test]
fn it_is_confined_cannot_speak_for_the_agent_and_begins_again_after_a_kill() {
    let mut world = World::new();
    let command = world.effective_config()["agents"]["puppet"]["command"].clone();
    world.configure(|config| config["verify"] = json!(format!("{} {}", command[0], command[1])));
    let commit = hand_in(world.first_run(), "right");
    let mut verify = world.next_run();
    assert_eq!((verify.git(&["rev-parse", "HEAD"]), &world.info(1)["stage"]), (commit, &json!("verify")));
    assert!(!verify.given.env.contains_key("GH_TOKEN"));
    if is_confined() {
        let config = world.home().join("config.json").display().to_string();
        assert_ne!(verify.run("cat", &[&config], "").code, Some(0));
        assert_ne!(verify.run("sh", &["-c", "copilotd session verdict approve || git push"], "").code, Some(0));
    }
    world.kill_daemon();
    world.start();
    verify.await_death();
    drop(world.next_run());
    assert_eq!(world.await_status(1, "WaitingForReview")["runCount"], 1);
}

#[test]
fn an_agent_cannot_change_the_command() {
    let mut world = verified_world();
    let mut run = world.first_run();
    let lenient = json!({ "verify": "true", "rules": { "Default": { "verify": "true" } } }).to_string();
    run.run("mkdir", &[".copilotd"], "").ok();
    run.commit(".copilotd/config.json", &lenient);
    if is_confined() {
        run.run("copilotd", &["config", "--set", "rules.Default.verify=true"], "");
    }
    hand_in(run, "wrong");
    assert_has(world.next_run().prompt(), "fix.txt must be right");
    assert_eq!(world.effective_config()["rules"]["Default"]["verify"], "sh test.sh");
}

#[test]
fn closing_the_issue_ends_a_command_that_is_running() {
    let mut world = World::new();
    let command = world.effective_config()["agents"]["puppet"]["command"].clone();
    world.configure(|config| config["verify"] = json!(format!("{} {}", command[0], command[1])));
    hand_in(world.first_run(), "right");
    let verify = world.next_run();
    let checkout = verify.given.cwd.clone();
    world.forge.close(REPO, 1);
    verify.await_death();
    assert_eq!(world.await_end(1)["rescues"].as_array().unwrap().len(), 1);
    assert_eq!((world.forge.branch_sha(REPO, BRANCH), checkout.exists()), (None, false));
}

#[test]
fn a_rule_that_is_renamed_during_a_run_opens_no_way_round() {
    let mut world = verified_world();
    let mut run = world.first_run();
    run.commit("fix.txt", "wrong");
    world.configure(|config| config["rules"] = json!({ "Renamed": config["rules"]["Default"] }));
    world.typed("config --set maxInstances=2").ok();
    assert_has(&run.run("git", &["push"], "").stderr, "deleted or renamed");
    run.signal(&["pr", "--create"]).fails_with(&["deleted or renamed"]);
    assert_eq!(world.forge.branch_sha(REPO, BRANCH), None);
}

#[test]
fn work_that_was_turned_back_is_given_up_only_with_a_persons_knowledge() {
    let mut world = verified_world();
    hand_in(world.first_run(), "wrong");
    let mut run = world.next_run();
    run.signal(&["complete"]).fails_with(&["was not pushed"]);
    run.ask("It cannot be done. Shall I give up?");
    drop(run);
    world.forge.comment(REPO, 1, "maintainer", "Yes.");
    world.next_run().signal(&["complete"]).ok();
    world.await_end(1);
}

#[test]
#[cfg(unix)]
fn init_proposes_the_projects_tests() {
    let world = World::new();
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "src/acme/app"]);
    world.write("src/acme/app/go.mod", "module app");
    world.typed("init --yes --skip-checks --user operator --repo acme/app").ok();
    assert_eq!(world.effective_config()["verify"], "go test ./...");
}

#[test]
fn init_proposes_commands_from_the_clone_that_it_runs_in_although_the_daemon_gets_its_own() {
    let mut world = World::new();
    fs::remove_file(world.home().join("config.json")).unwrap();
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "elsewhere"]);
    ["go.mod", "go.sum"].into_iter().for_each(|file| world.write(&format!("elsewhere/{file}"), ""));
    world.cwd = world.path("elsewhere");
    assert_has(&world.typed("init --yes --skip-checks --user operator").ok(), "will be cloned into");
    let config = world.effective_config();
    assert_has(config["workspaceHooks"]["afterCreate"].as_str().unwrap(), "go mod download");
    assert_eq!(config["verify"], "go test ./...");
}

#[test]
fn a_rule_is_excused_from_the_command_by_an_empty_one() {
    let world = world_with(json!({ "verify": "make check" }));
    world.typed("config --set rules.Default.verify=").ok();
    assert_eq!(world.effective_config()["rules"]["Default"]["verify"], "");
}

#[test]
#[cfg(unix)]
fn a_command_that_hangs_is_ended_and_the_agent_is_told() {
    let hanging = "if [ -f fix.txt ]; then echo Waiting; sleep 600; fi";
    let mut world = world_with(json!({ "verify": hanging, "verifyTimeoutMinutes": 0.05 }));
    hand_in(world.first_run(), "right");
    let run = world.next_run();
    assert!(run.prompt().contains("was not pushed") && run.prompt().contains("```text\nWaiting"), "{}", run.prompt());
}
