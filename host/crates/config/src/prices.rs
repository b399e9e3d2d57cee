//! The `prices` section, by which `copilotd report` turns usage into money.

use std::collections::BTreeMap;

use copilotd_core::text::same_name;
use copilotd_core::{AgentChoice, BudgetMetric, Spend};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct PricesConfig {
    /// US dollars for one of Copilot's AI credits.
    #[default(0.01)]
    pub ai_credit: f64,
    /// US dollars for one of Copilot's premium requests.
    pub premium_request: Option<f64>,
    /// US dollars for a million tokens of any kind, by the name of a model, or else of an agent.
    pub million_tokens: BTreeMap<String, f64>,
}

impl PricesConfig {
    /// In US dollars. `None` if the agent has reported nothing that has a price.
    pub fn cost(&self, agent: &AgentChoice, spend: Spend) -> Option<f64> {
        let priced = |metric, price: Option<f64>| Some(price? * spend.amount(metric)).filter(|_| spend.of(metric) > 0);
        let of_name = |name: &String| self.million_tokens.iter().find(|(known, _)| same_name(known, name));
        let per_token = agent.model.iter().chain([&agent.name]).find_map(of_name).map(|(_, price)| price / 1e6);
        priced(BudgetMetric::AiCredits, Some(self.ai_credit))
            .or(priced(BudgetMetric::PremiumRequests, self.premium_request))
            .or(priced(BudgetMetric::Tokens, per_token))
    }
}
