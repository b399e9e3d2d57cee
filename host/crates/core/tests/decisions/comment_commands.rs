//! What each command in a comment does, and how it is answered.

use copilotd_core::*;

use crate::scenario::{MINUTE, Scenario, WEEK, rule};
use crate::situations::*;

fn planned() -> Scenario {
    let mut scenario = Scenario::running();
    scenario.sign_off(AgentSignal::Propose(Proposed::plan("Fix it.").unwrap()));
    scenario
}

fn unapproved() -> Scenario {
    let mut scenario = Scenario::queued();
    let missing = MissingApproval { why: "an outsider wrote it".into(), spoiled_trigger: None, seen: None };
    scenario.observe(|seen| seen.approval = ApprovalStatus::Missing(missing));
    scenario
}

#[test]
fn a_request_gets_eyes_and_any_other_command_a_thumbs_up_where_the_source_has_the_comment() {
    let (issue, pull) = (CommentLocation::Issue, on_pull_request_2());
    for (text, location, reacts, has_code_host, expected) in [
        ("/copilotd Why?", &issue, true, false, Some((Emoji::Eyes, "1"))),
        ("/copilotd status", &issue, true, false, Some((Emoji::ThumbsUp, "1"))),
        ("/copilotd status", &pull, true, false, Some((Emoji::ThumbsUp, "2"))),
        ("/copilotd status", &issue, false, false, None),
        ("/copilotd status", &issue, true, true, Some((Emoji::ThumbsUp, "1"))),
        ("/copilotd status", &pull, true, true, None),
    ] {
        let mut scenario = in_review();
        scenario.policy.rules[0].reacts = reacts;
        scenario.session.code_home = has_code_host.then(|| ("gitea".into(), "acme/code".into()));
        give(&mut scenario, text, |it| it.location = location.clone());
        let anchor = |id: &str| ReactionTarget { id: id.into(), activity: Some(text.into()) };
        let expected = expected.map(|(emoji, id)| Reaction { emoji, anchor: anchor(id) });
        assert_eq!(scenario.session.commands.unacknowledged, expected.as_slice(), "{text} {location:?}");
    }
}

#[test]
fn a_command_is_remembered_for_the_seven_days_in_which_it_could_count() {
    let mut scenario = Scenario::waiting();
    scenario.wait(MINUTE);
    give(&mut scenario, "/copilotd status", |_| {});
    assert_eq!(scenario.session.commands.remembered_until, scenario.now + WEEK);
}

#[test]
fn help_and_status_are_answered_where_they_were_asked_and_start_no_run() {
    let mut scenario = in_review();
    assert_answers(&give(&mut scenario, "/copilotd help", |_| {}), "| `/copilotd retry` |");
    let in_thread = |it: &mut GivenCommand| (it.location, it.thread) = (on_pull_request_2(), Some("t".into()));
    let step = give(&mut scenario, "/copilotd status", in_thread);
    assert_answers(&step, "review");
    assert_eq!(step.comments[0].to, CommentTarget::PullRequest { id: "2".into(), thread: Some("t".into()) });
    assert_eq!(scenario.status(), SessionStatus::WaitingForReview);
}

#[test]
fn commands_that_one_read_finds_are_taken_in_order_and_get_the_same_answer_once() {
    for (texts, answer) in [
        (&["/copilotd status", "/copilotd status."][..], "I am not working on this"),
        (&["/copilotd Fix it", "/copilotd status"], "about to begin"),
        (&["/copilotd Fix it", "/copilotd stop", "/copilotd status"], "I am not working on this"),
    ] {
        let mut scenario = unasked(None);
        let commands = texts.iter().map(|text| given(text, CommentLocation::Issue, Timestamp(0))).collect();
        assert_answers(&look(&mut scenario, |seen| seen.commands.given = commands), answer);
    }
}

#[test]
fn only_a_subject_that_never_had_a_session_is_told_how_to_begin_in_place_of_a_status() {
    for (has_run, is_pruned) in [(false, false), (true, false), (true, true)] {
        let mut scenario = if has_run { Scenario::waiting() } else { Scenario::queued() };
        look(&mut scenario, |seen| seen.subject.labels.clear());
        if is_pruned {
            scenario.clean_up(Vec::new());
            scenario.wait(WEEK);
        }
        let step = give(&mut scenario, "/copilotd status", |_| {});
        assert!(!step.comments[0].body.contains("To have me begin"), "{has_run} {is_pruned}");
    }
}

#[test]
fn stop_ends_a_live_session_without_a_reply_and_leaves_an_ended_one_as_it_is() {
    use SessionOutcome::{Merged, Stopped};
    for (mut scenario, expected) in [(Scenario::running(), Stopped), (after_review(ReviewState::Merged), Merged)] {
        assert_eq!(give(&mut scenario, "/copilotd stop", |_| {}).comments, []);
        assert_eq!((outcome(&scenario), scenario.session.working_run()), (Some(expected), None));
    }
}

#[test]
fn a_command_for_work_on_something_closed_is_told_what_to_reopen() {
    for text in ["/copilotd More", "/copilotd plan", "/copilotd retry", "/copilotd approve"] {
        for (location, answer) in [(CommentLocation::Issue, "Reopen it"), (on_pull_request_2(), "Reopen the issue")] {
            let mut scenario = in_review();
            look(&mut scenario, |seen| seen.subject.open = false);
            assert_answers(&give(&mut scenario, text, |it| it.location = location), answer);
            assert!(outcome(&scenario).is_some() && !scenario.session.commands.starts_again);
        }
    }
}

#[test]
fn a_request_is_refused_on_a_closed_pull_request_but_not_on_its_issue_or_an_open_one() {
    for (state, location, is_refused) in [
        (ReviewState::Closed, on_pull_request_2(), true),
        (ReviewState::Closed, CommentLocation::Issue, false),
        (ReviewState::Open(pull_request_2()), on_pull_request_2(), false),
    ] {
        let mut scenario = after_review(state.clone());
        let command = given("/copilotd More", location, scenario.now);
        let step = look(&mut scenario, |seen| (seen.review, seen.commands.given) = (state, vec![command]));
        assert_eq!(step.comments.iter().any(|it| it.body.contains("Reopen it")), is_refused);
        assert_eq!(scenario.session.commands.requests.is_empty(), is_refused);
    }
}

#[test]
fn retry_starts_a_new_conversation_unless_the_session_is_held() {
    let mut scenario = Scenario::waiting();
    scenario.apply(Fact::Held);
    assert_answers(&give(&mut scenario, "/copilotd retry", |_| {}), "has taken this over");
    scenario.apply(Fact::Released);
    assert!(scenario.session.has_begun());
    let step = give(&mut scenario, "/copilotd retry.", |_| {});
    assert!(step.comments.is_empty() && step.wants_read && !scenario.session.has_begun());
    assert_eq!(scenario.status(), SessionStatus::Pending);
}

#[test]
fn retry_on_a_subject_that_no_longer_matches_needs_a_rule_with_on_command() {
    let mut scenario = Scenario::waiting();
    look(&mut scenario, |seen| seen.subject.labels.clear());
    assert_answers(&give(&mut scenario, "/copilotd retry", |it| it.may_start = false), "give it the label");
    scenario.policy.rules.push(Rule { on_command: true, ..rule("Asked") });
    assert_eq!(give(&mut scenario, "/copilotd retry.", |_| {}).comments, []);
    look(&mut scenario, |_| {});
    assert_eq!((scenario.status(), &*scenario.session.rule), (SessionStatus::Pending, "Asked"));
}

#[test]
fn retry_starts_nothing_where_nobody_has_said_what_to_do() {
    let mut scenario = unasked(None);
    let step = give(&mut scenario, "/copilotd retry", |_| {});
    assert_answers(&step, "I am not working on this");
    assert_answers(&step, "write `/copilotd` and what you want");
    assert!(scenario.session.is_pruned());
}

#[test]
fn a_request_that_cannot_start_an_ended_session_is_told_what_can() {
    let unlabelled = |mut scenario: Scenario| {
        look(&mut scenario, |seen| seen.subject.labels.clear());
        scenario
    };
    let with_states = |mut scenario: Scenario| {
        let states = vec!["Todo".into(), "Doing".into()];
        scenario.policy.rules[0].target = RuleTarget::Issues(IssueOptions { states, ..IssueOptions::default() });
        scenario
    };
    for (mut scenario, way) in [
        (after_review(ReviewState::Merged), "To start me, comment `/copilotd retry`."),
        (with_states(after_review(ReviewState::Merged)), "To start me, comment `/copilotd retry`."),
        (after_review(ReviewState::Closed), "reopen the pull request"),
        (unlabelled(Scenario::waiting()), "give it the label or the assignment"),
        (with_states(unlabelled(Scenario::waiting())), "move it to `Todo` or `Doing`"),
    ] {
        let command =
            GivenCommand { may_start: false, ..given("/copilotd More", CommentLocation::Issue, scenario.now) };
        let step =
            look(&mut scenario, |seen| (seen.review, seen.commands.given) = (ReviewState::Closed, vec![command]));
        assert_answers(&step, "I am no longer working on this");
        assert_answers(&step, way);
        assert!(!scenario.session.commands.starts_again);
    }
}

#[test]
fn an_approval_of_an_outsiders_issue_is_a_trigger_for_the_next_read_to_check() {
    for text in ["/copilotd approve", "/copilotd Fix it"] {
        let mut scenario = unapproved();
        let step = give(&mut scenario, text, |it| it.at = Some(Timestamp(-5)));
        let trigger = scenario.session.commands.trigger.clone().unwrap();
        assert_eq!((&*trigger.by.login, trigger.at, step.wants_read), ("maintainer", Timestamp(-5), true));
        assert_eq!((scenario.status(), step.comments), (SessionStatus::WaitingForApproval, vec![]));
    }
}

#[test]
fn a_command_on_the_pull_request_approves_nothing_on_the_issue() {
    let mut scenario = unapproved();
    assert_answers(
        &give(&mut scenario, "/copilotd approve", |it| it.location = on_pull_request_2()),
        "only on the issue",
    );
    give(&mut scenario, "/copilotd Fix it", |it| it.location = on_pull_request_2());
    assert_eq!(scenario.session.commands.trigger, None);
}

#[test]
fn an_approval_with_nothing_to_approve_is_told_so() {
    let mut stopped = planned();
    give(&mut stopped, "/copilotd stop", |_| {});
    for mut scenario in [Scenario::waiting(), stopped] {
        let before = scenario.status();
        assert_answers(&give(&mut scenario, "/copilotd approve", |_| {}), "Nothing here waits for an approval");
        assert_eq!(scenario.status(), before);
    }
}

#[test]
fn a_comment_before_an_approval_amends_the_plan_and_one_after_it_does_not() {
    let approval = addressed("/copilotd approve", CommentLocation::Issue);
    // Ids are unique only within a subject.
    let elsewhere = JudgedActivity { location: on_pull_request_2(), ..trusted("/copilotd approve") };
    for (activity, is_approved) in [
        ([approval.clone(), trusted("And the docs.")], true),
        ([trusted("And the docs."), approval.clone()], false),
        ([elsewhere, approval], false),
    ] {
        let mut scenario = planned();
        let command = given("/copilotd approve", CommentLocation::Issue, scenario.now);
        look(&mut scenario, |seen| (seen.activity, seen.commands.given) = (activity.into(), vec![command]));
        assert_eq!(scenario.session.conversation.planning.approved.is_some(), is_approved);
    }
}
