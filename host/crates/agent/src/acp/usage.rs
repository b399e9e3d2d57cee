//! Keeps the run's usage file up to date. The protocol leaves much of usage open, so agents differ.

use std::fs;
use std::path::PathBuf;

use copilotd_core::{BudgetMetric, Spend};
use serde_json::{Value, json};

use super::KnownProgram;
use crate::UsageTotals;
use crate::events::sum;

pub(super) struct UsageMeter {
    file: PathBuf,
    program: Option<KnownProgram>,
    spent: Spend,
    /// The sizes of the context that this turn has reported. They stand in until the turn's own figure, which a turn
    /// that is cut short never gives.
    estimate: u64,
}

impl UsageMeter {
    pub fn new(file: PathBuf, program: Option<KnownProgram>) -> Self {
        Self { file, program, spent: Spend::default(), estimate: 0 }
    }

    /// Copilot has events for its calls, and OpenCode a plugin that writes the file. Unlike their figures for a turn,
    /// those count each call once, a sub-agent's too.
    fn counts_turns(&self) -> bool {
        !matches!(self.program, Some(KnownProgram::Copilot | KnownProgram::OpenCode))
    }

    pub fn copilot_called_model(&mut self, call: &Value) {
        self.spent = self.spent + UsageTotals::of_call(call).since(UsageTotals::default());
        self.save();
    }

    pub fn context_measured(&mut self, update: &Value) {
        if self.counts_turns() {
            self.estimate = self.estimate.saturating_add(sum(update, &["used"]));
            self.save();
        }
    }

    pub fn turn_ended(&mut self, response: &Value) {
        let estimate = std::mem::take(&mut self.estimate);
        let tokens = response["usage"]["totalTokens"].as_u64().filter(|total| *total > 0).unwrap_or(estimate);
        if self.counts_turns() && tokens > 0 {
            self.spent.tokens = self.spent.tokens.saturating_add(tokens);
            self.save();
        }
    }

    fn save(&self) {
        let usage = json!({
            "tokens": self.spent.tokens.saturating_add(self.estimate),
            "premiumRequests": self.spent.amount(BudgetMetric::PremiumRequests),
            "aiCredits": self.spent.amount(BudgetMetric::AiCredits),
        });
        let _ = fs::write(&self.file, usage.to_string());
    }
}
