//! Tokens stay out of everything that is stored or posted, and the home folder is private.

use serde_json::json;

use crate::support::{Output, REPO, World, assert_has};

#[test]
fn a_token_that_the_agent_prints_is_in_no_file_argument_or_comment() {
    let mut world = World::new();
    let token = world.env["GH_TOKEN"].clone();
    let mut run = world.first_run();
    assert!(!Output::of(world.command("ps").args(["-eww", "-o", "args"])).ok().contains(&token));
    run.order(json!({ "do": "print", "text": format!("It is {token}.") }));
    drop(run);
    world.await_event(1, "its last output: It is ********.");
    let mut run = world.next_run();
    run.commit("fix.txt", "first");
    run.signal(&["reply", "--message", &format!("It is {token}.")]).ok();
    run.create_pull(&["--title", &token, "--body", &token]);
    assert_has(&world.posted(1)[0], "It is ********.");
    assert!(!format!("{:?}", world.forge.pull_requests(REPO)).contains(&token));
    world.stop(&[]);
    let found = Output::of(world.command("grep").args(["-r", "-l", "-a", "-D", "skip", &token]).arg(world.path("")));
    assert_eq!((found.stdout.as_str(), found.code), ("", Some(1)));
}

#[test]
fn an_agent_gets_no_sources_token_even_with_the_sandbox_off() {
    let mut world = World::new();
    world.env.insert("WORK_TOKEN".into(), "canary-0123456789".into());
    world.write("tasks/app/fix.md", "# Fix the login\n");
    world.git(&world.path(""), &["init", "src/app"]);
    world.git(&world.path("src/app"), &["commit", "--allow-empty", "--message", "Begin"]);
    let url = world.forge.url();
    world.configure(|config| {
        config["sandbox"]["enabled"] = json!(false);
        config["sources"] = json!({
            "work": { "plugin": "gitea", "url": url, "token": { "env": "WORK_TOKEN" } },
            "tasks": { "plugin": "local", "folder": "~/tasks" },
        });
    });
    let tokens = |run: &crate::support::Run| ["GH_TOKEN", "WORK_TOKEN"].map(|name| run.given.env.contains_key(name));
    let on_github = world.first_run();
    assert_eq!(tokens(&on_github), [false, false]);
    world.typed("rules add Local --source tasks --agent puppet --repo app").ok();
    assert_eq!(tokens(&world.next_run()), [false, false]);
}

#[test]
#[cfg(unix)]
fn a_home_folder_that_others_could_read_is_made_private() {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    let mut world = World::new();
    fs::set_permissions(world.home(), fs::Permissions::from_mode(0o755)).unwrap();
    let _run = world.first_run();
    for folder in [world.home(), world.home().join("runs")] {
        assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[test]
fn a_token_in_a_comment_that_waited_for_the_daemon_is_masked() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.kill_daemon();
    run.ask(&format!("Is it {}?", world.forge.token("operator")));
    world.start();
    world.await_status(1, "WaitingForFeedback");
    assert!(world.posted(1)[0].contains("Is it ********?"));
}
