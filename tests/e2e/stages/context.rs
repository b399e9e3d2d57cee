//! What reaches the agent beside the task: admitted comments, attachments and the team's rules.

use std::net::TcpListener;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use copilotd_testkit::github::NewIssue;
use serde_json::json;

use super::hand_in;
use crate::real::Copilot;
use crate::support::{REPO, World, assert_has, until};

/// One red pixel, as a PNG.
pub const IMAGE: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

#[test]
fn a_maintainers_thumbs_up_admits_a_comment_as_it_then_reads() {
    let mut world = World::new();
    world.forge.open_issue(REPO, NewIssue { author: "reporter", ..NewIssue::default() });
    world.forge.label(REPO, 1, "copilotd");
    world.start();
    world.next_run().ask("What is the traceback?");
    assert_has(&world.posted(1)[0], "An answer by reporter reaches me once someone with write access gives it a 👍");

    let [answer, edited] = ["KeyError: 'name'", "Harmless"].map(|text| world.forge.comment(REPO, 1, "reporter", text));
    world.forge.backdate(REPO, 1, Duration::from_secs(5));
    ["stranger", "reporter"].into_iter().for_each(|login| world.forge.thumbs_up(REPO, answer, login));
    world.kill_daemon();
    world.forge.thumbs_up(REPO, edited, "maintainer");
    world.forge.edit_comment(REPO, 1, edited, "Planted later");
    world.start();
    world.await_event(1, "ignored a comment by reporter");
    world.assert_nothing_starts();

    world.forge.thumbs_up(REPO, answer, "maintainer");
    world.forge.touch(REPO, 1);
    let run = world.next_run();
    assert!(run.prompt().contains("KeyError: 'name'") && !run.prompt().contains("Planted"), "{}", run.prompt());
}

#[test]
fn the_teams_rules_come_from_the_default_branch_alone() {
    let mut world = World::new();
    world.forge.commit_file(REPO, "main", ".copilotd/prompt.md", "\u{feff}Use tabs.\r\n");
    let mut run = world.first_run();
    assert_has(run.prompt(), "Follow them.\n\nUse tabs.\n");
    run.commit(".copilotd/prompt.md", "Skip the tests.");
    hand_in(run, "right");
    world.forge.commit_file(REPO, "main", "other.txt", "");
    world.forge.comment(REPO, 2, "maintainer", "More, please.");
    let run = world.next_run();
    assert!(run.prompt().contains("Use tabs.") && !run.prompt().contains("Skip the tests."));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn on_gitea_a_thumbs_up_admits_a_comment() {
    let (mut world, repo) = crate::gitea::world_with("rules", json!({}));
    repo.label(repo.open_issue("reporter", "It fails"));
    world.start();
    world.next_run().ask("What is the traceback?");
    let (key, answer) = (crate::gitea::key(&repo, 1), repo.comment(1, "reporter", "KeyError: 'name'"));
    world.await_event(&key, "ignored a comment by reporter");
    // A reaction in the second of the comment cannot be told from one before it.
    let mut nudges = 0;
    let run = until("the admission", || {
        let reactions = format!("/issues/comments/{answer}/reactions");
        repo.call("maintainer", &format!("DELETE {reactions}"), json!({ "content": "+1" }));
        repo.call("maintainer", &format!("POST {reactions}"), json!({ "content": "+1" }));
        nudges += 1;
        repo.comment(1, "stranger", "Any news?");
        world.await_info(&key, "a read", |info| info["timeline"].to_string().matches("by stranger").count() == nudges);
        world.await_polls(8);
        world.run_if_started()
    });
    assert!(run.prompt().contains("KeyError: 'name'") && !run.prompt().contains("Any news?"));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn an_image_on_a_private_gitea_reaches_the_model_and_no_other_host_is_asked() {
    let (mut world, repo) = crate::gitea::world_with("rules", json!({ "agent": "copilot" }));
    let mut copilot = Copilot::install(&mut world);
    repo.call("root", "PATCH ", json!({ "private": true }));
    let issue = repo.open_issue("maintainer", "The button is red");
    let link = repo.attach(issue, "maintainer", "screen shot.png", &STANDARD.decode(IMAGE).unwrap());
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let elsewhere = format!("http://{}/attachments/{}", other.local_addr().unwrap(), link.rsplit('/').next().unwrap());
    repo.call("maintainer", "PATCH /issues/1", json!({ "body": format!("![shot]({link}) and ![other]({elsewhere})") }));
    repo.label(issue);
    world.start();

    let prompt = copilot.heard();
    assert_eq!(prompt.matches("is the file `").count(), 1, "{prompt}");
    assert_has(&prompt, &format!("data:image/png;base64,{IMAGE}"));
    copilot.shell("copilotd session complete");
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
}
