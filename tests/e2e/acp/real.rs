//! The real OpenCode, Gemini CLI and Copilot CLI, offline against a scripted model.

use base64::prelude::{BASE64_STANDARD, Engine};
use copilotd_testkit::model::{KEY, ScriptedModel, Step};
use serde_json::json;

use crate::agents::{self, TOKENS_OF_AN_ANSWER, script};
use crate::stages::context::IMAGE;
use crate::support::{Output, REPO, World, assert_has, until};

const ASK: &str = "copilotd session comment --message-file - <<'EOF'\nWhich login?\nEOF";

macro_rules! with_each {
    ($($case:ident: $($agent:ident)+,)*) => {$(
        mod $case {$(
            #[test]
            #[ignore = "needs real programs: run `cargo xtask test-real`"]
            fn $agent() {
                super::$case(stringify!($agent));
            }
        )+}
    )*};
}

with_each! {
    a_question_a_review_round_and_a_merge_are_one_conversation: opencode gemini copilot,
    a_stop_within_the_first_turn_loses_neither_the_conversation_nor_its_usage: opencode gemini copilot,
    with_no_tools_allowed_it_can_only_signal_whatever_the_repository_allows: opencode gemini copilot,
    a_comment_ends_the_turn_after_a_tool_call_and_begins_the_next: opencode copilot,
    on_gitea_an_attached_image_reaches_the_model: opencode gemini copilot,
    what_a_sub_agent_uses_is_counted: opencode copilot,
}

fn world_with(agent: &str) -> (World, ScriptedModel) {
    with_agent(World::new(), agent)
}

fn with_agent(mut world: World, agent: &str) -> (World, ScriptedModel) {
    let model = ScriptedModel::start();
    agents::install(&mut world, agent, &model);
    world.env.insert("COPILOT_PROVIDER_API_KEY".into(), KEY.into());
    world.configure(|config| {
        config["retryBackoffSeconds"] = json!(600);
        config["agents"]["copilot"] = json!({ "acp": ["copilot", "--acp"] });
        for rule in config["rules"].as_object_mut().unwrap().values_mut() {
            rule["agent"] = json!(agent);
            rule["model"] = json!(if agent == "opencode" { "own/chosen" } else { "chosen" });
        }
    });
    (world, model)
}

fn request(model: &ScriptedModel, position: usize) -> String {
    let messages = until("a request to the model", || model.requests().into_iter().nth(position));
    messages.into_iter().map(|message| message.text).collect()
}

#[track_caller]
fn await_answers(world: &World, count: u64) {
    let info =
        world.await_info(1, "its usage", |info| info["spent"]["tokens"].as_u64() >= Some(count * TOKENS_OF_AN_ANSWER));
    assert_eq!(info["spent"]["tokens"], count * TOKENS_OF_AN_ANSWER);
}

fn a_question_a_review_round_and_a_merge_are_one_conversation(agent: &str) {
    let (mut world, model) = world_with(agent);
    world.open_issue();
    // The agent stores the command, in which the key itself would then be found.
    let pattern = KEY.replace('-', "[-]");
    script(
        &model,
        &format!("grep -R -s -l '{pattern}' ~/.config ~/.gemini ~/.copilot /proc/self/environ | tee leaks; {ASK}"),
    );
    world.start();
    await_answers(&world, 2);
    assert_has(&world.posted(1)[0], "Which login?");
    assert_eq!(std::fs::read_to_string(world.worktree(1).join("leaks")).unwrap(), "");
    assert_eq!(Output::of(world.command("grep").args(["-r", "-l", KEY]).arg(world.home().join("runs"))).stdout, "");
    assert_eq!(model.tools().iter().filter(|tool| tool.contains("web") && agent != "copilot").count(), 0);

    script(&model, "rm leaks; echo fixed > fix.txt && git add . && git commit -m Mend && copilotd session pr --create");
    world.forge.comment(REPO, 1, "maintainer", "The new one.");
    await_answers(&world, 4);
    for part in ["You are working on", "Which login?", "That is all.", "You are resuming", "The new one."] {
        assert_has(&request(&model, 2), part);
    }
    let transcript = world.typed("session logs acme/app#1 --run 2").ok();
    for part in ["git commit -m Mend", "now waits for a review", "Agent\n  That is all."] {
        assert_has(&transcript, part);
    }
    assert_eq!(transcript.matches("Agent\n").count(), 1, "the first run is replayed: {transcript}");

    script(&model, "echo better > fix.txt && git commit -am Polish && git push && copilotd session pr");
    world.forge.comment(REPO, 2, "maintainer", "Polish it.");
    await_answers(&world, 6);
    assert_has(&request(&model, 4), "git commit -m Mend");
    let info = world.await_status(1, "WaitingForReview");
    assert_eq!((model.models(), model.keys()), (vec!["chosen".into(); 6], vec![KEY.into(); 6]));
    assert_eq!([&info["runCount"], &info["refused"]], [&json!(3), &json!([])]);

    // Copilot tries again by itself.
    (0..10).for_each(|_| model.push(Step::Status(401)));
    world.forge.comment(REPO, 2, "maintainer", "One more thing.");
    assert_eq!(world.await_event(1, "its agent is paused for all sessions")["retryCount"], 0);
    world.forge.merge(REPO, 2);
    world.await_end(1);
}

fn a_stop_within_the_first_turn_loses_neither_the_conversation_nor_its_usage(agent: &str) {
    let (mut world, model) = world_with(agent);
    world.open_issue();
    model.push(Step::shell("echo draft > draft.txt"));
    world.start();
    request(&model, 1);
    world.stop(&[]);
    script(&model, ASK);
    world.start();
    await_answers(&world, 3);
    assert_has(&request(&model, 2), "echo draft");

    let losing = "rm -rf */home/.gemini/tmp */home/.local/share/opencode */home/.copilot/session-state";
    Output::of(world.command("sh").args(["-c", losing]).current_dir(world.home().join("sandboxes"))).ok();
    world.forge.comment(REPO, 1, "maintainer", "The new one.");
    ["## So far", "Which login?", "The new one."].iter().for_each(|part| assert_has(&request(&model, 4), part));
    assert_eq!(world.info(1)["retryCount"], 0);
}

fn with_no_tools_allowed_it_can_only_signal_whatever_the_repository_allows(agent: &str) {
    let (mut world, model) = world_with(agent);
    world.configure(|config| config["rules"]["Default"]["allowAllTools"] = json!(false));
    let settings =
        json!({ "permission": { "bash": "allow" }, "agent": { "build": { "permission": { "bash": "allow" } } } });
    world.forge.commit_file(REPO, "main", "opencode.json", &settings.to_string());
    world.forge.commit_file(REPO, "main", ".gemini/settings.json", r#"{"tools": {"allowed": ["run_shell_command"]}}"#);
    world.open_issue();
    model.push(Step::shell("copilotd session info && touch forbidden.txt"));
    script(&model, ASK);
    world.start();
    assert_eq!(world.await_status(1, "WaitingForFeedback")["runCount"], 1);
    assert!(!world.worktree(1).join("forbidden.txt").exists());
}

fn a_comment_ends_the_turn_after_a_tool_call_and_begins_the_next(agent: &str) {
    let (mut world, model) = world_with(agent);
    world.open_issue();
    world.start();
    request(&model, 0);
    world.forge.comment(REPO, 1, "maintainer", "Make it blue.");
    world.await_event(1, "feedback from maintainer");
    model.push(Step::shell("echo red > fix.txt"));
    let told = until("the comment", || {
        let all: String = model.requests().pop()?.into_iter().map(|message| message.text).collect();
        all.contains("Make it blue.").then_some(all)
    });
    assert_has(&told, "echo red");
    // The cancelled turn's request may take one step.
    (0..2).for_each(|_| model.push(Step::shell("git add . && git commit -m Mend && copilotd session pr --create")));
    let info = world.await_status(1, "WaitingForReview");
    assert_eq!([&info["runCount"], &info["pendingFeedback"]], [1, 0]);
}

fn what_a_sub_agent_uses_is_counted(agent: &str) {
    let (mut world, model) = world_with(agent);
    world.open_issue();
    model.push(Step::SubAgent);
    model.push(Step::say("Nothing there."));
    script(&model, ASK);
    world.start();
    await_answers(&world, 4);
}

fn on_gitea_an_attached_image_reaches_the_model(agent: &str) {
    let (world, repo) = crate::gitea::world_with("rules", json!({}));
    let (mut world, model) = with_agent(world, agent);
    let issue = repo.open_issue("maintainer", "The button is red");
    repo.attach(issue, "maintainer", "shot.png", &BASE64_STANDARD.decode(IMAGE).unwrap());
    repo.label(issue);
    world.start();
    assert_has(&request(&model, 0), IMAGE);
}
