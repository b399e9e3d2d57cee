//! Budgets as the config has them.

use copilotd_core::{Budget, Measure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Strict, since a misspelled limit would be no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct BudgetConfig {
    /// For each session.
    pub per_session: Limits,
    /// For each day, from midnight UTC.
    pub per_day: Limits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct Limits {
    /// Starts of an agent.
    pub runs: Option<u32>,
    /// Time in which an agent runs.
    pub minutes: Option<f64>,
    /// Input and output together, cached ones included.
    pub tokens: Option<u32>,
    /// Copilot's premium requests.
    pub premium_requests: Option<f64>,
}

impl Limits {
    pub(crate) fn resolve(self) -> Budget {
        let amounts = [self.runs.map(f64::from), self.minutes, self.tokens.map(f64::from), self.premium_requests];
        let limits = Measure::ALL.into_iter().zip(amounts);
        Budget(limits.filter_map(|(measure, amount)| Some((measure, measure.units(amount?)))).collect())
    }

    /// With those of `global` that it does not set itself.
    pub(crate) fn over(self, global: Limits) -> Budget {
        Budget(global.resolve().0.into_iter().chain(self.resolve().0).collect())
    }
}
