//! A rule's `schedule`.

use copilotd_core::text::one_line;
use copilotd_core::{Schedule, ScheduleError, ScheduledIssue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::IssueRule;
use crate::document::{ConfigNode, Result};

/// Forges take about 255.
const MAX_TITLE_CHARS: usize = 250;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-strict" = true))]
pub struct ScheduleConfig {
    /// When to open the issue: minute, hour, day, month and weekday, as in `30 2 * * 1-5`.
    pub cron: String,
    /// The time zone of `cron`, such as `Europe/Berlin`. Default: UTC.
    pub time_zone: Option<String>,
    /// The issue's title.
    pub title: String,
    /// The issue's description.
    #[serde(default)]
    pub body: String,
}

impl ScheduleConfig {
    pub(crate) fn resolve(&self) -> std::result::Result<ScheduledIssue, ScheduleError> {
        let schedule = Schedule::cron(&self.cron, self.time_zone.as_deref().unwrap_or("UTC"))?;
        Ok(ScheduledIssue { schedule, title: one_line(&self.title, MAX_TITLE_CHARS), body: self.body.clone() })
    }
}

impl IssueRule {
    /// `node` is this rule.
    pub(crate) fn check_schedule(&self, node: ConfigNode) -> Result<()> {
        let Some(schedule) = &self.schedule else { return Ok(()) };
        let error = |key, why: String| Err(node.at(&["schedule", key]).error(why));
        match schedule.resolve() {
            Err(why @ ScheduleError::TimeZone(_)) => error("timeZone", why.to_string()),
            Err(why) => error("cron", why.to_string()),
            Ok(_) if self.milestone.is_some() || self.issue_type.is_some() || !self.states.is_empty() => error(
                "",
                "a scheduled issue gets no milestone, type or state, so this rule would not take it; use `labels` instead"
                    .into(),
            ),
            Ok(_) if self.common.labels.is_empty() && self.user.is_none() => {
                error("", "a rule with a schedule needs `labels` or `user`, by which it knows its issues".into())
            }
            Ok(_) => Ok(()),
        }
    }
}
