//! Coming from copilot-bridge.

use std::fs;

use copilotd_testkit::chat::Platform;
use serde_json::json;

use super::Scene;
use crate::support::{World, assert_has, sql};

/// The columns that are read, as that tool names them.
const TABLES: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE channel_sessions (channel_id TEXT PRIMARY KEY, session_id TEXT);
    CREATE TABLE channel_prefs (channel_id TEXT, model TEXT, provider TEXT, verbose INTEGER, permission_mode TEXT, session_mode TEXT);
    CREATE TABLE permission_rules (id INTEGER PRIMARY KEY, scope TEXT, tool TEXT, command_pattern TEXT, action TEXT);
    CREATE TABLE dynamic_channels (channel_id TEXT, platform TEXT, name TEXT, bot TEXT, working_directory TEXT);
    CREATE TABLE scheduled_tasks (id TEXT, channel_id TEXT, bot_name TEXT, prompt TEXT, cron_expr TEXT, run_at TEXT, timezone TEXT);";

/// Gives it a config with one bot, and returns that text.
fn bridge_config(scene: &Scene, file: &str) -> String {
    let mut platform = scene.server.settings();
    let ours: serde_json::Value =
        serde_json::from_slice(&fs::read(scene.world.home().join("config.json")).unwrap()).unwrap();
    platform["botToken"] = ours["platforms"]["mattermost"]["bots"]["copilot"]["token"].clone();
    platform["access"] = json!({ "mode": "open" });
    let text = json!({ "_comment": "Kept.", "logLevel": "info", "platforms": { "mattermost": platform }, "defaults": { "agent": null } }).to_string();
    scene.world.write(file, &text);
    text
}

#[test]
fn its_config_is_used_unchanged_and_its_state_is_imported_once() {
    let mut scene = Scene::new(Platform::Mattermost);
    let text = bridge_config(&scene, ".copilot-bridge/config.json");
    scene.world.write(".copilot-bridge/workspaces/default/AGENTS.md", "Mine.");
    let (direct, channel, database) = (&scene.direct, &scene.channel, scene.world.path(".copilot-bridge/state.db"));
    let rows = format!(
        "{TABLES}
        INSERT INTO channel_sessions VALUES ('{direct}', 'abcdef12-0000-4000-8000-000000000000');
        INSERT INTO channel_prefs VALUES ('{direct}', 'small', 'local', 1, NULL, 'plan');
        INSERT INTO permission_rules VALUES (1, '{direct}', 'shell', 'make', 'allow'), (2, 'global', 'shell', 'curl', 'deny');
        INSERT INTO scheduled_tasks VALUES ('a', '{direct}', 'default', 'Sum up the week', '0 9 * * 1', NULL, 'Asia/Tokyo'),
            ('b', '{direct}', 'default', 'Long ago', NULL, '2020-01-01T09:00:00Z', 'UTC');
        INSERT INTO dynamic_channels VALUES ('{channel}', 'mattermost', 'Work', NULL, '/srv/project');"
    );
    sql(&database, rows.leak());
    let before = fs::read(&database).unwrap();
    scene.world.open_issue();
    scene.world.start_with(&["chat", "run"]);
    scene.await_connection();
    ["conversations (1), stored rules (2)", "scheduled tasks (1)"]
        .iter()
        .for_each(|part| assert_has(&scene.world.log(), part));
    let status = scene.command("!status", "Status");
    for part in
        ["abcdef12", "`local:small`", "Mode: plan", "Verbose: on", "Yolo: off", ".copilot-bridge/workspaces/default"]
    {
        assert_has(&status, part);
    }
    assert_has(&scene.command("!rules", "allow `shell(make)`"), "deny `shell(curl)`, in every channel");
    scene.command("!tasks", "`0 9 * * 1` in Asia/Tokyo, paused: `Sum up the week`");
    scene.mention("!status");
    scene.await_post("/srv/project");
    scene.command("!rules clear", "Rules forgotten: 1");

    scene.world.stop(&[]);
    scene.world.start_with(&["chat", "run"]);
    assert!(!scene.command("!rules", "Remembered").contains("make"));
    assert_eq!(scene.world.status()["sessions"], json!([]));
    let read = |file: &str| fs::read_to_string(scene.world.path(".copilot-bridge").join(file)).unwrap();
    assert!(
        read("config.json") == text
            && read("workspaces/default/AGENTS.md") == "Mine."
            && fs::read(&database).unwrap() == before
    );
}

#[test]
fn its_config_is_found_in_the_order_of_its_manual() {
    let mut scene = Scene::new(Platform::Mattermost);
    scene.world.write("config.json", "{}");
    for file in [".copilotd/config.json", "config.json", ".copilot-bridge/config.json", "named.json"] {
        if !file.starts_with(".copilotd") {
            bridge_config(&scene, file);
        }
        if file == "named.json" {
            scene.world.env.insert("COPILOT_BRIDGE_CONFIG".into(), file.into());
        }
        scene.world.start_with(&["chat", "run"]);
        scene.world.stop(&[]);
        assert_eq!(
            scene.world.log().lines().rfind(|line| line.starts_with("Config: ")).unwrap(),
            format!("Config: {}", scene.world.path(file).display())
        );
    }
    fs::remove_file(scene.world.path("named.json")).unwrap();
    scene.world.typed("chat run").fails_with(&["COPILOT_BRIDGE_CONFIG", "does not exist"]);
    World::new().typed("chat run").fails_with(&["no chat platform", "init --chat"]);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn an_imported_conversation_goes_on() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    let id = "abcdef12-0000-4000-8000-000000000000";
    let mut earlier = scene.world.command("copilot");
    let earlier =
        earlier.args(["--session-id", id, "-p", "Remember the word quince."]).stdout(std::process::Stdio::null());
    let mut earlier = earlier.spawn().unwrap();
    scene.answer(copilotd_testkit::model::Step::say("Noted."));
    earlier.wait().unwrap();
    bridge_config(&scene, ".copilot-bridge/config.json");
    sql(
        &scene.world.path(".copilot-bridge/state.db"),
        format!("{TABLES} INSERT INTO channel_sessions VALUES ('{}', '{id}');", scene.direct).leak(),
    );
    scene.world.start_with(&["chat", "run"]);
    scene.tell("Which word?");
    assert_has(&scene.history(), "Remember the word quince.");
}
