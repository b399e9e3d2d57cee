//! The operator holds, releases, resets and dismisses a session.

use copilotd_core::*;

use crate::publishing::{hand_in, opened, pull_request};
use crate::scenario::{Scenario, pull};

const NOTE: &str = "Someone else has had your worktree";

#[test]
fn a_hold_stops_the_run_at_once_and_it_resumes_after_the_release() {
    let mut scenario = Scenario::running();
    assert!(scenario.apply(Fact::Released).refusal.is_some());
    scenario.apply(Fact::Held);
    assert_eq!(scenario.status(), SessionStatus::Held);
    assert_eq!(scenario.session.runs.exiting.as_ref().map(|it| it.stop_at), Some(scenario.now));
    assert!(scenario.signal(AgentSignal::Complete).refusal.is_some());
    assert!(scenario.apply(Fact::Reset).refusal.is_some());
    scenario.end_run();
    scenario.apply(Fact::Released);
    assert!(scenario.launch().prompt.contains(NOTE));
}

#[test]
fn a_waiting_session_goes_on_waiting_after_a_hold() {
    let mut exiting = Scenario::running();
    exiting.signal(AgentSignal::Comment("Which one?".into()));
    for mut scenario in [Scenario::waiting(), exiting] {
        scenario.apply(Fact::Held);
        scenario.apply(Fact::Released);
        assert_eq!(scenario.status(), SessionStatus::WaitingForFeedback);
    }
}

#[test]
fn a_session_can_be_held_before_it_has_a_worktree_and_its_agent_hears_nothing_of_that() {
    let mut scenario = Scenario::queued();
    assert_eq!(scenario.apply(Fact::Held).refusal, None);
    scenario.apply(Fact::Released);
    assert!(!scenario.launch().prompt.contains(NOTE));
}

#[test]
fn an_ended_session_can_be_held_only_while_its_worktree_is_there() {
    let mut scenario = Scenario::waiting();
    scenario.unmatch();
    assert_eq!(scenario.apply(Fact::Held).refusal, None);
    scenario.apply(Fact::Released);
    scenario.clean_up(Vec::new());
    assert!(scenario.apply(Fact::Held).refusal.unwrap().contains("no worktree"));
}

#[test]
fn only_a_failure_can_be_dismissed_and_it_then_needs_nobody() {
    let (mut completed, mut failed) = (Scenario::waiting(), Scenario::queued());
    completed.unmatch();
    for mut scenario in [Scenario::running(), completed] {
        assert!(scenario.apply(Fact::Dismissed).refusal.is_some());
    }
    failed.apply(Fact::Admitted);
    failed.apply(Fact::PlanRefused("it is archived".into()));
    assert!(failed.session.needs_person());
    assert_eq!(failed.apply(Fact::Dismissed).refusal, None);
    assert_eq!((failed.status(), failed.session.needs_person()), (SessionStatus::Failed, false));
}

#[test]
fn a_reset_takes_the_issues_current_text() {
    let mut scenario = Scenario::waiting();
    scenario.read(|seen| seen.subject.title = "Edited by a stranger".into());
    assert_eq!(scenario.session.task.text.title, "Fix the login");
    scenario.apply(Fact::Reset);
    assert_eq!(scenario.session.task.text.title, "Edited by a stranger");
}

#[test]
fn a_reset_keeps_a_review_unless_that_is_the_subject_itself() {
    // An issue and a pull request have the same number if the code is on another host.
    for (subject, number, is_kept) in [(None, "1", true), (Some(pull()), "7", true), (Some(pull()), "1", false)] {
        let mut scenario = Scenario::running();
        scenario.session.subject.pull = subject;
        hand_in(&mut scenario, HandIn { review: pull_request(number), ..opened("first") });
        scenario.apply(Fact::Reset);
        assert_eq!(scenario.session.review, is_kept.then(|| pull_request(number)));
    }
}
