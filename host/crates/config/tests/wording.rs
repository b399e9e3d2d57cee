//! A wrong value is reported in plain words: the key, its line, what is wanted and what is there. Never in serde's.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use copilotd_config::{ConfigFiles, Home, Secret, locate, published_schema, set};
use serde::Deserialize;
use serde_json::{Value, json};

#[track_caller]
fn assert_plain(message: &str) {
    let serdes =
        "invalid type|invalid value|invalid length|variant|missing field|unknown field|expected|u32|f64|struct ";
    assert!(!serdes.split('|').chain(["as a bug"]).any(|words| message.contains(words)), "{message}");
}

fn error_in(text: &str) -> Option<String> {
    let files = ConfigFiles { config: Some(text.into()), ..ConfigFiles::default() };
    files.parse(&Home::at("/home".into())).err().map(|error| error.0)
}

/// The values for `schema` that have `wrong` at one place, for every place that the schema describes.
fn with_one_wrong_value(schema: &Value, wrong: &Value) -> Vec<Value> {
    let mut values = vec![wrong.clone()];
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(key, field)| (key.as_str(), field));
    for (key, inner) in fields.chain(schema.get("additionalProperties").map(|rest| ("name", rest))) {
        values.extend(with_one_wrong_value(inner, wrong).into_iter().map(|value| json!({ key: value })));
    }
    let items = schema.get("items").into_iter().flat_map(|items| with_one_wrong_value(items, wrong));
    values.extend(items.map(|item| json!([item])));
    values
}

#[test]
fn no_wrong_value_under_any_key_shows_serdes_wording() {
    let wrong = json!([null, true, -1, 0.5, 1e30, 5_000_000_000_u64, "", "x", [], [1], {}, { "x": 1 }]);
    let (schema, mut errors) = (published_schema(), 0);
    for config in wrong.as_array().unwrap().iter().flat_map(|wrong| with_one_wrong_value(&schema, wrong)) {
        if let Some(error) = error_in(&config.to_string()) {
            assert_plain(&error);
            assert!(error.contains("config.json, line 1: "), "{config}: {error}");
            errors += 1;
        }
    }
    assert!(errors > 1000, "{errors}");
}

#[test]
fn a_message_has_the_line_the_key_what_is_wanted_and_what_is_there() {
    for (entry, message) in [
        (r#""maxInstances": "x""#, r#"`maxInstances` must be a whole number, 1 or more, but it is "x""#),
        (r#""maxRedispatches": -1"#, "`maxRedispatches` must be a whole number, 0 or more, but it is -1"),
        (r#""maxRunMinutes": [1]"#, "`maxRunMinutes` must be a number from 0 to 1000000, but it is a list"),
        (r#""prompt": 7"#, "`prompt` must be text in double quotes, but it is 7"),
        (r#""launchMode": true"#, "`launchMode` must be one of remote, headless, in double quotes, but it is true"),
        (r#""fleet": { "tags": [1] }"#, "each item of `tags` must be text in double quotes, but one is a number"),
        (r#""channels": ["a"]"#, "each item of `channels` must be an object in { }, but one is text"),
        (r#""channels": [{ "id": "a" }]"#, "`platform` is missing in `channels`; add it"),
        (r#""database": "postgres://me:secret@host""#, "`database` must be an object in { }, but it is text"),
        (
            r#""sources": { "github": { "requests per minute": "x" } }"#,
            r#"`requests per minute` must be a whole number, 30 or more, but it is "x""#,
        ),
    ] {
        let error = error_in(&format!("{{\n{entry}\n}}")).unwrap();
        assert!(error.ends_with(&format!("line 2: {message}")), "{error}");
    }
}

#[test]
fn a_wrong_secret_is_described_but_not_shown() {
    for (value, found) in [
        (json!(1234), "a number"),
        (json!(["1234"]), "a list"),
        (json!({ "evn": "1234" }), "an object of another form"),
        (json!({ "command": "1234" }), "an object of another form"),
    ] {
        let error = Secret::from_setting("token", value, Path::new("")).err().unwrap().to_string();
        assert!(error.starts_with("`token` must be a string, ") && error.ends_with(found), "{error}");
        assert!(!error.contains("1234"), "{error}");
    }
}

#[test]
fn a_wrong_edit_and_a_damaged_plugin_index_are_plain_too() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path().into());
    for (key, text, message) in [
        ("maxInstances", "many", "`maxInstances` must be a whole number, but it is `many`"),
        ("maxInstances", "0", "`maxInstances` must be a whole number, 1 or more, but it is 0"),
        ("fleet.tags", "[a]", "`tags` must be valid JSON, but it has a mistake at character 2 of line 1"),
        ("sources.github.token", r#"{"env": "A""#, "`token` must be valid JSON, but it ends too early"),
    ] {
        let error = set(&home, key, text).unwrap_err().0;
        assert!(error.starts_with(message), "{error}");
    }
    let files = ConfigFiles { plugins: Some("{\n\"version\": \"x\" }".into()), ..ConfigFiles::default() };
    assert!(files.parse(&home).unwrap_err().0.contains("cannot be read: it is damaged at line 2; restore it"));
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code)]
struct Settings {
    url: String,
    port: Option<u16>,
    teams: Option<BTreeMap<String, Vec<String>>>,
    mode: Option<Mode>,
    limit: Option<Limit>,
}

#[derive(Debug, Deserialize)]
enum Mode {
    Fast,
    Slow,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
#[expect(dead_code)]
enum Limit {
    Count(u32),
    Name(String),
}

impl copilotd_sdk::Plugin for Settings {
    const NAME: &'static str = "example";
}

#[test]
fn a_plugin_refuses_its_settings_in_plain_words() {
    for (settings, message) in [
        (json!({}), "`url` is missing; add it"),
        (json!({ "url": 1 }), "`url` must be text in double quotes, but it is 1"),
        (json!({ "port": "x" }), r#"`port` must be a whole number from 0 to 65535, but it is "x""#),
        (json!({ "port": -1 }), "`port` must be a whole number from 0 to 65535, but it is -1"),
        (json!({ "teams": [] }), "`teams` must be an object in { }, but it is a list"),
        (json!({ "teams": { "a": "secret" } }), "`teams.a` must be a list in [ ], but it is text"),
        (json!({ "teams": { "a": [true] } }), "`teams.a[0]` must be text in double quotes, but it is true"),
        (json!({ "mode": "Quick" }), "`mode` must be one of `Fast`, `Slow`, but it is `Quick`"),
        (json!({ "mode": 1 }), "`mode` must be text in double quotes, but it is 1"),
        (json!({ "limit": [] }), "`limit` has a form that the plugin does not take; see the plugin's documentation"),
        (
            json!({ "ulr": "" }),
            "`ulr` is not a known setting; besides any secrets and folders, the choices are `url`, `port`, `teams`, `mode`, `limit`",
        ),
    ] {
        assert_eq!(copilotd_sdk::testing::load::<Settings>(settings).unwrap_err(), message);
    }
}

#[test]
fn a_plugins_settings_can_be_traced_to_their_line() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path().into());
    assert!(locate(&home, &["sources", "tasks"]).ends_with("config.json"));
    fs::write(home.config(), "{\n  \"sources\": {\n    \"Tasks\": {} } }").unwrap();
    assert!(locate(&home, &["sources", "tasks"]).ends_with("config.json, line 3"));
}
