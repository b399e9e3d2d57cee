//! The entries of `denyTools` and `grantTools`: Copilot's names for its tools, or rules.

use crate::action::AgentAction;
use crate::decision::{ActionDecision, ActionVerdict, quoted};
use crate::policy::denial;
use crate::rule::ActionPattern;
use crate::{PermissionPolicy, PermissionRule};

/// The rule that covers each tool's requests.
const TOOLS: &[(&str, &[&str])] = &[
    ("shell", &["bash", "powershell"]),
    ("read", &["view"]),
    ("write", &["create", "edit", "apply_patch", "str_replace_editor"]),
    ("url", &["web_fetch"]),
];

/// One entry, which selects a whole tool or some of its requests.
pub(crate) struct ToolSelector<'a> {
    entry: &'a str,
    rule: anyhow::Result<PermissionRule>,
}

fn kind_of(tool: &str) -> Option<&'static str> {
    TOOLS.iter().find(|(_, tools)| tools.iter().any(|known| known.eq_ignore_ascii_case(tool))).map(|(kind, _)| *kind)
}

impl<'a> ToolSelector<'a> {
    pub fn new(entry: &'a str) -> Self {
        let entry = entry.trim();
        Self { entry, rule: kind_of(entry).unwrap_or(entry).parse() }
    }

    /// Whether the whole tool is meant, rather than some of its requests.
    pub fn selects_tool(&self, tool: &str) -> bool {
        // Typing into a running shell makes no request of its own.
        let kind = if tool == "write_bash" { Some("shell") } else { kind_of(tool) };
        self.entry.eq_ignore_ascii_case(tool)
            || kind == Some(self.entry)
            || match self.rule.as_ref().map(|rule| &rule.scope) {
                Ok(ActionPattern::Shell(start)) => start.is_empty() && kind == Some("shell"),
                Ok(ActionPattern::Mcp { server, tool: named }) => tool
                    .strip_prefix(server.as_str())
                    .and_then(|rest| rest.strip_prefix('-'))
                    .is_some_and(|rest| named.as_ref().is_none_or(|named| named == rest)),
                _ => false,
            }
    }

    pub fn denial(&self, action: &AgentAction, target: &PermissionPolicy) -> Option<ActionDecision> {
        let certainty = match &self.rule {
            Ok(rule) => rule.denies(action, target).max(self.names(action).into()),
            // Skipping the entry would allow what the caller meant to deny.
            Err(mistake) => return Some(ActionVerdict::Denied.because(format!("denyTools cannot be read: {mistake}"))),
        };
        denial(certainty, || format!("the denyTools entry {}", quoted(self.entry)), action)
    }

    pub fn grants(&self, action: &AgentAction, target: &PermissionPolicy) -> bool {
        self.names(action) || self.rule.as_ref().is_ok_and(|rule| rule.allows(action, target))
    }

    fn names(&self, action: &AgentAction) -> bool {
        match action {
            AgentAction::Mcp { server, tool } => self.entry == format!("{server}-{tool}"),
            AgentAction::Other { kind } => self.entry == kind,
            _ => false,
        }
    }
}
