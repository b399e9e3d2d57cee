//! Tasks as Markdown files, reviewed on a branch in the clone.

use std::fs;

use serde_json::json;

use crate::support::{World, assert_has, until};

const KEY: &str = "app#fix-login";
const TASK: &str = "tasks/app/fix-login.md";
const TEXT: &str = "---\nlabels: [copilotd]\n---\n# Fix the login\n\nIt hangs.\n";

fn world_with_task(file: &str, text: &str) -> World {
    let mut world = World::new();
    world.configure(|config| {
        config["sources"] = json!({ "tasks": { "plugin": "local", "folder": "~/tasks" } });
        config["rules"]["Default"]["source"] = json!("tasks");
        config["rules"]["Default"]["repos"] = json!(["app"]);
    });
    world.write("src/app/README.md", "app");
    for args in [&["init", "--initial-branch=main"][..], &["add", "."], &["commit", "--message", "Begin"]] {
        world.git(&world.path("src/app"), args);
    }
    world.write(file, text);
    world.start();
    world
}

fn await_text(world: &World, part: &str) -> String {
    until(part, || fs::read_to_string(world.path(TASK)).ok().filter(|text| text.contains(part)))
}

#[test]
fn a_task_saved_on_windows_goes_through_a_question_to_a_squash_merge() {
    let world = world_with_task(TASK, &format!("\u{feff}{}", TEXT.replace('\n', "\r\n")));
    let mut run = world.next_run();
    assert_eq!(run.key(), KEY);
    assert_has(run.prompt(), "Fix the login\n\nIt hangs.");
    assert!(!run.prompt().contains("gh pr"));
    run.signal(&["pr"]).fails_with(&["commit the work first"]);
    run.commit("fix.txt", "tried");
    run.git(&["revert", "--no-edit", "HEAD"]);
    run.signal(&["pr"]).fails_with(&["change no file"]);
    run.ask("Which browser?");
    drop(run);
    world.write(TASK, &(await_text(&world, "> Which browser?\r\n") + "All of them."));

    let mut run = world.next_run();
    assert_has(run.prompt(), "All of them.");
    assert!(!run.prompt().contains("Which browser?"));
    let read = run.signal(&["read"]).ok();
    assert!(read.contains("All of them.") && !read.contains("not trusted"), "{read}");
    run.commit("fix.txt", "fixed");
    run.signal(&["pr"]).ok();
    drop(run);
    await_text(&world, "`copilotd/issue-fix-login` is ready for review");
    world.git(&world.path("src/app"), &["merge", "--squash", "copilotd/issue-fix-login"]);
    world.git(&world.path("src/app"), &["commit", "--message", "Fix the login"]);

    assert_eq!(world.await_end(KEY)["detail"], "its branch was merged");
    assert_eq!(world.git(&world.path("src/app"), &["branch", "--list", "copilotd/*"]), "");
    assert_eq!(world.forge.requests().len(), 0);
}

#[test]
fn a_broken_task_is_named_and_ends_nothing_but_a_deleted_one_ends_and_keeps_its_branch() {
    let world = world_with_task(TASK, TEXT);
    let mut run = world.next_run();
    run.commit("fix.txt", "not merged");
    world.write(TASK, "---\nlabels: [copilotd\n---\n");
    world.write("tasks/astray.md", TEXT);
    world.await_trouble("app/fix-login.md: line");
    world.await_trouble("astray.md is not read");
    assert_eq!(world.info(KEY)["status"], "Running");

    fs::remove_file(world.path(TASK)).unwrap();
    run.await_death();
    world.await_end(KEY);
    assert_eq!(world.git(&world.path("src/app"), &["show", "copilotd/issue-fix-login:fix.txt"]), "not merged");
}

#[test]
fn any_file_name_makes_a_safe_branch_and_folder() {
    let world = world_with_task("tasks/app/(Café au lait..MD", TEXT);
    let mut run = world.next_run();
    assert_eq!(run.key(), "app#(Café au lait.");
    world.write("tasks/app/--force.md", TEXT);
    world.await_trouble("--force.md: rename it");
    assert!(run.git(&["branch", "--show-current"]).starts_with("copilotd/issue-caf-au-lait-"));
    assert_eq!(run.given.cwd.parent().unwrap(), world.path("src/app_sessions"));
    run.ask("Found?");
    until("the comment", || {
        fs::read_to_string(world.path("tasks/app/(Café au lait..MD")).ok().filter(|text| text.contains("Found?"))
    });
}

#[test]
fn a_task_past_a_limit_is_refused_by_name_and_thousands_of_others_go_on() {
    let mut world = World::new();
    let folder = world.path("tasks");
    world.configure(|config| {
        config["sources"]["tasks"] = json!({ "plugin": "local", "folder": folder });
        config["rules"]["Default"] =
            json!({ "source": "tasks", "agent": "puppet", "repos": ["app"], "labels": ["go"] });
    });
    world.git(&world.path(""), &["clone", &world.forge.clone_url(crate::support::REPO), "src/app"]);
    (0..3500).for_each(|number| world.write(&format!("tasks/app/{number}.md"), &"Some words. ".repeat(850)));
    world.write("tasks/app/huge.md", &"A line.\n\n".repeat(800_000));
    world.write("tasks/app/nested.md", &format!("---\nlabels:\n{}go\n---\n", "- ".repeat(20_000)));
    world.write("tasks/app/wanted.md", "---\nlabels: go\n---\n# Fix the login\n");
    world.start();
    assert_eq!(world.next_run().key(), "app#wanted");
    ["huge.md is larger than 2 MiB", "nested.md: the front matter may have 32 levels"]
        .iter()
        .for_each(|it| world.await_trouble(it));
}

#[test]
fn the_github_plugin_is_compiled_only_once_a_rule_names_it_and_stays_for_its_sessions() {
    let mut world = World::new();
    world.env.insert("COPILOTD_CACHE".into(), world.path("cache").display().to_string());
    let receipt =
        |world: &World, plugin| world.path(&format!("cache/compiled-{}", copilotd_core::text::checksum(plugin)));
    let is_compiled = |world: &World, plugin| receipt(world, plugin).exists();
    world.write("tasks/app/.keep", "");
    world.configure(|config| {
        config["sources"] = json!({ "tasks": { "plugin": "local", "folder": "~/tasks" } });
        config["rules"] = json!({ "Tasks": { "agent": "puppet", "source": "tasks", "repos": ["app"] } });
    });
    world.start();
    assert_eq!([is_compiled(&world, "local"), is_compiled(&world, "github")], [true, false]);

    let issue = world.open_issue();
    let rule = json!({ "agent": "puppet", "repos": [crate::support::REPO], "labels": ["copilotd"] });
    world.configure(|config| config["rules"]["Issues"] = rule);
    world.next_run().ask("Which one?");
    world.await_status(issue, "WaitingForFeedback");
    assert!(is_compiled(&world, "github"));

    world.stop(&[]);
    world.configure(|config| drop(config["rules"].as_object_mut().unwrap().remove("Issues")));
    fs::remove_file(receipt(&world, "github")).unwrap();
    world.start();
    world.await_trouble("its rule `Issues` is gone");
    assert!(is_compiled(&world, "github"));
}

#[test]
#[cfg(unix)]
fn an_unconfined_agent_gets_no_token_for_github_though_no_rule_names_it() {
    let mut world = world_with_task("tasks/app/.keep", "");
    world.stop(&[]);
    world.env.insert("GITHUB_TOKEN".into(), "a-made-up-token".into());
    world.configure(|config| config["sandbox"]["enabled"] = false.into());
    world.write(TASK, TEXT);
    world.start();
    let variables = world.next_run().run("env", &[], "").ok();
    assert!(variables.contains("PATH=") && !variables.contains("_TOKEN="), "{variables}");
}
