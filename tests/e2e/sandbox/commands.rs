//! The commands around the sandbox, and what comes through a run's socket.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use copilotd_testkit::github::NewIssue;
use serde_json::json;

use super::sh;
use crate::support::{REPO, World, assert_has};

#[test]
fn without_a_sandbox_that_holds_no_agent_starts_and_the_way_on_is_named() {
    let mut world = World::new();
    world.configure(|config| config["sandbox"]["enabled"] = json!(true));
    world.env.insert("PATH".into(), world.path("bin").display().to_string());
    world.open_issue();
    world.typed("run").fails_with(&[
        "`bwrap`) is not on the PATH",
        "apt install bubblewrap",
        "`sandbox.enabled: false`",
    ]);
    assert_has(&world.typed("demo").ok(), "The agent is not confined");

    let no_namespaces = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1";
    let no_walls = r#"while [ "$1" != -- ]; do shift; done; shift; exec "$@""#;
    for (script, cause) in [(no_namespaces, "No permissions"), (no_walls, "could read a file outside its folder")] {
        world.write("bin/bwrap", &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(world.installed("bwrap"), fs::Permissions::from_mode(0o755)).unwrap();
        world.typed("run").fails_with(&[cause, "`sandbox.enabled: false`"]);
        for command in ["doctor", "init --yes --repo acme/app"] {
            assert_has(&world.typed(command).stdout, "sandbox.enabled");
        }
    }
    assert!(world.run_if_started().is_none());

    fs::write(world.home().join("config.json"), "{}").unwrap();
    assert_has(&world.typed("doctor").stdout, "sandbox.enabled");

    world.configure(|_| {});
    world.typed("config --set sandbox.enabled=false").ok();
    world.start();
    let mut run = world.next_run();
    assert!(!run.given.env.contains_key("GH_TOKEN") && !run.prompt().contains("in a sandbox"));
    run.commit("fix.txt", "fixed");
    run.create_pull(&[]);
    assert_eq!(world.forge.branch_sha(REPO, "copilotd/issue-1"), Some(run.git(&["rev-parse", "HEAD"])));
}

#[test]
fn a_mistake_in_the_sandboxs_settings_is_named_with_the_right_form() {
    let world = World::new();
    for (setting, advice) in [
        ("sandbox.hosts=https://example.com/", "without a scheme"),
        ("sandbox.hosts=localhost", "needs its port"),
        ("sandbox.hosts=127.0.0.1:80", "from 1024 up"),
        ("sandbox=false", "as in sandbox.KEY"),
        ("sandbox.hosts=*", "allowAllUrls"),
        ("sandbox.readable=datasets", "one whole path"),
        ("sandbox.env=GH_TOKEN", "one of the daemon's secrets"),
        ("sandbox.env=KEY=canary", "list only names"),
        ("sandbox.writeable=~/x", "writable"),
        ("rules.Default.sandbox.modelRoutes=/v2/chat", "POST /v2/chat"),
        ("workspaceHooks.outsideSandbox=afterCreat", "afterCreate"),
    ] {
        world.cli(&["config", "--set", setting]).fails_with(&[advice]);
    }
    for (setting, warning) in
        [("readable=~/none", "does not exist"), ("readable=~", "whole home"), ("writable=~/src", "your clones")]
    {
        assert_has(&world.typed(&format!("config --set sandbox.{setting}")).stderr, warning);
    }
}

#[test]
fn allowing_a_host_keeps_the_lists_comments_and_adds_it_once() {
    let world = World::new();
    let before = "{ \"sandbox\": { \"hosts\": [\n  // Ours.\n  \"a.example.com\"\n] }, \"rules\": { \"A.b\": { \"repos\": [\"a/b\"] } } }";
    world.write(".copilotd/config.json", before);
    for line in ["B.example.com", "b.example.com", "[::1]:5432 --rule a.B"] {
        world.typed(&format!("sandbox allow {line}")).ok();
    }
    let config = world.effective_config();
    assert_eq!(config["sandbox"]["hosts"], json!(["a.example.com", "b.example.com"]));
    assert_eq!(config["rules"]["A.b"]["sandbox"]["hosts"], json!(["[::1]:5432"]));
    assert_has(&fs::read_to_string(world.home().join("config.json")).unwrap(), "// Ours.");
}

#[test]
fn an_agent_reads_only_trusted_text_of_its_own_repository_also_while_the_daemon_is_down() {
    let mut world = World::new();
    let mut run = world.first_run();
    let other =
        |author, body| world.forge.open_issue(REPO, NewIssue { author, title: body, body, ..NewIssue::default() });
    let (trusted, strangers) = (other("maintainer", "Related<!-- planted -->"), other("stranger", "planted"));
    for number in [1, trusted, strangers] {
        world.forge.comment(REPO, number, "stranger", "planted");
        world.forge.comment(REPO, number, "stranger", &copilotd_core::marker::mark("planted", "machine", "key"));
        world.forge.comment(REPO, number, "maintainer", "A maintainer's word.");
    }
    world.kill_daemon();
    for (args, part) in
        [(&[][..], "Fix the login"), (&["#2", "--json"], "Related"), (&["acme/app#3"], "left out, since their author")]
    {
        let shown = run.signal(&[&["read"], args].concat()).ok().replace(r#""Related<!-- planted -->""#, "");
        assert!(
            shown.contains(part) && shown.contains("A maintainer's word.") && !shown.contains("planted"),
            "{shown}"
        );
    }
    assert_has(&run.signal(&["read"]).ok(), "their authors are not trusted: 2.");
    for typed in ["acme/secret#1", "../../secret/issues/1", "1/../../../secret", "http://example.com/acme/app/issues/1"]
    {
        run.signal(&["read", typed]).fails_with(&["only the issues and pull requests of acme/app"]);
    }
    run.signal(&["read", "99"]).fails_with(&["acme/app#99"]);
}

#[test]
fn a_runs_socket_takes_only_its_own_sessions_commands_and_no_path() {
    let mut world = World::new();
    let mut run = world.first_run();
    world.open_issue();
    let _other = world.next_run();
    for line in
        ["status", "session list", "config", "pause", "session restore", "session reset", "sandbox allow example.com"]
    {
        run.run("copilotd", &line.split(' ').collect::<Vec<_>>(), "").fails_with(&["an agent may not"]);
    }
    for command in ["info", "logs", "complete"] {
        run.signal(&[command, "acme/app#2"]).fails_with(&["only its own session"]);
    }
    world.write("secret", "canary");
    let raw = |args: &[&str]| json!({ "do": "call", "line": json!({ "Command": { "args": args, "input": "" } }).to_string() });
    let by_path = run.order(raw(&["session", "reply", "--message-file", world.path("secret").to_str().unwrap()]));
    assert_has(by_path.as_str().unwrap(), "a file cannot be named");
    assert_has(run.order(raw(&["shim", "."])).as_str().unwrap(), "not a command");
    let tag = json!({ "Push": { "commit": run.git(&["rev-parse", "HEAD"]), "to": "refs/tags/v1", "replaces": null } });
    assert_has(run.order(json!({ "do": "call", "line": tag.to_string() })).as_str().unwrap(), "may push only");

    sh(&mut run, "echo 'From a file.' > note.md && copilotd session reply --message-file=note.md").ok();
    assert!(matches!(&world.posted(1)[..], [only] if only.starts_with("From a file.")));
}

#[test]
fn init_proposes_a_hook_for_the_lock_files_that_it_finds() {
    let world = World::new();
    world.forge.create_repo("acme/lib");
    for (repo, files) in [("app", &["Cargo.lock", "package-lock.json"][..]), ("lib", &["yarn.lock"])] {
        world.git(
            &world.path(""),
            &["clone", &format!("http://github.localhost/acme/{repo}.git"), &format!("src/acme/{repo}")],
        );
        files.iter().for_each(|file| world.write(&format!("src/acme/{repo}/{file}"), ""));
    }
    let hook_after = |flags: &str| {
        world.typed(&format!("init --yes --skip-checks --user operator {flags}")).ok();
        world.effective_config()["workspaceHooks"]["afterCreate"].clone()
    };
    assert_eq!(
        hook_after("--repo acme/app,acme/lib"),
        "if [ -f Cargo.lock ]; then cargo fetch --locked; fi && \
         if [ -f yarn.lock ]; then yarn install --frozen-lockfile; elif [ -f package-lock.json ]; then npm ci; fi"
    );
    assert_eq!([hook_after("--after-create make"), hook_after("--repo acme/app")], ["make"; 2]);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_command_can_be_tried_as_an_agent_would_meet_it() {
    let mut world = World::new();
    assert_has(&world.typed("demo").ok(), "The agent is confined");
    world.git(&world.path(""), &["clone", "http://github.localhost/acme/app.git", "src/acme/app"]);
    for file in ["data/set", "data/token", "private", ".git-credentials", ".ssh/key"] {
        world.write(file, file);
    }
    world.env.extend([("WANTED", "wanted"), ("UNWANTED", "unwanted")].map(|(name, value)| (name.into(), value.into())));
    world.configure(|config| {
        config["sources"]["other"] =
            json!({ "plugin": "gitea", "url": "http://localhost", "token": { "file": "~/data/token" } });
        config["sandbox"]["readable"] = json!(["~/data"]);
        config["rules"]["Default"]["sandbox"] = json!({ "writable": ["~/scratch"], "env": ["WANTED"] });
    });
    world.cwd = world.clone_path();
    let line = "cat ~/data/* ~/private; echo \" $WANTED$UNWANTED\"; touch ~/data/new ~/scratch/new; git rm -q README.md; \
        git fetch && git commit -qm Remove && git log --format=%s -1; curl -s http://refused.invalid; exit 3";
    let tried = world.cli(&["sandbox", "run", "--rule", "default", "--", "sh", "-c", line]);
    assert_eq!(
        (tried.code, tried.stdout.lines().take(2).collect()),
        (Some(3), vec!["data/set wanted", "Remove"]),
        "{tried:?}"
    );
    assert_has(&tried.stderr, "warning: the sandbox refused refused.invalid; `copilotd sandbox allow refused.invalid`");
    assert_eq!(
        ["data/new", "scratch/new", "src/acme/app/README.md"].map(|file| world.path(file).exists()),
        [false, true, true]
    );
    assert_eq!(world.git(&world.cwd, &["for-each-ref", "refs/copilotd"]), "");
    assert_eq!(world.typed("sandbox run -- no-such-program").code, Some(127));

    world.env.insert("OPENAI_API_KEY".into(), "sk-canary-0123456789".into());
    world.configure(|config| config["sandbox"] = json!({ "readable": ["~"], "env": ["OPENAI_API_KEY"] }));
    let line =
        format!("cd {}; cat private .git-credentials .ssh/key; printenv OPENAI_API_KEY", world.path("").display());
    assert!(world.cli(&["sandbox", "run", "--", "sh", "-c", &line]).ok().starts_with("privatesk-placeholder"));
}
