use std::fs;

use copilotd_testkit::github::Permission;
use serde_json::json;

use crate::support::{REPO, Terminal, World, assert_has, system};

const DOWN: &str = "\x1b[B";

fn new_user() -> World {
    let mut world = World::new();
    world.fake_copilot("1.0.60");
    fs::remove_dir_all(world.home()).unwrap();
    if !system::is_confined() {
        world.typed("config --set sandbox.enabled=false").ok();
    }
    world
}

#[test]
fn the_wizard_goes_through_seven_steps_to_a_config_that_works() {
    let mut world = new_user();
    let sandbox = world.sandbox_settings().clone();
    world.forge.create_repo("acme/lib");
    world.forge.set_permission("acme/lib", "operator", Permission::Write);
    world.git(
        &world.path(""),
        &["clone", &world.forge.clone_url(REPO).replace(&world.forge.url(), "http://github.localhost"), "src/acme/app"],
    );
    let mut terminal = Terminal::open(&world, &["init"]);
    terminal.answer("Folder for clones", "~/src\r");
    terminal.answer("Agents at a time", "none\r");
    terminal.await_text("Type a whole number");
    for (question, keys) in [
        ("Agents at a time", "2\r"),
        ("Model", "usual\r"),
        ("Give agents to", &format!("{DOWN}{DOWN}\r")),
        ("Written by", &format!("{DOWN}{DOWN}\r")),
        ("Their logins", "maintainer, operator\r"),
        ("Required labels", "copilotd, ready\r"),
        ("yolo", "\r"),
        ("Allow all tools?", "\r"),
        ("Allow all URLs?", "y\r"),
        ("Model", "\r"),
        ("Written by", &format!("{DOWN}\r")),
        ("Required labels", "check\r"),
        ("yolo", "y\r"),
        ("Model", "special\r"),
        ("Base branch", "main\r"),
        ("The agent pushes to", &format!("{DOWN}{DOWN}\r")),
        ("Watch these", " \r"),
        ("Others to watch", "\r"),
        ("Trust them?", "y\r"),
    ] {
        terminal.answer(question, keys);
    }
    assert_eq!(terminal.finish(), 0);
    for part in ["1.0.60", "logged in as operator", "Step 7 of 7", "acme/app  is cloned in", "copilotd start"] {
        assert_has(&terminal.screen().contents(), part);
    }

    let config = world.effective_config();
    let values = |pointers: &[&str]| json!(pointers.iter().map(|pointer| config.pointer(pointer)).collect::<Vec<_>>());
    let global = values(&["/repoHome", "/maxInstances", "/defaultModel", "/currentUser"]);
    assert_eq!(global, json!([world.path("src"), 2, "usual", "operator"]));
    let of = |rule: &str, keys: &[&str]| {
        json!(keys.iter().map(|key| &config.pointer(rule).unwrap()[key]).collect::<Vec<_>>())
    };
    assert_eq!(
        of("/rules/Default", &["user", "repos", "labels", "authors", "yolo", "allowAllUrls", "model"]),
        json!(["operator", [REPO], ["copilotd", "ready"], ["maintainer", "operator"], false, true, null])
    );
    assert_eq!(
        of("/pullRequestRules/Default PR", &["labels", "authorMode", "yolo", "model", "baseBranch", "branchStrategy"]),
        json!([["check"], "writeAccess", true, "special", "main", "readOnly"])
    );

    world.typed("config --set enable_control_session=false").ok();
    world.cli(&["config", "--set", &format!("sandbox={sandbox}")]).ok();
    world.forge.label(REPO, world.open_issue(), "ready");
    world.forge.assign(REPO, 1, &["operator"]);
    world.start();
    assert!(world.next_run().given.has_terminal);
}

#[test]
fn an_interrupted_wizard_writes_nothing_and_gives_the_cursor_back() {
    let world = new_user();
    let stored = || (world.home().exists(), fs::read(world.home().join("config.json")).ok());
    let before = stored();
    let mut terminal = Terminal::open(&world, &["init", "--repo-home=src", "--max-instances=1", "--default-model="]);
    terminal.answer("Give agents to", "\x03");
    assert_eq!(terminal.finish(), 1);
    assert!(!terminal.screen().hide_cursor() && stored() == before);
}

#[test]
fn flags_answer_every_question_and_a_second_run_keeps_what_it_is_not_told() {
    let world = new_user();
    assert_has(&world.typed("init").stderr, "add --yes");
    for (flags, message) in
        [("", "--repo owner/name"), (" --repo app", "not the name"), (" --repo a/b --base main", "--dispatch both")]
    {
        assert_has(&world.typed(&format!("init --yes{flags}")).stderr, message);
    }
    assert_eq!(world.home().exists(), !system::is_confined());

    world.typed(
        "init --yes --skip-checks --user operator --repo-home src --max-instances 5 --default-model usual --dispatch both \
         --label a b --pr-label c --write-only-authors --allow-all-tools false --allow-all-urls --model special --base main \
         --branch-strategy child --repo acme/app acme/lib --trust-folders",
    ).ok();
    assert_has(&fs::read_to_string(world.path(".copilot/config.json")).unwrap(), "src/acme/lib_sessions");
    world.typed("rules update Default --milestone v2").ok();
    let mut config = world.effective_config();
    let pulls = &config["pullRequestRules"]["Default PR"];
    assert_eq!(
        (&pulls["branchStrategy"], &pulls["allowAllTools"], &config["maxInstances"]),
        (&json!("childBranch"), &json!(false), &json!(5))
    );

    world.typed("init --yes").ok();
    assert_eq!(world.effective_config(), config);
    world.typed("init --yes --dispatch issues").ok();
    config["pullRequestRules"] = json!({});
    assert_eq!(world.effective_config(), config);
}

#[test]
fn a_missing_tool_stops_it_at_the_first_step() {
    let mut world = new_user();
    fs::remove_file(world.installed("copilot")).unwrap();
    world.env.insert("PATH".into(), world.path("bin").display().to_string());
    let output = world.typed("init --yes --repo acme/app");
    assert_has(&output.stdout, "npm install -g @github/copilot");
    output.fails_with(&["--skip-checks"]);
}

#[test]
fn pull_requests_need_the_label_by_default_and_a_second_run_widens_no_rule() {
    let world = new_user();
    world.typed("init --yes --dispatch both --repo acme/app").ok();
    world.cli(&["rules", "update", "Default PR", "--delete-repo", REPO, "--add-repo", "acme/lib"]).ok();
    world.typed("rules update Default --assignee=").ok();
    let before = world.effective_config();
    assert_eq!(before["pullRequestRules"]["Default PR"]["labels"], json!(["copilotd"]));
    world.typed("init --yes").ok();
    assert_eq!(world.effective_config(), before);
}
