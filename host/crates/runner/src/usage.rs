//! What a run has used. Its shim measures the time, and the rest is as its agent reports it.

use copilotd_agent::UsageTotals;
use copilotd_core::{Spend, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::folder::RunFolder;

/// `account.json`: what the shim has measured. It is saved often, so that little is lost if the shim is killed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MeasuredUsage {
    pub millis: u64,
    pub tokens: Option<u64>,
    pub thread: Option<String>,
    /// When the agent's spent quota is refilled.
    #[serde(default)]
    pub resets_at: Option<Timestamp>,
}

/// The totals that the latest of a conversation's `runs` reported. `runs` has the latest first.
pub fn latest_totals(runs: &[RunFolder]) -> UsageTotals {
    runs.iter().find_map(reported).unwrap_or_default()
}

/// Whether the model has answered in any of `runs`, so that they have left a conversation.
pub fn have_conversed(runs: &[RunFolder]) -> bool {
    runs.iter().filter_map(reported).any(|used| used.tokens > 0)
}

pub fn spend(folder: &RunFolder) -> Spend {
    let (now, before) =
        (reported(folder).unwrap_or_default(), folder.spec().map(|spec| spec.reported_before).unwrap_or_default());
    Spend { millis: folder.measured_usage().unwrap_or_default().millis, ..now.since(before) }
}

/// Why a command agent's usage file does not count in full, if so.
pub fn problem(folder: &RunFolder) -> Option<String> {
    folder.spec().filter(|spec| spec.events.is_none())?;
    let file = folder.usage_file();
    let is_valid = |usage: Value| {
        let is_known = |(key, value): (&String, &Value)| match key.as_str() {
            "tokens" => value.is_u64(),
            "premiumRequests" | "aiCredits" => value.is_number(),
            _ => false,
        };
        usage.as_object().is_some_and(|fields| fields.iter().all(is_known))
    };
    (file.symlink_metadata().is_ok() && !folder.usage().is_some_and(is_valid)).then(|| {
        format!(r#"{} does not count in full; write it as {{"tokens": 1200, "premiumRequests": 1}}"#, file.display())
    })
}

fn reported(folder: &RunFolder) -> Option<UsageTotals> {
    let in_events = || Some(UsageTotals { tokens: folder.measured_usage()?.tokens?, ..Default::default() });
    folder.usage().as_ref().map(UsageTotals::in_file).or_else(in_events)
}
