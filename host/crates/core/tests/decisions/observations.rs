//! What a read of the subject, its pull request and its blockers changes.

use copilotd_core::*;

use crate::scenario::{Scenario, rule, workspace};
use crate::situations::*;

fn push(scenario: &mut Scenario, commit: &str, own_commits: Option<&[&str]>) -> SessionStatus {
    look(scenario, |seen| {
        seen.subject.pull.as_mut().unwrap().head_commit = commit.into();
        seen.own_commits = own_commits.map(|all| all.iter().map(|it| it.to_string()).collect());
    });
    scenario.status()
}

#[test]
fn a_live_session_moves_to_the_rule_that_now_matches_and_an_ended_one_stays() {
    for (mut scenario, expected) in [(Scenario::waiting(), "Other"), (after_review(ReviewState::Merged), "Default")] {
        assert!(look(&mut scenario, |_| {}).reasons.is_empty());
        scenario.policy.rules[0].labels = vec!["bug".into()];
        scenario.policy.rules.push(rule("Other"));
        look(&mut scenario, |_| {});
        assert_eq!(scenario.session.rule, expected);
    }
}

#[test]
fn an_ended_session_starts_again_after_its_label_was_away_but_not_after_a_typo_in_its_rule() {
    let mut scenario = after_review(ReviewState::Merged);
    for label in ["copilod", "copilotd"] {
        scenario.policy.rules[0].labels = vec![label.into()];
        look(&mut scenario, |_| {});
    }
    assert_eq!(outcome(&scenario), Some(SessionOutcome::Merged));
    look(&mut scenario, |seen| seen.subject.labels.clear());
    assert!(look(&mut scenario, |seen| seen.subject.labels = vec!["bug".into()]).reasons.is_empty());
    look(&mut scenario, |seen| seen.subject.labels = vec!["copilotd".into()]);
    assert_eq!(scenario.status(), SessionStatus::Pending);
}

#[test]
fn a_trigger_that_was_repeated_between_two_reads_starts_an_ended_session_again() {
    let mut scenario = after_review(ReviewState::Merged);
    look(&mut scenario, |seen| seen.after_ending = Some(AfterEnding::TriggeredAgain));
    assert_eq!(scenario.status(), SessionStatus::Pending);
}

#[test]
fn a_comment_after_the_end_is_told_once_how_to_start_again() {
    for (on_command, way) in [(false, "comment `/copilotd retry`"), (true, "write `/copilotd` and what you want")] {
        let mut scenario = after_review(ReviewState::Merged);
        scenario.policy.rules[0].on_command = on_command;
        let comment = |seen: &mut Observation| seen.after_ending = Some(AfterEnding::Commented(CommentLocation::Issue));
        assert_answers(&look(&mut scenario, comment), way);
        assert_eq!(look(&mut scenario, comment).comments, []);
    }
}

#[test]
fn a_session_that_ends_while_its_pull_request_is_open_says_so_there_once() {
    let unlabel = |seen: &mut Observation| seen.subject.labels.clear();
    let mut scenario = in_review();
    let step = look(&mut scenario, unlabel);
    assert_answers(&step, "no longer reach me");
    assert_eq!(step.comments[0].to, on_pull_request_2().into());
    assert_eq!(look(&mut scenario, unlabel).comments, []);
    let merged = look(&mut in_review(), |seen| (seen.review, seen.subject.open) = (ReviewState::Merged, false));
    assert_eq!(merged.comments, []);
}

#[test]
fn the_end_of_a_review_gives_the_outcome_and_only_a_merge_is_recorded_as_one() {
    for (state, expected, is_merged) in [
        (ReviewState::Merged, SessionOutcome::Merged, true),
        (ReviewState::Closed, SessionOutcome::ReviewClosed, false),
        (ReviewState::Deleted, SessionOutcome::Completed, false),
    ] {
        let mut scenario = in_review();
        let Some(OutcomeChange::Record(_, record)) = look(&mut scenario, |seen| seen.review = state).outcome else {
            panic!("{expected:?}")
        };
        assert_eq!((outcome(&scenario), record.is_merged), (Some(expected), is_merged));
    }
    assert_eq!(after_review(ReviewState::Deleted).session.ending().unwrap().reason, "pull request 2 was deleted");
}

#[test]
fn closing_the_pull_request_that_is_the_subject_rejects_no_work() {
    let mut scenario = for_pull_request();
    scenario.launch();
    scenario.sign_off(AgentSignal::Review(scenario.session.subject_as_review()));
    look(&mut scenario, |seen| (seen.review, seen.subject.open) = (ReviewState::Closed, false));
    assert_eq!(outcome(&scenario), Some(SessionOutcome::Completed));
}

#[test]
fn only_a_session_that_its_pull_requests_closing_ended_goes_on_when_that_is_open() {
    let mut scenario = after_review(ReviewState::Closed);
    assert_eq!(look(&mut scenario, |seen| seen.review = ReviewState::Closed), Step::default());
    assert!(matches!(look(&mut scenario, |_| {}).outcome, Some(OutcomeChange::Withdraw(_))));
    assert!(scenario.status() == SessionStatus::WaitingForReview && scenario.session.has_begun());
    give(&mut scenario, "/copilotd stop", |_| {});
    look(&mut scenario, |_| {});
    assert_eq!(outcome(&scenario), Some(SessionOutcome::Stopped));
}

#[test]
fn a_branch_without_a_review_is_let_go_only_after_a_reset() {
    let (mut planned, mut relabelled, mut reset) = (Scenario::queued(), Scenario::waiting(), Scenario::waiting());
    planned.apply(Fact::Admitted);
    planned.apply(Fact::Planned(workspace()));
    relabelled.unmatch();
    reset.apply(Fact::Reset);
    [&mut relabelled, &mut reset].into_iter().for_each(|scenario| scenario.clean_up(Vec::new()));
    let checkouts = [planned, relabelled, reset].map(|mut scenario| {
        scenario.observe(|_| {});
        scenario.session.checkout
    });
    assert_eq!(checkouts, [Checkout::InUse(workspace()), Checkout::Removed(workspace()), Checkout::None]);
}

#[test]
fn someone_elses_push_starts_a_completed_session_again_and_the_agents_own_does_not() {
    let mut scenario = for_pull_request();
    scenario.launch();
    scenario.sign_off(AgentSignal::Complete);
    assert_eq!(push(&mut scenario, "c0ffee", Some(&["own-2", "own-1"])), SessionStatus::Completed);
    scenario.clean_up(Vec::new());
    // The forge may report the agent's pushes after its worktree is gone.
    for commit in ["own-1", "own-2", "own-2"] {
        assert_eq!(push(&mut scenario, commit, None), SessionStatus::Completed, "{commit}");
    }
    assert_eq!(push(&mut scenario, "theirs-1", None), SessionStatus::Pending);
    look(&mut scenario, |seen| seen.activity.push(trusted("Look at this.")));
    push(&mut scenario, "theirs-2", None);
    let prompt = scenario.launch().prompt;
    assert!(
        prompt.contains("new head commit, theirs-2")
            && prompt.contains("Look at this.")
            && !prompt.contains("theirs-1")
    );
}

#[test]
fn a_push_before_the_first_run_repeats_the_preparation_and_is_no_feedback() {
    let mut scenario = for_pull_request();
    scenario.apply(Fact::Admitted);
    assert_eq!(push(&mut scenario, "c0ffee", None), SessionStatus::Dispatching);
    assert_eq!(push(&mut scenario, "beef", None), SessionStatus::Pending);
    assert_eq!(scenario.session.conversation.inbox, []);
}

#[test]
fn a_new_blocker_stops_a_preparation_and_each_change_is_logged_once() {
    let (mut scenario, blocker) = (Scenario::queued(), Blocker { repo: "acme/lib".into(), id: "7".into() });
    scenario.apply(Fact::Admitted);
    let logs =
        [vec![blocker.clone()], vec![blocker], vec![]].map(|all| scenario.read(|seen| seen.blockers = all).reasons);
    assert_eq!(logs, [&["blocked by acme/lib#7"][..], &[], &["no longer blocked"]]);
    assert_eq!(scenario.status(), SessionStatus::Pending);
}

#[test]
fn a_session_that_completes_over_a_comment_by_the_daemons_account_says_so() {
    for is_answering_itself in [false, true] {
        let mut scenario = Scenario::running();
        scenario.session.progress.round.is_answering_itself = is_answering_itself;
        let mut own = JudgedActivity { is_by_own_account: is_answering_itself, ..trusted("Good.") };
        (own.activity.kind, own.activity.published_at) = (ActivityKind::Approval, Some(scenario.now));
        scenario.read(|seen| seen.activity.push(own));
        scenario.sign_off(AgentSignal::Complete);
        let is_said = scenario.read(|_| {}).reasons.iter().any(|it| it.contains("got no run"));
        assert_eq!((outcome(&scenario), is_said), (Some(SessionOutcome::CompletedByAgent), is_answering_itself));
    }
}
