//! What an agent reports that it has used.

use copilotd_core::BudgetMetric;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::events::sum;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct UsageTotals {
    pub tokens: u64,
    pub premium_thousandths: u64,
}

impl UsageTotals {
    /// Reads a usage file in Copilot's format, or in the format for command agents.
    pub fn in_file(usage: &Value) -> Self {
        let models = usage["modelMetrics"].as_object().into_iter().flat_map(|models| models.values());
        let tokens = models.map(|model| sum(&model["usage"], &["inputTokens", "outputTokens"]));
        let requests = usage["totalPremiumRequestCost"].as_f64().or(usage["premiumRequests"].as_f64());
        Self {
            tokens: tokens.fold(sum(usage, &["tokens"]), u64::saturating_add),
            premium_thousandths: BudgetMetric::PremiumRequests.units(requests.unwrap_or(0.0)),
        }
    }
}
