//! Sessions that commands and reads meet, and reads that match the subject against the rules as the daemon does.

use copilotd_core::*;

use crate::scenario::{Scenario, comment, judged, key, pull, subject};

pub fn pull_request_2() -> Review {
    Review::PullRequest { id: "2".into(), url: None }
}

pub fn on_pull_request_2() -> CommentLocation {
    CommentLocation::PullRequest("2".into())
}

pub fn in_review() -> Scenario {
    let mut scenario = Scenario::running();
    scenario.sign_off(AgentSignal::Review(pull_request_2()));
    scenario
}

/// In review, until its pull request came to be in this state.
pub fn after_review(state: ReviewState) -> Scenario {
    let mut scenario = in_review();
    look(&mut scenario, |seen| seen.review = state);
    scenario
}

/// Queued, by a rule for pull requests.
pub fn for_pull_request() -> Scenario {
    let mut scenario = Scenario::queued();
    scenario.policy.rules[0].target = RuleTarget::PullRequests(PullOptions::default());
    let subject = Subject { pull: Some(pull()), ..subject() };
    scenario.session = Session::new(SessionId("1".into()), key("1"), "Default".into(), subject, scenario.now);
    scenario
}

/// A subject without the rule's label, under a rule with `onCommand`.
pub fn unasked(pull: Option<PullDetails>) -> Scenario {
    let mut scenario = Scenario::queued();
    scenario.policy.rules[0].on_command = true;
    let subject = Subject { pull, labels: Vec::new(), ..subject() };
    scenario.session = Session::dormant(SessionId("1".into()), key("1"), "Default".into(), subject, scenario.now);
    scenario
}

/// Queued, only because of the comment `/copilotd Fix it`.
pub fn asked(pull: Option<PullDetails>) -> Scenario {
    let mut scenario = unasked(pull);
    give(&mut scenario, "/copilotd Fix it", |_| {});
    let location = scenario.session.comment_location();
    look(&mut scenario, |seen| seen.activity.push(addressed("/copilotd Fix it", location)));
    scenario
}

pub fn trusted(text: &str) -> JudgedActivity {
    judged(comment("maintainer", text), TrustVerdict::Allow)
}

pub fn addressed(text: &str, location: CommentLocation) -> JudgedActivity {
    let (_, has_more) = find_command(text, None).unwrap();
    JudgedActivity { location, is_addressed: true, is_bare_command: !has_more, ..trusted(text) }
}

/// A read that finds the subject as it last was, apart from `change`.
pub fn look(scenario: &mut Scenario, change: impl FnOnce(&mut Observation)) -> Step {
    let (session, policy) = (scenario.session.clone(), scenario.policy.clone());
    scenario.read(|seen| {
        seen.subject = session.subject.clone();
        if let Some(missing) = &session.task.missing_approval {
            seen.approval = ApprovalStatus::Missing(missing.clone());
        }
        change(seen);
        let by_conditions = policy.match_rules(&session.key, Some(&session), &seen.subject, None);
        seen.rule_match = session.match_with_commands(&policy, &seen.subject, by_conditions.clone());
        seen.is_match_by_command = seen.rule_match != by_conditions;
    })
}

/// The maintainer's command in the comment `text`.
pub fn given(text: &str, location: CommentLocation, at: Timestamp) -> GivenCommand {
    let (command, has_more) = find_command(text, None).unwrap();
    let (by, id) = (Actor { login: "maintainer".into(), is_bot: false }, text.into());
    GivenCommand { command, has_more, by, location, id, thread: None, at: Some(at), may_start: true, is_blind: false }
}

/// A read that finds the comment `text`, which is on the subject unless `change` moves it.
pub fn give(scenario: &mut Scenario, text: &str, change: impl FnOnce(&mut GivenCommand)) -> Step {
    let mut command = given(text, scenario.session.comment_location(), scenario.now);
    change(&mut command);
    look(scenario, |seen| {
        seen.activity.push(addressed(text, command.location.clone()));
        seen.commands.given.push(command);
    })
}

pub fn outcome(scenario: &Scenario) -> Option<SessionOutcome> {
    scenario.session.ending().map(|ending| ending.outcome)
}

#[track_caller]
pub fn assert_answers(step: &Step, words: &str) {
    assert!(matches!(&step.comments[..], [only] if only.body.contains(words)), "{words:?} in {:?}", step.comments);
}
