//! A command counts only where its author meant one.

use copilotd_core::text::fenced;
use copilotd_core::{Activity, ActivityKind, Actor, find_command, marker};

use crate::Target;

const BOT: Option<&str> = Some("helper");

pub const TARGET: Target = Target {
    name: "comment-commands",
    check,
    seeds: &[
        "/copilotd stop",
        "Looks good.\n/copilotd approve!\n\nThanks",
        "@helper plan the *change*, then [retry](https://example.com)",
        "> /copilotd retry\n\n```\n/copilotd status\n```\n- /copilotd help",
        "<!-- /copilotd stop -->\nmail a@helper.example or @Helper.",
        "[a]: /copilotd\n\n<!-- posted by copilotd; dedupe-key: a; checksum: 00000000 -->",
    ],
};

fn check(input: &str) {
    let body = input.replace('\r', "");
    let found = find_command(&body, BOT);
    assert_eq!(find_command(&body.replace('\n', "\r\n"), BOT), found, "line ends matter");
    let quote: String = body.split('\n').map(|line| format!("> {line}\n")).collect();
    assert_eq!(find_command(&quote, BOT), None, "a quote commands");
    assert_eq!(find_command(&fenced(input), BOT), None, "code commands");

    let author = Some(Actor { login: "operator".into(), is_bot: false });
    let (id, kind, body) = ("1".into(), ActivityKind::Comment, marker::mark(input, "machine", "key"));
    let posted = Activity { id, kind, author, body, published_at: None, details: Default::default() };
    assert_eq!(posted.commander(None), None, "an agent commands through the operator's account");
}
