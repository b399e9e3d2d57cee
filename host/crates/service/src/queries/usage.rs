//! What agents have spent.

use std::collections::BTreeMap;

use copilotd_core::{Budget, BudgetMetric, Day, Policy, Spend};
use copilotd_store::{SPENDING_DAYS, SpendRecord};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Queries;
use crate::{Result, clock};

/// Spending as JSON, under the keys that a budget has in the config.
#[derive(Clone, Copy, JsonSchema)]
pub struct SpendView(#[schemars(with = "BTreeMap<String, f64>")] pub Spend);

impl Serialize for SpendView {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(BudgetMetric::ALL.map(|measure| match measure {
            BudgetMetric::Runs | BudgetMetric::Tokens => (measure.key(), Value::from(self.0.of(measure))),
            _ => (measure.key(), self.0.amount(measure).into()),
        }))
    }
}

impl SpendView {
    pub fn rounded(self, measure: BudgetMetric) -> f64 {
        (self.0.amount(measure) * 100.0).round() / 100.0
    }

    /// `None` before the first run.
    pub fn in_words(self) -> Option<String> {
        let used = BudgetMetric::ALL.into_iter().filter(|measure| self.0.of(*measure) > 0);
        let parts: Vec<String> = used.map(|measure| format!("{} {}", measure.name(), self.rounded(measure))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

pub fn sum_by<K: Ord>(rows: &[SpendRecord], key: impl Fn(&SpendRecord) -> K) -> BTreeMap<K, Spend> {
    let mut sums = BTreeMap::new();
    for row in rows {
        sums.entry(key(row)).and_modify(|sum| *sum = *sum + row.spend).or_insert(row.spend);
    }
    sums
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport {
    pub since: String,
    pub total: SpendView,
    pub by_rule: Vec<UsageRow>,
    pub by_repo: Vec<UsageRow>,
    pub by_day: Vec<UsageRow>,
    pub daily_limits: Vec<DailyLimit>,
}

#[derive(Serialize, JsonSchema)]
pub struct UsageRow {
    /// One entry: `rule`, `repo` or `day`.
    #[serde(flatten)]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub name: BTreeMap<&'static str, String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub spent: SpendView,
}

#[derive(Serialize, JsonSchema)]
pub struct DailyLimit {
    /// `None` for the budget that all rules share.
    pub rule: Option<String>,
    pub measure: &'static str,
    pub limit: f64,
    pub used: f64,
}

impl Queries {
    /// Covers the last `days` days, today included, as far as they are kept. `policy` gives the daily budgets.
    pub async fn usage(&self, days: u32, policy: &Policy) -> Result<UsageReport> {
        let today = Day::of(clock::now());
        let first = today.first_of_last(days.min(SPENDING_DAYS));
        let rows = self.spending_since(first).await?;
        let has_namesake =
            |row: &SpendRecord| rows.iter().any(|other| other.repo == row.repo && other.source != row.source);
        let repo = |row: &SpendRecord| {
            if has_namesake(row) { format!("{}:{}", row.source, row.repo) } else { row.repo.clone() }
        };
        Ok(UsageReport {
            since: clock::date(first),
            total: SpendView(rows.iter().map(|row| row.spend).sum()),
            by_rule: named("rule", sum_by(&rows, |row| row.rule.clone())),
            by_repo: named("repo", sum_by(&rows, repo)),
            by_day: named("day", sum_by(&rows, |row| clock::date(row.day))),
            daily_limits: limits(policy, &rows, today),
        })
    }
}

fn named(kind: &'static str, sums: BTreeMap<String, Spend>) -> Vec<UsageRow> {
    sums.into_iter().map(|(name, spend)| UsageRow { name: [(kind, name)].into(), spent: SpendView(spend) }).collect()
}

fn limits(policy: &Policy, rows: &[SpendRecord], today: Day) -> Vec<DailyLimit> {
    let of = |rule: Option<&String>, budget: &Budget| {
        let is_its = |row: &&SpendRecord| rule.is_none_or(|rule| rule.to_lowercase() == row.rule.to_lowercase());
        let spent: Spend = rows.iter().filter(|row| row.day == today).filter(is_its).map(|row| row.spend).sum();
        let limit = |(measure, limit): (&BudgetMetric, &u64)| DailyLimit {
            rule: rule.cloned(),
            measure: measure.key(),
            limit: measure.amount(*limit),
            used: spent.amount(*measure),
        };
        budget.0.iter().map(limit).collect::<Vec<_>>()
    };
    let of_rules = policy.rules.iter().flat_map(|rule| of(Some(&rule.name), &rule.daily_budget));
    of(None, &policy.daily_budget).into_iter().chain(of_rules).collect()
}
