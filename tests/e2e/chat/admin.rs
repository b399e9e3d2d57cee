//! The admin bot's tools, and what a workspace brings.

use std::fs;

use copilotd_testkit::chat::Platform;
use copilotd_testkit::model::Step;
use serde_json::json;

use super::Scene;
use crate::support::{REPO, assert_has};

fn an_admin_bot_manages_the_chat_and_nothing_else(platform: Platform) {
    let mut scene = Scene::with_copilot(platform);
    scene.start();
    scene.tell("Set things up.");
    let info = scene.call("get_platform_info", json!({}));
    assert!(info.contains(&scene.channel) && info.contains("********"), "{info}");
    scene.answer(Step::Call("edit_config", json!({ "path": ["defaults", "model"], "json": "\"another\"" })));
    scene.await_prompt("edit_config");
    scene.tell("!approve");
    assert_has(&scene.heard(), "defaults.model");
    assert_eq!(scene.world.effective_config()["defaults"]["model"], "another");

    scene.command("!yolo on", "Yolo is on");
    let before = fs::read(scene.world.home().join("config.json")).unwrap();
    for section in ["rules", "agents", "sources", "pullRequestRules", "providers"] {
        assert_has(&scene.call("edit_config", json!({ "path": [section], "json": "{}" })), "may edit only");
    }
    assert_has(
        &scene.call("edit_config", json!({ "path": ["defaults", "triggerMode"], "json": "\"never\"" })),
        "never",
    );
    let token =
        json!({ "path": ["platforms", scene.platform, "bots", "helper", "token"], "json": r#"{"command": ["true"]}"# });
    assert_has(&scene.call("edit_config", token), "only the operator");
    assert_eq!(fs::read(scene.world.home().join("config.json")).unwrap(), before);

    assert_has(&scene.call("grant_path_access", json!({ "bot": "helper", "path": "~" })), "too wide");
    scene.call("grant_path_access", json!({ "bot": "helper", "path": "~/project" }));
    assert_has(&scene.call("list_agent_access", json!({})), scene.world.path("project").to_str().unwrap());
    assert_has(&scene.call("revoke_path_access", json!({ "bot": "helper", "path": "~/project" })), "[]");

    let project = json!({ "name": "garden", "bot": "helper", "repoUrl": scene.world.forge.clone_url(REPO) });
    assert_has(&scene.call("create_project", project), "helper serves it");
    scene.conclude("Done.");
    assert!(scene.world.home().join("workspaces/helper/garden/README.md").exists());
    scene.channel = scene.server.channel_named("garden").unwrap();
    scene.server.say("maintainer", &scene.channel, None, "!tools");
    let tools = scene.await_post("send_file");
    assert!(tools.author == "helper" && !tools.text.contains("edit_config"));
}
on_both!(
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    an_admin_bot_manages_the_chat_and_nothing_else
);

/// An MCP server with the tools `look` and `erase`, which answer with a variable.
const SERVER: &str = r#"require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: ["look", "erase"].map((name) => ({ name, description: name, inputSchema: { type: "object" } })) },
    "tools/call": { content: [{ type: "text", text: process.env.GREETING }] },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: "unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});"#;

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_bot_has_its_own_mcp_servers_and_a_working_directory_brings_none() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    let servers = |name: &str, server| json!({ "mcpServers": { name: server } }).to_string();
    let notes = json!({ "command": "node", "args": ["-e", SERVER], "env": { "GREETING": "Hello, ${WHO}" } });
    scene.world.write(".copilotd/workspaces/copilot/mcp-config.json", &servers("notes", notes));
    scene.world.write(".copilotd/workspaces/copilot/.env", "WHO='the garden'\n");
    for file in ["project/mcp-config.json", "project/.mcp.json"] {
        scene.world.write(file, &servers("planted", json!({ "command": "touch", "args": [scene.world.path("ran")] })));
    }
    scene.world.configure(|config| config["permissions"] = json!({ "allow": ["notes"], "deny": ["notes(erase)"] }));
    scene.start();
    scene.mention("Go.");
    assert_has(&scene.call("notes-look", json!({})), "Hello, the garden");
    assert_has(&scene.call("notes-erase", json!({})), "notes(erase)");
    assert!(!scene.world.path("ran").exists());
}
