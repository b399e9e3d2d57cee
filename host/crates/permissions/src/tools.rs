//! The entries of `denyTools` and `grantTools`: Copilot's names for its tools, or rules.

use crate::action::{Action, Match};
use crate::rule::Scope;
use crate::{Rule, Standing};

/// The rule that covers each tool's requests.
const TOOLS: &[(&str, &[&str])] = &[
    ("shell", &["bash", "powershell"]),
    ("read", &["view"]),
    ("write", &["create", "edit", "apply_patch", "str_replace_editor"]),
    ("url", &["web_fetch"]),
];

pub(crate) struct Tools<'a> {
    pub entry: &'a str,
    rule: Result<Rule, String>,
}

fn kind_of(tool: &str) -> Option<&'static str> {
    TOOLS.iter().find(|(_, tools)| tools.iter().any(|known| known.eq_ignore_ascii_case(tool))).map(|(kind, _)| *kind)
}

impl<'a> Tools<'a> {
    pub fn named(entry: &'a str) -> Self {
        let entry = entry.trim();
        Self { entry, rule: kind_of(entry).unwrap_or(entry).parse() }
    }

    pub fn mistake(&self) -> Option<&str> {
        self.rule.as_ref().err().map(String::as_str)
    }

    /// Whether the whole tool is meant, rather than some of its requests.
    pub fn include(&self, tool: &str) -> bool {
        // Typing into a running shell makes no request of its own.
        let kind = if tool == "write_bash" { Some("shell") } else { kind_of(tool) };
        self.entry.eq_ignore_ascii_case(tool)
            || kind == Some(self.entry)
            || match self.rule.as_ref().map(|rule| &rule.scope) {
                Ok(Scope::Shell(start)) => start.is_empty() && kind == Some("shell"),
                Ok(Scope::Mcp { server, tool: named }) => tool
                    .strip_prefix(server.as_str())
                    .and_then(|rest| rest.strip_prefix('-'))
                    .is_some_and(|rest| named.as_ref().is_none_or(|named| named == rest)),
                _ => false,
            }
    }

    pub fn deny(&self, action: &Action, target: &Standing) -> Match {
        let by_rule = self.rule.as_ref().map_or(Match::No, |rule| rule.denies(action, target));
        by_rule.max(self.name(action).into())
    }

    pub fn grant(&self, action: &Action, target: &Standing) -> bool {
        self.name(action) || self.rule.as_ref().is_ok_and(|rule| rule.allows(action, target))
    }

    fn name(&self, action: &Action) -> bool {
        match action {
            Action::Mcp { server, tool } => self.entry == format!("{server}-{tool}"),
            Action::Other { kind } => self.entry == kind,
            _ => false,
        }
    }
}
