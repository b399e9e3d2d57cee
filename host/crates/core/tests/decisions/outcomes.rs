//! What the report learns of merged and rejected work.

use copilotd_core::*;

use crate::publishing::{hand_in, opened, pull_request, pushed};
use crate::scenario::{MINUTE, Scenario, agent, pull};

fn outcome(scenario: &mut Scenario, review: ReviewState) -> (String, ReviewOutcome) {
    match scenario.read(|seen| seen.review = review).outcome {
        Some(OutcomeChange::Record(id, outcome)) => (id, *outcome),
        other => panic!("{other:?}"),
    }
}

fn next_round(scenario: &mut Scenario) {
    scenario.wait(MINUTE);
    scenario.hear(&format!("Comment at {}", scenario.now), TrustVerdict::Allow);
    scenario.launch();
}

#[test]
fn a_round_counts_only_if_a_new_commit_follows_peoples_feedback() {
    for (commits, rounds) in [(["a", "a"], 0), (["b", "b"], 1), (["b", "c"], 2)] {
        let mut scenario = Scenario::running();
        scenario.wait(MINUTE);
        hand_in(&mut scenario, opened("a"));
        for commit in commits {
            next_round(&mut scenario);
            hand_in(&mut scenario, opened(commit));
        }
        scenario.apply(Fact::HandedIn { from: None, hand_in: pushed("unasked"), sent_at: scenario.now });
        let (_, it) = outcome(&mut scenario, ReviewState::Merged);
        assert_eq!((it.is_merged, it.rounds), (true, rounds), "{commits:?}");
        assert_eq!((it.opened_at, it.ended_at), (Some(Timestamp(60_000)), Timestamp(180_000)));
    }
}

#[test]
fn each_agent_is_charged_its_own_runs() {
    let mut scenario = Scenario::running();
    scenario.policy.max_redispatches = 3;
    scenario.policy.agents.insert("other".into(), AgentKind::Copilot);
    hand_in(&mut scenario, opened("a"));
    for name in ["other", "copilot", "copilot"] {
        scenario.policy.rules[0].agent = agent(name);
        next_round(&mut scenario);
        hand_in(&mut scenario, pushed("a"));
    }
    let (_, it) = outcome(&mut scenario, ReviewState::Merged);
    let runs: Vec<_> = it.usage.iter().map(|(agent, spent)| (agent.name.as_str(), spent.runs)).collect();
    assert_eq!((it.author, runs), (Some(agent("copilot")), vec![("other", 1), ("copilot", 3)]));
}

#[test]
fn each_pull_request_has_its_own_outcome_and_reopening_withdraws_a_rejection() {
    let ids = ["7", "8"].map(|number| {
        let mut scenario = Scenario::running();
        hand_in(&mut scenario, HandIn { review: pull_request(number), ..opened("a") });
        let (id, it) = outcome(&mut scenario, ReviewState::Closed);
        assert_eq!((it.is_merged, it.url), (false, Some(format!("https://forge.test/pull/{number}"))));
        assert_eq!(scenario.read(|_| {}).outcome, Some(OutcomeChange::Withdraw(id.clone())));
        id
    });
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn the_time_of_opening_is_that_of_the_hand_in_which_opened_the_pull_request() {
    for (was_found, offered, is_known) in
        [(false, pushed("a"), true), (true, opened("a"), true), (true, pushed("a"), false)]
    {
        let mut scenario = Scenario::running();
        if was_found {
            scenario.read(|seen| seen.review = ReviewState::Open(pull_request("7")));
        }
        hand_in(&mut scenario, offered);
        next_round(&mut scenario);
        hand_in(&mut scenario, opened("b"));
        assert_eq!(outcome(&mut scenario, ReviewState::Merged).1.opened_at, is_known.then_some(Timestamp(0)));
    }
}

#[test]
fn a_pull_request_that_the_session_was_given_is_not_its_work() {
    for (number, is_own) in [("1", false), ("7", true)] {
        let mut scenario = Scenario::running();
        scenario.session.subject.pull = Some(pull());
        hand_in(&mut scenario, HandIn { review: pull_request(number), ..opened("a") });
        assert_eq!(scenario.session.offer.opened_at.is_some(), is_own);
        let step = scenario.read(|seen| (seen.subject.pull, seen.review) = (Some(pull()), ReviewState::Merged));
        assert_eq!(step.outcome.is_some(), is_own);
    }
}
