//! What the daemon does to its own pull request: labels, the end of a draft, reviewers and the merge.

use std::time::Duration;

use copilotd_core::ChecksSummary::{Absent, Green, NotGreen};
use copilotd_core::*;

use crate::gate;
use crate::publishing::{hand_in, opened, pushed};
use crate::scenario::{MINUTE, Scenario, comment, judged};

const SECOND: Duration = Duration::from_secs(1);

fn plain() -> PullRequestOptions {
    PullRequestOptions { reviewers: Some(Vec::new()), ..PullRequestOptions::default() }
}

fn draft() -> PullRequestOptions {
    PullRequestOptions { opens_as_draft: true, ..plain() }
}

fn merging() -> PullRequestOptions {
    PullRequestOptions { auto_merge: Some(MergeMethod::Squash), ..plain() }
}

fn in_review(options: PullRequestOptions, offered: HandIn) -> Scenario {
    let mut scenario = Scenario::running();
    (scenario.policy.rules[0].pull_request, scenario.now) = (options, scenario.now + 60 * MINUTE);
    hand_in(&mut scenario, offered);
    scenario
}

fn approved(checks: ChecksSummary) -> PullStanding {
    PullStanding { head: "first".into(), has_conflict: false, checks, approved_by: vec!["ann".into()] }
}

fn due(scenario: &mut Scenario, standing: PullStanding) -> Vec<PullAction> {
    scenario.read(|seen| seen.standing = Some(standing)).pull_actions
}

fn merge(commit: &str) -> PullAction {
    PullAction::Merge { commit: commit.into(), method: MergeMethod::Squash, approved_by: vec!["ann".into()] }
}

fn done(scenario: &mut Scenario, action: PullAction, refusal: Option<&str>) -> Vec<String> {
    scenario.apply(Fact::PullActionsDone(vec![(action, refusal.map(String::from))])).reasons
}

#[test]
fn the_standing_is_read_only_while_a_draft_or_a_merge_waits_for_it() {
    let needs = |scenario: &Scenario| scenario.session.needs_standing(&scenario.policy);
    for (options, is_needed) in [(plain(), false), (draft(), true), (merging(), true)] {
        let mut scenario = in_review(options, opened("first"));
        assert_eq!(needs(&scenario), is_needed);
        scenario.hear("Rename it", TrustVerdict::Allow);
        assert!(!needs(&scenario));
    }
}

#[test]
fn a_draft_is_labelled_at_once_and_nobody_is_asked_to_review_it_before_it_is_green() {
    let (labels, reviewers) = (vec!["bot".to_owned()], Some(vec!["ann".to_owned()]));
    let (label, request) = (PullAction::AddLabels(labels.clone()), PullAction::RequestReviews(reviewers.clone()));
    let mut scenario = in_review(PullRequestOptions { labels, reviewers, ..draft() }, opened("first"));
    assert_eq!(due(&mut scenario, approved(NotGreen)), std::slice::from_ref(&label));
    assert_eq!(done(&mut scenario, label, Some("no access")), ["could not label its pull request bot: no access"]);
    assert_eq!(due(&mut scenario, approved(Green)), [PullAction::MarkReady, request.clone()]);
    assert_eq!(done(&mut scenario, PullAction::MarkReady, None), ["had the forge mark its pull request ready"]);
    assert_eq!(done(&mut scenario, request, None), ["had the forge ask ann for a review"]);
    assert_eq!(due(&mut scenario, approved(Green)), []);
    assert_eq!(scenario.session.offer.reviewers, ["ann"]);
}

#[test]
fn whoever_triggered_the_session_is_asked_once_and_only_on_a_pull_request_that_the_daemon_opened() {
    assert_eq!(due(&mut in_review(PullRequestOptions::default(), pushed("first")), approved(Green)), []);
    let mut scenario = in_review(PullRequestOptions::default(), opened("first"));
    assert_eq!(due(&mut scenario, approved(NotGreen)), [PullAction::RequestReviews(None)]);
    assert!(done(&mut scenario, PullAction::RequestReviews(Some(Vec::new())), None).is_empty());
    scenario.hear("Describe it better", TrustVerdict::Allow);
    scenario.launch();
    hand_in(&mut scenario, opened("second"));
    assert_eq!(due(&mut scenario, approved(NotGreen)), []);
}

#[test]
fn a_draft_without_checks_is_ready_after_two_minutes() {
    let mut scenario = in_review(draft(), opened("first"));
    scenario.wait(2 * MINUTE - SECOND);
    assert_eq!(due(&mut scenario, approved(Absent)), []);
    scenario.wait(SECOND);
    assert_eq!(due(&mut scenario, approved(NotGreen)), []);
    assert_eq!(due(&mut scenario, approved(Absent)), [PullAction::MarkReady]);
}

#[test]
fn a_merge_needs_green_checks_an_approval_and_no_conflict() {
    let mut scenario = in_review(merging(), opened("first"));
    scenario.wait(10 * MINUTE);
    for standing in [
        approved(NotGreen),
        approved(Absent),
        PullStanding { approved_by: Vec::new(), ..approved(Green) },
        PullStanding { has_conflict: true, ..approved(Green) },
    ] {
        assert_eq!(due(&mut scenario, standing.clone()), [], "{standing:?}");
    }
    assert_eq!(due(&mut scenario, approved(Green)), [merge("first")]);
}

#[test]
fn nothing_is_merged_while_the_session_waits_for_anything_but_a_review() {
    let changes: [fn(&mut Scenario); 5] = [
        |it| it.policy.rules[0].pull_request.auto_merge = None,
        |it| drop(it.apply(Fact::Held)),
        |it| {
            it.policy.feedback_delay = MINUTE;
            it.read(|seen| seen.activity.push(judged(comment("ann", "Wait"), TrustVerdict::Allow)));
        },
        |it| {
            it.hear("Rename it", TrustVerdict::Allow);
            it.launch();
            it.sign_off(AgentSignal::Comment("To what?".into()));
        },
        |it| {
            it.command("/copilotd plan");
            it.launch();
            it.sign_off(AgentSignal::Complete);
        },
    ];
    for (case, change) in changes.into_iter().enumerate() {
        let mut scenario = in_review(merging(), opened("first"));
        change(&mut scenario);
        assert_eq!(due(&mut scenario, approved(Green)), [], "{case}");
    }
}

#[test]
fn a_commit_without_checks_is_merged_if_it_is_the_one_that_passed_verify() {
    let mut scenario = gate::with(Some(2), None);
    scenario.policy.rules[0].pull_request = merging();
    gate::submit(&mut scenario, "first");
    gate::verify(&mut scenario, Ok(""), None);
    gate::publish(&mut scenario, opened("first"));
    assert_eq!(due(&mut scenario, approved(Absent)), []);
    scenario.wait(2 * MINUTE);
    assert_eq!(due(&mut scenario, PullStanding { head: "other".into(), ..approved(Absent) }), []);
    assert_eq!(due(&mut scenario, approved(Absent)), [merge("first")]);
}

#[test]
fn a_refused_merge_is_tried_again_after_four_minutes_and_an_accepted_one_never() {
    let mut scenario = in_review(merging(), opened("first"));
    for (refusal, lines) in [("locked", 1), ("locked", 0), ("behind", 1)] {
        assert_eq!(done(&mut scenario, merge("first"), Some(refusal)).len(), lines);
        scenario.wait(4 * MINUTE - SECOND);
        assert_eq!(due(&mut scenario, approved(Green)), []);
        scenario.wait(SECOND);
        assert_eq!(due(&mut scenario, approved(Green)), [merge("first")]);
    }
    assert_eq!(done(&mut scenario, merge("first"), None), ["had the forge merge first, approved by ann"]);
    scenario.wait(60 * MINUTE);
    assert_eq!(due(&mut scenario, approved(Green)), []);
    assert_eq!(due(&mut scenario, PullStanding { head: "second".into(), ..approved(Green) }), [merge("second")]);
}
