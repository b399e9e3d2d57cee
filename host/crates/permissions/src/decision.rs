//! The answer to a request, and how the rulings on its actions add up to it.

use serde::Serialize;

const MAX_QUOTED_CHARS: usize = 160;
const MAX_REASONS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Deny,
    Ask,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Decision {
    pub verdict: Verdict,
    /// One line that names the rule and the command that decided.
    pub reason: String,
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    /// Needs no rule, like `timeout` around a command that is judged by itself.
    Passed,
    Allowed,
    /// No rule speaks, so a caller's grant may.
    Open,
    /// A deny may apply, so only a person can allow it.
    Doubted,
    Denied,
}

/// What holds for one action.
#[derive(Clone, Debug)]
pub(crate) struct Ruling {
    pub outcome: Outcome,
    pub reason: String,
}

impl Outcome {
    pub fn because(self, reason: impl Into<String>) -> Ruling {
        Ruling { outcome: self, reason: reason.into() }
    }
}

impl Decision {
    pub(crate) fn strictest(rulings: &[Ruling]) -> Self {
        let outcome = rulings.iter().map(|ruling| ruling.outcome).max().unwrap_or(Outcome::Open);
        let verdict = match outcome {
            Outcome::Passed | Outcome::Allowed => Verdict::Allow,
            Outcome::Open | Outcome::Doubted => Verdict::Ask,
            Outcome::Denied => Verdict::Deny,
        };
        let mut reasons = Vec::new();
        for ruling in rulings.iter().filter(|ruling| ruling.outcome == outcome) {
            if reasons.contains(&ruling.reason.as_str()) {
                continue;
            }
            if reasons.len() == MAX_REASONS {
                reasons.push("and more");
                break;
            }
            reasons.push(&ruling.reason);
        }
        Self { verdict, reason: reasons.join("; ").replace(char::is_control, " ") }
    }
}

/// The agent's text as part of a reason. The prompt shows the request itself uncut.
pub(crate) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(MAX_QUOTED_CHARS).collect();
    format!("`{}{}`", start.replace('`', "'"), if start.len() < text.len() { "…" } else { "" })
}
