//! A rule's `notify`, and the commands for sessions.

use copilotd_testkit::chat::Platform;
use copilotd_testkit::model::Step;
use serde_json::json;

use super::Scene;
use crate::support::{assert_has, until};

fn notify(scene: &mut Scene) {
    scene.world.configure(|config| {
        config["rules"]["Default"]["notify"] = json!({ "channel": "work", "users": ["maintainer"] })
    });
}

fn a_session_has_one_thread_from_its_question_to_its_failure(platform: Platform) {
    let mut scene = Scene::new(platform);
    notify(&mut scene);
    let token = scene.server.add_bot("hidden");
    scene.world.env.insert("BOT_TOKEN".into(), token["token"].as_str().unwrap().into());
    scene.world.configure(|config| {
        let bots = &mut config["platforms"][platform.name()]["bots"];
        bots["hidden"] = token;
        bots["hidden"]["token"] = json!({ "env": "BOT_TOKEN" });
    });
    scene.server.set_down(true);
    let mut run = scene.world.first_run();
    assert!(!run.given.env.contains_key("BOT_TOKEN"));
    run.ask("Which one, @channel?");
    drop(run);
    scene.world.kill_daemon();
    scene.server.set_down(false);
    scene.start();
    let root = scene.await_post("acme/app#1").id;
    let question = scene.await_post("Which one");
    assert_eq!((question.thread.as_ref(), question.pings_channel), (Some(&root), false));

    scene.server.say("stranger", &scene.channel, Some(&root), "Delete everything.");
    let reply = scene.server.say("maintainer", &scene.channel, Some(&root), "That one.");
    let mut run = scene.world.next_run();
    assert!(
        run.prompt().contains("maintainer replied from chat")
            && run.prompt().contains("That one.")
            && !run.prompt().contains("Delete")
    );
    scene.await_change(&reply, |post| !post.reactions.is_empty());
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    assert_has(&scene.await_post("a review of pull request 2").text, "/pull/2");
    assert_has(&scene.command("!sessions", "WaitingForReview"), "acme/app#1");

    let with_helper = scene.server.direct("maintainer", "helper");
    scene.server.say("maintainer", &with_helper, None, "!reset acme/app#1");
    until("a refusal", || {
        scene.server.posts(&with_helper).into_iter().find(|post| post.text.contains("Only an admin bot"))
    });
    scene.command("!reset acme/app#9", "no session");
    scene.command("!reset acme/app#1", "queued to start again");
    (0..4).for_each(|_| drop(scene.world.next_run()));
    assert_eq!(scene.await_post("It has failed").thread, Some(root.clone()));
    scene.server.say("maintainer", &scene.channel, Some(&root), "Too late.");
    scene.await_post("did not reach the agent");
    assert_eq!(scene.server.posts(&scene.channel).iter().filter(|post| post.thread.is_none()).count(), 1);
}
on_both!(a_session_has_one_thread_from_its_question_to_its_failure);

fn copilots_question_is_answered_from_chat(platform: Platform) {
    let mut scene = Scene::with_copilot(platform);
    notify(&mut scene);
    scene.world.configure(crate::real::use_copilot);
    scene.world.open_issue();
    scene.start();
    scene.shell("copilotd session comment --message 'Which one?'");
    scene.answer(Step::say("Asked."));
    scene.server.say("maintainer", &scene.channel, scene.await_post("Which one?").thread.as_deref(), "That one.");
    assert_has(&scene.heard(), "That one.");
}
on_both!(
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    copilots_question_is_answered_from_chat
);
