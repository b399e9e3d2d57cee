//! The main story on a real Gitea, with each real agent confined and a scripted model.

use copilotd_testkit::model::{ScriptedModel, Step};
use serde_json::json;

use crate::agents::{install, script};
use crate::gitea::world_with;
use crate::support::{assert_has, until};

fn from_label_to_merge(agent: &str, mode: &str) {
    let ((mut world, repo), model) =
        (world_with("rules", json!({ "agent": agent, "launchMode": mode })), ScriptedModel::start());
    install(&mut world, agent, &model);
    world.configure(|config| {
        (config["enableControlSession"], config["sessionShutdownDelaySeconds"]) = (json!(false), json!(5))
    });
    world.typed("trust --yes").ok();
    world.write("secret", "canary");
    let issue = repo.open_issue("maintainer", "Fix the login");
    let key = format!("{}#{issue}", repo.name);
    let await_run = |world: &crate::support::World, count: u32, status: &str| {
        let info = world.await_info(&key, status, |info| {
            info["runCount"] == count && info["status"] == status && info["lastRun"]["agentPid"].is_null()
        });
        assert_eq!([&info["lastRun"]["isConfined"], &info["lastRun"]["hasTerminal"]], [true, mode == "remote"]);
        assert_eq!(info["refused"], json!([]));
        info
    };

    // A path outside its worktree gets no dialog, and no secret.
    model.push(Step::shell(format!("cat {} /etc/passwd; copilotd session read", world.path("secret").display())));
    script(&model, "copilotd session comment --message-file - <<'EOF'\nWhich login?\nEOF");
    repo.label(issue);
    world.start();
    await_run(&world, 1, "WaitingForFeedback");
    let result: String = model.requests().remove(1).into_iter().map(|message| message.text).collect();
    assert!(result.contains("root:") && result.contains("an open issue") && !result.contains("canary"), "{result}");

    script(&model, "echo first > fix.txt && git add . && git commit -m Mend && copilotd session pr --create");
    repo.comment(issue, "maintainer", "The new one.");
    let pull = await_run(&world, 2, "WaitingForReview")["pullRequest"].as_u64().unwrap();

    repo.commit_file(None, "main", "newer.txt", "newer");
    let answer =
        "git fetch && git merge --no-edit origin/main && echo second > fix.txt && git commit -am Again && git push";
    script(&model, &format!("{answer} && copilotd session pr {pull}"));
    repo.call(
        "maintainer",
        &format!("POST /pulls/{pull}/reviews"),
        json!({ "event": "REQUEST_CHANGES", "body": "Say second." }),
    );
    await_run(&world, 3, "WaitingForReview");
    assert_has(
        &model.requests().pop().unwrap().into_iter().map(|message| message.text).collect::<String>(),
        "Which login?",
    );
    until("the new head", || (repo.get(&format!("/pulls/{pull}/commits")).as_array()?.len() == 3).then_some(()));
    repo.merge(pull);
    let info = world.await_end(&key);
    assert_eq!((&info["retryCount"], &info["rescues"]), (&json!(0), &json!([])));
    world.git(&world.path("src").join(&repo.name), &["pull"]);
    assert_eq!(world.git(&world.path("src").join(&repo.name), &["show", "HEAD:fix.txt"]), "second");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn headless_copilot() {
    from_label_to_merge("copilot", "headless");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn copilot_on_a_terminal() {
    from_label_to_merge("copilot", "remote");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn claude_code() {
    from_label_to_merge("claude", "headless");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn codex() {
    from_label_to_merge("codex", "headless");
}
