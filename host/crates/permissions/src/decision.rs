//! The decision on a request, and how the decisions on its actions add up to it.

use std::collections::HashSet;

use serde::Serialize;

const MAX_QUOTED_CHARS: usize = 160;
const MAX_REASONS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PermissionVerdict {
    Allow,
    Deny,
    Ask,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PermissionDecision {
    pub verdict: PermissionVerdict,
    /// One line that names the rule and the command that decided.
    pub reason: String,
}

/// The verdict on one action, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ActionVerdict {
    /// For example `timeout`, around a command that is judged by itself.
    NeedsNoRule,
    Allowed,
    /// No rule matches, so a caller's grant may allow the action.
    Unmatched,
    /// A deny may apply, so only a person can allow the action.
    MaybeDenied,
    Denied,
}

#[derive(Clone, Debug)]
pub(crate) struct ActionDecision {
    pub verdict: ActionVerdict,
    pub reason: String,
}

impl ActionVerdict {
    pub fn because(self, reason: impl Into<String>) -> ActionDecision {
        ActionDecision { verdict: self, reason: reason.into() }
    }
}

impl PermissionDecision {
    pub(crate) fn strictest(decisions: &[ActionDecision]) -> Self {
        let strictest = decisions.iter().map(|decision| decision.verdict).max().unwrap_or(ActionVerdict::Unmatched);
        let verdict = match strictest {
            ActionVerdict::NeedsNoRule | ActionVerdict::Allowed => PermissionVerdict::Allow,
            ActionVerdict::Unmatched | ActionVerdict::MaybeDenied => PermissionVerdict::Ask,
            ActionVerdict::Denied => PermissionVerdict::Deny,
        };
        let mut seen = HashSet::new();
        let deciding = decisions.iter().filter(|decision| decision.verdict == strictest);
        let mut distinct = deciding.map(|decision| decision.reason.as_str()).filter(|reason| seen.insert(*reason));
        let mut reasons: Vec<_> = distinct.by_ref().take(MAX_REASONS).collect();
        reasons.extend(distinct.next().map(|_| "and more"));
        Self { verdict, reason: reasons.join("; ").replace(char::is_control, " ") }
    }
}

/// The agent's text as part of a reason. The prompt shows the request itself uncut.
pub(crate) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(MAX_QUOTED_CHARS).collect();
    format!("`{}{}`", start.replace('`', "'"), if start.len() < text.len() { "…" } else { "" })
}
