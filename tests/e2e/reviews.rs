//! Rounds of review: who is heard, what the agent is told, and how it answers.

use copilotd_testkit::github::{Fault, InlineComment, On, ReviewState};
use serde_json::json;

use crate::feedback::waiting_for_review;
use crate::support::{REPO, World, assert_has, until};

#[test]
fn an_inline_comment_comes_with_its_place_and_can_be_answered_in_its_thread() {
    let mut world = World::new();
    let pull = waiting_for_review(&mut world);
    let inline = InlineComment { path: "fix.txt", line: 1, body: "```suggestion\nsecond\n```" };
    world.forge.review(REPO, pull, "maintainer", ReviewState::Commented, "", &[inline]);
    let thread = world.forge.inline_comments(REPO, pull)[0].0;
    let mut run = world.next_run();
    let place = format!("fix.txt, line 1, in pull request {pull} (thread {thread})");
    for part in [&place, "```suggestion\nsecond\n```", "Apply it", "@@ -1 +1 @@", "## Security"] {
        assert_has(run.prompt(), part);
    }

    run.signal(&["reply", "--thread", "7", "--message", "Lost."]).fails_with(&["thread"]);
    run.signal(&["reply", "--thread", &thread.to_string(), "--message", "Applied."]).ok();
    run.signal(&["reply", "--message", "All done."]).ok();
    run.signal(&["reply", "--on-issue", "--message", "Nearly there."]).ok();
    assert!(world.posted(1)[0].starts_with("Nearly there.\n\n<!-- posted by copilotd"));
    assert!(world.forge.comments(REPO, pull)[0].body.starts_with("All done.\n\n<!-- posted by copilotd"));
    let (answered, reply) = world.forge.inline_comments(REPO, pull).remove(1);
    let machine = world.status()["machineId"].as_str().unwrap().to_owned();
    assert_has(&reply.body, &format!("Applied.\n\n<!-- posted by copilotd; machine-id: {machine};"));
    assert_eq!((answered, &world.info(1)["status"]), (thread, &json!("Running")));

    run.signal(&["pr"]).ok();
    drop(run);
    world.assert_nothing_starts();
    world.forge.reply(REPO, pull, "maintainer", thread, "Not quite.");
    assert_has(world.next_run().prompt(), &format!("(thread {thread}):\n```text\nNot quite."));
}

#[test]
fn a_review_is_not_buried_by_what_strangers_write_after_it() {
    let mut world = World::new();
    let pull = waiting_for_review(&mut world);
    world.kill_daemon();
    world.forge.review(REPO, pull, "maintainer", ReviewState::ChangesRequested, "Mind the edge.", &[]);
    for number in 0..30 {
        world.forge.comment(REPO, pull, ["stranger", "helper[bot]"][number % 2], "Noise");
    }
    world.typed("run --once").ok();
    let run = world.next_run();
    assert_has(run.prompt(), "Mind the edge.");
    assert!(!run.prompt().contains("Noise"));
}

#[test]
fn comment_131_is_delivered() {
    let mut world = World::new();
    let pull = waiting_for_review(&mut world);
    for _ in 0..130 {
        world.forge.comment(REPO, pull, "stranger", "Noise");
    }
    world.forge.comment(REPO, pull, "maintainer", "At last.");
    assert_has(world.next_run().prompt(), "At last.");
}

#[test]
fn a_listed_bots_findings_make_one_run_and_an_unlisted_bots_none() {
    for listed in ["reviewer", "Reviewer[bot]"] {
        let mut world = World::new();
        world.configure(|config| config["rules"]["Default"]["trustedBots"] = json!([listed]));
        let pull = waiting_for_review(&mut world);
        let finding = |line, body| InlineComment { path: "fix.txt", line, body };
        world.forge.review(REPO, pull, "other[bot]", ReviewState::Commented, "", &[finding(1, "Noise")]);
        let findings: Vec<_> = (1..=12).map(|line| finding(line, "A finding")).collect();
        world.forge.review(REPO, pull, "reviewer[bot]", ReviewState::Commented, "", &findings);
        let mut run = world.next_run();
        assert_eq!((run.prompt().matches("A finding").count(), run.prompt().contains("Noise")), (12, false));
        run.signal(&["pr"]).ok();
        drop(run);
        world.assert_nothing_starts();
    }
}

#[test]
fn each_trust_level_lets_its_own_people_through() {
    let people = ["maintainer", "reporter", "assignee", "listed", "stranger"];
    for (level, heard) in [
        ("collaborators", &["maintainer"][..]),
        ("all", &people),
        ("issueAuthor", &["reporter"]),
        ("assignees", &["assignee"]),
        ("issueAuthorAndCollaborators", &["maintainer", "reporter"]),
        ("matchDispatchRule", &["reporter", "listed"]),
    ] {
        let mut world = World::new();
        world.typed(&format!("rules update Default --trust-level {level} --add-author reporter listed")).ok();
        let issue =
            copilotd_testkit::github::NewIssue { author: "reporter", labels: &["copilotd"], ..Default::default() };
        world.forge.open_issue(REPO, issue);
        world.start();
        world.next_run().ask("Which one?");
        world.kill_daemon();
        world.forge.assign(REPO, 1, &["assignee"]);
        for login in people.iter().chain(&["helper[bot]"]) {
            world.forge.comment(REPO, 1, login, &format!("<{login}>"));
        }
        world.start();
        let run = world.next_run();
        let in_prompt = |login: &&str| run.prompt().contains(&format!("<{login}>"));
        assert_eq!(people.into_iter().chain(["helper[bot]"]).filter(in_prompt).collect::<Vec<_>>(), heard, "{level}");
    }
}

#[test]
fn the_limit_on_rounds_is_announced_once_across_polls_and_a_restart() {
    let mut world = World::new();
    world.configure(|config| config["maxRedispatches"] = json!(1));
    world.first_run().ask("Which one?");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.next_run().ask("Really?");
    world.forge.comment(REPO, 1, "maintainer", "Really.");
    until("the notice", || (world.posted(1).len() == 3).then_some(()));
    world.await_reactions(&["eyes on issues/1"]);
    let reacting =
        |world: &World| world.forge.requests().iter().filter(|request| request.contains("/reactions")).count();
    let before = reacting(&world);
    world.await_polls(20);
    world.stop(&[]);
    world.start();
    world.forge.comment(REPO, 1, "maintainer", "Hello?");
    world.assert_nothing_starts();
    assert_has(&world.posted(1)[2], "my limit of 1 rounds");
    assert_eq!((world.posted(1).len(), reacting(&world)), (3, before));
    let lookups = world.forge.requests().into_iter().filter(|request| request.contains("/maintainer/permission"));
    assert_eq!(lookups.count(), 2, "once for each daemon");

    world.typed("session reset acme/app#1").ok();
    assert_has(world.next_run().prompt(), "Hello?");
}

#[test]
fn creating_a_pull_request_pushes_links_the_issue_and_is_safe_to_repeat() {
    let mut world = World::new();
    let mut run = world.first_run();
    assert!(run.prompt().contains("session pr --create") && !run.prompt().contains("gh pr"));
    run.signal(&["pr", "--create"]).fails_with(&["no commits of its own"]);
    run.commit("fix.txt", "first");
    run.write("fix.txt", "unsaved");
    run.signal(&["pr", "--create"]).fails_with(&["not committed"]);
    run.git(&["checkout", "."]);

    world.forge.fail(On::api().containing("POST /pulls").times(1), Fault::LostResponse);
    let create = ["pr", "--create", "--title", "Mend it", "--body", "Like so."];
    assert_has(&run.signal(&create).ok(), "acme/app/pull/2");
    assert_has(&run.signal(&create).ok(), "acme/app/pull/2");
    let pulls = world.forge.pull_requests(REPO);
    assert_eq!((pulls.len(), pulls[0].title.as_str(), pulls[0].body.as_str()), (1, "Mend it", "Like so.\n\nCloses #1"));
    assert_eq!(world.info(1)["status"], "WaitingForReview");
}
