//! Who is heard, and that each message is heard once whatever the server does.

use copilotd_testkit::chat::Platform;
use serde_json::json;

use super::Scene;
use crate::support::{assert_has, until};

fn count(scene: &Scene, part: &str) -> usize {
    scene.posts_by_bots().iter().filter(|post| post.text.contains(part)).count()
}

fn only_people_with_access_are_answered_and_by_id(platform: Platform) {
    let mut scene = Scene::new(platform);
    scene.start();
    let asked = scene.mention("/help");
    assert_eq!(scene.await_post("Commands").thread, Some(asked));
    scene.server.rename_user("maintainer", "renamed");
    scene.server.rename_user("stranger", "maintainer");
    scene.world.stop(&[]);
    scene.start();
    scene.mention("!help");
    scene.server.say_as_webhook("renamed", &scene.channel, "!help");
    scene.server.say("renamed", &scene.server.add_channel("unlisted"), None, "!help");
    scene.server.say("renamed", &scene.channel, None, "!status");
    scene.await_post("Status");
    until("every acknowledgement", || (scene.server.unacknowledged() == 0).then_some(()));
    assert_eq!(scene.posts_by_bots().len(), 2);
}
on_both!(only_people_with_access_are_answered_and_by_id);

#[test]
fn a_listed_handle_that_names_nobody_cannot_be_taken() {
    let mut scene = Scene::new(Platform::Mattermost);
    scene
        .world
        .configure(|config| config["platforms"]["mattermost"]["access"]["users"] = json!(["maintainer", "mistyped"]));
    scene.start();
    scene.command("!sessions", "No session");
    scene.server.rename_user("stranger", "mistyped");
    scene.configure(|config| config["defaults"] = json!({ "verbose": true }));
    scene.server.say("mistyped", &scene.channel, None, "!help");
    scene.mention("!status");
    scene.await_post("Status");
    assert_eq!(count(&scene, "Commands"), 0);
    scene.command("!reload config", "In force now");
    scene.server.say("mistyped", &scene.channel, None, "!help");
    scene.await_post("Commands");
}

fn what_was_missed_is_answered_once(platform: Platform) {
    let mut scene = Scene::new(platform);
    scene.tell("!help");
    scene.server.set_down(true);
    scene.world.start();
    until("more attempts", || (scene.server.connection_attempts() > 6).then_some(()));
    assert_has(&scene.world.typed("status").ok(), "not connected");
    scene.tell("!verbose on");
    scene.server.set_down(false);
    scene.await_post("Verbose mode is on");

    let thread = scene.mention("!sessions");
    scene.await_post("No session");
    scene.server.set_down(true);
    scene.server.say("maintainer", &scene.channel, Some(&thread), "!plan on");
    scene.server.set_down(false);
    assert_eq!(scene.await_post("Plan mode is on").thread, Some(thread));

    scene.world.kill_daemon();
    scene.tell("!autopilot on");
    scene.start();
    scene.await_post("Autopilot is on");
    scene.command("!status", "Status");
    let replies = ["Commands", "Verbose mode is", "No session", "Plan mode is", "Autopilot is"];
    assert_eq!(replies.map(|part| count(&scene, part)), [0, 1, 1, 1, 1]);
}
on_both!(what_was_missed_is_answered_once);

fn a_rate_limit_is_waited_out(platform: Platform) {
    let mut scene = Scene::new(platform);
    scene.start();
    let caught_up =
        "SELECT name FROM chat_records WHERE kind = 'listening' AND document ->> 'heard_until' > document ->> 'since'";
    until("nothing to be fetched any more", || (scene.world.sql(caught_up).len() == 3).then_some(()));
    scene.command("!sessions", "No session");
    scene.server.rate_limit_next_post(2);
    scene.tell("!help");
    scene.command("!status", "Status");
    assert_eq!((count(&scene, "Commands"), scene.server.requests_during_rate_limit()), (1, 0));
}
on_both!(a_rate_limit_is_waited_out);

#[test]
fn an_edit_of_the_config_holds_at_once_and_a_bad_one_changes_nothing() {
    let mut scene = Scene::new(Platform::Mattermost);
    scene.start();
    scene.command("!reload config", "Nothing has changed");
    let added = scene.server.add_channel("added");
    scene.configure(|config| {
        config["defaults"] = json!({ "model": "another" });
        config["permissions"] = json!({ "deny": ["shell(rm)"] });
        config["channels"][0]["id"] = json!(added);
        config["platforms"]["mattermost"]["bots"]["copilot"]["access"] =
            json!({ "mode": "allowlist", "users": ["stranger"] });
        config["platforms"]["mattermost"]["bots"]["helper"]["token"] = json!("a-new-secret-token");
        config["platforms"]["mattermost"]["bots"]["fourth"] = json!({ "token": "a-new-secret-token" });
    });
    scene.mention("!help");
    assert_has(&scene.command("!status", "Status"), "another");
    assert_eq!(count(&scene, "Commands"), 0);
    scene.channel = added;
    scene.server.say("stranger", &scene.channel, None, "!rules");
    scene.await_post("deny `shell(rm)`");

    let report = scene.command("!reload config", "In force now");
    let (now, later) = report.split_once("Needs a restart").unwrap();
    ["defaults.model", "permissions.deny", "bots.copilot.access.users"].iter().for_each(|key| assert_has(now, key));
    ["`mattermost/helper` has another `token`", "`mattermost/fourth` is new"]
        .iter()
        .for_each(|line| assert_has(later, line));
    assert!(!report.contains("secret"));

    for (key, mistake, said) in
        [("acces", json!({ "mode": "open" }), "acces"), ("access", json!({ "mode": "opne" }), "did you mean `open`")]
    {
        scene.world.configure(|config| config["platforms"]["mattermost"][key] = mistake);
        assert_has(&scene.command("!reload config", "the old one stays"), said);
    }
    assert_has(&scene.command("!status", "Status"), "another");
}

#[test]
fn a_socket_that_stays_open_and_goes_deaf_is_replaced_and_nothing_is_missed() {
    let mut scene = Scene::new(Platform::Mattermost);
    scene.start();
    scene.command("!sessions", "No session");
    scene.server.go_deaf();
    scene.command("!status", "Status");
    assert_eq!(count(&scene, "Status"), 1);
}
