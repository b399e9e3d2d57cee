//! The commands, as people type them. `!` stands for `/`, which chat clients keep for themselves.

use anyhow::{Result, bail};
use copilotd_permissions::AllowOrDeny;

use crate::room::PermissionChoice;

/// How each command is written, and what it does.
pub const HELP: [(&str, &str); 21] = [
    ("new", "Start another conversation"),
    ("stop", "End what the agent is doing"),
    ("resume [ID]", "List this channel's earlier conversations, or go back to one"),
    ("model [NAME|default]", "List the models, or choose one"),
    ("reasoning [EFFORT|default]", "Show or set how hard the model thinks"),
    ("agent [NAME|none|default]", "List the personas, or choose one"),
    ("status", "Show the conversation and its settings"),
    ("verbose [on|off]", "Show tool calls"),
    ("plan [on|off|show]", "Plan before doing"),
    ("autopilot [on|off]", "Keep working until the task is done. Permissions are still asked"),
    ("yolo [on|off]", "Approve everything but the built-in denies"),
    ("approve", "Allow what the open prompt asks"),
    ("deny", "Refuse it"),
    ("always approve|deny", "Answer it, and remember the answer in this channel"),
    ("rules [clear [RULE]]", "List the permission rules, or forget remembered ones"),
    ("tools", "List the tools, MCP servers, skills and hooks"),
    ("reload [config]", "Open the conversation again, or read the config and say what changed"),
    ("schedule [history|cancel ID|pause ID|resume ID]", "List or change the tasks that the agent has scheduled here"),
    ("sessions", "List the sessions on issues and pull requests"),
    ("reset KEY", "Start a session again. Only through an admin bot"),
    ("help", "Show this"),
];
const ALIASES: [(&str, &str); 13] = [
    ("cancel", "stop"),
    ("models", "model"),
    ("agents", "agent"),
    ("auto", "autopilot"),
    ("rule", "rules"),
    ("remember", "always"),
    ("skills", "tools"),
    ("mcp", "tools"),
    ("context", "status"),
    ("config", "status"),
    ("session", "sessions"),
    ("schedules", "schedule"),
    ("tasks", "schedule"),
];
pub const EFFORTS: [&str; 6] = ["none", "low", "medium", "high", "xhigh", "max"];

pub struct ChatCommand<'a> {
    /// The name as in [`HELP`], even if an alias was typed.
    pub name: &'static str,
    pub argument: &'a str,
}

impl ChatCommand<'_> {
    /// Returns `None` for any other text, such as a path, which is meant for the agent.
    pub fn parse(text: &str) -> Option<ChatCommand<'_>> {
        let typed = text.trim().strip_prefix(['/', '!'])?;
        let (word, argument) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let names = HELP.iter().filter_map(|(usage, _)| usage.split(' ').next()).map(|name| (name, name));
        let (_, name) = names.chain(ALIASES).find(|(known, _)| known.eq_ignore_ascii_case(word))?;
        let argument =
            if word.eq_ignore_ascii_case("remember") && argument.is_empty() { "approve" } else { argument.trim() };
        Some(ChatCommand { name, argument })
    }

    pub fn is(&self, word: &str) -> bool {
        self.argument.eq_ignore_ascii_case(word)
    }

    pub fn usage(&self) -> String {
        let usage = HELP.iter().map(|(usage, _)| *usage).find(|usage| usage.split(' ').next() == Some(self.name));
        format!("Write it as `!{}`.", usage.unwrap_or(self.name))
    }

    /// Reads `on` or `off`. With no argument, returns the opposite of `current`.
    pub fn switch(&self, current: bool) -> Result<bool> {
        match self.argument.to_lowercase().as_str() {
            "" => Ok(!current),
            "on" | "true" | "yes" => Ok(true),
            "off" | "false" | "no" => Ok(false),
            _ => bail!(self.usage()),
        }
    }

    pub(super) fn choice(&self) -> Result<PermissionChoice> {
        let is_lasting = self.name == "always";
        let answer = match (if is_lasting { self.argument.to_lowercase() } else { self.name.into() }).as_str() {
            "approve" | "allow" if is_lasting || self.argument.is_empty() => AllowOrDeny::Allow,
            "deny" => AllowOrDeny::Deny,
            _ => bail!(self.usage()),
        };
        Ok(PermissionChoice { answer, is_lasting })
    }
}

pub fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}
