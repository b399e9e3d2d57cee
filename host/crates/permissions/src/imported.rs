//! Rules that copilot-bridge stored.

use crate::PermissionRule;
use crate::rule::RuleScope;

/// The rule for a row of the `permission_rules` table, from its `tool` and `command_pattern`. `None` if no rule means
/// the same.
///
/// `tool` is the kind of the request, or `mcp:SERVER`. The pattern is a program's name, a path, or `*` for all.
pub fn imported_rule(tool: &str, pattern: &str) -> Option<PermissionRule> {
    let pattern = pattern.trim();
    if let Some(server) = tool.strip_prefix("mcp:") {
        let rule: PermissionRule = format!("{server}({pattern})").parse().ok()?;
        let rule = if pattern == "*" { server.parse().ok()? } else { rule };
        return matches!(rule.scope, RuleScope::Mcp { .. }).then_some(rule);
    }
    match (tool, pattern) {
        ("shell" | "read" | "write" | "url", "*") => tool.parse().ok(),
        // The first word of `A=1 make` was stored as if it were the program.
        ("shell", _) if !pattern.contains(['=', '*']) => format!("shell({pattern})").parse().ok(),
        // Anything else is the first word of a description.
        ("read" | "write", _) if pattern.starts_with('/') => format!("{tool}({pattern})").parse().ok(),
        _ => None,
    }
}
