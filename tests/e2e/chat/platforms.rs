//! What Mattermost and Slack do to an agent's words and files, and what chat may spend.

use std::time::Instant;

use copilotd_testkit::chat::Platform;
use copilotd_testkit::model::Step;
use serde_json::json;

use super::Scene;
use crate::support::{assert_has, until};

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn mattermost_fetches_no_link_that_an_agent_wrote() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    scene.start();
    scene.tell("Where is it?");
    scene.conclude("At https://elsewhere.test/?leak=1");
    // The server fetches the links of every version of a post, unless it was created with this.
    let posts = scene.server.requests().into_iter().filter(|it| it.method == "POST" && it.path == "/api/v4/posts");
    assert_eq!(Vec::from_iter(posts.map(|post| post.parameters()["props"]["unsafe_links"].take())), ["true"]);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_enterprise_grid_a_handle_is_found_and_a_file_is_downloaded() {
    let mut scene = Scene::with_copilot(Platform::Slack);
    scene.server.become_grid();
    scene.start();
    scene.server.say_with_file("maintainer", &scene.direct, "Read this.", "notes.txt", b"A note from the Grid.");
    assert_has(&scene.history(), "notes.txt");
    scene.conclude("Read.");
    assert!(scene.posts_by_bots().iter().all(|post| !post.text.contains("withheld")));
    assert_eq!(scene.server.requests().iter().filter(|it| it.path.starts_with("/files-pri")).count(), 2);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_bots_growing_posts_keep_to_slacks_fifty_edits_a_minute() {
    let mut scene = Scene::with_copilot(Platform::Slack);
    scene.start();
    scene.command("!verbose on", "Verbose mode is on");
    scene.tell("Look around.");
    let edits = |scene: &Scene| scene.server.requests().iter().filter(|it| it.path == "/api/chat.update").count();
    let mut call_until = |count: usize| {
        while edits(&scene) < count {
            scene.call("view", json!({ "path": "notes.txt" }));
        }
        edits(&scene)
    };
    // The clock starts once Copilot is under way. One edit may be on its way by then.
    let (before, began) = (call_until(1), Instant::now());
    let intervals = call_until(before + 12) - before - 2;
    assert!(began.elapsed().as_secs_f64() >= intervals as f64 * 60.0 / 50.0, "{intervals} in {:?}", began.elapsed());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn chat_spends_from_the_daily_budget_and_stops_at_it() {
    let mut scene = Scene::with_copilot(Platform::Mattermost);
    scene.world.configure(|config| config["budget"]["perDay"]["aiCredits"] = json!(1));
    scene.start();
    scene.tell("Hello.");
    scene.answer(Step::say("Hello to you."));
    scene.await_post("Hello to you.");
    scene.await_rest();
    let spent = until("the usage", || scene.world.typed("usage --json").json()["byRule"].get(0).cloned());
    assert_eq!(
        json!([spent["rule"], spent["runs"], spent["tokens"], spent["aiCredits"]]),
        json!(["(chat)", 0, 110, 1.5])
    );
    scene.command("Once more.", "`budget.perDay.aiCredits`");
    scene.world.open_issue();
    assert_has(&until("the notice", || scene.world.posted(1).pop()), "AI credits");
    assert_eq!(scene.model().requests().len(), 1);
}
