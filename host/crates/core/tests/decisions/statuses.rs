//! What lists and the inbox make of a session. The sessions built here also serve the tests of its other displays.

use copilotd_core::*;

use crate::publishing::pull_request;
use crate::scenario::*;

pub fn with(mut session: Session, change: impl FnOnce(&mut Session)) -> Session {
    change(&mut session);
    session
}

/// A session that has had one run.
pub fn in_state(state: SessionState) -> Session {
    with(session("1", 0), |it| (it.state, it.runs.count) = (state, 1))
}

pub fn ended(outcome: SessionOutcome) -> Session {
    ended_and(outcome, |_| {})
}

pub fn ended_and(outcome: SessionOutcome, change: impl FnOnce(&mut SessionEnding)) -> Session {
    let (reason, at) = ("a private cause".into(), Timestamp(0));
    let mut ending =
        SessionEnding { outcome, reason, at, released: false, pruned: false, is_announced: false, is_dismissed: false };
    change(&mut ending);
    in_state(SessionState::Ended(ending))
}

pub fn retrying(cause: RetryCause) -> Session {
    in_state(SessionState::Retrying { cause, detail: "a private cause".into(), at: Timestamp(0) })
}

pub fn at_gate(state: SessionState, stage: GateStage) -> Session {
    let candidate = Candidate { commit: "c0ffee".into(), is_new: true, request: HandInRequest::Existing(None), stage };
    with(in_state(state), |it| it.progress.gate.candidate = Some(candidate))
}

pub fn unapproved(session: Session) -> Session {
    let missing = MissingApproval { why: "an outsider wrote it".into(), spoiled_trigger: None, seen: None };
    with(session, |it| it.task.missing_approval = Some(missing))
}

pub fn held(session: Session) -> Session {
    with(session, |it| it.hold = Some("a private cause".into()))
}

pub fn with_fresh_feedback(session: Session) -> Session {
    with(session, |it| it.conversation.debounce = Some(Debounce { until: Timestamp(1), at_most_until: Timestamp(4) }))
}

pub fn in_review() -> Scenario {
    let mut it = Scenario::running();
    it.sign_off(AgentSignal::Review(pull_request("2")));
    it
}

#[test]
fn each_session_has_a_status_and_a_list_and_may_need_a_person() {
    use ListGroup::{Active, Completed, Failed, Pruned, Queued};
    use SessionOutcome as Outcome;
    let cases = [
        (session("1", 0), "Pending", Queued, false),
        (in_state(SessionState::Pending), "Pending", Active, false),
        (unapproved(session("1", 0)), "WaitingForApproval", Active, true),
        (in_state(SessionState::WaitingForPlanApproval), "WaitingForApproval", Active, true),
        (in_state(SessionState::Preparing), "Dispatching", Active, false),
        (Scenario::running().session, "Running", Active, false),
        (in_state(SessionState::Performing(HostTask::Verify)), "Running", Active, false),
        (Scenario::waiting().session, "WaitingForFeedback", Active, true),
        (with_fresh_feedback(Scenario::waiting().session), "WaitingForFeedback", Active, false),
        (in_review().session, "WaitingForReview", Active, true),
        (retrying(RetryCause::Outage), "Pending", Active, false),
        (retrying(RetryCause::Orphaned), "Orphaned", Active, false),
        (retrying(RetryCause::LaunchFailed), "Failed", Active, false),
        (held(session("1", 0)), "Held", Active, true),
        (held(ended(Outcome::Failed)), "Held", Active, true),
        (in_state(SessionState::Finishing), "Completed", Active, false),
        (ended(Outcome::Merged), "Completed", Completed, false),
        (ended(Outcome::Failed), "Failed", Failed, true),
        (ended(Outcome::Refused), "Failed", Failed, true),
        (ended_and(Outcome::Failed, |it| it.is_dismissed = true), "Failed", Failed, false),
        (ended_and(Outcome::Failed, |it| it.released = true), "Failed", Failed, false),
        (ended_and(Outcome::Failed, |it| it.pruned = true), "Failed", Pruned, false),
    ];
    for (it, status, group, needs_person) in cases {
        let shown = (it.status().to_string(), it.group(), it.needs_person());
        assert_eq!(shown, (status.into(), group, needs_person), "{:?}", it.state);
    }
}

#[test]
fn a_stage_says_what_happens_between_the_agents_runs() {
    let split = |state, approved_by: Option<&str>| {
        let content = Proposed::Split { reason: "It is large.".into(), parts: Vec::new() };
        let proposal = Proposal { id: "a".into(), version: 1, content, approved_by: approved_by.map(String::from) };
        with(in_state(state), |it| it.conversation.planning.proposal = Some(proposal))
    };
    let cases = [
        (Scenario::running().session, None),
        (in_review().session, None),
        (split(SessionState::WaitingForPlanApproval, None), Some(SessionStage::PlanApproval)),
        (split(SessionState::Pending, Some("maintainer")), Some(SessionStage::Split)),
        (at_gate(SessionState::Pending, GateStage::Verify), Some(SessionStage::Verify)),
        (at_gate(SessionState::Pending, GateStage::Review), Some(SessionStage::Review)),
        (at_gate(SessionState::Pending, GateStage::Publish(None)), Some(SessionStage::Publish)),
    ];
    for (it, stage) in cases {
        assert_eq!(it.stage(), stage);
    }
}

#[test]
fn the_names_that_scripts_and_the_database_rely_on_stay() {
    use SessionOutcome::*;
    assert_eq!([Merged, ReviewClosed, Unmatched].map(SessionOutcome::name), ["merged", "rejected", "unmatched"]);
    assert_eq!([Completed, CompletedByAgent, Stopped].map(SessionOutcome::name), ["completed"; 3]);
    assert_eq!([Failed, Refused].map(SessionOutcome::name), ["failed"; 2]);
    assert_eq!(ListGroup::ALL.map(ListGroup::name), ["active", "queued", "completed", "failed", "pruned"]);
}
