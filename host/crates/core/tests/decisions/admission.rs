//! Who gets a free slot, and what holds the others back.

use copilotd_core::QueueObstacle::{Blocked, NoSlot, Paused, RepoFull, ReviewsFull, SameBranch};
use copilotd_core::*;

use crate::scenario::*;

/// What holds back each session of the queue, in the queue's order.
pub fn obstacles(sessions: &[Session], policy: &Policy) -> Vec<Option<QueueObstacle>> {
    admit(sessions, policy, &AdmissionState::default(), |_| false).into_iter().map(|(_, obstacle)| obstacle).collect()
}

fn running(session: Session) -> Session {
    Session { state: SessionState::Running(RunId::of(&session.id, 1)), ..session }
}

fn with_pull_request(session: Session) -> Session {
    Session { review: Some(Review::PullRequest { id: "90".into(), url: None }), ..session }
}

fn awaiting_review(session: Session) -> Session {
    Session { state: SessionState::WaitingForReview, ..with_pull_request(session) }
}

fn at_the_gate(mut session: Session) -> Session {
    let (request, stage) = (HandInRequest::Existing(None), GateStage::Verify);
    session.progress.gate.candidate = Some(Candidate { commit: "c0ffee".into(), is_new: true, request, stage });
    session
}

fn about(pull: PullDetails, session: Session) -> Session {
    Session { subject: Subject { pull: Some(pull), ..subject() }, ..session }
}

fn under(rule: &Rule, id: &str) -> Session {
    let key = SessionKey { source: rule.source.clone(), repo: rule.repos[0].clone(), id: id.into() };
    Session { key, rule: rule.name.clone(), ..session(id, 0) }
}

#[test]
fn the_slots_go_by_priority_before_age_and_the_others_know_their_place() {
    let urgent = Rule { priority: 1, ..rule("Urgent") };
    let late = Session { created_at: Timestamp(9), ..under(&urgent, "5") };
    let policy = Policy { max_instances: 2, ..policy(vec![rule("Default"), urgent]) };
    let sessions = [running(session("1", 0)), session("2", 0), session("3", 0), session("4", 0), late];
    let queue = admit(&sessions, &policy, &AdmissionState::default(), |_| false);
    let queue = Vec::from_iter(queue.into_iter().map(|(session, obstacle)| (session.key.id.as_str(), obstacle)));
    let behind = |ahead| Some(NoSlot { ahead });
    assert_eq!(queue, [("5", None), ("2", behind(0)), ("3", behind(1)), ("4", behind(2))]);
}

#[test]
fn nothing_starts_during_a_pause() {
    let paused = AdmissionState { paused_since: Some(Timestamp(0)), ..AdmissionState::default() };
    let sessions = [session("1", 0)];
    assert_eq!(admit(&sessions, &policy(vec![rule("Default")]), &paused, |_| false), [(&sessions[0], Some(Paused))]);
}

#[test]
fn a_session_that_is_held_or_lacks_approval_is_not_in_the_queue() {
    let held = Session { hold: Some("taken over".into()), ..session("1", 0) };
    let mut unapproved = session("2", 0);
    unapproved.task.missing_approval =
        Some(MissingApproval { why: "an outsider wrote it".into(), spoiled_trigger: None, seen: None });
    assert_eq!(obstacles(&[held, unapproved], &policy(vec![rule("Default")])), []);
}

#[test]
fn a_blocked_issue_holds_up_no_other() {
    let mut blocked = session("1", 0);
    blocked.task.blockers.push(Blocker { repo: "acme/app".into(), id: "7".into() });
    let policy = Policy { max_instances: 1, ..policy(vec![rule("Default")]) };
    assert_eq!(obstacles(&[blocked, session("2", 0)], &policy), [Some(Blocked), None]);
}

#[test]
fn blockers_count_only_before_the_first_run_on_an_issue_and_a_rule_can_ignore_them() {
    let eager = Rule { ignores_blockers: true, ..rule("Eager") };
    let policy = policy(vec![rule("Default"), eager.clone()]);
    assert!(session("1", 0).heeds_blockers(&policy));
    for other in [
        under(&eager, "1"),
        Scenario::waiting().session,
        with_pull_request(session("1", 0)),
        at_the_gate(session("1", 0)),
        about(pull(), session("1", 0)),
    ] {
        assert!(!other.heeds_blockers(&policy), "{other:?}");
    }
}

#[test]
fn the_cap_on_a_repository_counts_the_runs_on_its_code_wherever_their_issues_are() {
    let (code_host, code_repo) = (Some("github".into()), Some("ACME/App".into()));
    let target = RuleTarget::Issues(IssueOptions { code_host, code_repo, ..IssueOptions::default() });
    let tracker = Rule { source: "jira".into(), repos: vec!["PROJ".into()], target, ..rule("Tracker") };
    let library = Rule { repos: vec!["acme/lib".into()], ..rule("Library") };
    let mirror = Rule { source: "gitea".into(), ..rule("Mirror") };
    let sessions =
        [running(session("1", 0)), session("2", 0), under(&tracker, "3"), under(&library, "4"), under(&mirror, "5")];
    let rules = vec![rule("Default"), tracker, library, mirror];
    let policy = Policy { max_instances: 9, max_instances_per_repo: Some(2), ..policy(rules) };
    assert_eq!(obstacles(&sessions, &policy), [None, Some(RepoFull(2)), None, None]);
}

#[test]
fn two_sessions_do_not_work_on_one_branch_at_a_time() {
    let opened = PullDetails { head: "copilotd/issue-1".into(), ..pull() };
    let library = Rule { repos: vec!["acme/lib".into()], ..rule("Library") };
    let mirror = Rule { source: "gitea".into(), ..rule("Mirror") };
    let policy = policy(vec![rule("Default"), library.clone(), mirror.clone()]);
    for (queued, expected) in [
        (about(opened.clone(), session("2", 0)), Some(SameBranch(key("1")))),
        (about(pull(), session("2", 0)), None),
        (about(PullDetails { is_from_fork: true, ..opened.clone() }, session("2", 0)), None),
        (about(opened.clone(), under(&library, "2")), None),
        (about(opened, under(&mirror, "2")), None),
    ] {
        assert_eq!(obstacles(&[Scenario::running().session, queued.clone()], &policy), [expected], "{queued:?}");
    }
}

#[test]
fn the_cap_on_reviews_counts_the_work_that_issues_have_offered_and_the_runs_that_may_offer_some() {
    let mut ended = Scenario::running();
    ended.unmatch();
    for (session, is_in_review, counts) in [
        (awaiting_review(session("1", 0)), true, true),
        (at_the_gate(session("1", 0)), true, true),
        (running(session("1", 0)), false, true),
        (session("1", 0), false, false),
        (Scenario::waiting().session, false, false),
        (about(pull(), running(with_pull_request(session("1", 0)))), false, false),
        (with_pull_request(ended.session), false, false),
    ] {
        assert_eq!((session.is_in_review(), session.counts_toward_review_cap()), (is_in_review, counts), "{session:?}");
    }
}

#[test]
fn at_the_cap_on_reviews_only_new_work_waits() {
    let policy = Policy { max_instances: 9, max_awaiting_review: Some(4), ..policy(vec![rule("Default")]) };
    let sessions = [
        awaiting_review(session("1", 0)),
        session("2", 0),
        session("3", 0),
        with_pull_request(session("4", 0)),
        at_the_gate(session("5", 0)),
        about(pull(), session("6", 0)),
    ];
    assert_eq!(obstacles(&sessions, &policy), [None, Some(ReviewsFull(4)), None, None, None]);
}

#[test]
fn a_rules_cap_on_reviews_counts_its_own_sessions_and_the_global_cap_applies_too() {
    let chores = Rule { max_awaiting_review: Some(1), ..rule("Chores") };
    let sessions =
        [awaiting_review(session("1", 0)), under(&chores, "2"), under(&chores, "3"), session("4", 0), session("5", 0)];
    let policy = Policy { max_awaiting_review: Some(3), ..policy(vec![rule("Default"), chores]) };
    assert_eq!(obstacles(&sessions, &policy), [None, Some(ReviewsFull(1)), None, Some(ReviewsFull(3))]);
}

#[test]
fn reviews_are_capped_by_the_global_key_or_by_that_of_any_rule() {
    for (global, of_rule, expected) in [(None, None, false), (Some(1), None, true), (None, Some(1), true)] {
        let rules = vec![rule("Default"), Rule { max_awaiting_review: of_rule, ..rule("Chores") }];
        assert_eq!(Policy { max_awaiting_review: global, ..policy(rules) }.caps_reviews(), expected);
    }
}
