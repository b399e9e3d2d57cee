//! From an empty folder outside the checkout to a daemon that obeys the plugin, with real toolchains, offline.

use std::env;
use std::path::Path;

use copilotd_testkit::real;
use copilotd_testkit::tracker::{TOKEN, Tracker};
use serde_json::json;

use crate::contract::assert_keeps_contract;
use crate::support::{Output, REPO, World, assert_has, until};

/// Shows that a guest gets no variables or files, and that its exception is told. A build of its own would take a
/// minute.
const PYTHON_PROBE: &str = r#"
import os
usually = trusts
def trusts(team, login, can_write):
    if "probe" in team:
        raise RuntimeError(f"{dict(os.environ)} {os.path.exists('/etc')}")
    return usually(team, login, can_write)
"#;

fn with_toolchains(world: &mut World) {
    let path = format!("{}:{}:{}", real::rust_bin().display(), real::python_bin().display(), world.env["PATH"]);
    let cargo_home =
        env::var("CARGO_HOME").unwrap_or_else(|_| format!("{}/.cargo", env::home_dir().unwrap().display()));
    // One target folder for all, so that the SDK's dependencies are built once.
    let target = format!("{}/authoring", env!("CARGO_TARGET_TMPDIR"));
    let variables = [
        ("PATH", path),
        ("CARGO_HOME", cargo_home),
        ("CARGO_TARGET_DIR", target),
        ("CARGO_NET_OFFLINE", "true".into()),
        ("CARGO_INCREMENTAL", "0".into()),
        ("CARGO_PROFILE_DEV_DEBUG", "false".into()),
    ];
    world.env.extend(variables.map(|(name, value)| (name.to_owned(), value)));
}

/// Makes the project, runs its tests and builds it. Returns the component's file.
fn author(world: &mut World, name: &str, kind: &str, language: &str) -> String {
    author_with(world, name, kind, language, |_| {})
}

fn author_with(world: &mut World, name: &str, kind: &str, language: &str, edit: impl FnOnce(&World)) -> String {
    with_toolchains(world);
    world.typed(&format!("plugin new {name} --kind {kind} --lang {language}")).ok();
    edit(world);
    let (program, args) = match language {
        "rust" => ("cargo", &["test"][..]),
        _ => ("python3", &["-m", "unittest", "-v"][..]),
    };
    let tested = Output::of(world.command(program).args(args).current_dir(world.path(name)));
    assert_has(&format!("{tested:?}"), "... ok");
    tested.ok();
    world.typed(&format!("plugin build {name}")).ok();
    format!("{name}/{name}.wasm")
}

fn a_new_trust_policy_is_obeyed(language: &str) {
    let (mut world, name) = (World::new(), format!("{language}-friends"));
    world.first_run().ask("Which one?");
    let file = author_with(&mut world, &name, "trust", language, |world| {
        if language == "python" {
            let logic = format!("{name}/logic.py");
            world.write(&logic, &(std::fs::read_to_string(world.path(&logic)).unwrap() + PYTHON_PROBE));
        }
    });
    if language == "python" {
        let probed = world.cli(&["plugin", "test", &file, "--settings", r#"{"members": ["probe"]}"#]);
        assert_has(&probed.stdout, "the plugin `python-friends` failed: RuntimeError: {} False");
    }
    assert_has(&world.typed(&format!("plugin test {file}")).ok(), "7 passed, 0 failed, 0 not run");
    world.typed(&format!("plugin install --yes {file}")).ok();
    world.typed(&format!(r#"config --set plugins.{name}.members=["tester"]"#)).ok();
    world.typed(&format!("rules update Default --trust-level {name}")).ok();
    world.forge.comment(REPO, 1, "stranger", "Noise");
    world.await_event(1, "ignored a comment by stranger: is not on the team");
    world.forge.comment(REPO, 1, "tester", "That one.");
    assert_has(world.next_run().prompt(), "That one.");
}

fn a_new_branch_strategy_is_obeyed(language: &str) {
    let (mut world, name) = (World::new(), format!("{language}-names"));
    world.start();
    let file = author(&mut world, &name, "branch", language);
    assert_has(&world.typed(&format!("plugin test {file}")).ok(), "8 passed, 0 failed, 0 not run");
    world.typed(&format!("plugin install --yes {file}")).ok();
    world.typed(&format!("rules update Default --branch-strategy {name}")).ok();
    world.open_issue();
    let mut run = world.next_run();
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    assert_eq!(world.forge.pull_requests(REPO)[0].head, "agent/1-fix-the-login");
}

fn a_new_chat_platform_is_served(language: &str) {
    let (mut scene, name) =
        (crate::chat::Scene::new(copilotd_testkit::chat::Platform::Mattermost), format!("{language}-talk"));
    let file = author(&mut scene.world, &name, "chat", language);
    let settings = json!({ "url": scene.server.settings()["url"], "token": scene.server.add_bot("tested")["token"] });
    let tested =
        scene.world.cli(&["plugin", "test", &file, "--settings", &settings.to_string(), "--write-on", &scene.channel]);
    assert_has(&tested.ok(), "7 passed, 0 failed, 0 not run");
    scene.world.typed(&format!("plugin install --yes {file}")).ok();
    scene.world.configure(|config| config["platforms"]["mattermost"]["plugin"] = json!(name));
    scene.start();
    scene.command("!help", "Commands");
    scene.world.typed(&format!("plugin remove {name}")).fails_with(&["platform mattermost"]);
}

fn a_new_source_takes_a_ticket_to_a_merge_on_gitea(language: &str) {
    let (tracker, name) = (Tracker::start(), format!("{language}-tickets"));
    let (mut world, repo) = crate::gitea::world_with("rules", json!({}));
    world.configure(|config| config["rules"].as_object_mut().unwrap().retain(|name, _| name == "Default"));
    world.start();
    tracker.open("PROJ-12", "Fix the login");
    let file = author(&mut world, &name, "source", language);
    let settings = json!({ "url": tracker.url(), "token": TOKEN }).to_string();
    assert_keeps_contract(&world, &[&file, "--settings", &settings, "--repo", "PROJ", "--write-on", "PROJ-12"], &[]);
    world.typed(&format!("plugin install --yes {file}")).ok();
    world.configure(|config| {
        config["sources"]["tickets"] = json!({ "plugin": name, "url": tracker.url(), "token": TOKEN })
    });
    let rule = "rules add Tickets --source tickets --repo PROJ --agent puppet --trust-level issueAuthorAndCollaborators --code-host forge";
    world.typed(rule).fails_with(&["`codeRepo`"]);
    world.typed(&format!("{rule} --code-repo {}", repo.name)).ok();

    let key = "PROJ#PROJ-12";
    assert_has(
        world.await_status(key, "WaitingForApproval")["detail"].as_str().unwrap(),
        "cannot tell who triggered it",
    );
    world.typed("session approve --yes PROJ#PROJ-12").ok();
    world.next_run().ask("Which one?");
    until("the question", || tracker.comments("PROJ-12").last()?.starts_with("Which one?").then_some(()));
    tracker.comment("PROJ-12", "maintainer", "Noise");
    tracker.comment("PROJ-12", "reporter", "That one.");
    let mut run = world.next_run();
    assert!(run.prompt().contains("That one.") && !run.prompt().contains("Noise"));
    assert_eq!(run.git(&["branch", "--show-current"]), "copilotd/issue-proj-12");
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    assert_eq!(repo.get("/pulls/1")["body"], format!("For {}/browse/PROJ-12", tracker.url()));

    // The tracker's `reporter` is someone else on the forge.
    repo.comment(1, "reporter", "Noise");
    repo.comment(1, "maintainer", "One change.");
    let mut run = world.next_run();
    assert!(run.prompt().contains("One change.") && !run.prompt().contains("Noise"));
    run.signal(&["reply", "--message", "Done."]).ok();
    run.signal(&["pr", repo.get("/pulls/1")["html_url"].as_str().unwrap()]).ok();
    drop(run);
    until("the reply", || (repo.get("/issues/1")["comments"] == 3).then_some(()));
    repo.merge(1);
    assert_eq!(world.await_end(key)["detail"], "pull request 1 was merged");
}

macro_rules! in_each_language {
    ($($story:ident),*) => {$(
        mod $story {
            #[test]
            #[ignore = "needs real programs: run `cargo xtask test-real`"]
            fn in_rust() {
                super::$story("rust");
            }

            #[test]
            #[ignore = "needs real programs: run `cargo xtask test-real`"]
            fn in_python() {
                super::$story("python");
            }
        }
    )*};
}

in_each_language!(
    a_new_trust_policy_is_obeyed,
    a_new_branch_strategy_is_obeyed,
    a_new_chat_platform_is_served,
    a_new_source_takes_a_ticket_to_a_merge_on_gitea
);

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_codeowners_example_follows_the_default_branch() {
    let mut world = World::new();
    with_toolchains(&mut world);
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../sdk/examples/codeowners");
    world.cli(&["plugin", "build", example.to_str().unwrap(), "--output", "owners.wasm"]).ok();
    world.typed("plugin test owners.wasm").ok();
    world.typed("plugin install --yes owners.wasm").ok();
    world.typed("rules update Default --trust-level codeowners").ok();
    world.forge.commit_file(REPO, "main", ".github/CODEOWNERS", "* @owner\n");
    world.open_issue();
    world.forge.comment(REPO, 1, "maintainer", "Noise");
    world.forge.comment(REPO, 1, "owner", "Mind the edge.");
    let dry_run = world.typed("run --dry-run");
    assert!(!world.path("src").exists(), "a dry run has cloned");
    assert_has(&(dry_run.stdout + &dry_run.stderr), "acme/app#1: matches the rule");
    world.start();
    let run = world.next_run();
    assert!(run.prompt().contains("Mind the edge.") && !run.prompt().contains("Noise"));

    world.stop(&["--keep-runs"]);
    world.forge.commit_file(REPO, "main", "later.txt", "Later");
    world.forge.comment(REPO, 1, "stranger", "Who am I?");
    let refs = || world.git(&world.clone_path(), &["for-each-ref", "refs/remotes"]);
    let before = refs();
    world.typed("run --dry-run").ok();
    assert_eq!(refs(), before, "a dry run has fetched");
}
