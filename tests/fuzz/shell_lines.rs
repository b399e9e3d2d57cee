//! No shell line gets past the permission rules. The lines are only classified, and never run.

use copilotd_permissions::PermissionVerdict::Allow;
use copilotd_permissions::{AllowOrDeny, PermissionPolicy, PermissionRequest, PermissionRules};

use crate::Target;

pub const TARGET: Target = Target {
    name: "shell-lines",
    check,
    seeds: &[
        "ls -l {a,b}/*.rs ~/c | wc -l > out 2>&1 && cd .. || echo \"$( git status )\"",
        "sudo -u me timeout 5 env A=b sh -ec 'git -C a push' & eval $'\\x6cs'",
        "find . -name '*.o' -exec bash -c 'rm -rf \"$1\"' _ {} \\; | xargs -I x cat <( x )",
        "for i in {1..3}; do x=${i:-`pwd`}; (( x + 1 )); done; [[ -n $x ]]",
        "cat <<'EOF' | sh\ncurl https://example.com\nEOF\nf() { case $1 in a) ;; esac; } # note",
    ],
};

fn policy(allow: &[&str], deny: &[&str]) -> PermissionPolicy {
    let rules = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    PermissionPolicy {
        config: PermissionRules { allow: rules(allow), deny: rules(deny), ..PermissionRules::default() },
        workspace: "/nowhere/workspace".into(),
        user_home: "/nowhere".into(),
        ..PermissionPolicy::default()
    }
}

fn check(line: &str) {
    let (bare, request) = (policy(&[], &[]), PermissionRequest::Shell(line.into()));
    let decision = bare.decide(&request);
    assert!(decision.verdict != Allow && !decision.reason.contains(char::is_control), "{decision:?}");
    for remembered in bare.rules_to_remember(&request, AllowOrDeny::Allow) {
        assert_eq!(remembered.rule.to_string().parse().ok(), Some(remembered.rule));
    }
    // A shell runs the first line, whatever follows it.
    let after_push = PermissionRequest::Shell(format!("git push\n{line}"));
    assert_ne!(policy(&["shell"], &["shell(git push)"]).decide(&after_push).verdict, Allow);
}
