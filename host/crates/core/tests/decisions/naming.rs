use std::collections::BTreeSet;

use copilotd_core::*;

use crate::scenario::*;

#[test]
fn the_source_is_named_only_where_two_would_clash() {
    let mut on_work = session("1", 0);
    on_work.key.source = "work".into();
    let sessions = [session("1", 0), on_work, session("2", 0)];
    let shown = sessions.each_ref().map(|session| display_key(&session.key, &sessions));
    assert_eq!(shown, ["github:acme/app#1", "work:acme/app#1", "acme/app#2"]);
    for (typed, session) in shown.iter().zip(&sessions) {
        assert_eq!(find_session(&format!(" {} ", typed.to_uppercase()), &sessions), Ok(session));
    }
    assert!(matches!(find_session("acme/app#1", &sessions), Err(KeyError::Ambiguous { .. })));
}

#[test]
fn slugs_are_safe_and_distinct() {
    assert_eq!([key("12").slug(), key("PROJ-12").slug()], ["12", "proj-12"]);
    assert_eq!([key("12").for_shell(), key("it's $x").for_shell()], ["acme/app#12", r"'acme/app#it'\''s $x'"]);
    let long = "x".repeat(300);
    let ids = ["a-b", "a b", "a.b", "a--b", "../a/b", "--a-b", "", "日本", "中国", &long, &long[1..]];
    let slugs: BTreeSet<String> = ids.iter().map(|id| key(id).slug()).collect();
    assert_eq!(slugs.len(), ids.len());
    for slug in slugs {
        assert!(slug.len() < 80 && slug.starts_with(|c: char| c.is_ascii_alphanumeric()), "{slug}");
        assert!(slug.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'), "{slug}");
    }
}

#[test]
fn the_marker_claims_only_the_message_that_it_was_made_for() {
    let own = marker::mark("Which *one*?\n\nOr both?", "machine-1", "key-1");
    assert!(own.contains("\n\n<!-- posted by copilotd; machine-id: machine-1; "));
    assert!(marker::is_own(&own) && marker::is_own(&own.replace('\n', "\r\n").replace('*', "_")));
    assert!(marker::is_own("From an older tool.\n\n<!-- posted by copilotd -->"));
    for reply in [format!("👍\n\n{own}"), format!("{own}\n\nBoth."), format!("Both.\n> {}", own.replace('\n', "\n> "))]
    {
        assert!(!marker::is_own(&reply), "{reply}");
    }
    let posted = [comment("daemon", &own)];
    assert!(marker::was_posted("key-1", &posted) && !marker::was_posted("key-2", &posted));
}

#[test]
fn a_subjects_address_gives_its_place_and_its_id_on_each_service() {
    for (path, place, id) in [
        ("/acme/issues/pull/3/files", "/acme/issues", "3"),
        ("/a/b/c/-/issues/3#note_1", "/a/b/c", "3"),
        ("/a/b/-/merge_requests/3", "/a/b", "mr-3"),
        ("/browse/ENG-3?focus=1", "", "ENG-3"),
        ("/acme/issue/ENG-3/fix-it", "/acme", "ENG-3"),
    ] {
        assert_eq!(copilotd_core::split_subject_url(path), Some((place, id.into())));
    }
}

fn in_project(id: &str) -> SessionKey {
    SessionKey { source: "jira".into(), repo: "ENG".into(), id: id.into() }
}

#[test]
fn an_id_alone_finds_a_session_only_if_it_names_its_project() {
    let sessions = [session("1", 0), Session { key: in_project("ENG-3"), ..session("2", 0) }];
    assert_eq!(find_session("eng-3", &sessions), Ok(&sessions[1]));
    for typed in ["1", "ENG-4", "acme/app#2"] {
        assert_eq!(find_session(typed, &sessions), Err(KeyError::Unknown(typed.into())));
    }
}

#[test]
fn an_address_is_in_the_repository_that_its_path_or_its_id_names() {
    for (repo, url, is_in) in [
        ("acme/App", "https://example.com/Acme/app/issues/3", true),
        ("acme/app", "https://example.com/not-acme/app/issues/3", false),
        ("eng", "https://example.com/browse/ENG-3", true),
        ("eng", "https://example.com/browse/ENGINE-3", false),
    ] {
        let (place, id) = split_subject_url(url).unwrap();
        assert_eq!(is_url_in(repo, place, &id), is_in, "{url}");
    }
}

#[test]
fn the_canonical_key_has_the_source_and_no_capitals() {
    assert_eq!(in_project("Eng-3").canonical(), "jira:eng#eng-3");
}

#[test]
fn a_slug_in_a_shared_clone_names_its_repository_once() {
    assert_eq!(["ENG-3", "3"].map(|id| in_project(id).slug_with_repo()), ["eng-3"; 2]);
    assert!(key("3").slug_with_repo().starts_with("acme-app-3"));
}

#[test]
fn a_runs_id_gives_its_session_its_number_and_the_runs_before_it() {
    let (session, other) = (SessionId("abc".into()), SessionId("ab".into()));
    let run = RunId::of(&session, 3);
    assert!(run.is_of(&session) && !run.is_of(&other) && !control::is_control_run(&run));
    assert_eq!(Vec::from_iter(run.earlier().map(|run| run.0)), ["abc.2", "abc.1"]);
    assert_eq!((run.session(), run.number()), (session, 3));

    let control = control::run_id("/home/ann/.copilotd".as_ref());
    assert!(control::is_control_run(&control));
    assert_eq!((control.number(), control.earlier().count()), (0, 0));
}
