//! `init --chat`, `doctor`, the plugins' contract, and mistakes in the config.

use std::fs;

use copilotd_testkit::chat::Platform;
use serde_json::json;

use super::Scene;
use crate::support::{World, assert_has};

fn init_saves_a_bot_only_if_it_works_and_doctor_names_what_is_wrong(platform: Platform) {
    let mut scene = Scene::new(platform);
    let tokens = scene.server.add_bot("new");
    let mut address = scene.server.settings();
    address["bots"] = json!({ "new": { "token": "unset" } });
    scene.world.write(".copilotd/config.json", &json!({ "platforms": { scene.platform: address } }).to_string());
    scene.world.env.extend([
        ("APP".into(), tokens["appToken"].as_str().unwrap_or_default().into()),
        ("BOT".into(), "wrong-token".into()),
    ]);
    let init =
        format!("init --yes --chat {} --bot new --token-env BOT --app-token-env APP --chat-user", scene.platform);
    let before = fs::read(scene.world.home().join("config.json")).unwrap();
    scene.world.typed(&format!("{init} maintainer")).fails_with(&["nothing was saved"]);
    scene.world.env.insert("BOT".into(), tokens["token"].as_str().unwrap().into());
    assert_has(&scene.world.typed(&format!("{init} maintaner")).stdout, "no such user");
    assert_eq!(fs::read(scene.world.home().join("config.json")).unwrap(), before);
    scene.world.typed(&format!("{init} maintainer")).ok();

    scene.start();
    scene.direct = scene.server.direct("maintainer", "new");
    scene.tell("!help");
    crate::support::until("an answer", || scene.server.posts(&scene.direct).get(1).cloned());
    assert_has(&scene.world.typed("doctor").ok(), "acts as new");
    let channels = json!([{ "id": "mistyped", "platform": scene.platform }, { "id": scene.channel, "platform": scene.platform, "workingDirectory": "~/nowhere" }]);
    scene.world.cli(&["config", "--set", &format!("channels={channels}")]).ok();
    scene.world.typed("doctor").fails_with(&["2 of the checks failed"]);
}
on_both!(init_saves_a_bot_only_if_it_works_and_doctor_names_what_is_wrong);

fn its_plugin_keeps_the_contract(platform: Platform) {
    let scene = Scene::new(platform);
    let mut settings = scene.server.settings();
    settings.as_object_mut().unwrap().extend(scene.server.add_bot("tested").as_object().unwrap().clone());
    let tested = scene.world.cli(&[
        "plugin",
        "test",
        scene.platform,
        "--settings",
        &settings.to_string(),
        "--write-on",
        &scene.channel,
    ]);
    assert_has(&tested.ok(), "7 passed, 0 failed, 0 not run");
}
on_both!(its_plugin_keeps_the_contract);

#[test]
fn a_mistake_in_a_section_names_its_line() {
    let world = World::new();
    let platform = r#""platforms": { "slack": { "bots": { "one": { "token": "a-secret" } } } },"#;
    for (section, said) in [
        (r#""channels": [{ "platform": "slack" }]"#, "`id` is missing"),
        (r#""channels": [{ "id": "C1", "platform": "slack", "bot": "on" }]"#, "did you mean `one`"),
        (r#""channels": [{ "id": "C1", "platform": "slack" }, { "id": "C1", "platform": "Slack" }]"#, "given twice"),
        (r#""channels": { "id": "C1" }"#, "a list of objects"),
        (r#""defaults": { "trigger_mode": "never" }"#, "mention, all"),
        (r#""permissions": { "denny": [] }"#, "did you mean `deny`"),
        (r#""rules": { "A": { "notify": { "channel": "C1", "user": [] } } }"#, "did you mean `users`"),
    ] {
        world.write(".copilotd/config.json", &format!("{{ {platform}\n{section} }}"));
        world.typed("config").fails_with(&["line 2", said]);
    }
    world.write(
        ".copilotd/config.json",
        &format!(r#"{{ {platform} "providers": {{ "own": {{ "baseUrl": "x", "apiKey": "a-secret" }} }} }}"#),
    );
    let shown = world.typed("config --json");
    assert_has(&shown.stderr, "nobody may talk to the bot `one`");
    assert!(!shown.ok().contains("a-secret"));
    let bot = json!({ "token": "made-up", "access": { "mode": "allowlist", "users": ["me"] } });
    let open = json!({ "url": "https://chat.example.com", "access": { "mode": "open" }, "bots": { "one": bot } });
    world.write(".copilotd/config.json", &json!({ "platforms": { "mattermost": open } }).to_string());
    assert_has(&world.typed("config").stderr, "everyone may talk to the bot `one`");
}
