//! Reading, editing and publishing the config. `wording.rs` tests the messages for wrong values.

use std::{fs, thread};

use copilotd_config::{Config, ConfigFiles, Home, load, published_schema, set};
use copilotd_core::{AgentPermissions, AuthorFilter};
use serde_json::json;

const CLEAN: &str = r#"{
  "maxInstances": 2,
  "sources": { "tasks": { "plugin": "local", "folder": "tasks" } },
  "rules": {
    "Zeta": { "repos": ["acme/app"], "allowAllTools": false, "authorMode": "writeAccess", "trustLevel": "issueAuthor" },
    "Alpha": { "source": "tasks", "repos": ["app"], "labels": ["café"] }
  }
}"#;

fn read(text: &str) -> Result<(Config, Vec<String>), String> {
    ConfigFiles { config: Some(text.into()), ..ConfigFiles::default() }
        .parse(&Home::at("/home".into()))
        .map(|loaded| (loaded.config, loaded.warnings))
        .map_err(|error| error.0)
}

#[test]
fn rules_keep_their_order_and_get_their_defaults() {
    let policy = read(CLEAN).unwrap().0.policy();
    let [zeta, alpha] = &policy.rules[..] else { panic!("expected two rules") };
    assert_eq!((zeta.permissions, &zeta.authors), (AgentPermissions::default(), &AuthorFilter::WriteAccess));
    assert_eq!(alpha.permissions, AgentPermissions { all_tools: true, all_urls: false, yolo: false });
    assert_eq!([&zeta.source, &alpha.agent.name, &alpha.trust_level], ["github", "copilot", "collaborators"]);
    assert_eq!((policy.max_instances, policy.max_redispatches), (2, 10));
    let seconds = [policy.retry_backoff, policy.shutdown_delay, policy.prune_after].map(|time| time.as_secs());
    assert_eq!(seconds, [120, 15, 7 * 86_400]);
}

#[test]
fn a_budget_may_have_billions_of_tokens() {
    let (config, _) = read(r#"{ "budget": { "perDay": { "tokens": 5000000000 } } }"#).unwrap();
    assert_eq!(config.budget.per_day.tokens, Some(5_000_000_000));
}

#[test]
fn the_way_it_was_typed_or_saved_makes_no_difference() {
    for variant in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace("2,", "2, // two\n /* more */ \"_note\": 1, \"$schema\": \"x\", \"defaultModel\": null,"),
        CLEAN.replace("\"] }", "\",], }"),
        CLEAN.replace("allowAllTools", "allow_all_tools").replace("maxInstances", "max_instances"),
        CLEAN.replace("writeAccess", "write-access").replace("issueAuthor", "ISSUE_AUTHOR"),
        CLEAN.replace("\"app\"", "\" app \"").replace("folder", "Folder").replace('é', "\\u00e9"),
    ] {
        assert_eq!(read(&variant), read(CLEAN), "{variant}");
    }
}

#[test]
fn a_mistake_names_its_line_and_its_fix() {
    for (from, to, message) in [
        ("labels", "lables", "line 6: `lables` is not a known key; did you mean `labels`?"),
        ("writeAccess", "writAccess", "line 5: `writAccess` is not a known authorMode; did you mean `writeAccess`?"),
        (
            "\"source\": \"tasks\"",
            "\"source\": \"jira\"",
            "line 6: `jira` is not a known source; the choices are github, tasks",
        ),
        ("false", "\"false\"", "line 5: `allowAllTools` must be true or false"),
        ("[\"app\"]", "\"app\"", "line 6: `repos` must be a list"),
        ("2,", "0,", "line 2: `maxInstances` must be a whole number, 1 or more"),
        ("2,", "2, \"max_instances\": 3,", "line 2: `max_instances` is given twice"),
        ("2,", "2, \"schemaVersion\": 2,", "line 2: schema version 2 needs a newer copilotd"),
        ("2,", "2", "line 2, column"),
        (CLEAN, " \n", "the file is empty"),
    ] {
        let error = read(&CLEAN.replace(from, to)).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn an_unknown_key_outside_a_rule_is_only_a_warning() {
    let (_, warnings) = read(r#"{ "maxInstnces": 1 }"#).unwrap();
    assert!(matches!(&warnings[..], [only] if only.ends_with("did you mean `maxInstances`?")), "{warnings:?}");
}

#[test]
fn listing_authors_restricts_a_rule_even_without_the_mode() {
    let policy = read(r#"{ "rules": { "A": { "authors": ["maintainer"] } } }"#).unwrap().0.policy();
    assert_eq!(policy.rules[0].authors, AuthorFilter::Listed(vec!["maintainer".into()]));
}

#[test]
fn a_rules_prompt_and_model_add_to_or_replace_the_global_ones() {
    let text = r#"{ "prompt": "global", "defaultModel": "usual", "rules": {
        "A": { "customPrompt": "own", "extraPrompt": "extra" },
        "B": { "customPrompt": "own", "customPromptMode": "Override", "model": "special" } } }"#;
    let rules = read(text).unwrap().0.policy().rules;
    assert_eq!(
        (rules[0].instructions.join(" "), rules[0].agent.model.as_deref()),
        ("global own extra".into(), Some("usual"))
    );
    assert_eq!((rules[1].instructions.join(" "), rules[1].agent.model.as_deref()), ("own".into(), Some("special")));
}

#[test]
fn setting_a_value_changes_nothing_else_in_the_file() {
    let scratch = tempfile::tempdir().unwrap();
    let home = Home::at(scratch.path().into());
    let before = "\u{feff}{\r\n\t// how many\r\n\t\"max_instances\": 2,\r\n\t\"prompt\": \"x\",\r\n}\r\n";
    fs::write(home.config(), before).unwrap();
    for (key, value) in [("max_instances", "0"), ("max_instances", "many"), ("rules", "x")] {
        assert!(set(&home, key, value).is_err(), "{key}={value}");
    }
    assert_eq!(set(&home, "maxInstances", " 5 "), Ok("maxInstances".into()));
    assert_eq!(fs::read_to_string(home.config()).unwrap(), before.replace('2', "5"));

    let awkward = "Say \"no\" to C:\\paths,\n\tand to \u{1}.";
    set(&home, "custom_prompt", awkward).unwrap();
    set(&home, "max_instances", "").unwrap();
    let config = load(&home).unwrap().config;
    assert_eq!((config.prompt.as_deref(), config.max_instances), (Some(awkward), 3));
}

#[test]
fn edits_made_at_once_all_last() {
    let scratch = tempfile::tempdir().unwrap();
    let home = &Home::at(scratch.path().join("new"));
    let keys = ["max_instances", "max_redispatches", "retry_backoff_seconds", "prune_after_days"];
    thread::scope(|scope| keys.into_iter().for_each(|key| drop(scope.spawn(move || set(home, key, "42").unwrap()))));
    let it = load(home).unwrap().config;
    assert_eq!([it.max_instances, it.max_redispatches, it.retry_backoff_seconds, it.prune_after_days], [42; 4]);
}

#[test]
fn with_nothing_set_every_default_is_the_manuals() {
    let config =
        serde_json::to_value(read(r#"{ "rules": { "A": {} }, "pull_request_rules": { "B": {} } }"#).unwrap().0)
            .unwrap();
    let shared = json!({
        "repos": [], "labels": [], "authorMode": "any", "authors": [], "yolo": false, "allowAllTools": true,
        "allowAllUrls": false, "model": null, "extraPrompt": null, "customPrompt": null, "customPromptMode": "append",
        "trustLevel": "collaborators",
    });
    let global = json!({
        "defaultModel": null, "prompt": null, "sessionNameFormat": "(copilotd) $(org)/$(repo)#$(issue_id)", "maxInstances": 3,
        "sessionShutdownDelaySeconds": 15, "maxRedispatches": 10, "enableControlSession": true,
    });
    let for_issues = json!({ "user": null, "milestone": null, "type": null });
    let for_pulls = json!({
        "assignee": null, "baseBranch": null, "headBranch": null, "headRepo": null, "draft": null, "reviewDecision": null,
        "branchStrategy": "sourceBranch",
    });
    let (a, b) = (&config["rules"]["A"], &config["pullRequestRules"]["B"]);
    for (actual, expected) in [(&config, &global), (a, &shared), (b, &shared), (a, &for_issues), (b, &for_pulls)] {
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(actual.get(key), Some(value), "{key}");
        }
    }
}

#[test]
fn the_published_schema_takes_what_the_reader_takes_and_refuses_its_mistakes() {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:config", published_schema()).unwrap();
    let schema = compiler.compile("urn:config", &mut schemas).unwrap();
    let is_valid = |text: &str| schemas.validate(&serde_json::from_str(text).unwrap(), schema).is_ok();
    let predecessors = include_str!("../../../../tests/fixtures/predecessor/config.json");
    let respelled = CLEAN.replace("allowAllTools", "allow_all_tools").replace("writeAccess", "write-access");
    assert_eq!([CLEAN, predecessors, &respelled].map(is_valid), [true; 3]);
    for (from, to) in [("labels", "lables"), ("writeAccess", "writAccess"), ("2,", "0,"), ("false", "\"no\"")] {
        assert!(!is_valid(&CLEAN.replace(from, to)), "{to}");
    }
}

#[test]
fn any_text_that_is_set_reads_back_and_leaves_the_rest_of_the_file_alone() {
    const PIECES: [&str; 14] = ["a", "é", "日", " ", "\"", "\\", "\n", "\t", "\u{1b}", "//", "/*", "*/", "}", ","];
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path().into());
    fs::write(home.config(), format!("// Mine.\n{CLEAN}")).unwrap();
    let (mut rng, before) = (fastrand::Rng::with_seed(1), json!(load(&home).unwrap().config));
    for _ in 0..25 {
        let middle: String = (0..rng.usize(..10)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
        let text = format!("<{middle}>");
        set(&home, "rules.Zeta.extraPrompt", &text).unwrap();
        let mut wanted = before.clone();
        wanted["rules"]["Zeta"]["extraPrompt"] = text.into();
        assert_eq!(json!(load(&home).unwrap().config), wanted);
        assert_eq!(json!(read(&wanted.to_string()).unwrap().0)["rules"], wanted["rules"]);
    }
    assert!(fs::read_to_string(home.config()).unwrap().starts_with("// Mine.\n"));
}
