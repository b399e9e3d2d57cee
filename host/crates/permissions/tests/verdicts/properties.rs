//! Properties that must hold for generated shell lines.

use copilotd_permissions::AllowOrDeny;
use copilotd_permissions::PermissionVerdict::{Allow, Deny};
use fastrand::Rng;

use crate::home::{Home, shell};

/// `CODE` stands for the line, and `QUOTED` for the line as one word.
const WRAPPINGS: &[&str] = &[
    "ls && CODE",
    "CODE | wc -l",
    "ls\nCODE",
    "( CODE )",
    "{ CODE; } 2>&1",
    "echo \"$( CODE )\"",
    "cat <( CODE )",
    "x=$( CODE )",
    "if ls; then CODE; fi",
    "for i in 1 2; do CODE; done",
    "bash -c QUOTED",
    "eval QUOTED",
    "sudo -u me timeout 5 sh -ec QUOTED",
    "find . -exec bash -c QUOTED \\;",
    "echo QUOTED | sh",
    "bash <<< QUOTED",
];

const FRAGMENTS: &[&str] = &[
    "ls", "rm", "git", "env", "sh", "eval", "find", "xargs", "cd", "-c", "-rf", "-exec", "-I", "for", "do", "done",
    "in", " ", " ", " ", " ", "\n", "\t", "\r", ";", "&", "|", "(", ")", "{", "}", "[", "]", "[[", "]]", "'", "\"",
    "`", "\\", "$", "$(", "${", "$((", "$'", "<", ">", "<<", "EOF", "#", "=", "*", "~", "/", ",", "..", "-", "0", "x",
    "é", "𱡀",
];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

#[test]
fn wrapping_or_chaining_never_turns_deny_into_allow() {
    let home = Home::new();
    let denied = [(home.policy(&["shell"], &["shell(git push)"]), "git push"), (home.yolo(), "rm -rf /")];
    let mut rng = Rng::with_seed(1);
    for (policy, command) in denied.iter().cycle().take(1_000) {
        let mut line = command.to_string();
        assert_eq!(policy.decide(&shell(&line)).verdict, Deny);
        for _ in 0..rng.usize(1..5) {
            let quoted = format!("'{}'", line.replace('\'', "'\\''"));
            line = pick(&mut rng, WRAPPINGS).replace("CODE", &line).replace("QUOTED", &quoted);
            assert_ne!(policy.decide(&shell(&line)).verdict, Allow, "{line}");
        }
    }
}

#[test]
fn any_text_gets_a_one_line_reason_and_nothing_is_allowed_without_a_rule() {
    let policy = Home::new().policy(&[], &[]);
    let mut rng = Rng::with_seed(2);
    for _ in 0..5_000 {
        let line: String = (0..rng.usize(..16)).map(|_| pick(&mut rng, FRAGMENTS)).collect();
        let decision = policy.decide(&shell(&line));
        assert_ne!(decision.verdict, Allow, "{line:?}");
        assert_eq!(decision.reason.lines().count(), 1, "{line:?}");
        for remembered in policy.rules_to_remember(&shell(&line), AllowOrDeny::Allow) {
            assert_eq!(remembered.rule.to_string().parse().ok(), Some(remembered.rule));
        }
    }
}
