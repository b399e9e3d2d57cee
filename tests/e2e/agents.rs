//! The real Copilot CLI, Claude Code and Codex, offline against a scripted model.

use copilotd_testkit::model::{ScriptedModel, Step};
use copilotd_testkit::real;
use serde_json::json;

use crate::support::{Output, REPO, World, assert_has, until};

pub const TOKENS_OF_AN_ANSWER: u64 = 110;

pub fn install_program(world: &World, agent: &str) {
    world.install(agent, &real::node_modules().join(".bin").join(agent));
    world.install("node", &which::which("node").unwrap());
}

pub fn install(world: &mut World, agent: &str, model: &ScriptedModel) {
    install_program(world, agent);
    let folder = world.path(agent);
    world.env.extend(match agent {
        "claude" => model.claude_env(folder),
        "codex" => model.codex_env(folder),
        "gemini" => model.gemini_env(folder),
        "opencode" => model.opencode_env(folder),
        _ => model.copilot_env(folder),
    });
}

pub fn world_with(agent: &str) -> (World, ScriptedModel) {
    let (mut world, model) = (World::new(), ScriptedModel::start());
    install(&mut world, agent, &model);
    world.configure(|config| {
        config["retryBackoffSeconds"] = json!(600);
        config["rules"]["Default"]["agent"] = json!(agent);
        config["rules"]["Default"]["model"] = json!("chosen");
    });
    world.open_issue();
    (world, model)
}

pub fn script(model: &ScriptedModel, command: &str) {
    model.push(Step::shell(command));
    model.push(Step::say("That is all."));
}

fn asks_resumes_and_reports_its_usage(agent: &str) {
    let (mut world, model) = world_with(agent);
    script(&model, "copilotd session comment --message-file - <<'EOF'\nWhich login?\nEOF");
    world.start();
    world.await_info(1, "its usage", |info| info["spent"]["tokens"] == 2 * TOKENS_OF_AN_ANSWER);
    assert_has(&world.posted(1)[0], "Which login?");

    script(&model, "echo fixed > fix.txt && git add fix.txt && git commit -m Mend && copilotd session pr --create");
    world.forge.comment(REPO, 1, "maintainer", "The new one.");
    let info =
        world.await_info(1, "its usage", |info| info["spent"]["tokens"].as_u64() > Some(2 * TOKENS_OF_AN_ANSWER));
    assert_eq!(
        [&info["status"], &info["spent"]["tokens"]],
        [&json!("WaitingForReview"), &json!(4 * TOKENS_OF_AN_ANSWER)]
    );
    let resumed: String = model.requests().remove(2).into_iter().map(|message| message.text).collect();
    for part in ["You are working on", "Which login?", "That is all.", "You are resuming", "The new one."] {
        assert_has(&resumed, part);
    }
    assert_eq!(model.models(), ["chosen"; 4]);
    let transcript = world.typed("session logs acme/app#1 --run 2").ok();
    for part in ["git commit -m Mend", "now waits for a review", "Agent\n  That is all."] {
        assert_has(&transcript, part);
    }

    // Copilot tries again by itself.
    (0..10).for_each(|_| model.push(Step::Status(401)));
    world.forge.comment(REPO, 1, "maintainer", "One more thing.");
    let info = world.await_event(1, "its agent is paused for all sessions");
    assert_eq!([&info["retryCount"], &info["spent"]["tokens"]], [0, 4 * TOKENS_OF_AN_ANSWER]);
    assert_eq!(world.forge.refused(), Vec::<String>::new());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn copilot_asks_resumes_and_reports_its_usage() {
    asks_resumes_and_reports_its_usage("copilot");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn claude_code_asks_resumes_and_reports_its_usage() {
    asks_resumes_and_reports_its_usage("claude");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn codex_asks_resumes_and_reports_its_usage() {
    asks_resumes_and_reports_its_usage("codex");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn claude_code_and_codex_resume_after_a_stop_in_the_middle_of_their_first_turn() {
    for agent in ["claude", "codex"] {
        let (mut world, model) = world_with(agent);
        model.push(Step::shell("echo draft > draft.txt"));
        world.start();
        until("the tool's result", || (model.requests().len() == 2).then_some(()));
        world.stop(&[]);
        script(&model, "copilotd session complete");
        world.start();
        world.await_end(1);
        assert!(model.requests()[2].iter().any(|message| message.text.contains("echo draft")), "{agent}");
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn claude_code_with_no_tools_allowed_can_still_signal() {
    let (mut world, model) = world_with("claude");
    world.configure(|config| config["rules"]["Default"]["allowAllTools"] = json!(false));
    model.push(Step::shell("touch forbidden.txt"));
    script(&model, "copilotd session comment --message-file - <<'EOF'\nMay I write files?\nEOF");
    world.start();
    world.await_status(1, "WaitingForFeedback");
    assert!(!world.worktree(1).join("forbidden.txt").exists());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_plan_that_is_used_up_pauses_its_agent_until_the_reset() {
    for agent in ["claude", "codex"] {
        let (mut world, model) = world_with(agent);
        world.env.remove("ANTHROPIC_API_KEY");
        world.env.extend([("CLAUDE_CODE_OAUTH_TOKEN", "made-up"), ("TZ", "JST-9")].map(|(k, v)| (k.into(), v.into())));
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        model.push(Step::PlanUsedUp(now + 3 * 24 * 3600));
        world.start();
        let info = world.await_event(1, "retries in");
        let timeline = info["timeline"].to_string();
        let wait: u64 = timeline.split("retries in ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        assert!(wait.abs_diff(3 * 24 * 3600) < 180 && info["retryCount"] == 0, "{agent}: {timeline}");
        assert_eq!([&info["spent"]["runs"], &world.typed("usage --json").json()["total"]["runs"]], [0, 0]);
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn what_sub_agents_use_is_counted() {
    for agent in ["copilot", "claude", "codex"] {
        let (mut world, model) = world_with(agent);
        model.push(Step::SubAgent);
        world.start();
        if agent == "codex" {
            // It does not wait for its sub-agent, so both ask at once, and each is kept busy once.
            until("both requests", || (model.requests().len() == 3).then_some(()));
            (0..2).for_each(|_| model.push(Step::shell("true")));
            until("both results", || (model.requests().len() == 5).then_some(()));
            world.stop(&[]);
        } else {
            model.push(Step::say("Nothing there."));
            script(&model, "copilotd session comment --message Done");
        }
        let answers = if agent == "codex" { 3 } else { 4 };
        let info = world.await_info(1, "its usage", |info| info["spent"]["tokens"].as_u64() > Some(0));
        assert_eq!(info["spent"]["tokens"], answers * TOKENS_OF_AN_ANSWER, "{agent}");
        assert_eq!(info["spent"]["aiCredits"], if agent == "copilot" { 6.0 } else { 0.0 });
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_conversation_that_is_gone_is_begun_again_with_the_history_and_costs_no_retry() {
    for (agent, losing) in [
        ("claude", "find . -path '*/.claude/projects/*' -name '*.jsonl' -delete"),
        ("claude", "find . -path '*/.claude/projects/*' -name '*.jsonl' -exec truncate -s 0 {} +"),
        ("codex", "cd */home/.codex && mv sessions archived_sessions"),
        ("copilot", "rm -r */home/.copilot/session-state"),
    ] {
        let (mut world, model) = world_with(agent);
        script(&model, "copilotd session comment --message 'Which login?'");
        world.start();
        world.await_info(1, "its usage", |info| info["spent"]["tokens"] == 2 * TOKENS_OF_AN_ANSWER);
        Output::of(world.command("sh").args(["-c", losing]).current_dir(world.home().join("sandboxes"))).ok();
        world.forge.comment(REPO, 1, "maintainer", "The new one.");
        let request = until("the next run", || model.requests().into_iter().nth(2));
        let prompt: String = request.into_iter().map(|message| message.text).collect();
        ["## So far", "Which login?", "The new one."].iter().for_each(|part| assert_has(&prompt, part));
        assert_eq!(world.info(1)["retryCount"], 0);
    }
}

#[test]
fn a_copilot_that_is_too_old_is_named_before_a_run() {
    let mut world = World::new();
    world.fake_copilot("1.0.50");
    world.typed("run").fails_with(&["version 1.0.50", "1.0.51 or newer", "copilot update"]);
    world.fake_copilot("1.0.51");
    world.start();
    world.fake_copilot("1.0.50");
    world.open_issue();
    assert_eq!(world.await_event(1, "1.0.51 or newer")["retryCount"], 0);
    assert!(world.run_if_started().is_none());
}

#[test]
fn a_preset_that_is_missing_or_cannot_be_limited_is_named_with_the_next_step() {
    let mut world = World::new();
    world.env.insert("PATH".into(), world.path("bin").display().to_string());
    for (agent, package) in [("claude", "@anthropic-ai/claude-code"), ("codex", "@openai/codex")] {
        world.typed(&format!("rules update Default --agent {agent}")).ok();
        world.typed("run").fails_with(&["was not found", package]);
    }
    world.typed("rules update Default --allow-all-tools false").fails_with(&["needs `allowAllTools`"]);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_comment_written_during_a_run_is_in_a_model_request_of_that_run() {
    for agent in ["copilot", "claude", "codex"] {
        let (mut world, model) = world_with(agent);
        world.start();
        until("the first request", || model.requests().pop());
        world.forge.comment(REPO, 1, "maintainer", "Make it blue.");
        world.await_event(1, "feedback from maintainer");
        model
            .push(Step::shell("echo red > fix.txt && git add . && git commit -m Mend && copilotd session pr --create"));
        let told = until("the command's result", || model.requests().into_iter().nth(1));
        assert_has(&told.iter().map(|message| message.text.as_str()).collect::<String>(), "Make it blue.");
        script(&model, "copilotd session pr --create");
        let info = world.await_status(1, "WaitingForReview");
        assert_eq!([&info["runCount"], &info["pendingFeedback"]], [1, 0], "{agent}");
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn copilot_and_claude_code_are_told_a_comment_after_their_next_tool_call_and_only_once() {
    for agent in ["copilot", "claude"] {
        let (mut world, model) = world_with(agent);
        world.start();
        until("the first request", || model.requests().pop());
        world.forge.comment(REPO, 1, "maintainer", "Make it blue.");
        world.await_event(1, "feedback from maintainer");
        model.push(Step::shell("echo blue > fix.txt && git add . && git commit -m Mend"));
        script(&model, "copilotd session pr --create");
        let info = world.await_status(1, "WaitingForReview");
        let count = |position| {
            let request = until("the request", || model.requests().into_iter().nth(position));
            request.iter().map(|message| message.text.matches("Make it blue.").count()).sum::<usize>()
        };
        assert_eq!(([0, 1, 2].map(count), &info["pendingFeedback"]), ([0, 1, 1], &json!(0)), "{agent}");
    }
}
