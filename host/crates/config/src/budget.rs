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
    /// The limits for each day, which begins at midnight UTC. The global `runs` is 100 unless it is set.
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
    #[schemars(range(max = 1_000_000_000_000_u64))]
    pub tokens: Option<u64>,
    /// The most premium requests that Copilot uses.
    pub premium_requests: Option<f64>,
    /// The most AI credits that Copilot uses.
    pub ai_credits: Option<f64>,
}

impl BudgetLimits {
    /// For all rules together, so that a thousand issues labelled by mistake cost a bounded amount.
    pub(crate) const DEFAULT_PER_DAY: BudgetLimits =
        BudgetLimits { runs: Some(100), minutes: None, tokens: None, premium_requests: None, ai_credits: None };

    pub(crate) fn resolve(self) -> Budget {
        let amount = |measure| match measure {
            BudgetMetric::Runs => self.runs.map(f64::from),
            BudgetMetric::Minutes => self.minutes,
            BudgetMetric::Tokens => self.tokens.map(|tokens| tokens as f64),
            BudgetMetric::PremiumRequests => self.premium_requests,
            BudgetMetric::AiCredits => self.ai_credits,
        };
        Budget(BudgetMetric::ALL.into_iter().filter_map(|it| Some((it, it.units(amount(it)?)))).collect())
    }

    /// These limits, plus each limit of `global` that is not set here.
    pub(crate) fn merged_with(self, global: BudgetLimits) -> Budget {
        Budget(global.resolve().0.into_iter().chain(self.resolve().0).collect())
    }
}
