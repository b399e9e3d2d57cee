//! Whose edits and comments reach an agent, and what brings an ended session back.

use copilotd_core::CommentLocation::Issue;
use copilotd_core::*;

use crate::evidence::*;
use crate::scenario::{Scenario, actor, comment, subject, workspace};

#[test]
fn an_edit_reaches_the_agent_only_if_its_editor_is_trusted_or_a_trusted_author_vouches_for_it() {
    let (old, new) = (["Fix the login", ""], ["New title", "New body"]);
    for (author, outsiders_may_edit, editor, has_history, expected) in [
        ("maintainer", false, None, false, new),
        ("maintainer", false, Some("distrusted"), true, new),
        ("maintainer", true, Some("colleague"), true, new),
        ("maintainer", true, Some("stranger"), true, old),
        ("reporter", false, Some("maintainer"), false, new),
        ("reporter", false, Some("reporter"), false, old),
        ("reporter", false, None, false, old),
    ] {
        let (title, body) = (new[0].into(), new[1].into());
        let now = Subject { title, body, author: actor(author), outsiders_may_edit, ..subject() };
        let mut read = Read::of(&now, editor.map(|by| edited(by, 1)).as_slice());
        read.history = read.history.filter(|_| has_history);
        let text = read.decide(|check| check.task_text(&ApprovalStatus::NotNeeded));
        assert_eq!([text.title, text.body], expected, "{author}'s issue, edited by {editor:?}");
    }
}

#[test]
fn an_unchanged_text_and_an_imported_sessions_first_text_cost_no_lookup() {
    for known in [TaskText::of(&subject()), TaskText::default()] {
        let mut read = Read::plain();
        read.session.task.text = known;
        let decided = read.decide_counting(|check| check.task_text(&ApprovalStatus::NotNeeded));
        assert_eq!(decided, (TaskText::of(&subject()), 0));
    }
}

fn judged_bodies(session: Session, comments: impl IntoIterator<Item = Activity>) -> Vec<String> {
    let all = on_issue(comments);
    let judged = Read { session, ..Read::plain() }.decide(|check| check.new_comments(&all));
    judged.into_iter().map(|it| it.activity.body).collect()
}

#[test]
fn neither_a_known_comment_nor_the_daemons_own_is_judged() {
    let mut it = Scenario::waiting();
    it.hear("Known", TrustVerdict::Allow);
    let all = [comment("someone", "Known"), comment("daemon", &marked("Done")), comment("maintainer", "New")];
    assert_eq!(judged_bodies(it.session, all), ["New"]);
}

#[test]
fn comments_from_before_an_import_only_join_a_run_that_starts_anyway_and_has_lost_them() {
    let judged = |Scenario { mut session, .. }, has_lost_history, by| {
        (session.conversation.delivered_before, session.conversation.has_lost_history) =
            (Some(at(10)), has_lost_history);
        judged_bodies(session, [written("maintainer", "Old", 9), written(by, "New", 10)])
    };
    assert_eq!(judged(Scenario::waiting(), false, "maintainer"), ["New"]);
    assert_eq!(judged(Scenario::waiting(), true, "stranger"), ["New"]);
    assert_eq!(judged(Scenario::waiting(), true, "maintainer"), ["Old", "New"]);
    assert_eq!(judged(Scenario::queued(), true, "stranger"), ["Old", "New"]);
}

#[test]
fn only_a_request_by_someone_with_write_access_addresses_the_agent_whatever_the_trust_level() {
    for (by, text, allowed_addressed_bare) in [
        ("distrusted", "/copilotd use tabs", [true, true, false]),
        ("maintainer", "/copilotd plan", [true, true, true]),
        ("maintainer", "/copilotd status", [true, false, true]),
        ("friend", "/copilotd use tabs", [true, false, false]),
        ("distrusted", "Use tabs", [false, false, false]),
    ] {
        let it = Read::plain().decide(|check| check.new_comments(&on_issue([comment(by, text)]))).remove(0);
        let found = [it.verdict.is_allowed(), it.is_addressed, it.is_bare_command];
        assert_eq!(found, allowed_addressed_bare, "{by}: {text}");
    }
}

#[test]
fn a_maintainer_starts_an_ended_session_again_by_reopening_it_or_repeating_a_trigger() {
    let reopened = |by, second| event(HistoryEventKind::Reopened, by, second);
    let other_label = |second| event(HistoryEventKind::Labelled("bug".into()), "maintainer", second);
    for (events, expected) in [
        (vec![reopened("maintainer", 11)], true),
        (vec![reopened("maintainer", 10)], true),
        (vec![reopened("maintainer", 9)], false),
        (vec![reopened("reporter", 11)], false),
        (vec![labelled("maintainer", 1), labelled("maintainer", 11)], true),
        (vec![other_label(1), labelled("maintainer", 11)], false),
        (vec![other_label(1), other_label(11)], false),
    ] {
        let read = Read { session: ended_at(10), ..Read::of(&subject(), &events) };
        assert_eq!(read.decide(|check| check.is_triggered_again()), expected, "{events:?}");
    }
}

#[test]
fn one_event_starts_a_session_again_only_once_even_if_the_sources_clock_is_ahead() {
    let events = [event(HistoryEventKind::Reopened, "maintainer", 500)];
    let mut read = Read { session: ended_at(10), ..Read::of(&subject(), &events) };
    let decide = |read: &Read| read.decide(|check| Ok((check.is_triggered_again()?, check.latest_repeat())));
    assert_eq!(decide(&read), (true, Some(events[0].id.clone())));
    read.session.task.last_repeat = Some(events[0].id.clone());
    assert!(!decide(&read).0);
}

#[test]
fn only_a_trusted_persons_new_plain_comment_counts_as_one_after_the_end() {
    let mut read = Read { session: ended_at(10), ..Read::plain() };
    read.session.conversation.judged.insert(pull_request().tag(&comment("friend", "Known")));
    let late = |comment: Activity| read.decide(|check| check.late_comment(&[(pull_request(), comment.clone())]));
    let hello = written("friend", "Hello", 11);
    assert_eq!(late(hello.clone()), Some(pull_request()));
    for comment in [
        written("friend", "Hello", 9),
        written("friend", "Known", 11),
        written("stranger", "Hello", 11),
        written("maintainer", &marked("Done"), 11),
        written("maintainer", "/copilotd status", 11),
        Activity { kind: ActivityKind::Approval, ..hello.clone() },
        Activity { author: bot("friend"), ..hello },
    ] {
        assert_eq!(late(comment.clone()), None, "{comment:?}");
    }
}

#[test]
fn an_agent_reads_its_own_task_as_it_was_given_and_another_only_if_all_its_writers_are_trusted() {
    let body = |id: &str, author, events: &[HistoryEvent]| {
        let other = Subject { id: id.into(), body: "Text".into(), author: actor(author), ..subject() };
        let history = SubjectHistory { events: events.into(), ..SubjectHistory::default() };
        let mut read = Read::plain();
        read.session.task.text.body = "As given".into();
        read.decide(|check| check.readable_text(&other, &history)).map(|text| text.body)
    };
    assert_eq!(body("1", "reporter", &[]).as_deref(), Some("As given"));
    assert_eq!(body("2", "friend", &[edited("maintainer", 1), labelled("stranger", 2)]).as_deref(), Some("Text"));
    assert_eq!([body("2", "stranger", &[]), body("2", "friend", &[edited("stranger", 1)])], [None, None]);
}

#[test]
fn an_agent_reads_trusted_comments_and_the_daemons_but_none_that_only_copies_its_marker() {
    let is_shown = |by, text: &str| {
        Read::plain().decide(|check| check.readable_comment(&Issue, &comment(by, text), true)).is_some()
    };
    assert!(is_shown("friend", "Hello") && is_shown("daemon", &marked("Done")));
    assert!(!is_shown("stranger", "Hello") && !is_shown("stranger", &marked("Done")));
}

#[test]
fn an_agent_reads_an_outsiders_comment_only_while_it_is_admitted_to_its_own_session() {
    let hint = comment("stranger", "Try this");
    let shown = |admitted_by, liked_by, is_of_session| {
        let mut read = Read::plain();
        remember_outsider(&mut read.session, &hint, admitted_by);
        read.thumbs_up.extend(actor(liked_by).map(|by| ThumbsUp { by, at: at(1) }));
        read.decide(|check| check.readable_comment(&Issue, &hint, is_of_session))
    };
    assert_eq!(shown(Some("maintainer"), "maintainer", true).as_deref(), Some("Try this"));
    assert_eq!(shown(Some("maintainer"), "maintainer", false), None);
    assert_eq!(shown(Some("maintainer"), "stranger", true), None);
    assert_eq!(shown(None, "maintainer", true), None);
}

#[test]
fn a_commenter_is_looked_up_in_the_code_repository_only_on_a_pull_request_there() {
    let is_in_code_repo = |code_home: Option<(String, String)>, location| {
        let (mut read, all) = (Read::plain(), [(location, comment("friend", "Hello"))]);
        read.session.code_home = code_home;
        read.decide(|check| match check.new_comments(&all) {
            Err(TrustUndecided::Needs(TrustLookup::Verdict(who))) => Ok(who.is_in_code_repo),
            other => panic!("{other:?}"),
        })
    };
    let elsewhere = || Some(("gitea".into(), "acme/code".into()));
    assert!(is_in_code_repo(elsewhere(), pull_request()));
    assert!(!is_in_code_repo(elsewhere(), Issue) && !is_in_code_repo(None, pull_request()));
}

#[test]
fn a_login_means_the_same_person_only_on_the_same_source() {
    for (code_host, is_in_code_repo, roles_from, is_on_code_host, knows_author) in [
        ("github", false, "github acme/app", true, true),
        ("github", true, "github acme/code", true, true),
        ("gitea", false, "github acme/app", false, true),
        ("gitea", true, "gitea acme/code", true, false),
    ] {
        let (mut read, commenter) = (Read::plain(), Commenter { actor: actor("reporter").unwrap(), is_in_code_repo });
        read.session.code_home = Some((code_host.into(), "acme/code".into()));
        read.session.checkout = Checkout::InUse(workspace());
        let found = read.decide(|check| {
            let scope = check.scope(&commenter);
            assert_eq!(scope.files_from, (code_host, "acme/code"));
            let (source, repo) = scope.roles_from;
            Ok((format!("{source} {repo}"), scope.is_on_code_host, scope.subject.author.is_some()))
        });
        assert_eq!(found, (roles_from.into(), is_on_code_host, knows_author));
    }
}

#[test]
fn the_daemons_account_is_its_login_in_any_case_or_for_an_apps_token_a_bot() {
    let is_by = |login| {
        let authors = [actor("Daemon"), actor("other"), bot("other"), None];
        authors.map(|author| Activity { author, ..comment("", "Hello") }.is_by(login))
    };
    assert_eq!(is_by("daemon"), [true, false, false, false]);
    assert_eq!(is_by(""), [false, false, true, false]);
}

#[test]
fn a_blocker_is_named_like_a_sessions_key() {
    assert_eq!(Blocker { repo: "acme/lib".into(), id: "3".into() }.to_string(), "acme/lib#3");
}
