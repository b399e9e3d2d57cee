//! How a session notices that a comment has been edited or deleted.

use copilotd_core::*;

use crate::scenario::*;

const ISSUE: CommentLocation = CommentLocation::Issue;

fn edited(original: &Activity, body: &str) -> Activity {
    Activity { body: body.into(), ..original.clone() }
}

fn admitted(comment: &Activity) -> Session {
    let mut it = Scenario::waiting();
    it.observe(|seen| {
        seen.activity.push(judged(comment.clone(), TrustVerdict::Deny));
        seen.admissions = Some(vec![Admission { location: ISSUE, comment: comment.clone(), by: Some("lead".into()) }]);
    });
    it.session
}

#[test]
fn a_trusted_comment_is_judged_again_only_after_an_edit_that_a_reader_can_see() {
    let original = comment("someone", "Use red.");
    let mut it = Scenario::waiting();
    it.hear("Use red.", TrustVerdict::Allow);
    // A record from before versions were stored has only the inbox to go by.
    let older = Conversation { versions: Default::default(), ..it.session.conversation.clone() };
    it.launch();
    it.sign_off(AgentSignal::Comment("Done.".into()));
    for conversation in [older, it.session.conversation] {
        let bodies = ["Use red.", "Use  red.\n<!-- build 2 -->", "Use blue."];
        assert_eq!(
            bodies.map(|body| conversation.needs_verdict(&ISSUE, &edited(&original, body))),
            [false, false, true]
        );
    }
}

#[test]
fn an_outsiders_edit_gets_no_new_verdict() {
    let original = comment("stranger", "Use red.");
    assert!(!admitted(&original).conversation.needs_verdict(&ISSUE, &edited(&original, "Use blue.")));
}

#[test]
fn an_admission_ends_with_any_edit_even_a_hidden_one() {
    let original = comment("stranger", "Use red.");
    let (session, rule, subject) = (admitted(&original), rule("Default"), subject());
    let commenter = |login| Commenter { actor: actor(login).unwrap(), is_in_code_repo: false };
    let thumbs_up = ThumbsUp { by: actor("lead").unwrap(), at: Timestamp(1000) };
    let evidence = TrustEvidence {
        roles: vec![(commenter("lead"), Role::Write)],
        thumbs_up: vec![((ISSUE, original.id.clone()), vec![thumbs_up])],
        verdicts: vec![(commenter("stranger"), TrustVerdict::Deny(String::new()))],
        logins: vec![("github".into(), "daemon".into())],
        ..TrustEvidence::default()
    };
    let check = TrustCheck { session: &session, rule: &rule, subject: &subject, evidence };
    let is_readable = |body| check.readable_comment(&ISSUE, &edited(&original, body), true).unwrap().is_some();
    assert_eq!(["Use red.", "Use tan.", "Use red.<!-- and more -->"].map(is_readable), [true, false, false]);
}

#[test]
fn a_comment_counts_as_deleted_if_the_place_where_it_was_written_no_longer_has_it() {
    let mut it = Scenario::waiting();
    it.hear("answered", TrustVerdict::Allow);
    it.launch();
    it.sign_off(AgentSignal::Comment("And then?".into()));
    it.hear("queued", TrustVerdict::Allow);
    let (conversation, present) = (it.session.conversation, ["answered", "queued"].map(|it| comment("someone", it)));
    assert_eq!(conversation.deleted_at(&ISSUE, &present), [""; 0]);
    assert_eq!(conversation.deleted_at(&ISSUE, &present[..1]), ["queued"]);
    assert_eq!(conversation.deleted_at(&ISSUE, &present[1..]), ["answered"]);
    assert_eq!(conversation.deleted_at(&CommentLocation::PullRequest("2".into()), &[]), [""; 0]);
}
