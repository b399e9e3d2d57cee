//! A commit's way through `verify` and the reviewer to its push.

use copilotd_core::*;

use crate::publishing::{ask, create, opened, push, pushed};
use crate::scenario::{MINUTE, Scenario, agent, workspace};

/// A queued session whose rule has `verify` and a reviewer if their limits are given.
pub fn with(max_fixes: Option<u32>, max_rounds: Option<u32>) -> Scenario {
    let mut scenario = Scenario::queued();
    let rule = &mut scenario.policy.rules[0];
    rule.verify = max_fixes.map(|max_fixes| VerifyOptions { command: "npm test".into(), max_fixes, timeout: MINUTE });
    rule.reviewer =
        max_rounds.map(|max_rounds| ReviewerOptions { agent: agent("copilot"), instructions: None, max_rounds });
    scenario
}

fn candidate(commit: &str) -> Candidate {
    let request = create(Some("Fix it"), "What and why");
    Candidate { commit: commit.into(), is_new: true, request, stage: GateStage::Verify }
}

fn offer(scenario: &mut Scenario, candidate: Candidate) {
    let step =
        scenario.apply(Fact::Submitted { from: scenario.session.latest_run(), candidate, sent_at: scenario.now });
    assert_eq!(step.refusal, None);
}

/// The author's run hands in `commit`, and ends.
pub fn submit(scenario: &mut Scenario, commit: &str) {
    if scenario.session.working_run().is_none() {
        scenario.launch();
    }
    offer(scenario, candidate(commit));
    scenario.end_run();
}

fn result(commit: &str, outcome: Result<&str, &str>, failing_base: Option<&str>) -> Fact {
    let failure = |output: &str| CommandFailure { ending: "exit code 1".into(), output: output.into() };
    let (outcome, failing_base) = (outcome.map(String::from).map_err(failure), failing_base.map(String::from));
    Fact::Verified(VerifyResult { command: "npm test".into(), commit: commit.into(), outcome, failing_base })
}

fn begin(scenario: &mut Scenario, task: HostTask) {
    scenario.apply(Fact::Admitted);
    assert_eq!(scenario.session.state, SessionState::Performing(task));
}

pub fn verify(scenario: &mut Scenario, outcome: Result<&str, &str>, failing_base: Option<&str>) -> SessionStatus {
    begin(scenario, HostTask::Verify);
    scenario.apply(result(&scenario.session.candidate().unwrap().commit, outcome, failing_base));
    scenario.status()
}

fn review(scenario: &mut Scenario, verdict: Verdict) {
    scenario.launch();
    scenario.sign_off(AgentSignal::Verdict(verdict));
}

pub fn publish(scenario: &mut Scenario, hand_in: HandIn) -> Step {
    begin(scenario, HostTask::Publish);
    scenario.apply(Fact::Published(hand_in))
}

#[test]
fn a_commit_that_passes_both_is_pushed_and_its_pull_request_says_so_once() {
    for has_report in [false, true] {
        let mut scenario = with(Some(2), Some(2));
        submit(&mut scenario, "0123456789abcdef");
        verify(&mut scenario, Ok("fine"), None);
        review(&mut scenario, Verdict::Approve);
        let step = publish(&mut scenario, HandIn { has_report, ..opened("0123456789abcdef") });
        let body = "`npm test` passed on 0123456789.\n\nA second agent reviewed 0123456789, and asked for no change.";
        let report = NewComment { to: CommentLocation::PullRequest("7".into()).into(), body: body.into() };
        assert_eq!(step.comments, Vec::from_iter((!has_report).then_some(report)));
        assert_eq!((scenario.status(), scenario.session.stage()), (SessionStatus::WaitingForReview, None));
        // The reviewer's last processes must not pass for the author's.
        assert!(scenario.session.is_reviewer(&scenario.session.latest_run().unwrap()));
    }
}

#[test]
fn verify_is_skipped_only_for_what_it_has_passed_or_the_server_has() {
    for (commit, is_new, command, stage) in [
        ("first", true, "npm test", SessionStage::Publish),
        ("second", true, "npm test", SessionStage::Verify),
        ("first", true, "npm run lint", SessionStage::Verify),
        ("second", false, "npm test", SessionStage::Publish),
    ] {
        let mut scenario = with(Some(2), None);
        submit(&mut scenario, "first");
        verify(&mut scenario, Ok(""), None);
        publish(&mut scenario, opened("first"));
        scenario.hear("Again", TrustVerdict::Allow);
        scenario.policy.rules[0].verify.as_mut().unwrap().command = command.into();
        scenario.launch();
        offer(&mut scenario, Candidate { is_new, ..candidate(commit) });
        assert_eq!(scenario.session.stage(), Some(stage), "{commit} {is_new} {command}");
    }
}

#[test]
fn a_failure_goes_back_to_the_agent_until_its_tries_are_spent_and_an_answer_renews_them() {
    let mut scenario = with(Some(2), None);
    for pleas in 1..=2 {
        for status in [SessionStatus::Pending, SessionStatus::Pending, SessionStatus::WaitingForFeedback] {
            submit(&mut scenario, "broken");
            assert_eq!(verify(&mut scenario, Err("login_test failed"), None), status);
        }
        assert_eq!(scenario.posted.len(), pleas);
        assert!(scenario.posted[pleas - 1].contains("limit of tries for that (2)"));
        scenario.hear(&format!("Answer {pleas}"), TrustVerdict::Allow);
        assert!(scenario.launch().prompt.contains("login_test failed"));
    }
}

#[test]
fn a_failure_that_the_base_has_too_is_told_only_the_first_time() {
    let mut scenario = with(Some(2), None);
    submit(&mut scenario, "first");
    assert_eq!(verify(&mut scenario, Err("no"), Some("ba5e")), SessionStatus::WaitingForFeedback);
    scenario.hear("Fix that too", TrustVerdict::Allow);
    submit(&mut scenario, "second");
    assert_eq!(verify(&mut scenario, Err("no"), Some("ba5e")), SessionStatus::Pending);
    assert!(matches!(&scenario.posted[..], [only] if only.contains("also without my change, at ba5e")));
}

#[test]
fn people_see_the_last_thirty_lines_of_the_output() {
    let lines = |first| (first..=40).map(|line| format!("line {line}\n")).collect::<String>();
    for (output, shown) in
        [(lines(1), format!("```text\n{}```", lines(11))), (" \n".into(), "It printed nothing (exit code 1).".into())]
    {
        let mut scenario = with(Some(0), None);
        submit(&mut scenario, "broken");
        verify(&mut scenario, Err(&output), None);
        assert!(scenario.posted[0].ends_with(&shown), "{}", scenario.posted[0]);
    }
}

#[test]
fn a_result_that_the_session_does_not_wait_for_changes_nothing() {
    let mut scenario = with(Some(2), None);
    submit(&mut scenario, "first");
    let refused = || Fact::TaskFailed(HostTask::Publish, FaultOwner::Session.fault("no"));
    for commit in ["first", "other"] {
        let before = scenario.session.clone();
        for fact in [result(commit, Ok(""), None), Fact::Published(pushed(commit)), refused()] {
            scenario.apply(fact);
            assert_eq!(scenario.session, before);
        }
        begin(&mut scenario, HostTask::Verify);
    }
}

#[test]
fn only_a_verify_that_is_cut_short_leaves_a_checkout_to_reclaim() {
    let question = Fact::Signalled { from: None, signal: AgentSignal::Comment("Wait".into()), sent_at: Timestamp(0) };
    for (fact, is_cut_short) in [(question, true), (Fact::TimePassed, false), (result("first", Ok(""), None), false)] {
        let mut scenario = with(Some(2), None);
        submit(&mut scenario, "first");
        scenario.apply(Fact::Reclaimed { remarks: Vec::new() });
        begin(&mut scenario, HostTask::Verify);
        scenario.apply(fact);
        assert_eq!(scenario.session.pending_work(), is_cut_short.then_some(PendingWork::Reclaim(&workspace())));
    }
}

#[test]
fn findings_go_to_the_author_and_people_see_only_what_is_left_after_the_last_round() {
    let mut scenario = with(None, Some(1));
    submit(&mut scenario, "first");
    review(&mut scenario, Verdict::Changes("Add a test".into()));
    assert!(scenario.launch().prompt.contains("Add a test"));
    submit(&mut scenario, "second");
    review(&mut scenario, Verdict::Changes("Rename it".into()));
    publish(&mut scenario, opened("second"));
    assert_eq!(
        scenario.posted,
        ["A second agent reviewed second, and still asks for this:\n\n```text\nRename it\n```"]
    );
}

#[test]
fn a_reviewer_that_ends_twice_without_a_verdict_holds_nothing_up() {
    let mut scenario = with(None, Some(2));
    submit(&mut scenario, "first");
    for _ in 0..2 {
        scenario.launch();
        scenario.end_run();
        scenario.wait(10 * MINUTE);
    }
    publish(&mut scenario, opened("first"));
    assert_eq!(scenario.posted, ["A second agent was to review first, but gave no verdict."]);
}

#[test]
fn the_author_gives_no_verdict_and_the_reviewer_nothing_else() {
    let mut scenario = with(None, Some(2));
    scenario.launch();
    offer(&mut scenario, candidate("first"));
    assert!(scenario.signal(AgentSignal::Verdict(Verdict::Approve)).refusal.unwrap().contains("only the reviewer"));
    scenario.end_run();
    scenario.launch();
    for signal in [AgentSignal::Comment("Hello".into()), AgentSignal::Complete] {
        assert!(scenario.signal(signal).refusal.unwrap().contains("only give its verdict"));
    }
    assert_eq!(ask(&mut scenario, PublishRequest::Push(push())), Err("a reviewer pushes nothing".into()));
    assert_eq!((scenario.session.stage(), scenario.posted.len()), (Some(SessionStage::Review), 0));
}

#[test]
fn a_reviewers_refused_request_neither_ends_the_review_nor_reaches_the_author() {
    let mut scenario = with(None, Some(2));
    submit(&mut scenario, "first");
    let from = scenario.launch().run;
    let step = scenario.apply(Fact::QueuedRequestRefused { from, reason: "no".into(), was_its_last: true });
    assert_eq!(step.reasons, ["refused a queued request of the reviewer: no"]);
    assert_eq!(scenario.session.conversation.inbox, []);
    assert_eq!(scenario.signal(AgentSignal::Verdict(Verdict::Approve)).refusal, None);
}

#[test]
fn a_late_verdict_does_not_pass_a_commit_that_its_reviewer_never_saw() {
    for has_judged_the_first in [false, true] {
        let mut scenario = with(None, Some(2));
        submit(&mut scenario, "first");
        scenario.launch();
        if has_judged_the_first {
            scenario.signal(AgentSignal::Verdict(Verdict::Approve));
        }
        scenario.apply(Fact::Submitted { from: None, candidate: candidate("second"), sent_at: scenario.now });
        assert!(scenario.signal(AgentSignal::Verdict(Verdict::Approve)).refusal.is_some());
        assert_eq!(scenario.session.stage(), Some(SessionStage::Review));
    }
}

#[test]
fn a_last_word_does_not_take_a_hand_in_back() {
    let mut scenario = with(Some(2), None);
    scenario.launch();
    offer(&mut scenario, candidate("first"));
    for signal in [AgentSignal::Comment("All done".into()), AgentSignal::Complete] {
        assert_eq!(scenario.signal(signal).refusal, None);
        assert_eq!(scenario.session.stage(), Some(SessionStage::Verify));
    }
    assert_eq!(scenario.posted, ["All done"]);
}

#[test]
fn an_agent_whose_commit_was_sent_back_can_end_the_session_only_after_a_persons_word() {
    for has_heard in [false, true] {
        let mut scenario = with(Some(2), None);
        submit(&mut scenario, "broken");
        verify(&mut scenario, Err("no"), None);
        if has_heard {
            scenario.hear("Leave it", TrustVerdict::Allow);
        }
        scenario.launch();
        assert_eq!(scenario.signal(AgentSignal::Complete).refusal.is_none(), has_heard);
        assert_eq!(scenario.status(), if has_heard { SessionStatus::Completed } else { SessionStatus::Running });
    }
}

#[test]
fn a_refused_task_goes_to_the_agent_and_an_outage_is_waited_out() {
    for (owner, stage) in [(FaultOwner::Session, None), (FaultOwner::Repository, Some(SessionStage::Verify))] {
        let mut scenario = with(Some(2), None);
        submit(&mut scenario, "first");
        begin(&mut scenario, HostTask::Verify);
        scenario.apply(Fact::TaskFailed(HostTask::Verify, owner.fault("a file is missing")));
        assert_eq!((scenario.status(), scenario.session.stage()), (SessionStatus::Pending, stage));
        match stage {
            None => assert!(scenario.launch().prompt.contains("checked out for `verify`: a file is missing")),
            Some(_) => assert_eq!(scenario.session.outage_detail(), Some("a file is missing")),
        }
    }
}

#[test]
fn a_session_that_ends_drops_its_commit_and_stays_ended() {
    let mut scenario = with(Some(2), None);
    submit(&mut scenario, "first");
    assert_eq!((scenario.unmatch(), scenario.session.stage()), (SessionStatus::Completed, None));
}
