//! A tracker's states: which a rule takes, which move is a trigger, and where an issue goes.

use copilotd_core::StateCategory::{Completed, Started};
use copilotd_core::*;

use crate::scenario::*;

fn taking(states: &[&str]) -> Rule {
    let terms = IssueOptions { states: states.iter().map(|it| it.to_string()).collect(), ..IssueOptions::default() };
    Rule { target: RuleTarget::Issues(terms), ..rule("Default") }
}

fn in_state(name: &str) -> Subject {
    Subject { state: Some(IssueState { name: name.into(), is_started: name.starts_with("In ") }), ..subject() }
}

#[test]
fn only_a_session_that_has_run_keeps_its_issue_in_a_state_for_work_under_way() {
    let moves = WorkflowMoves { review: MoveTarget::Named("Waiting".into()), ..WorkflowMoves::default() };
    let policy = policy(vec![Rule { moves, ..taking(&["Todo"]) }]);
    let taken = |session: Option<&Session>| {
        let matches =
            |state| matches!(policy.match_rules(&key("1"), session, &in_state(state), None), RuleMatch::Matches { .. });
        ["Todo", "In Progress", "Waiting", "Backlog"].map(matches)
    };
    assert_eq!(taken(None), [true, false, false, false]);
    assert_eq!(taken(Some(&Scenario::queued().session)), [true, false, false, false]);
    let mut scenario = Scenario::waiting();
    assert_eq!(taken(Some(&scenario.session)), [true, true, true, false]);
    scenario.apply(Fact::SubjectGone { reason: String::new() });
    assert_eq!(taken(Some(&scenario.session)), [true, false, false, false]);
}

#[test]
fn a_move_that_the_daemon_could_have_made_is_no_trigger() {
    let is_trigger = |moved_to: &str, now| {
        let kind = HistoryEventKind::Moved(moved_to.into());
        let events = vec![HistoryEvent { id: "1".into(), kind, actor: actor("maintainer"), at: Timestamp(0) }];
        !taking(&["Todo", "In Progress"])
            .triggers(&in_state(now), &SubjectHistory { events, ..Default::default() })
            .is_empty()
    };
    assert!(is_trigger("Todo", "Todo"));
    assert!(
        !is_trigger("In Progress", "In Progress")
            && !is_trigger("Todo", "In Progress")
            && !is_trigger("Backlog", "Backlog")
    );
}

#[test]
fn the_usual_state_is_a_known_one_or_the_only_one_of_its_kind() {
    let usual = |states: &[(&str, StateCategory)]| {
        let all = Vec::from_iter(
            states.iter().map(|(name, category)| WorkflowState { name: name.to_string(), category: *category }),
        );
        WorkflowStage::ALL
            .map(|stage| WorkflowMoves::default().state_for(stage, &all).unwrap().unwrap_or("-").to_owned())
    };
    let known = [("Blocked", Started), ("IN PROGRESS", Started), ("Won't do", Completed), ("Done", Completed)];
    assert_eq!(usual(&known), ["IN PROGRESS", "-", "Done"]);
    assert_eq!(
        usual(&[("Peer review", Started), ("In Arbeit", Started), ("Fertig", Completed)]),
        ["In Arbeit", "Peer review", "Fertig"]
    );
    assert_eq!(
        usual(&[("Blocked", Started), ("Active", Started), ("Won't do", Completed), ("Shipped", Completed)]),
        ["-"; 3]
    );
}

#[test]
fn a_named_state_is_found_in_any_case_and_a_wrong_name_lists_the_choices() {
    let all = ["In QA", "Doing"].map(|name| WorkflowState { name: name.into(), category: Started });
    assert_eq!(find_state("in qa", &all), Ok("In QA"));
    assert_eq!(find_state("QA", &all), Err("there is no state `QA`; the states are In QA, Doing".into()));
    assert_eq!(WorkflowStage::ALL.map(WorkflowStage::key), ["started", "review", "merged"]);
}

fn on_tracker(mut it: Scenario) -> Scenario {
    it.session.subject = in_state("Todo");
    it
}

fn due(it: &Scenario) -> Option<WorkflowStage> {
    it.session.due_move(&it.policy)
}

#[test]
fn an_issue_is_moved_once_when_work_begins_once_for_review_and_once_when_merged() {
    let make_move = |it: &mut Scenario, stage| {
        assert_eq!(due(it), Some(stage));
        it.apply(Fact::IssueMoved { stage, remark: None });
        assert_eq!(due(it), None);
    };
    let mut it = on_tracker(Scenario::queued());
    assert_eq!(due(&it), None);
    it.launch();
    make_move(&mut it, WorkflowStage::Started);
    it.sign_off(AgentSignal::Review(Review::PullRequest { id: "7".into(), url: None }));
    make_move(&mut it, WorkflowStage::Review);
    it.observe(|seen| (seen.subject, seen.review) = (in_state("In Review"), ReviewState::Merged));
    make_move(&mut it, WorkflowStage::Merged);
}

#[test]
fn an_issue_is_moved_only_forward_and_only_for_work_that_goes_on() {
    let due_after = |change: fn(&mut Scenario)| {
        let mut it = on_tracker(Scenario::waiting());
        change(&mut it);
        due(&it)
    };
    assert_eq!(due_after(|_| ()), Some(WorkflowStage::Started));
    assert_eq!(due_after(|it| it.session.progress.moved_for = Some(WorkflowStage::Review)), None);
    assert_eq!(due_after(|it| it.policy.rules[0].moves.started = MoveTarget::Nowhere), None);
    assert_eq!(due_after(|it| it.session.subject.state = None), None);
    assert_eq!(due_after(|it| drop(it.apply(Fact::SubjectGone { reason: String::new() }))), None);
    let on_request = |it: &mut Scenario| {
        it.session.commands = CommandLog { is_only_match: true, requests: ["1".into()].into(), ..CommandLog::default() }
    };
    assert_eq!(due_after(on_request), None);
}
