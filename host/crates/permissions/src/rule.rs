//! One allow or deny rule: its syntax, and which actions it covers.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::PermissionPolicy;
use crate::action::AgentAction::{Fetch, File, MayRun, Mcp, Run, Unclear, UnknownFetch, UnknownFile};
use crate::action::{AgentAction, Certainty, FileAccess};
use crate::shell::{matches_deny, possible_commands};
use crate::url_pattern::UrlPattern;

/// Rules are equal if they mean the same, however they are written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PermissionRule {
    text: String,
    pub(crate) scope: ActionPattern,
}

/// The actions that a rule covers. An empty `Shell` list, or a `None`, covers every action of that kind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ActionPattern {
    Shell(Vec<String>),
    File(FileAccess, Option<PathBuf>),
    Url(Option<UrlPattern>),
    Mcp { server: String, tool: Option<String> },
}

impl PermissionRule {
    /// An allow covers only what it certainly names. `owner` says where the rule's relative paths start.
    pub(crate) fn allows(&self, action: &AgentAction, owner: &PermissionPolicy) -> bool {
        match (&self.scope, action) {
            (ActionPattern::Shell(start), Run(command)) => command.starts_with(start),
            (ActionPattern::File(kind, None), File { access, .. } | UnknownFile { access, .. }) => kind == access,
            (ActionPattern::File(kind, Some(root)), File { access, location, .. }) => {
                kind == access && owner.is_inside(location, root)
            }
            (ActionPattern::Url(pattern), Fetch(url)) => pattern.as_ref().is_none_or(|pattern| pattern.matches(url)),
            (ActionPattern::Mcp { server, tool }, Mcp { server: asked_server, tool: asked_tool }) => {
                server == asked_server && tool.as_ref().is_none_or(|tool| tool == asked_tool)
            }
            _ => false,
        }
    }

    /// A deny also covers other spellings, and tells when it might apply.
    pub(crate) fn denies(&self, action: &AgentAction, owner: &PermissionPolicy) -> Certainty {
        match (&self.scope, action) {
            (ActionPattern::Shell(start), Run(command)) => matches_deny(start, &command.words),
            (ActionPattern::Shell(start), MayRun(words)) => Certainty::maybe_if(
                possible_commands(words).any(|command| matches_deny(start, command) != Certainty::No),
            ),
            (ActionPattern::Shell(_) | ActionPattern::File(..), Unclear(_)) => Certainty::Maybe,
            (ActionPattern::File(kind, None), File { access, .. }) if kind == access => Certainty::Yes,
            (ActionPattern::File(kind, Some(root)), File { access, location, certainty }) if kind == access => {
                Certainty::from(owner.locate(root).is_some_and(|root| location.touches(&root))).min(*certainty)
            }
            (ActionPattern::File(kind, Some(_)), UnknownFile { access, .. }) if kind == access => Certainty::Maybe,
            (ActionPattern::Url(None), UnknownFetch(_)) => Certainty::Yes,
            (ActionPattern::Url(Some(_)), UnknownFetch(_)) => Certainty::Maybe,
            _ => self.allows(action, owner).into(),
        }
    }
}

impl FromStr for PermissionRule {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let scope = scope(text).map_err(|mistake| anyhow!("the rule `{text}` {mistake}"))?;
        Ok(Self { text: text.into(), scope })
    }
}

fn scope(text: &str) -> Result<ActionPattern> {
    ensure!(!text.contains(char::is_control), "has a line break or another control character; write it on one line");
    let (kind, inside) = match text.split_once('(') {
        None => (text, None),
        Some((kind, rest)) => match rest.strip_suffix(')').map(str::trim) {
            None => bail!("does not end with `)`; close the parenthesis, and put nothing after it"),
            Some("") => bail!("has empty parentheses; fill them, or write `{kind}` to cover all"),
            Some("*") => (kind, None),
            inside => (kind, inside),
        },
    };
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_./@:".contains(c));
    match kind {
        "shell" => inside.map_or(Ok(Vec::new()), command_words).map(ActionPattern::Shell),
        "read" => Ok(ActionPattern::File(FileAccess::Read, inside.map(root).transpose()?)),
        "write" => Ok(ActionPattern::File(FileAccess::Write, inside.map(root).transpose()?)),
        "url" => Ok(ActionPattern::Url(inside.map(str::parse).transpose()?)),
        _ => match kind.to_lowercase().as_str() {
            "bash" => bail!("starts with a tool's name; write `shell` instead"),
            known @ ("shell" | "read" | "write" | "url") => bail!("has capitals in its kind; write `{known}`"),
            _ if is_name(kind) && inside.is_none_or(is_name) => {
                Ok(ActionPattern::Mcp { server: kind.into(), tool: inside.map(Into::into) })
            }
            _ => bail!(
                "is of no known form; write shell(COMMAND), read(PATH), write(PATH), url(HOST), an MCP \
                 server's name, or SERVER(TOOL)"
            ),
        },
    }
}

fn command_words(inside: &str) -> Result<Vec<String>> {
    let start = inside.strip_suffix(":*").or_else(|| inside.strip_suffix(" *")).unwrap_or(inside);
    let mut quote = None;
    for c in start.chars() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '*' | '?') => bail!("has a `{c}`; give just the first words, or quote it"),
            (None, ';' | '|' | '&' | '<' | '>' | '(' | ')' | '$' | '`' | '#') => {
                bail!("has a `{c}`; write one rule for each command, or quote it");
            }
            _ => {}
        }
    }
    match shlex::split(start) {
        None => bail!("has an open quote or a final backslash; close or remove it"),
        Some(words) if words.first().is_none_or(String::is_empty) => bail!("names no program; start with one"),
        Some(words) => Ok(words),
    }
}

fn root(inside: &str) -> Result<PathBuf> {
    let path = inside.strip_suffix("**").filter(|folder| folder.ends_with('/')).unwrap_or(inside);
    ensure!(!path.contains('*'), "has a `*`; name a file, or a folder to cover all that is in it");
    Ok(path.into())
}

impl PartialEq for PermissionRule {
    fn eq(&self, other: &Self) -> bool {
        self.scope == other.scope
    }
}

impl fmt::Display for PermissionRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for PermissionRule {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<PermissionRule> for String {
    fn from(rule: PermissionRule) -> Self {
        rule.text
    }
}
