//! `rules` and `config --set`.

use std::{fs, thread};

use serde_json::{Value, json};

use crate::support::{REPO, World, assert_has};

fn stored(world: &World) -> String {
    fs::read_to_string(world.home().join("config.json")).unwrap()
}

#[track_caller]
fn assert_fields(actual: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[key], value, "{key}");
    }
}

fn names(listed: Value) -> Vec<String> {
    listed.as_array().unwrap().iter().map(|rule| rule["name"].as_str().unwrap().into()).collect()
}

#[test]
fn every_flag_of_add_sets_its_key() {
    let world = World::new();
    let shared = "--repo a/b c/d --label x --label y --assignee operator --yolo --allow-all-tools false --allow-all-urls=true \
        --model m --prompt extra --custom-prompt own --custom-prompt-mode override --trust-level issue-author --source GitHub \
        --agent puppet --add-trusted-bot robot --launch-mode headless --enable-reactions no";
    world
        .typed(&format!("rules add Issues {shared} --milestone v2 --type Bug --start-branch next --add-author one two"))
        .ok();
    let for_pulls =
        "--base main --head topic --head-repo e/f --draft --review-decision approved --branch-strategy child";
    world
        .typed(&format!(
            "rule new Pulls --kind pull-request {shared} {for_pulls} --add-author one --write-only-authors"
        ))
        .ok();
    let config = world.effective_config();
    let (issues, pulls) = (&config["rules"]["Issues"], &config["pullRequestRules"]["Pulls"]);
    for rule in [issues, pulls] {
        assert_fields(
            rule,
            json!({
                "repos": ["a/b", "c/d"], "labels": ["x", "y"], "yolo": true, "allowAllTools": false, "allowAllUrls": true,
                "model": "m", "extraPrompt": "extra", "customPrompt": "own", "customPromptMode": "override",
                "trustLevel": "issueAuthor", "source": "github", "agent": "puppet", "trustedBots": ["robot"],
                "launchMode": "headless", "enableReactions": false,
            }),
        );
    }
    assert_fields(
        issues,
        json!({
            "user": "operator", "milestone": "v2", "type": "Bug", "startBranch": "next", "authorMode": "allowed", "authors": ["one", "two"],
        }),
    );
    assert_fields(
        pulls,
        json!({
            "assignee": "operator", "baseBranch": "main", "headBranch": "topic", "headRepo": "e/f", "draft": true,
            "reviewDecision": "APPROVED", "branchStrategy": "childBranch", "authorMode": "writeAccess", "authors": [],
        }),
    );
}

#[test]
fn rules_are_updated_listed_and_deleted_and_comments_stay() {
    let world = World::new();
    world.write(".copilotd/config.json", &stored(&world).replacen('{', "{ // Mine.", 1));
    world.typed("rules create Trusted --add-author One Two --repo a/b --assignee operator --model m").ok();
    let after = |change: &str| {
        world.typed(&format!("rules edit trusted {change}")).ok();
        world.effective_config()["rules"]["Trusted"].clone()
    };
    assert_fields(
        &after("--add-repo c/d --delete-repo A/B --add-label x y --model="),
        json!({ "repos": ["c/d"], "model": null }),
    );
    assert_fields(&after("--delete-label x --add-label z Y"), json!({ "labels": ["y", "z"] }));
    assert_fields(&after("--add-author Three --delete-author one"), json!({ "authors": ["Two", "Three"] }));
    assert_fields(&after("--delete-author Two Three"), json!({ "authors": [], "authorMode": "allowed" }));
    assert_fields(&after("--add-author One --add-trusted-bot a b"), json!({ "authors": ["One"] }));
    assert_fields(
        &after("--any-author --delete-trusted-bot a"),
        json!({ "authors": [], "authorMode": "any", "trustedBots": ["b"] }),
    );

    assert_eq!(names(world.typed("rules --json").json()), ["Default", "Trusted"]);
    assert_eq!(names(world.typed("rule list --json --repo ACME/app").json()), ["Default"]);
    assert_eq!(names(world.typed("rules list --json --assignee").json()), ["Trusted"]);
    assert_eq!(names(world.typed("rules list --json --assignee other").json()), [""; 0]);
    assert_has(&world.typed("rules list").ok(), "Trusted, for issues\n  user         operator\n  repos        c/d\n");

    world.typed("rules delete TRUSTED").ok();
    assert_eq!(names(world.typed("rules --json").json()), ["Default"]);
    assert_has(&stored(&world), "// Mine.");
}

#[test]
fn a_mistake_changes_nothing() {
    let world = World::new();
    let before = stored(&world);
    for (line, code, message) in [
        ("rules add New --base main --repo a/b", 2, "--kind pr"),
        ("rules add New --draft", 2, "--kind pr"),
        ("rules update Default --branch-strategy read-only", 1, "is for pull requests"),
        ("rules add New --kind pr --milestone v2", 2, "is for issues"),
        ("rules add New --assignee=", 2, "--assignee is empty"),
        ("rules add New --label=", 2, "is empty"),
        ("rules add New --trust-level colaborators", 1, "did you mean `collaborators`?"),
        ("rules add New --agent nobody", 1, "not a known agent"),
        ("rules add New --yolo maybe", 1, "true or false"),
        ("rules add New --repo https://github.com/acme/app", 1, "owner/name"),
        ("rules add _New", 1, "cannot be a name"),
        ("rules add default --kind pr", 1, "already a rule `Default`"),
        ("rules update Other --yolo", 1, "no rule `Other`"),
        ("rules update Default --delete-label other", 1, "not among"),
        ("rules delete default", 1, "cannot be deleted"),
        ("config --set max_instnces=2", 1, "did you mean `maxInstances`?"),
        ("config --set rules.Other.yolo=true", 1, "rules add"),
    ] {
        let output = world.typed(line);
        assert_eq!(output.code, Some(code), "{line}");
        assert_has(&output.stderr, message);
        assert_eq!(stored(&world), before, "{line}");
    }
}

#[test]
fn every_setting_can_be_set() {
    let world = World::new();
    for (assignment, pointer, value) in [
        ("repo_home=clones", "/repoHome", json!(world.path("clones"))),
        ("default_model=one", "/defaultModel", json!("one")),
        ("model=", "/defaultModel", json!(null)),
        ("custom_prompt=a=b", "/prompt", json!("a=b")),
        ("session_name_format=", "/sessionNameFormat", json!("")),
        ("current_user=operator", "/currentUser", json!("operator")),
        ("enable_control_session=off", "/enableControlSession", json!(false)),
        ("MAX_INSTANCES=7", "/maxInstances", json!(7)),
        ("shutdown_delay_seconds=0", "/sessionShutdownDelaySeconds", json!(0)),
        ("max_redispatches=4", "/maxRedispatches", json!(4)),
        ("enable_reactions=0", "/enableReactions", json!(false)),
        ("launch_mode=Headless", "/launchMode", json!("headless")),
        ("retry_backoff_seconds=9", "/retryBackoffSeconds", json!(9)),
        ("prune_after_days=30", "/pruneAfterDays", json!(30)),
        ("rules.default.labels=a,b", "/rules/Default/labels", json!(["a", "b"])),
        ("sources.tasks.plugin=Local", "/sources/tasks/plugin", json!("local")),
        ("sources.tasks.folder=todo", "/sources/tasks/folder", json!("todo")),
        (r#"agents.own.command=["own","--go"]"#, "/agents/own/command", json!(["own", "--go"])),
        ("sources.tasks.requests_per_minute=60", "/sources/tasks/requestsPerMinute", json!(60)),
        ("webhooks.listen=127.0.0.1:8787", "/webhooks/listen", json!("127.0.0.1:8787")),
        (
            "sources.tasks=",
            "/sources",
            json!({ "github": { "plugin": "github", "requestsPerMinute": 150, "url": "github.localhost" } }),
        ),
    ] {
        world.cli(&["config", "--set", assignment]).ok();
        assert_eq!(world.effective_config().pointer(pointer), Some(&value), "{assignment}");
    }
}

#[test]
fn twenty_rules_added_at_once_all_exist() {
    let world = &World::new();
    thread::scope(|scope| {
        for number in 0..20 {
            scope.spawn(move || world.typed(&format!("rules add Rule{number} --repo a/b")).ok());
        }
    });
    assert_eq!(names(world.typed("rules --json").json()).len(), 21);
}

#[test]
fn a_broken_file_stays_untouched_and_the_last_good_config_in_force() {
    let mut world = World::new();
    world.start();
    let broken = stored(&world).replace("labels", "lables");
    world.write(".copilotd/config.json", &broken);
    world.await_trouble("did you mean `labels`?");
    for line in ["config --set max_instances=1", "rules add New", "rules delete Other", "init --yes"] {
        world.typed(line).fails_with(&["config.json, line ", "lables"]);
    }
    assert_eq!(stored(&world), broken);
    world.forge.open_issue(REPO, Default::default());
    world.open_issue();
    let run = world.next_run();
    assert_eq!(run.key(), "acme/app#2");
    world.assert_nothing_starts();
}

#[test]
fn a_deleted_rule_lends_its_sessions_to_no_other() {
    let mut world = World::new();
    world.configure(|config| {
        config["maxInstances"] = json!(1);
        let strict = config["rules"]["Default"].clone();
        config["rules"] = json!({ "Strict": strict, "Lax": strict });
        config["rules"]["Lax"]["yolo"] = json!(true);
    });
    world.first_run().ask("Which one?");
    world.open_issue();
    let mut running = world.next_run();
    world.open_issue();
    world.await_status(3, "Pending");

    world.typed("rules delete Strict").ok();
    world.await_trouble("its rule `Strict` is gone");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    running.ask("And this one?");
    drop(running);
    world.assert_nothing_starts();
    assert_eq!(world.typed("session list").ok().matches("its rule `Strict` was deleted").count(), 3);
}

#[test]
fn a_prompt_file_takes_the_place_of_the_setting_without_a_restart() {
    let mut world = World::new();
    world.configure(|config| config["prompt"] = json!("From the config."));
    let first = world.first_run();
    assert!(first.prompt().ends_with("From the config.\n"));
    world.write(".copilotd/prompt.md", "\u{feff}From the file,\r\nfor $(repo).\r\n");
    crate::support::until("the reload", || world.log().contains("config was reloaded").then_some(()));
    world.open_issue();
    assert!(world.next_run().prompt().ends_with("they win.\n\nFrom the file,\nfor app.\n"));
    assert_has(&world.typed("config --set prompt=Other").stderr, "prompt.md is used in its place");
}

#[test]
fn a_change_that_would_end_sessions_is_asked_about_first() {
    let mut world = World::new();
    let _run = world.first_run();
    let before = stored(&world);
    let mut terminal = crate::support::Terminal::open(&world, &["rules", "update", "Default", "--add-label", "redy"]);
    terminal.answer("all the same?", "\r");
    assert_eq!((terminal.finish(), stored(&world)), (1, before));
    assert_has(&terminal.screen().contents(), "acme/app#1");
}

#[test]
fn an_edit_that_changes_nothing_says_so() {
    let world = World::new();
    for (line, done) in [("rules update Default --milestone v2", "Updated"), ("config --set maxInstances=7", "Saved")] {
        assert_has(&world.typed(line).ok(), done);
        let (before, again) = (stored(&world), world.typed(line).ok());
        assert!(again.contains("nothing was changed") && !again.contains(done), "{again}");
        assert_eq!(stored(&world), before);
    }
}
