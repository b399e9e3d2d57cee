//! Answers, steering, files, models, and what happens when something dies.

use std::fs;

use copilotd_testkit::chat::Platform;
use copilotd_testkit::model::Step;
use serde_json::json;

use super::Scene;
use crate::support::{assert_has, kill, until};

fn a_mention_streams_a_reply_and_a_restart_keeps_the_conversation(platform: Platform) {
    let mut scene = Scene::with_copilot(platform);
    scene.start();
    scene.server.say("maintainer", &scene.channel, None, "Not for the bot.");
    let asked = scene.mention("Remember the word quince.");
    assert!(
        scene.heard().ends_with("[maintainer] Remember the word quince.")
            && !scene.history().contains("Not for the bot")
    );
    scene.answer(Step::Begin("I will keep ".into()));
    let reply = scene.await_post("I will keep");
    scene.model().finish("that in mind, @channel <!here> @all.");
    let reply = scene.await_change(&reply.id, |post| post.text.contains("I will keep that in mind"));
    assert_eq!((reply.thread, reply.pings_channel, scene.posts_by_bots().len()), (Some(asked), false, 1));
    scene.await_rest();

    scene.mention("And at length?");
    let words: Vec<String> = (0..3000).map(|number| format!("wörd{number}&")).collect();
    scene.answer(Step::say(words.join(" ")));
    scene.await_post("wörd2999&");
    scene.await_rest();
    let posted: Vec<String> =
        scene.posts_by_bots()[1..].iter().flat_map(|post| post.text.split_whitespace()).map(String::from).collect();
    assert!(posted == words);

    let interrupted = scene.mention("Take your time.");
    scene.answer(Step::Begin("Still ".into()));
    scene.await_post("Still");
    scene.world.stop(&[]);
    scene.start();
    assert_eq!(scene.await_post("I was restarted").thread, Some(interrupted));
    scene.mention("Which word?");
    assert_has(&scene.history(), "Remember the word quince.");
    scene.conclude("Quince.");

    scene.mention("!new");
    scene.await_post("new conversation");
    scene.mention("Which word?");
    assert!(!scene.history().contains("quince"));
    scene.conclude("No idea.");
    scene.mention("!resume");
    let listed = scene.await_post("Earlier conversations").text;
    scene.mention(&format!("!resume {}", listed.split('`').nth(3).unwrap()));
    scene.await_post("We are back");
    scene.mention("And now?");
    assert_has(&scene.history(), "Remember the word quince.");
}
on_both!(
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    a_mention_streams_a_reply_and_a_restart_keeps_the_conversation
);

fn files_go_both_ways_within_limits(platform: Platform) {
    let mut scene = Scene::with_copilot(platform);
    scene.start();
    scene.server.say_with_file("maintainer", &scene.direct, "", "large.bin", &vec![0; (20 << 20) + 1]);
    scene.await_post("at most 20 MiB");
    scene.server.say_with_file("maintainer", &scene.direct, "Read this.", "../../$(x) plan.txt", b"The plan.");
    let heard = scene.heard();
    let folder = fs::read_dir(scene.world.home().join("attachments")).unwrap().next().unwrap().unwrap().path();
    let saved: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(saved.len() == 1 && saved[0].to_str().unwrap().ends_with("__x__plan.txt"), "{saved:?}");
    assert_has(&heard, saved[0].file_name().unwrap().to_str().unwrap());
    assert_has(&scene.call("view", json!({ "path": saved[0] })), "The plan.");

    let workspace = scene.world.home().join("workspaces/copilot");
    fs::write(workspace.join("result.txt"), "The result.").unwrap();
    crate::support::symlink(scene.world.path("project/notes.txt"), workspace.join("innocent.txt"));
    scene.answer(Step::Call("send_file", json!({ "path": "innocent.txt" })));
    scene.await_prompt("project/notes.txt");
    scene.tell("!deny");
    assert_has(&scene.heard(), "said no");
    assert_has(&scene.call("send_file", json!({ "path": "result.txt" })), "Sent result.txt");
    let files: Vec<_> = scene.posts_by_bots().into_iter().flat_map(|post| post.files).collect();
    assert_eq!(files, [("result.txt".into(), b"The result.".into())]);
}
on_both!(
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    files_go_both_ways_within_limits
);

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_turn_can_be_steered_stopped_and_resumed_after_a_crash() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    scene.world.configure(|config| config["defaults"] = json!({ "permissionMode": "autopilot", "verbose": true }));
    scene.start();
    let thread = scene.mention("Paint it.");
    scene.heard();
    let steering = scene.mention("In blue.");
    scene.await_change(&steering, |post| post.reactions.iter().any(|(_, emoji)| emoji == "zap"));
    scene.shell("echo $PPID > copilot.pid");
    assert_has(&scene.history(), "In blue.");
    assert_eq!(scene.await_post("copilot.pid").thread.as_ref(), Some(&thread));

    scene.answer(Step::Begin("Painting ".into()));
    scene.await_post("Painting");
    kill(&fs::read_to_string(scene.world.path("project/copilot.pid")).unwrap().parse().unwrap());
    assert_eq!(scene.await_post("Copilot crashed").thread, Some(thread));
    assert_has(&scene.history(), "In blue.");
    scene.answer(Step::shell("echo $$ > shell.pid; exec cat <(tail -f /dev/null)"));
    let shell = until("the command", || {
        fs::read_to_string(scene.world.path("project/shell.pid")).ok().filter(|pid| pid.ends_with('\n'))
    });
    scene.mention("!stop");
    scene.await_post("Stopped.");
    until("the command to end", || (!crate::support::system::is_running(&shell)).then_some(()));
    scene.mention("Is it dry?");
    assert_has(&scene.history(), "Paint it.");

    scene.answer(Step::Call("ask_user", json!({ "question": "Which wall?", "choices": ["North", "South"] })));
    let question = scene.await_post("2. South");
    scene.server.say("maintainer", &scene.channel, question.thread.as_deref(), "2");
    assert_has(&scene.heard(), "South");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_fallback_answers_with_the_history_and_models_personas_and_modes_can_be_chosen() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    let provider = json!({ "baseUrl": scene.model().url(), "apiKeyEnv": "OWN_KEY", "models": [{ "id": "spare" }, { "id": "large-2" }] });
    scene.world.env.insert("OWN_KEY".into(), "a-key-that-is-long-enough".into());
    scene.world.configure(|config| {
        config["providers"] = json!({ "own": provider });
        config["defaults"] = json!({ "model": "first", "fallbackModels": ["first", "own:spare"] });
    });
    scene.world.write(
        ".copilotd/workspaces/copilot/agents/poet.agent.md",
        "\u{feff}---\r\ndescription: Rhymes\r\n---\r\nAlways rhyme.",
    );
    scene.world.write(
        ".copilotd/workspaces/copilot/.github/skills/baking/SKILL.md",
        "---\nname: baking\ndescription: Bakes\n---\nBake.",
    );
    scene.world.write("copilot/agents/broken.agent.md", "---\ndescription: Use when: [\n---\n");
    crate::support::symlink(scene.world.home().join("config.json"), scene.world.path("project/AGENTS.local.md"));
    scene.start();
    scene.mention("Hello.");
    scene.await_post("a link that leads out");
    scene.tell("Remember the word quince.");
    assert_has(&scene.history(), "Managing the chat");
    assert_eq!(scene.conclude("Noted.").thread, None);
    scene.tell("Which word?");
    scene.answer(Step::Status(404));
    scene.await_post("`own:spare` answers for now");
    assert_has(&scene.history(), "Remember the word quince.");
    scene.answer(Step::Status(404));
    scene.await_post("That failed");
    scene.await_rest();
    scene.tell("Once more.");
    scene.answer(Step::Status(404));
    scene.conclude("From the spare.");
    scene.configure(|config| config["defaults"]["model"] = json!("mended"));
    assert_has(&scene.command("!status", "Status"), "Model: `mended`\n");
    scene.command("!model is wrong, why?", "No model is like");

    scene.command("!model LARGE", "`own:large-2`");
    scene.command("!agent", "Rhymes");
    scene.command("!agent poet", "The persona is `poet`");
    scene.command("!tools", "baking");
    scene.command("!plan", "Plan mode is on");
    scene.tell("Make a plan.");
    ["Always rhyme.", "[[PLAN]]", "quince"].iter().for_each(|part| assert_has(&scene.history(), part));
    assert_eq!(scene.model().models(), ["first", "first", "spare", "first", "spare", "large-2"]);
    scene.answer(Step::Call("exit_plan_mode", json!({ "summary": "Two steps." })));
    scene.await_prompt("Two steps.");
    scene.tell("!approve");
    assert_has(&scene.heard(), "Plan");
    scene.conclude("Carried out.");
    assert_has(&scene.command("!status", "Status"), "Mode: interactive");

    scene.command("!new", "new conversation");
    scene.command("!autopilot on", "Autopilot is on");
    scene.tell("Go.");
    scene.answer(Step::say("Halfway, with a-key-that-is-long-enough."));
    scene.await_post("Halfway, with ********.");
    scene.answer(Step::shell("touch made"));
    scene.await_prompt("touch made");
}
