use std::time::Duration;

use copilotd_core::*;

use crate::scenario::*;

const MOMENT: Duration = Duration::from_millis(1);

fn pull_request() -> AgentSignal {
    AgentSignal::Review(Review::PullRequest { id: "2".into(), url: None })
}

#[test]
fn an_orphan_is_retried_three_times_with_doubling_waits_and_then_fails_with_one_notice() {
    let mut it = Scenario::running();
    for minutes in [2, 4, 8] {
        it.end_run();
        assert_eq!(it.wait(minutes * MINUTE - MOMENT), SessionStatus::Orphaned);
        assert_eq!(it.wait(MOMENT), SessionStatus::Pending);
        assert_eq!(it.launch().conversation, "conversation-0");
    }
    it.end_run();
    assert_eq!((it.wait(60 * MINUTE), it.observe(|_| {})), (SessionStatus::Failed, SessionStatus::Failed));
    assert_eq!(it.posted.len(), 1);
    assert_eq!(it.session.checkout, Checkout::InUse(workspace()));
}

#[test]
fn a_typo_in_a_rule_does_not_run_finished_work_again() {
    let mut it = Scenario::waiting();
    it.apply(Fact::Signalled { from: None, signal: AgentSignal::Complete, sent_at: it.now });
    it.observe(|seen| seen.rule_match = RuleMatch::Unmatched { why: "it is not labelled `copilot`".into() });
    assert_eq!(it.observe(|_| {}), SessionStatus::Completed);
}

#[test]
fn a_signal_restores_the_retries() {
    let mut it = Scenario::running();
    it.end_run();
    it.wait(30 * MINUTE);
    it.launch();
    it.sign_off(pull_request());
    assert_eq!(it.session.progress.failures.retries, 0);
}

#[test]
fn the_operators_comment_settles_no_feedback() {
    let mut it = Scenario::waiting();
    it.hear("an answer", TrustVerdict::Allow);
    it.launch();
    it.apply(Fact::Signalled { from: None, signal: AgentSignal::Comment("One moment.".into()), sent_at: it.now });
    it.end_run();
    assert!(it.launch().prompt.contains("an answer"));
}

#[test]
fn pruning_remembers_an_open_pull_request() {
    let mut it = Scenario::running();
    it.sign_off(pull_request());
    it.unmatch();
    it.clean_up(Vec::new());
    it.wait(WEEK);
    assert!(it.session.is_pruned() && !it.session.can_be_forgotten());
    it.observe(|_| {});
    assert!(it.launch().prompt.contains("Pull request 2 is already open"));
}

#[test]
fn the_backoff_stops_growing_at_half_an_hour() {
    assert_eq!([4, 5, 99].map(|retry| policy(Vec::new()).backoff(retry)), [16 * MINUTE, 30 * MINUTE, 30 * MINUTE]);
}

#[test]
fn a_failed_launch_is_queued_again_while_retries_remain_and_its_cause_stays_private() {
    let mut it = Scenario::queued();
    for after_waiting in [SessionStatus::Pending, SessionStatus::Pending, SessionStatus::Failed] {
        it.apply(Fact::Admitted);
        it.apply(Fact::LaunchFailed(copilotd_core::FaultOwner::Session.fault("a private path")));
        assert_eq!((it.status(), it.wait(30 * MINUTE)), (SessionStatus::Failed, after_waiting));
    }
    assert!(matches!(&it.posted[..], [notice] if !notice.contains("private")));
}

#[test]
fn only_new_trusted_feedback_wakes_a_session() {
    let mut it = Scenario::waiting();
    assert_eq!(it.hear("a stranger", TrustVerdict::Deny), SessionStatus::WaitingForFeedback);
    assert_eq!(it.hear("an answer", TrustVerdict::Unknown), SessionStatus::WaitingForFeedback);
    assert_eq!(it.hear("an answer", TrustVerdict::Allow), SessionStatus::Pending);
    it.launch();
    it.sign_off(pull_request());
    assert_eq!(it.hear("an answer", TrustVerdict::Allow), SessionStatus::WaitingForReview);
}

#[test]
fn a_run_that_has_signalled_holds_back_the_next_until_it_is_gone() {
    let mut it = Scenario::running();
    it.signal(AgentSignal::Comment("Which one?".into()));
    assert_eq!(it.session.runs.exiting.as_ref().unwrap().stop_at, Timestamp(15_000));
    assert_eq!(it.hear("an answer", TrustVerdict::Allow), SessionStatus::WaitingForFeedback);
    assert_eq!(it.signal(pull_request()).refusal, None);
    assert!(it.session.holds_slot() && it.prepare().is_none());
    it.end_run();
    assert!(it.launch().prompt.contains("an answer"));
}

#[test]
fn the_feedback_limit_is_announced_once_and_nothing_is_dropped() {
    let mut it = Scenario::waiting();
    for round in ["one", "two"] {
        it.hear(round, TrustVerdict::Allow);
        it.launch();
        it.sign_off(pull_request());
    }
    it.posted.clear();
    for round in ["three", "four"] {
        assert_eq!(it.hear(round, TrustVerdict::Allow), SessionStatus::WaitingForReview);
    }
    assert_eq!(it.posted.len(), 2, "once on the issue, and once on its pull request");
    it.policy.max_redispatches = 3;
    it.wait(MOMENT);
    let prompt = it.launch().prompt;
    assert!(prompt.contains("\nthree\n") && prompt.contains("\nfour\n"));
}

#[test]
fn every_live_state_completes_when_the_subject_stops_matching_and_starts_when_it_matches_again() {
    let mut orphaned = Scenario::running();
    orphaned.end_run();
    let mut in_review = Scenario::running();
    in_review.sign_off(pull_request());
    for mut it in [Scenario::queued(), Scenario::running(), Scenario::waiting(), in_review, orphaned] {
        assert_eq!(it.unmatch(), SessionStatus::Completed);
        assert_eq!(it.observe(|_| {}), SessionStatus::Pending);
    }
}

#[test]
fn a_worktree_is_removed_only_after_its_run_is_gone_and_before_the_next_begins() {
    let mut it = Scenario::running();
    it.unmatch();
    it.observe(|_| {});
    assert!(it.session.pending_work().is_none());
    assert!(it.signal(pull_request()).refusal.is_some());
    it.end_run();
    assert!(it.prepare().is_none());
    it.clean_up(Vec::new());
    assert_eq!(it.launch().conversation, "conversation-0");
}

#[test]
fn an_explicit_completion_holds_until_the_subject_has_stopped_matching() {
    let mut it = Scenario::running();
    it.sign_off(AgentSignal::Complete);
    assert_eq!(it.session.pending_work(), Some(PendingWork::FinalRead));
    it.hear("unchecked", TrustVerdict::Unknown);
    assert_eq!(it.session.pending_work(), Some(PendingWork::FinalRead));
    it.observe(|_| {});
    it.clean_up(Vec::new());
    assert_eq!(it.observe(|_| {}), SessionStatus::Completed);
    it.unmatch();
    assert_eq!(it.observe(|_| {}), SessionStatus::Pending);
}

#[test]
fn a_merged_or_closed_pull_request_completes_the_session_and_is_not_reused() {
    for state in [ReviewState::Merged, ReviewState::Closed] {
        let mut it = Scenario::running();
        it.sign_off(pull_request());
        assert_eq!(it.observe(|seen| seen.review = state.clone()), SessionStatus::Completed);
        it.clean_up(Vec::new());
        it.apply(Fact::Reset);
        it.observe(|seen| seen.review = state);
        assert_eq!(
            (it.status(), &it.session.review, &it.session.checkout),
            (SessionStatus::Pending, &None, &Checkout::None)
        );
    }
}

#[test]
fn a_deleted_pull_request_ends_the_session() {
    let mut it = Scenario::running();
    it.sign_off(pull_request());
    it.observe(|seen| seen.review = ReviewState::Deleted);
    assert_eq!(it.session.ending().unwrap().reason, "pull request 2 was deleted");
}

#[test]
fn a_reset_starts_a_new_conversation_but_keeps_an_open_pull_request() {
    let mut it = Scenario::waiting();
    it.hear("an answer", TrustVerdict::Allow);
    it.launch();
    it.sign_off(pull_request());
    it.apply(Fact::Reset);
    it.clean_up(Vec::new());
    assert_eq!((&it.session.checkout, it.session.progress.round.number), (&Checkout::Removed(workspace()), 0));
    it.hear("an answer", TrustVerdict::Allow);
    let launch = it.launch();
    assert_eq!(launch.conversation, "conversation-2");
    assert!(launch.prompt.contains("an answer") && launch.prompt.contains("Pull request 2 is already open"));
}

#[test]
fn a_preparation_that_was_overtaken_launches_nothing() {
    let mut it = Scenario::queued();
    it.apply(Fact::Admitted);
    it.apply(Fact::Planned(workspace()));
    it.apply(Fact::Signalled { from: None, signal: AgentSignal::Complete, sent_at: it.now });
    assert!(it.prepare().is_none());
    assert_eq!(it.status(), SessionStatus::Completed);
}

#[test]
fn pruning_comes_after_a_week_and_keeps_what_still_matters() {
    let mut it = Scenario::waiting();
    it.apply(Fact::Signalled { from: None, signal: AgentSignal::Complete, sent_at: it.now });
    it.clean_up(Vec::new());
    it.wait(WEEK - MOMENT);
    assert!(!it.session.is_pruned());
    it.wait(MOMENT);
    assert!(it.session.is_pruned() && !it.session.can_be_forgotten());
    assert_eq!(it.observe(|_| {}), SessionStatus::Completed);
    it.unmatch();
    assert!(it.session.can_be_forgotten());

    let mut it = Scenario::waiting();
    it.unmatch();
    it.clean_up(vec![Rescue {
        bytes: 0,
        kind: Default::default(),
        saved_at: Default::default(),
        clone: "app".into(),
        reference: "refs/copilotd/rescue/x".into(),
    }]);
    it.wait(WEEK);
    assert!(it.session.is_pruned() && !it.session.can_be_forgotten());
}

#[test]
fn free_slots_go_to_the_oldest_that_can_start() {
    let mut leaving = Scenario::running();
    leaving.unmatch();
    let without_rule = Session { rule: "Deleted".into(), ..session("2", 0) };
    let sessions = [session("3", 9), session("10", 5), session("9", 5), session("4", 1), without_rule, leaving.session];
    let queue =
        admit(&sessions, &policy(vec![rule("Default")]), &AdmissionState::default(), |session| session.key.id == "4");
    let queue: Vec<_> = queue.into_iter().map(|(session, obstacle)| (session.key.id.as_str(), obstacle)).collect();
    assert_eq!(queue, [("9", None), ("10", None), ("3", Some(QueueObstacle::NoSlot { ahead: 0 }))]);
}

#[test]
fn a_folder_or_a_branch_has_one_holder() {
    let holder = [Scenario::running().session];
    let elsewhere = Workspace { path: "other".into(), ..workspace() };
    assert!(workspace_owner(&elsewhere, &holder).is_some());
    assert!(workspace_owner(&Workspace { work: BranchMode::ReadOnly, ..workspace() }, &holder).is_some());
    assert!(
        workspace_owner(&Workspace { work: BranchMode::Local { branch: "other".into() }, ..elsewhere }, &holder)
            .is_none()
    );
}
