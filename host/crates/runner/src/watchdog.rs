//! Decides when a run has gone on too long. It counts by `Instant`, which stands still while the machine sleeps and
//! ignores a change of the clock.

use std::time::{Duration, Instant};

use copilotd_agent::EventSummary;
use copilotd_core::RunLimits;

/// An agent may get past an error by itself, for example by switching models.
const ERROR_GRACE: Duration = Duration::from_secs(5);
/// A build or a test run gives no sign of life until it ends.
const TOOL_CALL_FACTOR: u32 = 4;

pub struct Watchdog {
    limits: RunLimits,
    began: Instant,
    /// The size of the run's log, and when the size last changed.
    last_activity: (u64, Instant),
}

impl Watchdog {
    pub fn new(limits: RunLimits, now: Instant) -> Self {
        Self { limits, began: now, last_activity: (0, now) }
    }

    /// Whether the run has used up its time budget, which is no fault of the agent's.
    pub fn is_out_of_budget(&self, now: Instant) -> bool {
        self.limits.budget.is_some_and(|left| now - self.began > left)
    }

    /// Why the run must end, if it must. Nothing ends it while someone is attached.
    pub fn check(&mut self, log_size: u64, summary: &EventSummary, is_attended: bool, now: Instant) -> Option<String> {
        if log_size != self.last_activity.0 || is_attended {
            self.last_activity = (log_size, now);
        }
        let silence = now - self.last_activity.1;
        let factor = if summary.open_tool_calls > 0 && summary.dialog.is_none() { TOOL_CALL_FACTOR } else { 1 };
        let waiting =
            summary.dialog.as_ref().map(|dialog| format!(", waiting for permission: {dialog}")).unwrap_or_default();
        Some(match self.limits {
            _ if is_attended => return None,
            _ if summary.error.is_some() && silence > ERROR_GRACE => "it stopped at an error".into(),
            RunLimits { total: Some(limit), .. } if now - self.began > limit => "it went past `maxRunMinutes`".into(),
            RunLimits { silence: Some(limit), .. } if silence > limit * factor => {
                format!("it stalled for `stallTimeoutMinutes`{waiting}")
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// The minute in which the watchdog ends the run.
    fn end_of(summary: EventSummary, is_alive: bool, is_attended: bool) -> Option<u32> {
        let start = Instant::now();
        let limits = RunLimits { silence: Some(10 * MINUTE), total: Some(100 * MINUTE), ..RunLimits::default() };
        let mut watchdog = Watchdog::new(limits, start);
        (1..200).find(|minute| {
            let log_size = if is_alive { (*minute).into() } else { 0 };
            watchdog.check(log_size, &summary, is_attended, start + *minute * MINUTE).is_some()
        })
    }

    #[test]
    fn a_tool_call_gets_longer_a_dialog_does_not_and_signs_of_life_last_until_the_total() {
        let in_tool = |dialog| EventSummary { open_tool_calls: 1, dialog, ..EventSummary::default() };
        assert_eq!(end_of(EventSummary::default(), false, false), Some(11));
        assert_eq!(end_of(in_tool(None), false, false), Some(41));
        assert_eq!(end_of(in_tool(Some("rm".into())), false, false), Some(11));
        assert_eq!(end_of(EventSummary::default(), true, false), Some(101));
        assert_eq!(end_of(EventSummary::default(), false, true), None);
    }
}
