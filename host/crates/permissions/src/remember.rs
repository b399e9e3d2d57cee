//! The narrow rules that `/always` stores, here and in copilot-bridge.

use serde::{Deserialize, Serialize};

use crate::action::AgentAction::{Dangerous, Unclear, Unreadable};
use crate::action::{AgentAction, Certainty, FileAccess};
use crate::built_in::PathContext;
use crate::decision::ActionVerdict;
use crate::rule::ActionPattern;
use crate::shell::{ShellCommand, Word, is_interpreter, is_listed, runs_other_commands};
use crate::{PermissionPolicy, PermissionRequest, PermissionRule};

/// No argument makes these programs write or run anything.
const HARMLESS_PROGRAMS: &str = "cd pushd popd pwd ls cat head tail wc grep echo printf test true false : sleep which \
                        basename dirname cut tr";
const HAVE_SUBCOMMANDS: &str = "git gh npm pnpm yarn cargo go make just docker podman kubectl helm terraform pip \
                                pip3 uv poetry dotnet mvn gradle brew apt apt-get bundle rustup";
/// Without an operand, a rule for one of these programs would cover any file or host.
const NEED_AN_OPERAND: &str = "rm mv cp ln dd tee chmod chown kill curl wget rsync scp";
/// Subcommands whose next word says what is done.
const SUBCOMMAND_GROUPS: &str =
    "run run-script exec x dlx tool compose container image volume stash remote worktree submodule";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AllowOrDeny {
    Allow,
    Deny,
}

/// A person's lasting answer to a prompt, with the rule for what the answer covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RememberedRule {
    pub answer: AllowOrDeny,
    pub rule: PermissionRule,
}

impl PermissionPolicy {
    /// The rules that `/always approve` or `/always deny` stores for this request: one for each part of it that had
    /// to be asked. Empty if nothing can safely be remembered.
    pub fn rules_to_remember(&self, request: &PermissionRequest, answer: AllowOrDeny) -> Vec<RememberedRule> {
        let mut actions = AgentAction::all_of(request, &PathContext::of(self, &[]));
        if actions.iter().any(|action| matches!(action, Unclear(_) | Unreadable(_) | Dangerous { .. })) {
            return Vec::new();
        }
        // A request that needed no prompt, or that a hook sent to one, is remembered as a whole.
        let is_asked = |action: &AgentAction| self.by_rules(action).verdict >= ActionVerdict::Unmatched;
        if actions.iter().any(is_asked) {
            actions.retain(is_asked);
        }
        // Refusing `cd app && npm publish` is not about `cd`.
        let is_harmless =
            |action: &AgentAction| matches!(action, AgentAction::Run(command) if command.is_one_of(HARMLESS_PROGRAMS));
        if answer == AllowOrDeny::Deny && !actions.iter().all(is_harmless) {
            actions.retain(|action| !is_harmless(action));
        }
        let mut remembered = Vec::new();
        for rule in actions.iter().filter_map(|action| self.rule_for(action, answer)) {
            let new = RememberedRule { answer, rule };
            if !remembered.contains(&new) {
                remembered.push(new);
            }
        }
        remembered
    }

    fn rule_for(&self, action: &AgentAction, answer: AllowOrDeny) -> Option<PermissionRule> {
        let text = match action {
            AgentAction::Run(command) if command.needs_rule => {
                format!("shell({})", shlex::try_join(start_of(command, answer)?).ok()?)
            }
            AgentAction::File { access, location, certainty: Certainty::Yes } => {
                if location.real.parent().is_none() || self.locate(&self.user_home)?.real.starts_with(&location.real) {
                    return None;
                }
                format!("{}({})", if *access == FileAccess::Read { "read" } else { "write" }, location.real.to_str()?)
            }
            AgentAction::Fetch(url) => {
                let host = url.host_str()?;
                // A host covers its subdomains, and `com` has many.
                if !host.trim_end_matches('.').contains(['.', ':']) && host != "localhost" {
                    return None;
                }
                url.port().map_or_else(|| format!("url({host})"), |port| format!("url({host}:{port})"))
            }
            AgentAction::Mcp { server, .. } => server.clone(),
            _ => return None,
        };
        // A name from the agent must not turn into syntax that covers more.
        let rule: PermissionRule = text.parse().ok()?;
        let is_same = match (&rule.scope, action) {
            (ActionPattern::File(_, root), AgentAction::File { location, .. }) => root.as_ref() == Some(&location.real),
            _ => !text.contains("(*") && rule.allows(action, self),
        };
        is_same.then_some(rule)
    }
}

/// The first words of the command, enough to say what it does.
fn start_of(command: &ShellCommand, answer: AllowOrDeny) -> Option<Vec<&str>> {
    let words = command.plain_words();
    let known: Vec<&str> = words.iter().copied().map_while(Word::literal).collect();
    let program = words.first()?.program()?;
    let is_operand = |at: usize| known.get(at).is_some_and(|word| !word.starts_with(['-', '+']) && !word.is_empty());
    let is_group = known.get(1).is_some_and(|word| is_listed(SUBCOMMAND_GROUPS, word));
    // Whatever follows `npx node` or `uv run bash` would be covered.
    let is_open = |word: &&str| is_interpreter(word) || runs_other_commands(word);
    let length = if is_listed(HARMLESS_PROGRAMS, program) && answer == AllowOrDeny::Allow {
        1
    } else if is_interpreter(program) {
        match known.get(1) {
            Some(&"-m") => is_operand(2).then_some(3)?,
            _ if is_group || known.get(1) == Some(&"eval") => (is_group && is_operand(2)).then_some(3)?,
            _ => is_operand(1).then_some(2)?,
        }
    } else if is_listed("npx bunx uvx", program) {
        (is_operand(1) && !known[1..].iter().any(is_open)).then_some(words.len())?
    } else if runs_other_commands(program)
        || (is_listed("docker podman kubectl", program) && known.iter().any(|word| is_listed("run exec", word)))
    {
        return None;
    } else if is_listed(HAVE_SUBCOMMANDS, program) && is_group {
        // `cargo run` and `git stash` are whole by themselves.
        let is_whole = is_listed("cargo git dotnet make just", program);
        ((is_whole || is_operand(2)) && !known[2..].iter().any(is_open)).then_some(words.len())?
    } else if is_listed(HAVE_SUBCOMMANDS, program) {
        let length = if program == "gh" { 3 } else { 2 };
        let has_operand = (1..known.len()).any(is_operand) || known.get(1) == Some(&"--version") || program == "make";
        if (1..length).all(is_operand) { length } else { has_operand.then_some(words.len())? }
    } else if is_listed(NEED_AN_OPERAND, program) {
        (1..known.len()).any(is_operand).then_some(words.len())?
    } else {
        words.len()
    };
    known.get(..length).map(<[_]>::to_vec)
}

/// The rule for a row of the bridge's `permission_rules` table, from its `tool` and `command_pattern`. `None` if no
/// rule means the same.
///
/// `tool` is the kind of the request, or `mcp:SERVER`. The pattern is a program's name, a path, or `*` for all.
pub fn imported_rule(tool: &str, pattern: &str) -> Option<PermissionRule> {
    let pattern = pattern.trim();
    if let Some(server) = tool.strip_prefix("mcp:") {
        let rule: PermissionRule = format!("{server}({pattern})").parse().ok()?;
        let rule = if pattern == "*" { server.parse().ok()? } else { rule };
        return matches!(rule.scope, ActionPattern::Mcp { .. }).then_some(rule);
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
