//! What runs use, and the limits on it.

use copilotd_core::BudgetMetric::{AiCredits, Minutes, PremiumRequests, Runs, Tokens};
use copilotd_core::*;

use crate::scenario::*;

fn budget(measure: BudgetMetric, limit: u64) -> Budget {
    Budget([(measure, limit)].into())
}

fn runs(runs: u64) -> Spend {
    Spend { runs, ..Spend::default() }
}

fn minutes(minutes: u64) -> Spend {
    Spend { millis: minutes * 60_000, ..Spend::default() }
}

fn today(charges: &[(&str, Spend)]) -> DailySpend {
    let mut today = DailySpend::new(Day(0));
    charges.iter().for_each(|(rule, spend)| today.charge(rule, *spend));
    today
}

fn having_spent(spent: Spend) -> Session {
    Session { runs: RunHistory { spent, ..RunHistory::default() }, ..session("1", 0) }
}

fn limited(measure: BudgetMetric, [of_session, of_rule, of_all]: [u64; 3]) -> Policy {
    let (session_budget, daily_budget) = (budget(measure, of_session), budget(measure, of_rule));
    let rules = vec![Rule { session_budget, daily_budget, ..rule("Default") }, rule("Other")];
    Policy { daily_budget: budget(measure, of_all), ..policy(rules) }
}

#[test]
fn each_limit_has_its_key_and_is_written_in_the_unit_that_people_use() {
    let spend = Spend { runs: 3, millis: 90_000, tokens: 7000, premium_thousandths: 330, credit_millionths: 2_250_000 };
    for (measure, key, name, amount) in [
        (Runs, "runs", "runs", 3.0),
        (Minutes, "minutes", "minutes", 1.5),
        (Tokens, "tokens", "tokens", 7000.0),
        (PremiumRequests, "premiumRequests", "premium requests", 0.33),
        (AiCredits, "aiCredits", "AI credits", 2.25),
    ] {
        assert_eq!((measure.key(), measure.name(), spend.amount(measure)), (key, name, amount));
        assert_eq!(measure.units(amount), spend.of(measure));
    }
    assert_eq!(Minutes.amount(40_000), 0.667);
}

#[test]
fn a_days_total_adds_up_all_that_all_rules_have_spent() {
    let run = Spend { runs: 1, millis: 2, tokens: 3, premium_thousandths: 4, credit_millionths: 5 };
    let total = today(&[("Default", run), ("Other", run), ("Default", run)]).total();
    assert_eq!(total, Spend { runs: 3, millis: 6, tokens: 9, premium_thousandths: 12, credit_millionths: 15 });
}

#[test]
fn a_session_waits_once_its_own_budget_or_its_rules_or_that_of_all_rules_is_reached() {
    let policy = limited(Runs, [2, 4, 8]);
    for (own, of_rule, of_other, expected) in [
        (1, 3, 4, None),
        (2, 3, 4, Some((BudgetScope::Session, 2))),
        (1, 4, 0, Some((BudgetScope::RulesDay, 4))),
        (1, 3, 5, Some((BudgetScope::Day, 8))),
    ] {
        let today = today(&[("DEFAULT", runs(of_rule)), ("Other", runs(of_other))]);
        let expected = expected.map(|(scope, limit)| ExhaustedBudget { scope, measure: Runs, limit });
        assert_eq!(having_spent(runs(own)).exhausted_budget(&policy, &today), expected);
    }
}

#[test]
fn a_limit_of_zero_lets_no_agent_start_but_handed_in_work_is_still_verified() {
    let is_stopped = |stage: Option<GateStage>| {
        let (mut session, request) = (session("1", 0), HandInRequest::Existing(None));
        session.progress.gate.candidate =
            stage.map(|stage| Candidate { commit: "c0ffee".into(), is_new: true, request, stage });
        session.exhausted_budget(&limited(Tokens, [9, 9, 0]), &today(&[])).is_some()
    };
    assert_eq!([None, Some(GateStage::Review), Some(GateStage::Verify)].map(is_stopped), [true, true, false]);
}

#[test]
fn runs_that_are_about_to_start_cannot_exceed_the_days_runs() {
    let admission = AdmissionState { paused_since: None, spend_today: today(&[("Other", runs(1))]) };
    let sessions = [Session { state: SessionState::Preparing, ..session("1", 0) }, session("2", 0), session("3", 0)];
    let spent = QueueObstacle::Budget(ExhaustedBudget { scope: BudgetScope::Day, measure: Runs, limit: 3 });
    let queue = admit(&sessions, &limited(Runs, [9, 9, 3]), &admission, |_| false);
    assert_eq!(queue, [(&sessions[1], None), (&sessions[2], Some(spent))]);
}

#[test]
fn a_run_gets_the_fewest_minutes_that_any_budget_has_left() {
    let policy = limited(Minutes, [10, 20, 40].map(|limit| limit * 60_000));
    for (own, of_rule, of_other, left) in [(3, 3, 0, 7), (3, 15, 0, 5), (3, 15, 23, 2), (11, 11, 0, 0)] {
        let today = today(&[("Default", minutes(of_rule)), ("Other", minutes(of_other))]);
        assert_eq!(having_spent(minutes(own)).time_left(&policy, &today), Some(left * MINUTE));
    }
    assert_eq!(session("1", 0).time_left(&limited(Runs, [1, 1, 1]), &today(&[])), None);
}

#[test]
fn the_daily_limits_that_are_reached_are_listed_with_their_rules() {
    let policy = limited(Runs, [1, 4, 8]);
    let reached =
        |of_rule, of_other| today(&[("Default", runs(of_rule)), ("Other", runs(of_other))]).exhausted(&policy);
    let of_all = (None, ExhaustedBudget { scope: BudgetScope::Day, measure: Runs, limit: 8 });
    let of_rule = (Some("Default"), ExhaustedBudget { scope: BudgetScope::RulesDay, measure: Runs, limit: 4 });
    assert_eq!([reached(3, 4), reached(4, 3), reached(4, 4)], [vec![], vec![of_rule], vec![of_all, of_rule]]);
}

#[test]
fn chat_is_limited_by_all_but_runs_and_minutes() {
    let stops_chat = |measure| today(&[]).exhausted_for_chat(&budget(measure, 0)).map(|reached| reached.measure);
    assert_eq!(BudgetMetric::ALL.map(stops_chat), [None, None, Some(Tokens), Some(PremiumRequests), Some(AiCredits)]);
}

#[test]
fn a_spent_budget_names_its_key_and_what_helps() {
    for (scope, measure, limit, description, advice) in [
        (
            BudgetScope::Session,
            Minutes,
            10_800_000,
            "of minutes for this session is spent",
            "`budget.perSession.minutes` is 180. Raise it, or run `copilotd session reset acme/app#1`",
        ),
        (
            BudgetScope::RulesDay,
            AiCredits,
            500_000,
            "of AI credits for today is spent",
            "Its rule's `budget.perDay.aiCredits` is 0.5. Raise it, or wait for midnight UTC",
        ),
        (BudgetScope::Day, Runs, 0, "of runs for today is spent", "`budget.perDay.runs` is 0. Raise it"),
    ] {
        let spent = ExhaustedBudget { scope, measure, limit };
        assert_eq!([spent.description(), spent.advice(&session("1", 0))], [description, advice]);
    }
}
