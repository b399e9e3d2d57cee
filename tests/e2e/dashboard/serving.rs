//! The port, the metrics, and the database that answers come from.

use std::fs;
use std::net::TcpListener;

use copilotd_testkit::github::{Fault, On};
use copilotd_testkit::postgres::Postgres;
use serde_json::json;

use super::site::Site;
use crate::support::{World, assert_has, until};

#[test]
fn metrics_count_sessions_spending_and_trouble_and_name_no_subject() {
    let mut world = World::new();
    world.configure(|config| config["rules"] = json!({ "A \"rule\"": config["rules"]["Default"] }));
    let mut run = world.first_run();
    let site = Site::of(&world);
    let await_lines = |lines: &[&str]| {
        let has_all = |metrics: &String| lines.iter().all(|line| metrics.contains(&format!("\ncopilotd_{line}\n")));
        until(&lines.join(", "), || Some(site.send("GET /metrics", &[])).filter(has_all))
    };
    await_lines(&[
        r#"sessions{status="Running"} 1"#,
        r#"runs_total{rule="A \"rule\""} 1"#,
        r#"source_up{source="github"} 1"#,
        "paused 0",
    ]);
    let file = run.given.env["COPILOTD_USAGE_FILE"].clone();
    run.write(&file, r#"{"tokens": 42}"#);
    run.ask("Which one?");
    drop(run);
    world.typed("pause").ok();
    await_lines(&[
        r#"sessions{status="Running"} 0"#,
        "sessions_needing_person 1",
        r#"tokens_total{rule="A \"rule\""} 42"#,
        "paused 1",
    ]);

    world.forge.fail(On::api(), Fault::Status(502));
    let metrics = await_lines(&[r#"source_up{source="github"} 0"#, r#"plugin_up{plugin="github"} 1"#]);
    assert!(metrics.contains("text/plain; version=0.0.4") && metrics.contains("# TYPE copilotd_runs_total counter"));
    assert!(!metrics.contains("acme") && !metrics.contains("login"));
    assert_has(&site.get("/health")["sources"][0]["problem"].to_string(), "502");
    assert!(site.send("GET /healthz", &[]).ends_with("\r\n\r\nok\n"));
    world.sql("DROP TABLE spending");
    assert_has(&site.send("GET /healthz", &[]), "503");
}

#[test]
fn it_follows_the_config_and_keeps_its_token_across_a_restart() {
    let mut world = World::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    world.typed(&format!("config --set dashboard.port={}", taken.local_addr().unwrap().port())).ok();
    world.typed("run").fails_with(&["choose another `dashboard.port`"]);
    world.typed("config --set dashboard.port=70000").fails_with(&["from 0 to 65535"]);
    world.typed("config --set dashboard.hosts=http://desk:80").fails_with(&["without a scheme or a path"]);
    world.typed("config --set dashboard.port=").ok();
    world.start();
    let first = Site::of(&world);
    world.stop(&[]);
    world.start();
    assert_eq!(Site::of(&world).token, first.token);
    world.stop(&[]);
    let _squatter = TcpListener::bind(&first.address).unwrap();
    world.start();
    assert_ne!(Site::of(&world).address, first.address);
    world.typed("config --set dashboard.enabled=false").ok();
    world.typed("dashboard").fails_with(&["`dashboard.enabled`"]);
}

#[test]
#[cfg(unix)]
fn a_page_is_read_from_the_database_that_the_daemon_has_open() {
    let mut world = World::new();
    world.first_run().ask("Which one?");
    world.await_run_end(1);
    let site = Site::of(&world);
    let (file, aside) = (world.home().join("state.db"), world.home().join("aside.db"));
    fs::rename(&file, &aside).unwrap();
    let page = site.get("/sessions").to_string();
    fs::rename(&aside, &file).unwrap();
    assert_has(&page, "Fix the login");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn no_page_runs_the_command_that_gives_the_databases_url() {
    let (server, mut world) = (Postgres::start(), World::new());
    let calls = world.path("calls");
    let command = json!(["/bin/sh", "-c", r#"echo >> "$0"; echo "$1""#, calls, server.url()]);
    world.configure(|config| config["database"] = json!({ "url": { "command": command } }));
    let _run = world.first_run();
    let site = Site::of(&world);
    let before = fs::read_to_string(&calls).unwrap();
    for path in ["/api/v1/sessions/acme%2Fapp%231", "/api/v1/health", "/metrics", "/healthz"] {
        assert_has(&site.send(&format!("GET {path}"), &[&site.bearer()]), "200 OK");
    }
    assert_eq!(site.post("/pause", json!({})).0, 200);
    assert_eq!(fs::read_to_string(&calls).unwrap(), before);
}
