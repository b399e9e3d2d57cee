//! Requests other than shell lines.

use std::os::unix::fs::symlink;

use copilotd_permissions::PermissionRequest;
use copilotd_permissions::PermissionVerdict::{Allow, Ask, Deny};

use crate::home::{Home, assert_requests};

#[test]
fn a_path_counts_where_it_leads() {
    let home = Home::new();
    symlink("../outside/new", home.path("ws/dangling")).unwrap();
    symlink("loop", home.path("ws/loop")).unwrap();
    symlink("../.copilotd", home.path("ws/daemon")).unwrap();
    let policy = home.policy(&[], &[]);
    assert_requests(&policy, Allow, &["write(new/deep/a)", "read(link/../ws/a)"]);
    assert_requests(&policy, Ask, &["write(dangling)", "write(link/../a)", "write(new/../link/a)", "read(loop)"]);
    assert_requests(&home.yolo(), Deny, &["read(daemon/config.json)", "write(~/.copilotd/plugins/new)"]);
}

#[test]
fn a_write_that_makes_code_run_later_needs_a_rule() {
    let home = Home::new();
    symlink("settings", home.path("ws/.mcp.json")).unwrap();
    let writes =
        ["write(.env)", "write(app/.git/hooks/a)", "write(.GIT/config)", "write(.github/copilot/a)", "write(settings)"];
    assert_requests(&home.policy(&[], &[]), Ask, &writes);
    assert_requests(&home.policy(&["write"], &[]), Allow, &writes);
    assert_requests(&home.policy(&[], &[]), Allow, &["read(.env)", "write(.gitignore)", "write(src/hooks/a)"]);
}

#[test]
fn a_path_rule_covers_a_folder() {
    let home = Home::new();
    let policy = home.policy(&["read(~/outside/**)"], &["read(secrets)"]);
    assert_requests(&policy, Allow, &["read(link/a)"]);
    assert_requests(&policy, Ask, &["write(link/a)", "read(~/outside-old/a)"]);
    assert_requests(&policy, Deny, &["read(a/../secrets/key)"]);
}

#[test]
fn a_url_rule_covers_what_it_spells_out() {
    let allow = ["url(https://a.example/docs)", "url(*.b.example)", "url(c.example:8080)"];
    let policy = Home::new().policy(&allow, &["url(bad.b.example)"]);
    assert_requests(
        &policy,
        Allow,
        &["url(https://a.example/docs/x)", "url(x.b.example)", "url(http://c.example:8080)"],
    );
    assert_requests(
        &policy,
        Ask,
        &[
            "url(http://a.example/docs)",
            "url(https://a.example/docs/../x)",
            "url(https://a.example/docs2)",
            "url(https://b.example)",
            "url(https://c.example)",
            "url(ftp://x.b.example)",
            "url(https://x.b.example\\@other.example)",
        ],
    );
    let own_file = format!("url(file://{})", policy.protected[0].display());
    assert_requests(&policy, Deny, &["url(https://BAD.b.example./)", &own_file]);
}

#[test]
fn another_kind_of_request_is_asked_unless_yolo() {
    let home = Home::new();
    let request = PermissionRequest::Other { kind: "memory".into(), detail: "a fact".into() };
    assert_eq!(home.policy(&["memory"], &[]).decide(&request).verdict, Ask);
    assert_eq!(home.yolo().decide(&request).verdict, Allow);
}
