//! Tasks that the agent schedules.

use copilotd_testkit::chat::Platform;
use copilotd_testkit::model::Step;
use serde_json::json;

use super::Scene;
use crate::support::{assert_has, until};

const MISS_TURNS: &str =
    "UPDATE chat_records SET document = json_set(document, '$.scheduled[0].turn_at', 0) WHERE kind = 'channel'";

/// Returns the task's id.
fn schedule(scene: &mut Scene, cron: &str) -> String {
    scene.tell("Remind me.");
    assert_has(
        &scene.call("schedule", json!({ "action": "create", "cron": "often", "prompt": "!new" })),
        "no cron pattern",
    );
    scene.answer(Step::Call("schedule", json!({ "action": "create", "cron": cron, "prompt": "!new" })));
    scene.await_prompt("schedule");
    scene.tell("!approve");
    let id = scene.heard().split('`').nth(1).unwrap().to_owned();
    scene.answer(Step::say("It is set."));
    scene.await_post("It is set.");
    id
}

fn a_task_needs_permission_is_answered_in_its_thread_and_skips_turns_while_it_is_live(platform: Platform) {
    let mut scene = Scene::with_copilot(platform);
    scene.start();
    let id = schedule(&mut scene, "*/2 * * * * *");
    let announcement = scene.await_post("Scheduled task");
    assert_has(&scene.heard(), "It is time for this scheduled task: !new");
    until("a skipped turn", || scene.world.sql("SELECT name FROM chat_records WHERE document LIKE '%skipped%'").pop());
    scene.command(&format!("/schedule pause {id}"), "paused");
    assert_eq!(scene.conclude("Here is your reminder.").thread, Some(announcement.id));
    assert_eq!(scene.command("!schedule history", "was skipped").matches("began").count(), 1);
    scene.command("!schedule cancel nonsense", "There is no task");
    scene.command(&format!("!schedule cancel {id}"), "Cancelled");
    scene.command("!schedules", "Nothing is scheduled");
}
on_both!(
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    a_task_needs_permission_is_answered_in_its_thread_and_skips_turns_while_it_is_live
);

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn downtime_is_made_up_by_one_turn_unless_the_owner_has_lost_access() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    scene.start();
    schedule(&mut scene, "0 0 1 1 *");
    scene.await_rest();
    let restart = |scene: &mut Scene| {
        scene.world.stop(&[]);
        scene.world.sql(MISS_TURNS);
        scene.start();
    };
    restart(&mut scene);
    scene.conclude("A late reminder.");
    scene.configure(|config| config["platforms"]["mattermost"]["access"]["users"] = json!(["@stranger"]));
    restart(&mut scene);
    until("the pause", || scene.world.sql("SELECT name FROM chat_records WHERE document LIKE '%was paused%'").pop());
    assert_eq!(scene.posts_by_bots().iter().filter(|post| post.text.contains("Scheduled task")).count(), 1);
}
