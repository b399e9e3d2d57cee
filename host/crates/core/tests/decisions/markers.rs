//! How the daemon knows its own words again: the marker of a comment, and the footer of a pull request.

use copilotd_core::*;

use crate::scenario::*;

/// `marked` after a source that keeps the marker apart has converted its message to `returned`.
fn through_keyed_source(marked: &str, returned: &str) -> String {
    marker::attach(returned, &marker::detach(marked).unwrap().1).unwrap()
}

#[test]
fn a_marker_that_is_kept_apart_still_finds_its_comment_after_a_conversion() {
    let marked = marker::mark("Which *one*?", "machine-1", "key-1");
    let (message, digits) = marker::detach(&marked).unwrap();
    assert_eq!((message, digits.len()), ("Which *one*?", 16));
    let returned = through_keyed_source(&marked, "Which <b>one</b>?");
    assert!(returned.starts_with("Which <b>one</b>?\n\n<!--") && marker::is_own(&returned));
    assert!(marker::has_key(&returned, "key-1") && !marker::has_key(&returned, "key-2"));

    assert_eq!(marker::detach("A person's\ncomment."), None);
    for digits in ["", "abc", "0123456789ab -->"] {
        assert_eq!(marker::attach("Text.", digits), None, "{digits}");
    }
}

#[test]
fn only_a_later_unedited_comment_with_the_same_key_is_a_repeat() {
    let posted = |machine, key| marker::mark("Done.", machine, key);
    let bodies = [
        posted("machine-1", "key-1"),
        posted("machine-1", "key-2"),
        posted("machine-2", "key-1"),
        format!("I quote:\n{}", posted("machine-1", "key-1")),
        "Thanks.".into(),
        "Thanks.".into(),
    ];
    let comments = bodies.map(|body| comment("daemon", &body));
    assert_eq!(marker::repeats(&comments), [&comments[2]]);
}

#[test]
fn an_approval_is_blind_unless_a_marked_comment_still_says_the_plan() {
    let mut it = Scenario::running();
    it.sign_off(AgentSignal::Propose(Proposed::Plan("# Rename it".into())));
    let plan = it.session.proposal().unwrap().comment();
    let is_blind = |body: &str, changed_at: Option<i64>| {
        let details = ActivityDetails { changed_at: changed_at.map(Timestamp), ..ActivityDetails::default() };
        let shown = Activity { published_at: Some(Timestamp(10)), details, ..comment("daemon", body) };
        let all = [shown, comment("maintainer", "/copilotd approve")].map(|it| (CommentLocation::Issue, it));
        let maintainer = Commenter { actor: actor("maintainer").unwrap(), is_in_code_repo: false };
        let evidence = TrustEvidence {
            roles: vec![(maintainer.clone(), Role::Write)],
            verdicts: vec![(maintainer, TrustVerdict::Allow(String::new()))],
            logins: vec![("github".into(), "daemon".into())],
            bot_names: vec![("github".into(), None)],
            ..TrustEvidence::default()
        };
        let check = TrustCheck { session: &it.session, rule: &it.policy.rules[0], subject: &subject(), evidence };
        let window = CommandWindow { since: Timestamp(0), on_command_since: None };
        check.new_commands(&all, window, it.now).unwrap().given[0].is_blind
    };
    let marked = marker::mark(&plan, "machine-1", "key-1");
    let converted = through_keyed_source(&marked, "h1. Rename it");
    for (body, changed_at, blind) in [
        (marked.clone(), None, false),
        (marked.replace("# Rename it", "\\#  Rename it"), None, false),
        (marked.replace("Rename", "Delete"), Some(11), true),
        (plan, None, true),
        (converted.clone(), None, false),
        (converted.clone(), Some(10), false),
        (converted, Some(11), true),
        (through_keyed_source(&marker::mark("Another plan", "machine-1", "key-2"), "h1. Rename it"), None, true),
    ] {
        assert_eq!(is_blind(&body, changed_at), blind, "{body} {changed_at:?}");
    }
}

#[test]
fn a_new_description_keeps_the_footer_of_the_old_one_and_nothing_else() {
    let earlier = footer::with("Old.", "Tests passed.") + "\n\nA bot's note.";
    assert_eq!(footer::kept("New.", &earlier), footer::with("New.", "Tests passed."));
    assert_eq!(footer::kept("New.", "Old."), "New.");
}
