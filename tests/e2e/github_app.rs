//! A GitHub App as the identity.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use copilotd_testkit::github::{APP_BOT, NewRepo, Permission, Service};
use serde_json::{Value, json};

use crate::support::{REPO, World, assert_has, until};

fn with_app(life: Duration) -> World {
    let mut world = World::with_repo(NewRepo { private: true, ..NewRepo::default() });
    world.forge.create_app();
    world.forge.install_app(REPO, life);
    let (id, key) = world.forge.app_key();
    world.write("keys/app.pem", &key.replace('\n', "\r\n"));
    world.configure(|config| {
        config["sources"]["github"]["token"] = json!({ "app": { "id": id, "key": { "file": "~/keys/app.pem" } } });
        config["sandbox"]["readable"] = json!(["~/keys"]);
    });
    world
}

#[test]
fn a_run_outlives_its_token_and_the_api_and_git_act_as_the_app_throughout() {
    let mut world = with_app(Duration::from_secs(20));
    let mut run = world.first_run();
    let first = world.forge.app_tokens().pop().unwrap().0;
    until("the token to expire", || world.forge.app_tokens().contains(&(first.clone(), false)).then_some(()));
    let base = world.forge.commit_file(REPO, "main", "other.txt", "");
    run.git(&["fetch"]);
    assert_eq!(run.git(&["rev-parse", "origin/main"]), base);
    if crate::support::system::is_confined() {
        assert_eq!(
            crate::sandbox::sh(&mut run, "cat ~/keys/app.pem $COPILOTD_HOME/apps/*; env | grep ghs_").stdout,
            ""
        );
    }
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);
    world.forge.comment(REPO, 2, "maintainer", "One more thing.");
    world.next_run().ask("Which thing?");
    until("the question", || {
        [1, 2]
            .into_iter()
            .flat_map(|id| world.forge.comments(REPO, id))
            .find(|it| it.author == APP_BOT && it.body.contains("Which"))
    });
    world.assert_nothing_starts();

    let requests = world.forge.requests();
    assert!(requests.iter().any(|it| it.service == Service::Git && it.contains("POST git-receive-pack")));
    for request in requests.iter().filter(|it| !it.path.starts_with("/app/")) {
        assert_eq!(request.login.as_deref(), Some(APP_BOT), "{request:?}");
    }
}

#[test]
fn a_clone_by_ssh_is_pushed_to_as_the_app_too() {
    let mut world = with_app(Duration::from_secs(3600));
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "src/acme/app"]);
    world.git(&world.clone_path(), &["remote", "set-url", "origin", "git@github.localhost:acme/app.git"]);
    world.git(
        &world.path(""),
        &["config", "--global", "url.git@github.localhost:.pushInsteadOf", "git@github.localhost:"],
    );
    let mut run = world.first_run();
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    assert_eq!(world.forge.app_tokens().len(), 1);
}

#[test]
fn a_task_that_the_app_opens_starts_like_any_other() {
    let mut world = with_app(Duration::from_secs(3600));
    world.start();
    world.cli(&["task", "--repo", REPO, "Add a limit"]).ok();
    assert_has(world.next_run().prompt(), "Add a limit");
}

#[test]
fn a_private_submodule_is_fetched_as_the_app() {
    let mut world = with_app(Duration::from_secs(3600));
    world.forge.create_repo_with("acme/lib", NewRepo { private: true, ..NewRepo::default() });
    ["operator", APP_BOT].iter().for_each(|login| world.forge.set_permission("acme/lib", login, Permission::Read));
    let seed = world.path("seed");
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "seed"]);
    for line in ["submodule add ../lib.git", "commit --message Add", "push"] {
        world.git(&seed, &Vec::from_iter(line.split(' ')));
    }
    world.env.remove("GIT_CONFIG_COUNT");
    world.first_run();
    assert!(world.worktree(1).join("lib/.git").exists());
}

#[test]
fn a_wrong_key_or_form_is_named() {
    let mut world = with_app(Duration::from_secs(3600));
    world.write("keys/app.pem", "not a key");
    world.typed("run").fails_with(&["app.pem does not hold the app's .pem file"]);
    world.configure(|config| config["sources"]["github"]["token"]["app"]["key"] = json!("canary-key"));
    world.typed("run").fails_with(&["an app in `token` must be"]);
    world.typed("config --set pullRequest.fork=true").fails_with(&["has no forks"]);
}

#[test]
fn init_makes_the_app_through_the_browser_and_waits_for_its_installation() {
    let mut world = World::new();
    world.env.insert("BROWSER".into(), "true".into());
    let line = format!("init --yes --github-app acme --agent puppet --user maintainer --repo {REPO}");
    let mut command = world.command(crate::support::BINARY);
    let mut init = command.args(line.split(' ')).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(init.stdout.take().unwrap()).lines().map(Result::unwrap);
    let link = lines.find_map(|line| Some(line.split_once("this machine: ")?.1.to_owned())).unwrap();
    let browser =
        reqwest::blocking::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let page = browser.get(&link).send().unwrap().text().unwrap();
    assert_has(&page, "action=\"http://github.localhost/organizations/acme/settings/apps/new?state=");
    let manifest = page.split("value=\"").nth(1).unwrap().split('"').next().unwrap().replace("&quot;", "\"");
    let manifest: Value = serde_json::from_str(&manifest).unwrap();
    assert!(
        manifest["default_permissions"]["contents"] == "write"
            && manifest["default_permissions"]["workflows"].is_null()
    );

    let code = world.forge.create_app();
    let stranger = format!("{}/guess/created?code={code}", link.rsplit_once('/').unwrap().0);
    assert_eq!(browser.get(stranger).send().unwrap().status(), 404);
    let back = browser.get(format!("{}?code={code}", manifest["redirect_url"].as_str().unwrap())).send().unwrap();
    assert_has(back.headers()["location"].to_str().unwrap(), "/apps/copilotd-test/installations/new");
    world.forge.install_app(REPO, Duration::from_secs(3600));
    assert_has(&lines.collect::<String>(), &format!("logged in as {APP_BOT}"));
    assert!(init.wait().unwrap().success());
    assert_has(&world.typed("doctor").stdout, &format!("acts as {APP_BOT}"));
}
