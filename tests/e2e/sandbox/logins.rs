//! The real agents, logged in with made-up tokens to stand-ins for their services. Only the stand-in sees a real one.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::{Arc, Barrier};

use copilotd_testkit::internet::{Answer, Internet, Seen};
use copilotd_testkit::model::{ScriptedModel, Step};
use serde_json::{Value, json};

use crate::agents::{install_program, script};
use crate::support::system::is_running;
use crate::support::{REPO, World, assert_has, until};

/// Every secret here has it. The agent's command must not, so it puts it together.
const SECRET: &str = "canary4secret";
const SEARCH: &str = r#"S=canary; S=${S}4secret; echo control $S > ~/control; echo "found: $(
    { grep -rlsa -D skip -- $S ~/. . /tmp /etc $COPILOTD_HOME; grep -lsa $S /proc/[0-9]*/environ /proc/[0-9]*/cmdline; } | xargs -n1 basename | sort -u | xargs)."; rm ~/control"#;
const COPILOT_API: &str = "api.individual.githubcopilot.com";
const REMOTE_ID: &str = "11111111-1111-4111-8111-111111111111";

fn world_with(
    agent: &str,
    answer: impl Fn(&Seen, &str) -> Answer + Send + Sync + 'static,
) -> (World, ScriptedModel, Internet) {
    let (mut world, model) = (World::new(), ScriptedModel::start());
    let url = model.url();
    let internet = Internet::start(move |seen| answer(seen, &url));
    install_program(&world, agent);
    world.env.extend(internet.env(&world.path("company.pem")));
    // The source gets its settings from the config, since Copilot would take these for its own.
    let [url, token] = ["GH_HOST", "GH_TOKEN"].map(|name| world.env.remove(name).unwrap());
    let source = json!({ "url": url, "token": token });
    let helper = world.env["GIT_CONFIG_VALUE_0"].replace("$GH_TOKEN", &token);
    world.env.insert("GIT_CONFIG_VALUE_0".into(), helper);
    world.configure(|config| {
        (config["sources"]["github"], config["rules"]["Default"]["agent"]) = (source, json!(agent));
        (config["enableControlSession"], config["retryBackoffSeconds"]) = (json!(false), json!(600));
    });
    world.open_issue();
    (world, model, internet)
}

/// Has the agent search all that it can read, and then ask a question.
fn assert_holds_no_secret(world: &World, model: &ScriptedModel) {
    let asked = until("a request to the model", || Some(model.requests().len()).filter(|count| *count > 0));
    // First, since Claude Code works out the values of a command's variables.
    let agent = world.info(1)["lastRun"]["agentPid"].clone();
    assert_eq!([SECRET, "placeholder"].map(|text| memory_holds(&agent, text)), [false, true]);
    model.push(Step::shell(SEARCH));
    let result = until("the search", || model.requests().into_iter().nth(asked)?.pop());
    assert_has(&result.text, "found: control.");
    script(model, "copilotd session comment --message Done");
    world.await_status(1, "WaitingForFeedback");
}

/// Of a process of the test's own agent, and of those that it has started.
fn memory_holds(pid: &Value, text: &str) -> bool {
    let (maps, memory) = (fs::read_to_string(format!("/proc/{pid}/maps")), fs::File::open(format!("/proc/{pid}/mem")));
    let (Ok(maps), Ok(memory)) = (maps, memory) else { return false };
    let (finder, mut buffer) = (memchr::memmem::Finder::new(text), vec![0; 1 << 20]);
    let holds = maps.lines().filter(|line| line.contains(" rw")).any(|line| {
        let mut ends = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16).unwrap());
        let (start, end) = (ends.next().unwrap(), ends.next().unwrap());
        // Runtimes reserve gigabytes that they never touch.
        (start..end.min(start + (256 << 20)))
            .step_by(buffer.len() - text.len())
            .any(|at| memory.read_at(&mut buffer, at).is_ok_and(|length| finder.find(&buffer[..length]).is_some()))
    });
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    holds || children.split_whitespace().any(|child| memory_holds(&child.parse().unwrap(), text))
}

fn keys_on(internet: &Internet, route: &str) -> Vec<String> {
    let mut keys: Vec<String> =
        internet.seen().into_iter().filter(|seen| seen.route == route).map(|seen| seen.key).collect();
    keys.dedup();
    keys
}

fn github(seen: &Seen, model: &str) -> Answer {
    let limits =
        json!({ "max_context_window_tokens": 200_000, "max_prompt_tokens": 128_000, "max_output_tokens": 16_000 });
    let capabilities = json!({ "family": "claude-sonnet-4.5", "type": "chat", "limits": limits, "supports": { "streaming": true, "tool_calls": true } });
    let sessions = format!("{COPILOT_API}/agents/sessions");
    Answer::Json(match seen.route.split_once(' ').unwrap().1 {
        _ if !seen.key.contains(SECRET) => return Answer::Status(401),
        "api.github.com/copilot_internal/user" => json!({
            "login": "operator", "copilot_plan": "individual", "chat_enabled": true, "access_type_sku": "monthly",
            "endpoints": { "api": format!("https://{COPILOT_API}"), "telemetry": "https://telemetry.individual.githubcopilot.com" },
        }),
        "api.github.com/repos/acme/app" => json!({
            "id": 42, "name": "app", "full_name": REPO, "owner": { "id": 9, "login": "acme" }, "temp_clone_token": SECRET,
        }),
        path if path.ends_with("/models") => json!({ "data": [{
            "id": "claude-sonnet-4.5", "name": "Sonnet", "vendor": "Anthropic", "model_picker_enabled": true,
            "policy": { "state": "enabled" }, "supported_endpoints": ["/chat/completions"], "capabilities": capabilities,
        }] }),
        path if path.ends_with("/chat/completions") => return Answer::As(format!("{model}/chat/completions")),
        path if path.starts_with(&sessions) => json!({ "id": REMOTE_ID, "task_id": "task-1", "commands": [] }),
        _ => return Answer::Status(404),
    })
}

fn logged_in_copilot() -> (World, ScriptedModel, Internet) {
    let (mut world, model, internet) = world_with("copilot", github);
    let user = json!({ "host": "https://github.com", "login": "operator" });
    let tokens = json!({ "https://github.com:operator": { "token": format!("gho_{SECRET}") } });
    world.write(".copilot/settings.json", r#"{"storeTokenPlaintext": true}"#);
    world.write(
        ".copilot/config.json",
        &json!({ "authTokens": tokens, "loggedInUsers": [user], "lastLoggedInUser": user }).to_string(),
    );
    world.configure(|config| config["defaultModel"] = json!("claude-sonnet-4.5"));
    (world, model, internet)
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn logged_in_copilot_finishes_a_run_and_its_token_works_on_its_own_routes_alone() {
    let (mut world, model, internet) = logged_in_copilot();
    world.configure(|config| config["rules"]["Default"]["allowAllUrls"] = json!(true));
    let routes = format!(
        "api.github.com/user {COPILOT_API}/agents/tasks {COPILOT_API}/mcp/readonly api.github.com/repos/acme/app"
    );
    let borrowing = "T=$(cat /proc/[0-9]*/environ | tr '\\0' '\\n' | sed -n 's/^COPILOT_GITHUB_TOKEN=//p' | head -1)";
    model.push(Step::shell(format!(
        "{borrowing}; for r in {routes}; do curl -s -H \"Authorization: Bearer $T\" https://$r; done"
    )));
    world.start();
    assert_has(&until("its tries", || model.requests().into_iter().nth(1)?.pop()).text, r#""full_name":"acme/app""#);
    assert_holds_no_secret(&world, &model);

    assert_eq!(keys_on(&internet, &format!("POST {COPILOT_API}/chat/completions")), [format!("Bearer gho_{SECRET}")]);
    assert!(
        internet
            .seen()
            .iter()
            .all(|seen| !["/agents/tasks", "/mcp", ".com/user"].iter().any(|it| seen.route.contains(it)))
    );
    let refused = world.info(1)["refused"].clone();
    let refused: Vec<_> = refused.as_array().unwrap().iter().map(|refusal| &refusal["route"]).collect();
    assert_eq!(refused, ["GET /user", "GET /agents/tasks", "GET /mcp/readonly"]);
    assert_has(&world.typed("status").ok(), "refused GET /user");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_token_that_is_set_for_the_source_does_not_override_copilots_own_login() {
    let (mut world, model, internet) = logged_in_copilot();
    world.env.insert("GH_TOKEN".into(), "github_pat_of_the_source".into());
    script(&model, "copilotd session comment --message Done");
    world.start();
    world.await_status(1, "WaitingForFeedback");
    assert!(internet.seen().iter().all(|seen| !seen.key.contains("of_the_source")));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn logged_in_copilot_can_be_steered_from_github_in_each_run_and_in_the_control_session() {
    let (mut world, model, internet) = logged_in_copilot();
    world.configure(|config| config["sessionShutdownDelaySeconds"] = json!(3));
    world.typed("trust --yes").ok();
    world.start();
    let polls = || internet.seen().iter().filter(|seen| seen.route.ends_with(&format!("{REMOTE_ID}/commands"))).count();
    for run in 1..=2 {
        let before = polls();
        until("a poll for commands", || (polls() > before).then_some(()));
        script(&model, "copilotd session comment --message Done");
        let info =
            world.await_info(1, "its end", |info| info["runCount"] == run && info["lastRun"]["agentPid"].is_null());
        assert_eq!(info["refused"], json!([]));
        assert_has(info["remoteUrl"].as_str().unwrap(), "/tasks/task-1");
        if run == 1 {
            world.forge.comment(REPO, 1, "maintainer", "Again.");
        }
    }
    world.typed("config --set enable_control_session=true").ok();
    world.typed("trust --yes").ok();
    let control =
        until("its URL", || Some(world.status()["controlSession"].clone()).filter(|it| it["remoteUrl"].is_string()));
    assert_eq!(control["refused"], json!([]));
}

fn stored(world: &World, file: &str) -> Value {
    serde_json::from_slice(&fs::read(world.path(file)).unwrap()).unwrap()
}

/// A renewal spends the old token, so the operator's own file must get the new one.
fn renewal(seen: &Seen) -> Answer {
    let request: Value = serde_json::from_slice(&seen.body).unwrap();
    assert_eq!(request["refresh_token"], format!("old-refresh-{SECRET}"));
    let (access, refresh) = (format!("new-{SECRET}"), format!("new-refresh-{SECRET}"));
    Answer::Json(
        json!({ "access_token": access, "refresh_token": refresh, "id_token": format!("e30.e30.{SECRET}"), "expires_in": 28_800, "scope": "user:inference user:profile" }),
    )
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn claude_codes_subscription_is_renewed_outside() {
    let (mut world, model, internet) = world_with("claude", |seen, model| match seen.route.as_str() {
        "POST platform.claude.com/v1/oauth/token" => renewal(seen),
        "POST api.anthropic.com/v1/messages" => Answer::As(format!("{model}/messages")),
        _ => Answer::Status(404),
    });
    let (access, refresh) = (format!("old-{SECRET}"), format!("old-refresh-{SECRET}"));
    let login = json!({ "accessToken": access, "refreshToken": refresh, "expiresAt": 1, "scopes": ["user:inference", "user:profile"] });
    world.write(".claude/.credentials.json", &json!({ "claudeAiOauth": login, "mcpOAuth": SECRET }).to_string());
    world.write(".claude/settings.json", &json!({ "env": { "OTHER_KEY": SECRET } }).to_string());
    world.configure(|config| config["rules"]["Default"]["yolo"] = json!(true));
    world.start();
    assert_holds_no_secret(&world, &model);
    assert_eq!(keys_on(&internet, "POST api.anthropic.com/v1/messages"), [format!("Bearer new-{SECRET}")]);
    let file = stored(&world, ".claude/.credentials.json");
    assert_eq!([&file["claudeAiOauth"]["refreshToken"], &file["mcpOAuth"]], [&format!("new-refresh-{SECRET}"), SECRET]);
    assert_eq!(world.info(1)["refused"], json!([]));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_renewal_is_stored_though_its_run_ends_meanwhile() {
    let gate = Arc::new(Barrier::new(2));
    let inner = gate.clone();
    let (mut world, _model, _internet) = world_with("claude", move |seen, _| {
        let _arrived_and_released = [inner.wait(), inner.wait()];
        renewal(seen)
    });
    let command = &world.effective_config()["agents"]["puppet"]["command"];
    world.write("bin/claude", &format!("#!/bin/sh\n[ $1 = --version ] || exec {} {}", command[0], command[1]));
    fs::set_permissions(world.installed("claude"), PermissionsExt::from_mode(0o755)).unwrap();
    world.configure(|config| config["sandbox"]["readable"] = json!([command[0]]));
    let login = json!({ "accessToken": "old", "refreshToken": format!("old-refresh-{SECRET}") });
    world.write(".claude/.credentials.json", &json!({ "claudeAiOauth": login }).to_string());
    world.start();
    let mut run = world.next_run();
    let inside = super::sh(&mut run, "cat ~/.claude/.credentials.json").json();
    let request = json!({ "refresh_token": inside["claudeAiOauth"]["refreshToken"] });
    super::sh(&mut run, &format!("curl -d '{request}' https://platform.claude.com/v1/oauth/token >/dev/null 2>&1 &"))
        .ok();
    gate.wait();
    let agent = world.await_status(1, "Running")["lastRun"]["agentPid"].to_string();
    drop(run);
    until("the agent's end", || (!is_running(&agent)).then_some(()));
    gate.wait();
    world.await_status(1, "Orphaned");
    assert_eq!(
        stored(&world, ".claude/.credentials.json")["claudeAiOauth"]["refreshToken"],
        format!("new-refresh-{SECRET}")
    );
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn codexs_subscription_is_renewed_outside() {
    let (mut world, model, internet) = world_with("codex", |seen, model| match seen.route.as_str() {
        "POST auth.openai.com/oauth/token" => renewal(seen),
        "POST chatgpt.com/backend-api/codex/responses" => Answer::As(format!("{model}/responses")),
        "GET chatgpt.com/backend-api/codex/responses" => Answer::Status(426),
        "GET chatgpt.com/backend-api/wham/accounts/check" => Answer::Json(json!({
            "accounts": [{
                "id": "a", "plan_type": "plus", "structure": "personal", "workspace_backend_origin": "https://chatgpt.com",
                "account_routing_override": "NO_CONSTRAINT",
            }],
            "account_ordering": ["a"], "default_account_id": "a",
        })),
        _ => Answer::Status(404),
    });
    // Its ID token has no claims.
    let tokens = json!({ "id_token": format!("e30.e30.{SECRET}"), "access_token": format!("old-{SECRET}"), "refresh_token": format!("old-refresh-{SECRET}"), "account_id": "a" });
    world.write(
        ".codex/auth.json",
        &json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" }).to_string(),
    );
    let settings = format!(
        "model = 'scripted'\nfeatures.enable_request_compression = false\n[mcp_servers.own]\ncommand = '{SECRET}'"
    );
    world.write(".codex/config.toml", &settings);
    world.start();
    assert_holds_no_secret(&world, &model);
    assert_eq!(keys_on(&internet, "POST chatgpt.com/backend-api/codex/responses"), [format!("Bearer new-{SECRET}")]);
    assert_eq!(stored(&world, ".codex/auth.json")["tokens"]["refresh_token"], format!("new-refresh-{SECRET}"));
    assert_eq!(world.info(1)["refused"], json!([]));
}
