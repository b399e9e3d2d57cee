//! `ask_agent`.

use copilotd_testkit::chat::Platform;
use copilotd_testkit::model::Step;
use serde_json::json;

use super::Scene;
use super::scene::BOTS;
use crate::support::assert_has;

fn scene(platform: Platform) -> Scene {
    let mut scene = Scene::with_copilot(platform);
    let allow: serde_json::Value =
        BOTS.into_iter().map(|bot| (bot, json!({ "canCall": ["*"], "canBeCalledBy": ["*"] }))).collect();
    scene.world.configure(|config| {
        config["interAgent"] = json!({ "enabled": true, "maxDepth": 1, "allow": allow });
        config["channels"][0]["bot"] = json!("helper");
        config["permissions"] = json!({ "allow": ["shell(pwd)"], "deny": ["shell(touch denied)"] });
    });
    scene.world.write(".copilotd/workspaces/helper/agents/poet.agent.md", "Always rhyme.");
    scene.start();
    scene.tell("Ask around.");
    scene
}

fn another_bot_answers_and_a_cycle_is_refused(platform: Platform) {
    let mut scene = scene(platform);
    assert_has(
        &scene.call("ask_agent", json!({ "target": "helper", "message": "How warm is it?", "agent": "poet" })),
        "How warm is it?",
    );
    let history = scene.history();
    ["Always rhyme.", "You are helper", &format!("Work: {}", scene.world.path("project").display())]
        .iter()
        .for_each(|part| assert_has(&history, part));
    assert!(!history.contains("Ask around."));
    assert_has(&scene.shell("pwd"), "workspaces/helper");
    assert_has(
        &scene.call("ask_agent", json!({ "target": "copilot", "message": "You?" })),
        "a cycle: copilot → helper → copilot",
    );
    assert_has(&scene.call("ask_agent", json!({ "target": "third", "message": "You?" })), "maxDepth");
    scene.answer(Step::say("Twenty degrees."));
    assert_eq!(scene.heard(), "Twenty degrees.");
    let audit = "SELECT caller_bot || ' ' || target_bot || ' ' || depth || ' ' || success FROM agent_calls";
    assert_eq!(scene.world.sql(audit), ["helper copilot 2 0", "helper third 2 0", "copilot helper 1 1"]);
    assert_eq!(scene.world.sql("SELECT DISTINCT chain_id FROM agent_calls").len(), 1);
}
on_both!(
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    another_bot_answers_and_a_cycle_is_refused
);

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_caller_grants_no_more_than_it_has() {
    let mut scene = scene(Platform::Mattermost);
    let made = scene.world.home().join("workspaces/helper/made");
    let ask = |scene: &mut Scene, mut terms: serde_json::Value, line: &str| {
        (terms["target"], terms["message"]) = (json!("helper"), json!("Do it."));
        scene.call("ask_agent", terms);
        scene.shell(line);
        scene.answer(Step::say("Tried."));
        scene.heard()
    };
    assert_has(&ask(&mut scene, json!({ "autopilot": true, "grantTools": ["bash"] }), "touch made"), "not permitted");
    scene.command("!yolo on", "Yolo is on");
    assert_has(&ask(&mut scene, json!({}), "touch made"), "touch made");
    assert_has(&ask(&mut scene, json!({ "autopilot": true }), "touch denied"), "shell(touch denied)");
    assert_has(&ask(&mut scene, json!({ "autopilot": true, "denyTools": ["bash"] }), "touch made"), "denied this tool");
    assert!(!made.exists());
    assert_eq!(ask(&mut scene, json!({ "grantTools": ["bash"] }), "touch made"), "Tried.");
    assert!(made.exists());

    scene.configure(|config| config["interAgent"]["allow"]["third"]["canBeCalledBy"] = json!(["helper"]));
    assert_has(
        &scene.call("ask_agent", json!({ "target": "third", "message": "You?" })),
        "does not let copilot ask third",
    );
    scene.configure(|config| config["interAgent"]["maxTimeout"] = json!(1));
    scene.answer(Step::Call("ask_agent", json!({ "target": "helper", "message": "Slowly.", "timeout": 600 })));
    let timed_out = "SELECT error FROM agent_calls WHERE error LIKE '%no answer within 1 s%'";
    crate::support::until("the timeout", || scene.world.sql(timed_out).pop());
}
