//! Rules, prompts and hooks. Every command here is harmless.

use std::fs;

use copilotd_testkit::chat::Platform;
use copilotd_testkit::model::Step;
use serde_json::{Value, json};

use super::Scene;
use crate::support::{World, assert_has, until};

/// It looks up what guards written for copilot-bridge look up.
const GUARD: &str = r#"call=$(cat)
case "$(jq -r '.toolName + " " + .toolArgs.command' <<<"$call")" in
bash*main) echo '{"permissionDecision":"deny","permissionDecisionReason":"Not on main"}' ;;
*) echo '{"permissionDecision":"allow"}' ;;
esac"#;

fn hooks(scene: &Scene, file: &str, by_type: Value) {
    scene.world.write(file, &json!({ "version": 1, "hooks": by_type }).to_string());
}

fn hook(line: &str) -> Value {
    json!({ "type": "command", "bash": line })
}

fn a_rule_denies_a_reaction_approves_and_a_hook_blocks(platform: Platform) {
    let mut scene = Scene::with_copilot(platform);
    scene.world.configure(|config| {
        config["permissions"] = json!({ "allow": ["shell(ls)", "shell(echo)"], "deny": ["shell(touch denied)"] })
    });
    scene.world.write("copilot/scripts/guard.sh", GUARD);
    hooks(
        &scene,
        "copilot/hooks.json",
        json!({ "preToolUse": [{ "type": "command", "bash": "bash guard.sh", "cwd": "scripts", "timeoutSec": 30 }] }),
    );
    scene.start();
    let thread = scene.mention("Go.");
    assert_has(&scene.shell("ls"), "notes.txt");
    assert_has(&scene.shell("ls && touch denied"), "shell(touch denied)");
    assert_has(&scene.shell("echo main"), "Not on main");

    let line = format!("mkdir approved # {} \u{202e}end", "long ".repeat(200));
    scene.answer(Step::shell(&line));
    let prompt = scene.await_prompt("May I do this?");
    assert_has(&prompt.text, &line.replace('\u{202e}', "\\u{202e}"));
    assert_eq!(prompt.thread.as_ref(), Some(&thread));
    scene.server.react("stranger", &scene.channel, &prompt.id, "+1");
    scene.server.say("stranger", &scene.channel, Some(&thread), "!approve");
    scene.server.react("maintainer", &scene.channel, &thread, "+1");
    scene.server.react("maintainer", &scene.channel, &prompt.id, "-1");
    assert_has(&scene.heard(), "said no");

    scene.answer(Step::shell("mkdir approved"));
    let prompt = scene.await_prompt("May I do this?");
    scene.server.react("maintainer", &scene.channel, &prompt.id, "+1");
    assert_has(&scene.heard(), "exit code 0");
    scene.await_change(&prompt.id, |post| post.text.contains("approved by `maintainer`"));
    assert!(scene.world.path("project/approved").exists() && !scene.world.path("project/denied").exists());
    let by = scene.server.user_id("maintainer");
    assert_eq!(
        scene.world.sql("SELECT answer || ' ' || user_id FROM permission_answers"),
        [format!("denied {by}"), format!("approved {by}")]
    );
}
on_both!(
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    a_rule_denies_a_reaction_approves_and_a_hook_blocks
);

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn an_answer_can_be_remembered_a_prompt_expires_and_yolo_leaves_the_daemon_alone() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    scene.start();
    scene.tell("Go.");
    scene.answer(Step::shell("pwd"));
    scene.await_prompt("shell(pwd)");
    scene.tell("/always approve");
    assert_has(&scene.heard(), "workspaces/copilot");
    assert_has(&scene.shell("pwd -P"), "workspaces/copilot");
    scene.command("!rules", "allow `shell(pwd)`");
    scene.command("!rules clear", "Rules forgotten: 1");
    scene.command("!approve", "Nothing is waiting");

    scene.configure(|config| config["defaults"] = json!({ "promptTimeoutMinutes": 0.02 }));
    let outside = scene.world.path("outside.txt");
    assert_has(&scene.call("create", json!({ "path": outside, "file_text": "x" })), "nobody answered in time");
    assert_has(&scene.await_post("has expired").text, outside.to_str().unwrap());

    scene.command("!yolo off", "Yolo is off");
    scene.command("!yolo", "Yolo is on");
    let config = scene.world.home().join("config.json");
    assert_has(&scene.call("view", json!({ "path": config })), "Denied");
    assert_has(
        &scene.shell(&format!("{} config --set rules.Default.yolo=true", crate::support::BINARY)),
        "an agent in chat may not",
    );
    assert!(!outside.exists());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn all_six_hooks_run_in_order_and_fail_closed() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    scene
        .world
        .configure(|config| config["permissions"] = json!({ "allow": ["shell"], "deny": ["shell(touch denied)"] }));
    let log = scene.world.path("hooks.log");
    let noting = |name: &str| json!({ "type": "command", "bash": format!("echo $NAME >> {}", log.display()), "env": { "NAME": name } });
    let types = ["sessionStart", "userPromptSubmitted", "preToolUse", "postToolUse", "errorOccurred", "sessionEnd"];
    hooks(
        &scene,
        "copilot/installed-plugins/market/one/hooks.json",
        types.into_iter().map(|name| (name, json!([noting(name)]))).collect(),
    );
    hooks(&scene, "copilot/hooks.json", json!({ "preToolUse": [noting("user")] }));
    hooks(&scene, "project/.github/hooks/hooks.json", json!({ "preToolUse": [noting("workspace")] }));
    scene.start();
    scene.mention("!tools");
    let listed = scene.await_post("preToolUse: 2").text;
    assert_has(&listed, "`allowWorkspaceHooks` is off");
    scene.mention("Go.");
    scene.shell("true");
    scene.configure(|config| config["defaults"] = json!({ "allowWorkspaceHooks": true }));
    scene.shell("true");
    let noted = || fs::read_to_string(&log).unwrap().replace('\n', " ");
    assert_eq!(
        noted(),
        "sessionStart userPromptSubmitted preToolUse user postToolUse preToolUse user workspace postToolUse "
    );

    let says = |decision: &str| {
        hook(&format!(
            r#"echo '{{"permissionDecision":"{decision}","permissionDecisionReason":"Reason to {decision}"}}'"#
        ))
    };
    let slow = json!({ "type": "command", "bash": "tail -f /dev/null", "timeoutSec": 0.2 });
    let config: Value =
        serde_json::from_slice(&std::fs::read(scene.world.home().join("config.json")).unwrap()).unwrap();
    let token = &config["platforms"][scene.platform]["bots"]["copilot"]["token"];
    // The output is cut at 300 characters, which is inside the token.
    let leaks = hook(&format!("printf '%0290d%s' 0 {token} >&2; exit 1"));
    for (listed, line, result) in [
        (json!([hook("exit 3")]), "touch made", "exit status: 3"),
        (json!([leaks]), "touch made", "00********"),
        (json!([slow]), "touch made", "took more than"),
        (json!([hook("echo chatter")]), "touch made", "not one JSON object"),
        (json!([hook(r#"echo '{"decision":"deny"}'"#)]), "touch made", "must print `permissionDecision`"),
        (json!([{ "type": "command" }]), "touch made", "needs `bash`"),
        (json!([says("allow"), says("ask"), says("deny")]), "touch made", "Reason to deny"),
        (json!([says("allow")]), "touch denied", "shell(touch denied)"),
        (json!([says("ask")]), "touch denied", "shell(touch denied)"),
    ] {
        hooks(&scene, "copilot/hooks.json", json!({ "preToolUse": listed }));
        assert_has(&scene.shell(line), result);
    }
    assert!(!scene.world.path("project/made").exists() && !scene.world.path("project/denied").exists());
    scene.answer(Step::shell("touch made"));
    scene.await_prompt("Reason to ask");
    scene.mention("!always approve");
    scene.await_post("cannot be remembered");
    scene.server.say("maintainer", &scene.channel, None, "!approve");
    assert_has(&scene.heard(), "exit code 0");
    scene.answer(Step::Status(400));
    scene.await_post("That failed");
    scene.mention("!new");
    until("the last hooks", || (noted().contains("errorOccurred") && noted().contains("sessionEnd")).then_some(()));
}

#[test]
fn a_request_can_be_tried_against_the_config() {
    let mut world = World::new();
    world.configure(|config| config["permissions"] = json!({ "allow": ["shell(ls)"], "deny": ["shell(git push)"] }));
    let verdict = |flags: &[&str], request| {
        let said = world
            .cli(&[&["permissions", "check", "--json", "--workspace", "project"], flags, &[request]].concat())
            .json();
        assert!(said["reason"].is_string());
        said["verdict"].as_str().unwrap().to_owned()
    };
    assert_eq!(
        ["shell(ls | ls)", "shell(ls $(git push))", "shell(touch made)"].map(|request| verdict(&[], request)),
        ["allow", "deny", "ask"]
    );
    assert_eq!(
        ["shell(touch made)", "write(~/.copilotd/config.json)"].map(|request| verdict(&["--yolo"], request)),
        ["allow", "deny"]
    );
    assert!(!world.path("made").exists());
    world.typed(r#"config --set sources.github.token={"file":"~/project/token"}"#).ok();
    assert_eq!(verdict(&["--yolo"], "read(token)"), "deny");
    assert_eq!(world.cli(&["permissions", "check", "ls -l"]).code, Some(2));
    world.write(".copilotd/config.json", "{ \"permissions\": { \"deny\": [\n\"shell(ls)\",\n\"shell(rm\"] } }");
    world.cli(&["permissions", "check", "shell(ls)"]).fails_with(&["line 3", "shell(rm"]);
}
