//! Choosing, copying and backing up the database.

use std::fs;

use copilotd_testkit::postgres::{PASSWORD, Postgres};
use serde_json::json;

use crate::support::{REPO, World, assert_has, sql};

#[test]
fn a_mistake_in_its_section_is_named_and_no_password_is_shown() {
    let mut world = World::new();
    for (database, wanted) in [
        (json!({ "module": "./store.js", "options": {} }), r#""url": "postgres://"#),
        (json!({ "ulr": "postgres://127.0.0.1:1/a" }), "`ulr` is not a known key"),
        (json!({ "url": "mysql://u:hidden@127.0.0.1:1/a" }), "must begin with postgres://"),
        (json!({ "url": "postgres://u:p@127.0.0.1:1/hidden#@127.0.0.1:1/a" }), "%40"),
        (json!({ "url": "postgres://127.0.0.1:1/a?sslmod=require" }), "`sslmod` is not"),
        (json!({ "url": { "env": "NO_SUCH_URL" } }), "the variable NO_SUCH_URL gave no"),
        (json!({ "url": "postgres://a", "options": { "connectionString": "postgres://b" } }), "keep one"),
    ] {
        world.configure(|config| config["database"] = database);
        let output = world.typed("run");
        assert!(!output.stderr.contains("hidden"));
        output.fails_with(&[wanted]);
    }
    assert!(!world.home().join("state.db").exists());
    world.configure(|config| config["database"] = json!({ "url": "postgres://u:hidden@127.0.0.1:1/a" }));
    assert!(!world.typed("config --json").ok().contains("hidden"));
}

#[test]
fn a_backup_is_taken_beside_a_running_daemon_which_keeps_its_database() {
    let mut world = World::new();
    world.typed("db backup saved.db").fails_with(&["no database"]);
    let _run = world.first_run();
    world.typed("db backup saved.db").ok();
    assert_eq!(sql(&world.path("saved.db"), "SELECT short_key FROM sessions"), ["acme/app#1"]);
    world.typed("db backup saved.db").fails_with(&["already exists"]);
    world.typed("db copy --to sqlite:other.db").fails_with(&["copilotd stop"]);
    assert_has(&world.typed("db copy --to other.db").stderr, "sqlite:PATH");
    world.typed("fleet list").fails_with(&["database.url"]);

    world.configure(|config| config["database"] = json!({ "url": { "env": "NO_SUCH_URL" } }));
    world.await_trouble("`database` has changed");
    world.await_status(1, "Running");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_session_goes_on_after_a_copy_to_postgres_and_one_back() {
    let (server, mut world) = (Postgres::start(), World::new());
    let mut run = world.first_run();
    let conversation = run.conversation();
    run.leave_unsaved_work();
    world.stop(&[]);
    world.configure(|config| config["database"] = json!({ "url": server.url() }));
    world.typed("run").fails_with(&["acme/app#1", "db copy"]);
    world.configure(|config| config["database"] = json!({}));
    let untrusted = world.cli(&["db", "copy", "--to", &server.url_without_certificate()]);
    assert!(!untrusted.stderr.contains(PASSWORD));
    untrusted.fails_with(&["certificate"]);
    assert_has(&world.cli(&["db", "copy", "--to", &server.url()]).ok(), "verified them");
    world.cli(&["db", "copy", "--to", &server.url()]).fails_with(&["not empty"]);

    world.configure(|config| config["database"] = json!({ "options": { "connectionString": server.url() } }));
    fs::remove_file(world.home().join("state.db")).unwrap();
    world.start();
    let mut run = world.next_run();
    run.ask(&format!("Is it {PASSWORD}?"));
    assert_eq!(run.conversation(), conversation);
    drop(run);
    assert!(world.posted(1)[0].starts_with("Is it ********?"));
    world.typed("db backup saved.db").fails_with(&["pg_dump"]);
    world.stop(&[]);
    world.typed("db copy --to sqlite:.copilotd/state.db").ok();

    server.sql("INSERT INTO migrations SELECT MAX(version) + 1 FROM migrations");
    world.typed("run").fails_with(&["needs a newer copilotd"]);
    world.configure(|config| config["database"] = json!({}));
    world.start();
    world.forge.comment(REPO, 1, "maintainer", "Yes.");
    let mut run = world.next_run();
    run.assert_unsaved_work_is_in_place();
    assert_eq!((run.conversation(), &world.info(1)["runCount"]), (conversation, &json!(3)));
}

#[test]
fn a_damaged_session_is_reported_and_left_alone_while_the_others_go_on_and_a_reset_starts_it_afresh() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.leave_unsaved_work();
    run.ask("Which one?");
    drop(run);
    world.await_run_end(1);
    world.open_issue();
    world.next_run().ask("And here?");
    world.await_run_end(2);
    world.stop(&[]);
    let old = world.worktree(1);
    let unsaved = world.git(&old, &["status", "--short"]);
    world.sql("UPDATE sessions SET document = 'torn' WHERE short_key = 'acme/app#1'");
    assert_has(&world.typed("session list").stderr, "acme/app#1: its stored record is damaged");
    assert!(!world.typed("run --dry-run").ok().contains("acme/app#1"));

    world.start();
    world.await_trouble("its stored record is damaged");
    world.typed("session info acme/app#1").fails_with(&["damaged", "copilotd session reset acme/app#1"]);
    [1, 2].into_iter().for_each(|issue| _ = world.forge.comment(REPO, issue, "maintainer", "The first."));
    assert_eq!(world.next_run().key(), "acme/app#2");
    world.await_polls(2);
    assert_eq!(world.sql("SELECT document FROM sessions WHERE short_key = 'acme/app#1'"), ["torn"]);

    world.typed("session reset ACME/app#1").ok();
    let run = std::iter::repeat_with(|| world.next_run()).find(|run| run.key() == "acme/app#1").unwrap();
    assert_has(run.prompt(), "The first.");
    world.await_no_trouble();
    assert_eq!(world.sql("SELECT document FROM damaged_sessions"), ["torn"]);
    assert!(!unsaved.is_empty() && world.git(&old, &["status", "--short"]) == unsaved);
    assert_eq!(world.info(1)["worktree"], format!("{}-2", old.display()));
}

#[test]
fn a_damaged_sessions_run_is_stopped() {
    let mut world = World::new();
    let run = world.first_run();
    world.stop(&["--keep-runs"]);
    world.sql("UPDATE sessions SET document = 'torn'");
    world.start();
    run.await_death();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_server_behind_pgbouncer_works() {
    let (server, mut world) = (Postgres::start(), World::new());
    let (url, mut bouncer) = server.behind_pgbouncer();
    world.configure(|config| config["database"] = json!({ "url": url }));
    world.first_run().ask("Which one?");
    world.stop(&[]);
    bouncer.wait().unwrap();
    assert_eq!(server.sql("SELECT short_key FROM sessions"), "acme/app#1");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn require_with_a_root_certificate_verifies_the_server() {
    let (server, stranger, mut world) = (Postgres::start(), Postgres::start(), World::new());
    let mut status_with = |root_of: Option<&Postgres>| {
        let root = root_of.map(|it| it.url().replace(&it.url_without_certificate(), "")).unwrap_or_default();
        let url = server.url_without_certificate().replace("verify-full", "require") + &root;
        world.configure(|config| config["database"] = json!({ "url": url }));
        world.typed("status")
    };
    status_with(Some(&stranger)).fails_with(&["certificate"]);
    status_with(Some(&server)).ok();
    status_with(None).ok();
}
