//! What a run has used. Its shim measures the time, and the rest is as its agent reports it.

use copilotd_agent::Totals;
use copilotd_core::Spend;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::folder::RunFolder;

/// The shim keeps it up to date, so that little is lost if it is killed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub millis: u64,
    pub tokens: Option<u64>,
    pub thread: Option<String>,
}

/// What the earlier runs of a conversation have left for the next.
#[derive(Default)]
pub struct Past {
    /// Some agents report a whole conversation's totals, so these are taken off.
    pub totals: Totals,
    pub thread: Option<String>,
    /// The run that named it was not confined.
    pub is_thread_from_outside: bool,
}

impl Past {
    /// `runs` has the latest first.
    pub fn of(runs: &[RunFolder]) -> Past {
        let named = runs.iter().find_map(|run| Some((run.account()?.thread?, run.spec()?)));
        Past {
            is_thread_from_outside: named.as_ref().is_some_and(|(_, spec)| spec.confinement.is_none()),
            totals: runs.iter().find_map(reported).unwrap_or_default(),
            thread: named.map(|(thread, _)| thread),
        }
    }
}

pub fn spend(folder: &RunFolder) -> Spend {
    let (now, before) =
        (reported(folder).unwrap_or_default(), folder.spec().map(|spec| spec.reported_before).unwrap_or_default());
    // Less than before means that the agent has begun to count again.
    let since = |now: u64, before| now.checked_sub(before).unwrap_or(now);
    Spend {
        runs: 0,
        millis: folder.account().unwrap_or_default().millis,
        tokens: since(now.tokens, before.tokens),
        premium_thousandths: since(now.premium_thousandths, before.premium_thousandths),
    }
}

/// Why the file of a command agent counts for nothing.
pub fn problem(folder: &RunFolder) -> Option<String> {
    let file = folder.usage_file();
    let is_read = |usage: Value| {
        let is_known = |(key, value): (&String, &Value)| match key.as_str() {
            "tokens" => value.is_u64(),
            "premiumRequests" => value.is_number(),
            _ => false,
        };
        usage.as_object().is_some_and(|fields| fields.iter().all(is_known))
    };
    (file.symlink_metadata().is_ok() && !folder.usage().is_some_and(is_read)).then(|| {
        format!(r#"{} does not count in full; write it as {{"tokens": 1200, "premiumRequests": 1}}"#, file.display())
    })
}

fn reported(folder: &RunFolder) -> Option<Totals> {
    let in_events = || Some(Totals { tokens: folder.account()?.tokens?, premium_thousandths: 0 });
    folder.usage().as_ref().map(Totals::in_file).or_else(in_events)
}
