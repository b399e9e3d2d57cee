//! The rules that a lasting answer stores.

use copilotd_permissions::PermissionVerdict::{Allow, Deny};
use copilotd_permissions::{AllowOrDeny, PermissionRequest, RememberedRule};

use crate::home::{Home, assert_lines, assert_requests, rules, shell};

fn stored(request: &PermissionRequest, answer: AllowOrDeny) -> Vec<String> {
    let remembered = Home::new().policy(&["shell(wc)"], &[]).rules_to_remember(request, answer);
    remembered.iter().map(|remembered| remembered.rule.to_string()).collect()
}

#[test]
fn an_approval_is_narrow_and_covers_the_line_next_time() {
    let home = Home::new();
    for (line, expected) in [
        ("cd app && git -C x status -s | wc -l", &["shell(cd)", "shell(git status)"][..]),
        ("timeout 5 npm run build", &["shell(npm run build)"]),
        ("gh pr view 7", &["shell(gh pr view)"]),
        ("python3 -m pytest -q", &["shell(python3 -m pytest)"]),
        ("bash build.sh now", &["shell(bash build.sh)"]),
        ("mv 'a b' c", &["shell(mv 'a b' c)"]),
        ("TOKEN=x make test", &["shell(export TOKEN)", "shell(make test)"]),
    ] {
        assert_eq!(stored(&shell(line), AllowOrDeny::Allow), expected);
        let mut policy = home.policy(&["shell(wc)"], &[]);
        policy.remembered = policy.rules_to_remember(&shell(line), AllowOrDeny::Allow);
        assert_lines(&policy, Allow, &[line]);
    }
}

#[test]
fn nothing_broad_is_remembered() {
    for request in [
        "shell(bash)",
        "shell(python3)",
        "shell(python3.12 -c 'x')",
        "shell(node -e x)",
        "shell(env)",
        "shell(sudo bash)",
        "shell(uv run python)",
        "shell(npx)",
        "shell(npx -y)",
        "shell(ssh host)",
        "shell(docker exec app)",
        "shell(sudo git)",
        "shell(npm exec)",
        "shell(git)",
        "shell(git -c a=b log)",
        "shell(rm $x)",
        "shell(rm)",
        "shell($x)",
        "write(/)",
        "read(~)",
        "write(/tmp/**)",
        "url(https://com/)",
    ] {
        assert_eq!(stored(&request.parse().unwrap(), AllowOrDeny::Allow), [""; 0], "{request}");
    }
    for server in ["shell", "write(a)", "a(b)"] {
        assert_eq!(
            stored(&PermissionRequest::Mcp { server: server.into(), tool: "b".into() }, AllowOrDeny::Allow),
            [""; 0]
        );
    }
}

#[test]
fn a_refusal_spares_the_everyday_commands_beside_it() {
    assert_eq!(stored(&shell("cd app && npm publish | tail"), AllowOrDeny::Deny), ["shell(npm publish)"]);
    assert_eq!(stored(&shell("cat secret"), AllowOrDeny::Deny), ["shell(cat secret)"]);
}

#[test]
fn the_newest_answer_wins_after_the_config_and_before_the_workspace() {
    let mut policy = Home::new().policy(&["shell(ls)"], &[]);
    let answers = [AllowOrDeny::Deny, AllowOrDeny::Allow, AllowOrDeny::Deny, AllowOrDeny::Deny];
    let remembered = rules(&["shell(git)", "shell(git status)", "shell(ls)", "write(a)"]).into_iter().zip(answers);
    policy.remembered = remembered.map(|(rule, answer)| RememberedRule { answer, rule }).collect();
    assert_requests(&policy, Allow, &["shell(git status)", "shell(ls)", "write(b)"]);
    assert_requests(&policy, Deny, &["shell(git log)", "write(a)", "shell(ls > a)"]);
}
