//! Answers an agent's request for permission from its rule.

use copilotd_core::AgentPermissions;
use copilotd_permissions::{PermissionPolicy, PermissionRequest, PermissionRules, PermissionVerdict};
use serde_json::{Value, json};

/// `kind` is the protocol's kind of tool, and `command` a shell tool's line.
pub(super) fn is_allowed(permissions: AgentPermissions, kind: &str, command: Option<&str>) -> bool {
    match kind {
        _ if permissions.yolo => true,
        "fetch" => permissions.all_urls,
        "read" | "search" | "think" => true,
        "execute" => permissions.all_tools || command.is_some_and(only_calls_copilotd),
        _ => permissions.all_tools,
    }
}

/// An agent with limited tools could otherwise not signal.
fn only_calls_copilotd(line: &str) -> bool {
    let config = PermissionRules { allow: Vec::from_iter("shell(copilotd)".parse().ok()), ..Default::default() };
    let decision = PermissionPolicy { config, ..Default::default() }.decide(&PermissionRequest::Shell(line.into()));
    decision.verdict == PermissionVerdict::Allow
}

/// Picks from the request's `options`. An agent may store an "always", so that is only for one that offers nothing else.
pub(super) fn outcome(options: &Value, is_allowed: bool) -> Value {
    let kinds = if is_allowed { ["allow_once", "allow_always"] } else { ["reject_once", "reject_always"] };
    let find = |kind| options.as_array()?.iter().find(|option| option["kind"] == kind);
    match kinds.into_iter().find_map(find) {
        Some(option) => json!({ "outcome": { "outcome": "selected", "optionId": option["optionId"] } }),
        None => cancelled(),
    }
}

pub(super) fn cancelled() -> Value {
    json!({ "outcome": { "outcome": "cancelled" } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_limited_tools_a_line_may_call_copilotd_and_nothing_else() {
        let allows = |line| is_allowed(AgentPermissions::default(), "execute", Some(line));
        assert!(allows("copilotd session pr --create"));
        assert!(allows("copilotd session comment --message-file - <<'EOF'\nrm $(x)\nEOF"));
        let others =
            ["copilotd status && rm x", "copilotd $(rm x)", "copilotd status > x", "./copilotd", "PATH=. copilotd"];
        assert_eq!(others.map(allows), [false; 5]);
        assert!(!is_allowed(AgentPermissions::default(), "execute", None));
    }

    #[test]
    fn all_tools_leaves_out_the_web() {
        let all_tools = AgentPermissions { all_tools: true, ..Default::default() };
        assert_eq!(["edit", "other", "fetch"].map(|kind| is_allowed(all_tools, kind, None)), [true, true, false]);
    }

    #[test]
    fn a_refusal_never_picks_an_option_that_allows() {
        let options = json!([{ "kind": "allow_always", "optionId": "a" }, { "kind": "allow_once", "optionId": "b" }]);
        assert_eq!(outcome(&options, true)["outcome"]["optionId"], "b");
        assert_eq!(outcome(&options, false), cancelled());
    }
}
