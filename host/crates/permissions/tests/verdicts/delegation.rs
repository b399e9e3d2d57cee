use copilotd_permissions::Verdict::{Allow, Deny};
use copilotd_permissions::{Answer, Authority, Grant, Standing, Verdict};

use crate::home::{Home, shell};

fn call(caller: Authority, target: Standing, grant: Grant) -> Authority {
    Authority::Delegated { target, caller: Box::new(caller), grant }
}

fn autopilot() -> Grant {
    Grant { autopilot: true, ..Grant::default() }
}

fn names(tools: &[&str]) -> Vec<String> {
    tools.iter().map(|tool| tool.to_string()).collect()
}

fn verdicts<const N: usize>(authority: &Authority, requests: [&str; N]) -> [Verdict; N] {
    requests.map(|request| authority.decide(&request.parse().unwrap()).verdict)
}

#[test]
fn a_caller_grants_only_what_it_has_however_deep_the_chain() {
    let home = Home::new();
    let mut authority = Authority::Own(home.standing(&["shell(make)"], &["shell(make clean)"]));
    for _ in 0..30 {
        authority = call(authority, home.yolo(), autopilot());
        assert_eq!(verdicts(&authority, ["shell(make)", "shell(make clean)", "shell(ls)"]), [Allow, Deny, Deny]);
    }
    let ungranted = call(call(authority, home.yolo(), Grant::default()), home.yolo(), autopilot());
    let decision = ungranted.decide(&shell("make"));
    assert_eq!(decision.verdict, Deny);
    assert!(decision.reason.contains("`make`"), "{}", decision.reason);
}

#[test]
fn a_yolo_caller_cannot_lift_or_dodge_the_targets_denies() {
    let home = Home::new();
    let authority = call(Authority::Own(home.yolo()), home.standing(&[], &["shell(git push)"]), autopilot());
    let requests = ["shell(make)", "shell(git push)", "shell(git $x)", "shell(sh -c \"$x\")", "shell(mkfs a)"];
    assert_eq!(verdicts(&authority, requests), [Allow, Deny, Deny, Deny, Deny]);
}

#[test]
fn the_callers_workspace_is_not_the_targets() {
    let home = Home::new();
    let target = Standing { workspace: home.path("extra"), ..home.standing(&[], &[]) };
    let authority = call(Authority::Own(home.standing(&["write(.env)"], &[])), target, autopilot());
    assert_eq!(verdicts(&authority, ["write(a)", "write(.env)", "write(../ws/.env)"]), [Allow, Deny, Allow]);
}

#[test]
fn grant_tools_cover_only_their_own_requests() {
    let home = Home::new();
    let grant = Grant { grant_tools: names(&["view", "notes-search", "shell(make)"]), ..Grant::default() };
    let authority = call(Authority::Own(home.yolo()), home.standing(&[], &[]), grant);
    assert_eq!(verdicts(&authority, ["read(../a)", "notes(search)", "shell(make)"]), [Allow; 3]);
    assert_eq!(verdicts(&authority, ["write(../a)", "notes(delete)", "shell(make; ls)"]), [Deny; 3]);
}

#[test]
fn the_callers_approvals_supplement_unless_its_config_denies_them() {
    let home = Home::new();
    let mut caller = home.standing(&["shell(pwd)"], &["shell(make test -j)"]);
    caller.remembered = caller.remember(&shell("make test"), Answer::Allow);
    let authority = call(Authority::Own(caller), home.standing(&["shell(ls)"], &[]), Grant::default());
    assert_eq!(
        verdicts(&authority, ["shell(ls && make test)", "shell(make test -j)", "shell(pwd)"]),
        [Allow, Deny, Deny]
    );
}

#[test]
fn deny_tools_hold_down_the_chain() {
    let home = Home::new();
    let target = || home.standing(&["shell", "notes", "url"], &[]);
    let denying = |tools| {
        let grant = Grant { deny_tools: names(tools), ..autopilot() };
        call(call(Authority::Own(home.yolo()), target(), grant), target(), autopilot())
    };
    let authority = denying(&["edit", "notes-delete", "shell(git push)", "wiki"]);
    assert_eq!(verdicts(&authority, ["write(a)", "shell(ls > a)", "notes(delete)", "shell(git push)"]), [Deny; 4]);
    assert_eq!(verdicts(&authority, ["read(a)", "shell(ls)", "notes(search)"]), [Allow; 3]);
    let denied = ["edit", "notes-delete", "wiki-search", "bash", "view"].map(|tool| authority.denies_tool(tool));
    assert_eq!(denied, [true, true, true, false, false]);
    assert!(denying(&["shell"]).denies_tool("bash"));
    assert_eq!(verdicts(&denying(&["bash"]), ["shell(ls)", "read(a)"]), [Deny, Allow]);
    assert_eq!(verdicts(&denying(&["shell(rm"]), ["shell(rm a)"]), [Deny]);
}
