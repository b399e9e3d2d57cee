//! Who is let in.

use std::fs;
use std::net::TcpListener;

use serde_json::json;

use super::site::Site;
use crate::support::{World, assert_has};

fn code(world: &World) -> String {
    world.typed("dashboard --print").ok().trim().split_once("/#code=").unwrap().1.into()
}

#[test]
fn it_needs_the_token_its_own_host_and_its_own_origin() {
    let mut world = World::new();
    world.typed("dashboard").fails_with(&["not running", "copilotd start"]);
    world.configure(|config| config["dashboard"] = json!({ "hosts": ["desk.example.com", "lab.example.com:8443"] }));
    let mut run = world.first_run();
    run.run("copilotd", &["dashboard", "--print"], "").fails_with(&["an agent may not"]);
    let site = Site::of(&world);
    let key = site.post("/login", json!({ "code": code(&world) })).1["key"].as_str().unwrap().to_owned();
    let [key, wrong_key, unused_code] =
        [&key, &format!("{key}0"), &code(&world)].map(|it| format!("authorization: Bearer {it}"));
    let (key, own, cookie) =
        (key.as_str(), format!("origin: http://{}", site.address), format!("cookie: a={}", site.token));
    let (list, pause, resume) = ("GET /api/v1/sessions", "POST /api/v1/pause", "POST /api/v1/resume");
    for (line, headers, status) in [
        (list, &[key][..], "200"),
        (list, &[&site.bearer()], "200"),
        (list, &[key, "host: localhost:9"], "200"),
        (list, &[key, "host: Desk.example.com"], "200"),
        ("GET //api/v1/sessions/", &[key], "200"),
        (resume, &[key, &own], "200"),
        (resume, &[key, "origin: https://desk.example.com"], "200"),
        (resume, &[key, "origin: https://lab.example.com:8443"], "200"),
        (pause, &[key, "origin: https://desk.example.com:3000"], "403"),
        (pause, &[key, "origin: null"], "403"),
        (pause, &[key, "origin: http://127.0.0.1:9"], "403"),
        (pause, &[&own], "401"),
        (list, &[], "401"),
        (list, &[&cookie], "401"),
        (list, &[&wrong_key], "401"),
        (list, &[&unused_code], "401"),
        (list, &["authorization: Bearer "], "401"),
        (&format!("{list}?token={}", site.token), &[], "401"),
        ("GET /api/v1/events", &[], "401"),
        (list, &[key, "host: localhost.other.test"], "403"),
        (list, &[key, "origin: http://other.test"], "403"),
        ("GET /metrics", &["host: other.test"], "403"),
        ("GET /", &[], "200"),
        ("GET /sessions/any", &[], "200"),
        ("GET /api/v1/openapi.json", &[], "200"),
        ("GET /api/v1/nothing", &[], "401"),
        ("GET /api/v1/nothing", &[key], "404"),
        ("POST /healthz", &[&own], "401"),
        ("GET /api/v1/pause", &[key], "405"),
        ("GET /api/v1/sessions/%FF", &[key], "404"),
        ("GET /api/v1/sessions/..%2Fconfig.json", &[key], "404"),
    ] {
        let answer = site.send(line, headers);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{line} {headers:?}: {answer}");
        assert_eq!(answer.contains("Fix the login"), status == "200" && line.contains("v1/sessions"), "{line}");
        assert_has(&answer, "content-security-policy: default-src 'none'");
        assert!(!answer.contains("set-cookie") && !answer.contains(&site.token));
    }
    assert!(world.status()["pausedSince"].is_null());
    assert!(!format!("{}{}{}", world.status(), world.log(), code(&world)).contains(&site.token));
}

#[test]
fn a_link_works_once_and_its_key_lasts_until_the_port_is_taken_or_the_token_is_replaced() {
    let mut world = World::new();
    world.start();
    let (site, code) = (Site::of(&world), json!({ "code": code(&world) }));
    let browser =
        Site { token: site.post("/login", code.clone()).1["key"].as_str().unwrap().into(), ..Site::of(&world) };
    assert_eq!(site.post("/login", code.clone()).0, 401);
    world.stop(&[]);
    world.start();
    let status = |world: &World| Site { token: browser.token.clone(), ..Site::of(world) }.call("GET", "/status", "").0;
    assert_eq!((Site::of(&world).address, site.post("/login", code).0, status(&world)), (site.address, 401, 200));
    world.stop(&[]);
    let (port, taken) =
        (fs::read(world.home().join("dashboard-port")).unwrap(), TcpListener::bind(&browser.address).unwrap());
    world.start();
    assert_eq!(status(&world), 401);
    world.stop(&[]);
    drop(taken);
    fs::write(world.home().join("dashboard-port"), port).unwrap();
    fs::remove_file(world.home().join("dashboard-token")).unwrap();
    world.start();
    assert_eq!(status(&world), 401);
}
