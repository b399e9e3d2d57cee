//! The `budget` section, of the whole config or of a rule.

use copilotd_core::{Budget, BudgetMetric};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Limits on what agents may use. An unknown key is an error, since a misspelled limit would be no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct BudgetConfig {
    /// The limits for each session.
    pub per_session: BudgetLimits,
    /// The limits for each day, which begins at midnight UTC.
    pub per_day: BudgetLimits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct BudgetLimits {
    /// The most times that an agent is started.
    pub runs: Option<u32>,
    /// The most minutes that agents run.
    pub minutes: Option<f64>,
    /// The most tokens, input and output together, cached tokens included.
    pub tokens: Option<u32>,
    /// The most premium requests that Copilot uses.
    pub premium_requests: Option<f64>,
}

impl BudgetLimits {
    pub(crate) fn resolve(self) -> Budget {
        let amounts = [self.runs.map(f64::from), self.minutes, self.tokens.map(f64::from), self.premium_requests];
        let limits = BudgetMetric::ALL.into_iter().zip(amounts);
        Budget(limits.filter_map(|(measure, amount)| Some((measure, measure.units(amount?)))).collect())
    }

    /// These limits, plus each limit of `global` that is not set here.
    pub(crate) fn merged_with(self, global: BudgetLimits) -> Budget {
        Budget(global.resolve().0.into_iter().chain(self.resolve().0).collect())
    }
}
