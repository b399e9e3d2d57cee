//! Tokens, permissions and the two styles of address.

use copilotd_testkit::github::{NewRepo, Permission};
use reqwest::Proxy;

use crate::support::{Api, REPO, client, github, open_issue, send};

#[test]
fn a_request_needs_a_user_agent_and_a_known_token() {
    let github = github();
    let ask = |authorization: String| {
        client().build().unwrap().get(format!("{}/api/v3/user", github.url())).header("authorization", authorization)
    };
    let token = github.token("operator");
    assert_eq!(send(ask(format!("token {token}"))).status, 403);
    for scheme in ["token", "Bearer"] {
        assert_eq!(send(ask(format!("{scheme} {token}")).header("user-agent", "tests")).json()["login"], "operator");
    }
    assert_eq!(send(ask("token unknown".to_owned()).header("user-agent", "tests")).status, 401);
    assert_eq!(Api::anonymous(&github).get("/user").status, 401);
}

#[test]
fn a_replaced_token_stops_working() {
    let github = github();
    let old = Api::of(&github, "operator");
    github.replace_token("operator");
    assert_eq!(old.get("/user").status, 401);
    assert_eq!(Api::of(&github, "operator").get("/user").status, 200);
    let logins: Vec<_> = github.requests().into_iter().map(|request| request.login).collect();
    assert_eq!(logins, [None, Some("operator".to_owned())]);
}

#[test]
fn the_permission_lookup_folds_roles_and_needs_push_access() {
    let github = github();
    github.set_permission(REPO, "maintainer", Permission::Maintain);
    github.set_permission(REPO, "triager", Permission::Triage);
    github.token("stranger");
    github.token("reviewer[bot]");
    let path = |login: &str| format!("/repos/acme/app/collaborators/{login}/permission");
    let api = Api::of(&github, "operator");
    let expected = [
        ("acme", "admin"),
        ("MAINTAINER", "write"),
        ("triager", "read"),
        ("stranger", "read"),
        ("reviewer%5Bbot%5D", "none"),
    ];
    for (login, permission) in expected {
        assert_eq!(api.get(&path(login)).json()["permission"], permission, "{login}");
    }
    assert_eq!(api.get(&path("nobody")).status, 404);
    assert_eq!(Api::of(&github, "stranger").get(&path("maintainer")).status, 403);
}

#[test]
fn a_private_repository_is_not_found_without_a_role() {
    let github = github();
    github.create_repo_with("acme/private", NewRepo { private: true, ..NewRepo::default() });
    let api = Api::of(&github, "operator");
    assert_eq!(api.get("/repos/acme/private").status, 404);
    github.set_permission("acme/private", "operator", Permission::Read);
    assert_eq!(api.get("/repos/ACME/Private").json()["full_name"], "acme/private");
}

#[test]
fn urls_in_replies_follow_the_style_of_the_request() {
    let github = github();
    open_issue(&github);
    open_issue(&github);
    let direct = Api::of(&github, "operator").get("/repos/acme/app").json();
    assert_eq!(direct["clone_url"], github.clone_url(REPO));
    assert_eq!(direct["url"], format!("{}/api/v3/repos/acme/app", github.url()));

    let proxied = client().user_agent("tests").proxy(Proxy::all(github.url()).unwrap()).build().unwrap();
    let page = send(proxied.get("http://api.github.localhost/repos/acme/app/issues?per_page=1"));
    assert_eq!(page.json()[0]["html_url"], "http://github.localhost/acme/app/issues/2");
    assert!(page.next_page().unwrap().starts_with("http://api.github.localhost/repositories/"));
}

#[test]
fn other_hosts_and_tunnels_are_refused_and_recorded() {
    let github = github();
    let proxied = client().proxy(Proxy::all(github.url()).unwrap()).build().unwrap();
    assert_eq!(send(proxied.get("http://elsewhere.invalid/user")).status, 403);

    let mut tunnel = std::net::TcpStream::connect(github.url().trim_start_matches("http://")).unwrap();
    std::io::Write::write_all(&mut tunnel, b"CONNECT github.localhost:443 HTTP/1.1\r\nconnection: close\r\n\r\n")
        .unwrap();
    assert!(std::io::read_to_string(tunnel).unwrap().starts_with("HTTP/1.1 403"));
    assert_eq!(github.refused(), ["GET http://elsewhere.invalid/user", "CONNECT github.localhost:443"]);
}

#[test]
fn what_the_stand_in_lacks_is_an_error_and_not_a_wrong_answer() {
    let github = github();
    let api = Api::of(&github, "operator");
    assert_eq!(api.get("/repos/acme/app/issues?labels=bug").status, 501);
    assert_eq!(api.get("/repos/acme/app/releases").status, 501);
}
