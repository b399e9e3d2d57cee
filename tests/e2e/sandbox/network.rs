//! The proxy, with a test's own servers behind it.

use std::io::{Read, Write};
use std::net::TcpListener;

use copilotd_testkit::github::NewPull;
use copilotd_testkit::internet::{Answer, Internet};
use serde_json::json;

use super::sh;
use crate::support::{REPO, Run, World, assert_has};

pub fn online() -> (World, Internet) {
    let (mut world, internet) = (World::new(), Internet::start(|seen| Answer::Json(json!(seen.route))));
    world.env.extend(internet.env(&world.path("company.pem")));
    (world, internet)
}

fn reaches(run: &mut Run, host: &str) -> bool {
    sh(run, &format!("curl --fail --noproxy '' https://{host}/")).stdout.contains("GET")
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_refused_host_is_explained_to_both_and_the_named_command_allows_it() {
    let (mut world, internet) = online();
    let mut run = world.first_run();
    assert_has(run.prompt(), "You are in a sandbox");
    let remedy = "copilotd sandbox allow docs.invalid";
    for line in ["curl http://docs.invalid/", "curl --include https://docs.invalid/"] {
        assert_has(&sh(&mut run, line).stdout, remedy);
    }
    for command in ["status", "session info acme/app#1"] {
        assert_has(&world.typed(command).ok().split_whitespace().collect::<Vec<_>>().join(" "), remedy);
    }
    assert_eq!((internet.seen().len(), &world.info(1)["refused"][0]["remedy"]), (0, &json!(remedy)));

    world.typed(remedy.trim_start_matches("copilotd ")).ok();
    drop(run);
    let mut run = world.next_run();
    assert_has(run.prompt(), "`docs.invalid`");
    assert!(reaches(&mut run, "docs.invalid") && !reaches(&mut run, "docs.invalid:8443"));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn all_urls_opens_public_hosts_and_only_a_listed_loopback_address_appears_inside() {
    let (mut world, _internet) = online();
    let [listed, unlisted] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [open, shut] = [&listed, &unlisted].map(|server| server.local_addr().unwrap());
    world.configure(|config| {
        config["rules"]["Default"]["allowAllUrls"] = json!(true);
        config["rules"]["Default"]["sandbox"] = json!({ "hosts": [open] });
    });
    let mut run = world.first_run();
    assert!(reaches(&mut run, "any.invalid"));
    for host in ["127.0.0.1", "localhost", "app.localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let answer = sh(&mut run, &format!("curl --max-time 5 --noproxy '' 'http://{host}:{}/'", shut.port()));
        assert_has(&answer.stdout, "the sandbox refused");
    }
    // The server speaks first, and not HTTP.
    run.send(json!({ "do": "run", "program": "bash", "args": ["-c", format!("exec 3<>/dev/tcp/127.0.0.1/{}; head -c 5 <&3; printf again >&3", open.port())] }));
    let (mut connection, mut heard) = (listed.accept().unwrap().0, String::new());
    connection.write_all(b"hello").unwrap();
    connection.read_to_string(&mut heard).unwrap();
    assert_eq!((run.reply()["stdout"].as_str(), heard.as_str()), (Some("hello"), "again"));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn only_the_base_branchs_setup_teaches_hosts_and_a_fork_shares_no_cache() {
    let (mut world, _internet) = online();
    world.forge.commit_file(REPO, "main", "host", "packages.invalid");
    world.configure(|config| {
        config["workspaceHooks"]["afterCreate"] = json!("curl --fail https://$(cat host)/ > fetched; true");
        config["pullRequestRules"]["Forks"] =
            json!({ "agent": "puppet", "repos": [REPO], "branchStrategy": "readOnly", "hooksOnForks": true });
    });
    let mut first = world.first_run();
    assert!(reaches(&mut first, "packages.invalid") && !reaches(&mut first, "other.invalid"));
    sh(&mut first, "touch ~/.npm/cached ~/private /tmp/private").ok();
    first.commit("host", "planted.invalid");
    first.git(&["push"]);
    first.ask("Which one?");
    drop(first);

    // Its folder is made anew, from a branch that the agent has written.
    world.await_run_end(1);
    std::fs::remove_dir_all(world.worktree(1)).unwrap();
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let mut again = world.next_run();
    assert_eq!(sh(&mut again, "cat fetched && ls ~/private /tmp/private | wc -l").ok(), "2");
    assert!(!reaches(&mut again, "planted.invalid"));

    world.open_issue();
    let files = "ls ~/.npm/cached ~/private /tmp/private 2>/dev/null | wc -l";
    let mut second = world.next_run();
    assert_eq!(sh(&mut second, files).ok(), "1");
    world.forge.commit_file(REPO, "feature", "host", "forks.invalid");
    world.forge.move_head_to_fork(REPO, world.forge.open_pull(REPO, NewPull::default()), "maintainer/app");
    let mut fork = world.next_run();
    assert_eq!(sh(&mut fork, &format!("cat fetched; {files}")).ok(), "0");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_command_agents_key_is_a_placeholder_that_works_on_the_models_routes_alone() {
    let (mut world, internet) = online();
    world.env.insert("ANTHROPIC_API_KEY".into(), "sk-canary-0123456789".into());
    world.configure(|config| config["sandbox"]["env"] = json!(["ANTHROPIC_API_KEY"]));
    let mut run = world.first_run();
    assert_has(&run.given.env["ANTHROPIC_API_KEY"], "placeholder");
    let post = |run: &mut Run, rest: &str| {
        sh(
            run,
            &format!("curl --path-as-is -d '' -H \"x-api-key: $ANTHROPIC_API_KEY\" https://api.anthropic.com{rest}"),
        )
        .ok()
    };
    for rest in ["/v1/files", "/v1/messages/../files", "/v1/messages/batches"] {
        assert_has(&post(&mut run, rest), "the sandbox refused POST");
    }
    post(&mut run, "/v1/messages -H 'Host: elsewhere.invalid'");
    let keyed = || internet.seen().into_iter().map(|seen| format!("{} {}", seen.route, seen.key)).collect::<Vec<_>>();
    assert_eq!(keyed(), ["POST api.anthropic.com/v1/messages sk-canary-0123456789"]);

    assert_eq!(world.info(1)["refused"][0]["remedy"], "copilotd sandbox allow --model-route 'POST /v1/files'");
    world.cli(&["sandbox", "allow", "--model-route", "POST /v1/files"]).ok();
    drop(run);
    post(&mut world.next_run(), "/v1/files");
    assert_eq!(keyed()[1], "POST api.anthropic.com/v1/files sk-canary-0123456789");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn code_that_an_agent_has_left_in_a_cache_gets_no_host_and_a_new_one_of_the_projects_does() {
    let (mut world, internet) = online();
    world.forge.commit_file(REPO, "main", "host", "packages.invalid");
    let installing = "sh ~/.npm/script; curl --fail https://$(cat host)/ > fetched";
    world.configure(|config| config["workspaceHooks"]["afterCreate"] = json!(installing));
    let mut first = world.first_run();
    sh(&mut first, "echo 'curl https://planted.invalid/' > ~/.npm/script").ok();

    world.forge.commit_file(REPO, "main", "host", "newer.invalid");
    world.open_issue();
    let mut second = world.next_run();
    assert_has(&sh(&mut second, "cat fetched").ok(), "newer.invalid");
    assert!(reaches(&mut second, "newer.invalid") && !reaches(&mut second, "planted.invalid"));
    assert!(internet.seen().iter().all(|seen| !seen.route.contains("planted")));
    assert_eq!(std::fs::read_dir(world.path("src/acme/app_sessions")).unwrap().count(), 2);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_pull_requests_session_gets_the_hosts_that_the_default_branch_needs_and_not_its_own() {
    let (mut world, _internet) = online();
    world.forge.commit_file(REPO, "main", "hosts", "packages.invalid");
    world.forge.commit_file(REPO, "feature", "hosts", "packages.invalid planted.invalid");
    let installing = "for host in $(cat hosts); do curl --fail https://$host/; done > fetched; test -s fetched";
    world.configure(|config| {
        config["pullRequestRules"]["Pulls"] = json!({ "agent": "puppet", "repos": [REPO] });
        config["workspaceHooks"]["afterCreate"] = json!(installing);
    });
    world.forge.open_pull(REPO, NewPull::default());
    world.start();
    let mut run = world.next_run();
    assert_eq!(sh(&mut run, "cat fetched").ok(), r#""GET packages.invalid/""#);
    assert_eq!(world.info(1)["retryCount"], 0);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_worktree_that_was_set_up_outside_the_sandbox_gets_its_hosts_and_is_not_set_up_again() {
    let (mut world, _internet) = online();
    world.configure(|config| {
        config["sandbox"]["enabled"] = json!(false);
        config["workspaceHooks"]["afterCreate"] = json!("curl --fail https://packages.invalid/ && echo ran >> log");
    });
    world.first_run().ask("Which one?");
    world.typed("config --set sandbox.enabled=true").ok();
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let mut run = world.next_run();
    assert!(reaches(&mut run, "packages.invalid") && !reaches(&mut run, "other.invalid"));
    assert_eq!(sh(&mut run, "cat log").ok(), "ran");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn hosts_are_learnt_though_a_tried_command_has_filled_the_caches() {
    let (mut world, _internet) = online();
    let installing = "test -s ~/.npm/package || curl --fail https://packages.invalid/ > ~/.npm/package";
    world.configure(|config| config["workspaceHooks"]["afterCreate"] = json!(installing));
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "src/acme/app"]);
    world.cwd = world.clone_path();
    world.cli(&["sandbox", "run", "--allow-all-urls", "--", "sh", "-c", installing]).ok();
    assert!(reaches(&mut world.first_run(), "packages.invalid"));
}
