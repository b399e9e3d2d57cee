//! Requests of an agent that another agent has called.

use copilotd_permissions::PermissionVerdict::{Allow, Deny};
use copilotd_permissions::{AllowOrDeny, DelegationGrant, PermissionPolicy, PermissionVerdict, Requester};

use crate::home::{Home, shell};

fn call(caller: Requester, target: PermissionPolicy, grant: DelegationGrant) -> Requester {
    Requester::Delegated { target, caller: Box::new(caller), grant }
}

fn autopilot() -> DelegationGrant {
    DelegationGrant { autopilot: true, ..DelegationGrant::default() }
}

fn names(tools: &[&str]) -> Vec<String> {
    tools.iter().map(|tool| tool.to_string()).collect()
}

fn verdicts<const N: usize>(requester: &Requester, requests: [&str; N]) -> [PermissionVerdict; N] {
    requests.map(|request| requester.decide(&request.parse().unwrap()).verdict)
}

#[test]
fn a_caller_grants_only_what_it_has_however_deep_the_chain() {
    let home = Home::new();
    let mut requester = Requester::Direct(home.policy(&["shell(make)"], &["shell(make clean)"]));
    for _ in 0..30 {
        requester = call(requester, home.yolo(), autopilot());
        assert_eq!(verdicts(&requester, ["shell(make)", "shell(make clean)", "shell(ls)"]), [Allow, Deny, Deny]);
    }
    let ungranted = call(call(requester, home.yolo(), DelegationGrant::default()), home.yolo(), autopilot());
    let decision = ungranted.decide(&shell("make"));
    assert_eq!(decision.verdict, Deny);
    assert!(decision.reason.contains("`make`"), "{}", decision.reason);
}

#[test]
fn a_yolo_caller_cannot_lift_or_dodge_the_targets_denies() {
    let home = Home::new();
    let requester = call(Requester::Direct(home.yolo()), home.policy(&[], &["shell(git push)"]), autopilot());
    let requests = ["shell(make)", "shell(git push)", "shell(git $x)", "shell(sh -c \"$x\")", "shell(mkfs a)"];
    assert_eq!(verdicts(&requester, requests), [Allow, Deny, Deny, Deny, Deny]);
}

#[test]
fn the_callers_workspace_is_not_the_targets() {
    let home = Home::new();
    let target = PermissionPolicy { workspace: home.path("extra"), ..home.policy(&[], &[]) };
    let requester = call(Requester::Direct(home.policy(&["write(.env)"], &[])), target, autopilot());
    assert_eq!(verdicts(&requester, ["write(a)", "write(.env)", "write(../ws/.env)"]), [Allow, Deny, Allow]);
}

#[test]
fn grant_tools_cover_only_their_own_requests() {
    let home = Home::new();
    let grant =
        DelegationGrant { grant_tools: names(&["view", "notes-search", "shell(make)"]), ..DelegationGrant::default() };
    let requester = call(Requester::Direct(home.yolo()), home.policy(&[], &[]), grant);
    assert_eq!(verdicts(&requester, ["read(../a)", "notes(search)", "shell(make)"]), [Allow; 3]);
    assert_eq!(verdicts(&requester, ["write(../a)", "notes(delete)", "shell(make; ls)"]), [Deny; 3]);
}

#[test]
fn the_callers_approvals_supplement_unless_its_config_denies_them() {
    let home = Home::new();
    let mut caller = home.policy(&["shell(pwd)"], &["shell(make test -j)"]);
    caller.remembered = caller.rules_to_remember(&shell("make test"), AllowOrDeny::Allow);
    let requester = call(Requester::Direct(caller), home.policy(&["shell(ls)"], &[]), DelegationGrant::default());
    assert_eq!(
        verdicts(&requester, ["shell(ls && make test)", "shell(make test -j)", "shell(pwd)"]),
        [Allow, Deny, Deny]
    );
}

#[test]
fn deny_tools_hold_down_the_chain() {
    let home = Home::new();
    let target = || home.policy(&["shell", "notes", "url"], &[]);
    let denying = |tools| {
        let grant = DelegationGrant { deny_tools: names(tools), ..autopilot() };
        call(call(Requester::Direct(home.yolo()), target(), grant), target(), autopilot())
    };
    let requester = denying(&["edit", "notes-delete", "shell(git push)", "wiki"]);
    assert_eq!(verdicts(&requester, ["write(a)", "shell(ls > a)", "notes(delete)", "shell(git push)"]), [Deny; 4]);
    assert_eq!(verdicts(&requester, ["read(a)", "shell(ls)", "notes(search)"]), [Allow; 3]);
    let denied = ["edit", "notes-delete", "wiki-search", "bash", "view"].map(|tool| requester.denies_tool(tool));
    assert_eq!(denied, [true, true, true, false, false]);
    assert!(denying(&["shell"]).denies_tool("bash"));
    assert_eq!(verdicts(&denying(&["bash"]), ["shell(ls)", "read(a)"]), [Deny, Allow]);
    assert_eq!(verdicts(&denying(&["shell(rm"]), ["shell(rm a)"]), [Deny]);
}
