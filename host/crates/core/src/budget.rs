//! What runs have used, and whether another may start.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Day, Policy, Session};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    pub runs: u64,
    pub millis: u64,
    pub tokens: u64,
    /// Some models cost a fraction of a request.
    pub premium_thousandths: u64,
    #[serde(default)]
    pub credit_millionths: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BudgetMetric {
    Runs,
    Minutes,
    Tokens,
    PremiumRequests,
    AiCredits,
}

/// The limits that are set, in the units of [`Spend`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Budget(pub BTreeMap<BudgetMetric, u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetScope {
    Session,
    RulesDay,
    Day,
}

/// A limit that has been reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExhaustedBudget {
    pub scope: BudgetScope,
    pub measure: BudgetMetric,
    pub limit: u64,
}

/// What has been spent on one day.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DailySpend {
    pub day: Day,
    by_rule: BTreeMap<String, Spend>,
}

impl Spend {
    pub const ONE_RUN: Spend = Spend { runs: 1, millis: 0, tokens: 0, premium_thousandths: 0, credit_millionths: 0 };

    pub fn of(self, measure: BudgetMetric) -> u64 {
        match measure {
            BudgetMetric::Runs => self.runs,
            BudgetMetric::Minutes => self.millis,
            BudgetMetric::Tokens => self.tokens,
            BudgetMetric::PremiumRequests => self.premium_thousandths,
            BudgetMetric::AiCredits => self.credit_millionths,
        }
    }

    /// The amount in the unit that people use, such as minutes.
    pub fn amount(self, measure: BudgetMetric) -> f64 {
        measure.amount(self.of(measure))
    }
}

impl Add for Spend {
    type Output = Spend;

    fn add(self, other: Spend) -> Spend {
        Spend {
            runs: self.runs.saturating_add(other.runs),
            millis: self.millis.saturating_add(other.millis),
            tokens: self.tokens.saturating_add(other.tokens),
            premium_thousandths: self.premium_thousandths.saturating_add(other.premium_thousandths),
            credit_millionths: self.credit_millionths.saturating_add(other.credit_millionths),
        }
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Spend>>(all: I) -> Spend {
        all.fold(Spend::default(), Add::add)
    }
}

impl BudgetMetric {
    pub const ALL: [BudgetMetric; 5] =
        [Self::Runs, Self::Minutes, Self::Tokens, Self::PremiumRequests, Self::AiCredits];

    /// The key in the config.
    pub fn key(self) -> &'static str {
        match self {
            BudgetMetric::PremiumRequests => "premiumRequests",
            BudgetMetric::AiCredits => "aiCredits",
            _ => self.name(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            BudgetMetric::Runs => "runs",
            BudgetMetric::Minutes => "minutes",
            BudgetMetric::Tokens => "tokens",
            BudgetMetric::PremiumRequests => "premium requests",
            BudgetMetric::AiCredits => "AI credits",
        }
    }

    /// From the unit that people use to that of [`Spend`].
    pub fn units(self, amount: f64) -> u64 {
        (amount * self.scale()).round() as u64
    }

    /// From the unit of [`Spend`] to the one that people use, to three decimals.
    pub fn amount(self, units: u64) -> f64 {
        (units as f64 / self.scale() * 1000.0).round() / 1000.0
    }

    fn scale(self) -> f64 {
        match self {
            BudgetMetric::Runs | BudgetMetric::Tokens => 1.0,
            BudgetMetric::Minutes => 60_000.0,
            BudgetMetric::PremiumRequests => 1000.0,
            BudgetMetric::AiCredits => 1_000_000.0,
        }
    }
}

impl Budget {
    fn reached(&self, scope: BudgetScope, spent: Spend) -> impl Iterator<Item = ExhaustedBudget> {
        let reached = self.0.iter().filter(move |(measure, limit)| spent.of(**measure) >= **limit);
        reached.map(move |(&measure, &limit)| ExhaustedBudget { scope, measure, limit })
    }
}

impl DailySpend {
    pub fn new(day: Day) -> DailySpend {
        DailySpend { day, by_rule: BTreeMap::new() }
    }

    pub fn charge(&mut self, rule: &str, spend: Spend) {
        let spent = self.by_rule.entry(rule.to_lowercase()).or_default();
        *spent = *spent + spend;
    }

    pub fn total(&self) -> Spend {
        self.by_rule.values().copied().sum()
    }

    /// The daily limits that have been reached, each with its rule unless all rules share it.
    pub fn exhausted<'a>(&self, policy: &'a Policy) -> Vec<(Option<&'a str>, ExhaustedBudget)> {
        let of_rules = policy.rules.iter().flat_map(|rule| {
            let spent = self.by_rule.get(&rule.name.to_lowercase()).copied().unwrap_or_default();
            rule.daily_budget.reached(BudgetScope::RulesDay, spent).map(|it| (Some(rule.name.as_str()), it))
        });
        policy.daily_budget.reached(BudgetScope::Day, self.total()).map(|it| (None, it)).chain(of_rules).collect()
    }

    /// The first limit of the daily `budget` that keeps chat from the model. Chat has no runs, and so no minutes.
    pub fn exhausted_for_chat(&self, budget: &Budget) -> Option<ExhaustedBudget> {
        let is_of_runs = |it: &ExhaustedBudget| matches!(it.measure, BudgetMetric::Runs | BudgetMetric::Minutes);
        budget.reached(BudgetScope::Day, self.total()).find(|reached| !is_of_runs(reached))
    }
}

impl ExhaustedBudget {
    /// Completes "The budget …".
    pub fn description(&self) -> String {
        let scope = if self.scope == BudgetScope::Session { "this session" } else { "today" };
        format!("of {} for {scope} is spent", self.measure.name())
    }

    /// The key in the config.
    pub fn key(&self) -> String {
        let period = if self.scope == BudgetScope::Session { "perSession" } else { "perDay" };
        format!("budget.{period}.{}", self.measure.key())
    }

    pub fn advice(&self, session: &Session) -> String {
        let (key, limit) = (self.key(), self.measure.amount(self.limit));
        let or_wait = if self.limit == 0 { "" } else { ", or wait for midnight UTC" };
        match self.scope {
            BudgetScope::Session => {
                format!("`{key}` is {limit}. Raise it, or run `copilotd session reset {}`", session.key.for_shell())
            }
            BudgetScope::RulesDay => format!("Its rule's `{key}` is {limit}. Raise it{or_wait}"),
            BudgetScope::Day => format!("`{key}` is {limit}. Raise it{or_wait}"),
        }
    }
}

impl Session {
    /// The first limit that keeps the session from another run. What the daemon does itself costs nothing.
    pub fn exhausted_budget(&self, policy: &Policy, spend_today: &DailySpend) -> Option<ExhaustedBudget> {
        let reached = |(scope, budget, spent): (_, &Budget, _)| budget.reached(scope, spent).next();
        self.accounts(policy, spend_today).find_map(reached).filter(|_| self.host_task().is_none())
    }

    /// How long the session's next run may take before a budget is spent.
    pub fn time_left(&self, policy: &Policy, spend_today: &DailySpend) -> Option<Duration> {
        let left = |(_, budget, spent): (_, &Budget, Spend)| {
            Some(budget.0.get(&BudgetMetric::Minutes)?.saturating_sub(spent.millis))
        };
        self.accounts(policy, spend_today).filter_map(left).min().map(Duration::from_millis)
    }

    fn accounts<'a>(
        &self,
        policy: &'a Policy,
        spend_today: &DailySpend,
    ) -> impl Iterator<Item = (BudgetScope, &'a Budget, Spend)> {
        policy.rule(&self.rule).into_iter().flat_map(move |rule| {
            let of_rule = spend_today.by_rule.get(&rule.name.to_lowercase()).copied().unwrap_or_default();
            [
                (BudgetScope::Session, &rule.session_budget, self.runs.spent),
                (BudgetScope::RulesDay, &rule.daily_budget, of_rule),
                (BudgetScope::Day, &policy.daily_budget, spend_today.total()),
            ]
        })
    }
}
