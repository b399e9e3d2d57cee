//! The dashboard, `/metrics` and `/healthz`.

mod browser;

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use copilotd_testkit::github::{Fault, NewIssue, On};
use copilotd_testkit::postgres::Postgres;
use serde_json::json;

use crate::support::{REPO, World, assert_has, until};

struct Site {
    address: String,
    token: String,
}

impl Site {
    fn of(world: &World) -> Site {
        let said = world.typed("dashboard --json").json();
        let [address, token] = ["address", "token"].map(|name| said[name].as_str().unwrap().into());
        Site { address, token }
    }

    /// Returns the whole answer. `line` is a method and a path.
    fn send(&self, line: &str, headers: &[&str]) -> String {
        let host =
            (!headers.iter().any(|header| header.starts_with("host:"))).then(|| format!("host: {}", self.address));
        let head: String = host.as_deref().iter().chain(headers).map(|header| format!("{header}\r\n")).collect();
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn as_operator(&self, line: &str) -> String {
        self.send(line, &[&format!("authorization: Bearer {}", self.token)])
    }
}

fn between<'a>(text: &'a str, start: &str, end: char) -> &'a str {
    text.split_once(start).unwrap_or_else(|| panic!("no `{start}` in {text}")).1.split(end).next().unwrap()
}

#[test]
fn it_needs_the_token_its_own_host_and_its_own_origin() {
    let mut world = World::new();
    world.typed("dashboard").fails_with(&["not running", "copilotd start"]);
    world.configure(|config| config["dashboard"] = json!({ "hosts": ["desk.example.com", "lab.example.com:8443"] }));
    let mut run = world.first_run();
    run.run("copilotd", &["dashboard", "--print"], "").fails_with(&["an agent may not"]);
    let site = Site::of(&world);
    let welcome = site.send(&format!("GET /?token={}", site.token), &[]);
    assert_has(&welcome, "HttpOnly");
    let (cookie, own) = (
        format!("cookie: a=b; {}", between(&welcome, "set-cookie: ", ';')),
        format!("origin: http://{}", site.address),
    );
    let (cookie, own, wrong_cookie) = (cookie.as_str(), own.as_str(), format!("{cookie}0"));
    for (line, headers, status) in [
        ("GET /", &[cookie][..], "200"),
        ("GET /", &[cookie, "host: localhost:9"], "200"),
        ("GET /", &[cookie, "host: Desk.example.com"], "200"),
        ("POST /resume", &[cookie, own], "303"),
        ("POST /resume", &[cookie, "origin: https://desk.example.com"], "303"),
        ("POST /resume", &[cookie, "origin: https://lab.example.com:8443"], "303"),
        ("POST /pause", &[cookie, "origin: https://desk.example.com:3000"], "403"),
        ("GET /", &[], "401"),
        ("GET /?token=", &[], "401"),
        ("GET /", &[&wrong_cookie], "401"),
        ("GET /sessions/any", &["authorization: Bearer "], "401"),
        ("POST /pause", &[own], "401"),
        ("GET /", &[cookie, "host: localhost.other.test"], "403"),
        ("GET /metrics", &["host: other.test"], "403"),
        ("GET /", &[cookie, "origin: http://other.test"], "403"),
        ("POST /pause", &[cookie], "403"),
        ("POST /pause", &[cookie, "origin: null"], "403"),
        ("POST /pause", &[cookie, "origin: http://127.0.0.1:9"], "403"),
        ("GET /pause", &[cookie], "404"),
        ("GET //", &[cookie], "200"),
        ("GET /pause", &[], "401"),
        ("POST /healthz", &[own], "401"),
        ("POST /healthz", &[cookie, own], "404"),
        ("PUT /pause", &[cookie, own], "405"),
        ("GET /sessions/%FF", &[cookie], "404"),
        ("GET /sessions/..%2Fconfig.json", &[cookie], "404"),
    ] {
        let answer = site.send(line, headers);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{line} {headers:?}: {answer}");
        assert_eq!(answer.contains("Fix the login"), status == "200");
        assert_has(&answer, "content-security-policy: default-src 'none'");
    }
    assert!(world.status()["pausedSince"].is_null());
    assert!(!format!("{}{}", world.status(), world.log()).contains(&site.token));
}

#[test]
fn an_approval_is_only_for_the_text_that_was_shown() {
    let mut world = World::new();
    world.forge.open_issue(
        REPO,
        NewIssue { author: "stranger", body: "Harmless.", labels: &["copilotd"], ..NewIssue::default() },
    );
    world.start();
    world.await_status(1, "WaitingForApproval");
    let site = Site::of(&world);
    let page = format!("/sessions/{}", between(&site.as_operator("GET /"), "href=\"/sessions/", '"'));
    let approval_of = |text: &str| {
        let shown = until(text, || Some(site.as_operator(&format!("GET {page}"))).filter(|shown| shown.contains(text)));
        format!("POST {page}/approve?shown={}", between(&shown, "approve?shown=", '"'))
    };
    let stale = approval_of("Harmless.");
    world.forge.edit_body(REPO, 1, "stranger", "Planted.");
    let present = approval_of("Planted.");
    assert_has(&site.as_operator(&stale), "changed since it was shown");
    world.assert_nothing_starts();
    assert_has(&site.as_operator(&present), "303 See Other");
    assert_has(world.next_run().prompt(), "Planted.");
}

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
    assert_has(&site.as_operator("GET /"), "502");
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
    let page = site.as_operator("GET /");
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
    let page = format!("/sessions/{}", between(&site.as_operator("GET /"), "href=\"/sessions/", '"'));
    for path in [page.as_str(), "/metrics", "/healthz"] {
        assert_has(&site.as_operator(&format!("GET {path}")), "200 OK");
    }
    assert_has(&site.as_operator("POST /pause"), "303 See Other");
    assert_eq!(fs::read_to_string(&calls).unwrap(), before);
}
