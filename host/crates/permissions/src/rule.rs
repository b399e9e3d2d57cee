//! One allow or deny rule: its syntax, and which actions it covers.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Standing;
use crate::action::{Access, Action, Match};
use crate::shell::refusal;
use crate::site::Site;

/// Rules are equal if they mean the same, however they are written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    text: String,
    pub(crate) scope: Scope,
}

/// No words, or `None`, is everything of that kind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scope {
    Shell(Vec<String>),
    File(Access, Option<PathBuf>),
    Url(Option<Site>),
    Mcp { server: String, tool: Option<String> },
}

impl Rule {
    /// An allow covers only what it certainly names. `owner` says where the rule's relative paths start.
    pub(crate) fn allows(&self, action: &Action, owner: &Standing) -> bool {
        match (&self.scope, action) {
            (Scope::Shell(start), Action::Run(command)) => command.starts_with(start),
            (Scope::File(kind, None), Action::File { access, .. } | Action::UnknownFile { access, .. }) => {
                kind == access
            }
            (Scope::File(kind, Some(root)), Action::File { access, location, .. }) => {
                kind == access && owner.locate(root).is_some_and(|root| location.real.starts_with(root.real))
            }
            (Scope::Url(site), Action::Fetch(url)) => site.as_ref().is_none_or(|site| site.holds(url)),
            (Scope::Mcp { server, tool }, Action::Mcp { server: asked_server, tool: asked_tool }) => {
                server == asked_server && tool.as_ref().is_none_or(|tool| tool == asked_tool)
            }
            _ => false,
        }
    }

    /// A deny also covers other spellings, and tells when it might apply.
    pub(crate) fn denies(&self, action: &Action, owner: &Standing) -> Match {
        match (&self.scope, action) {
            (Scope::Shell(start), Action::Run(command)) => refusal(start, &command.words),
            (Scope::Shell(start), Action::MayRun(words)) => {
                let starts = (0..words.len()).filter(|&at| words[at].program().is_some());
                let mut commands = starts.map(|at| &words[at..words.len().min(at + 32)]);
                Match::from(commands.any(|command| refusal(start, command) != Match::No)).min(Match::Maybe)
            }
            (Scope::Shell(_) | Scope::File(..), Action::Unclear(_)) => Match::Maybe,
            (Scope::File(kind, root), Action::File { access, location, certainty }) if kind == access => match root {
                None => Match::Yes,
                Some(root) => {
                    Match::from(owner.locate(root).is_some_and(|root| location.touches(&root))).min(*certainty)
                }
            },
            (Scope::File(kind, Some(_)), Action::UnknownFile { access, .. }) if kind == access => Match::Maybe,
            (Scope::Url(None), Action::UnknownFetch(_)) => Match::Yes,
            (Scope::Url(Some(_)), Action::UnknownFetch(_)) => Match::Maybe,
            _ => self.allows(action, owner).into(),
        }
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let scope = scope(text).map_err(|mistake| format!("the rule `{text}` {mistake}"))?;
        Ok(Self { text: text.into(), scope })
    }
}

fn scope(text: &str) -> Result<Scope, String> {
    if text.contains(char::is_control) {
        return Err("has a line break or another control character; write it on one line".into());
    }
    let (kind, inside) = match text.split_once('(') {
        None => (text, None),
        Some((kind, rest)) => match rest.strip_suffix(')').map(str::trim) {
            None => return Err("does not end with `)`; close the parenthesis, and put nothing after it".into()),
            Some("") => return Err(format!("has empty parentheses; fill them, or write `{kind}` to cover all")),
            Some("*") => (kind, None),
            inside => (kind, inside),
        },
    };
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_./@:".contains(c));
    match kind {
        "shell" => inside.map_or(Ok(Vec::new()), command_words).map(Scope::Shell),
        "read" => Ok(Scope::File(Access::Read, inside.map(root).transpose()?)),
        "write" => Ok(Scope::File(Access::Write, inside.map(root).transpose()?)),
        "url" => Ok(Scope::Url(inside.map(str::parse).transpose()?)),
        _ => match kind.to_lowercase().as_str() {
            "bash" => Err("starts with a tool's name; write `shell` instead".into()),
            known @ ("shell" | "read" | "write" | "url") => Err(format!("has capitals in its kind; write `{known}`")),
            _ if is_name(kind) && inside.is_none_or(is_name) => {
                Ok(Scope::Mcp { server: kind.into(), tool: inside.map(Into::into) })
            }
            _ => Err("is of no known form; write shell(COMMAND), read(PATH), write(PATH), url(HOST), an MCP \
                      server's name, or SERVER(TOOL)"
                .into()),
        },
    }
}

fn command_words(inside: &str) -> Result<Vec<String>, String> {
    let start = inside.strip_suffix(":*").or_else(|| inside.strip_suffix(" *")).unwrap_or(inside);
    let mut quote = None;
    for c in start.chars() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '*' | '?') => return Err(format!("has a `{c}`; give just the first words, or quote it")),
            (None, ';' | '|' | '&' | '<' | '>' | '(' | ')' | '$' | '`' | '#') => {
                return Err(format!("has a `{c}`; write one rule for each command, or quote it"));
            }
            _ => {}
        }
    }
    match shlex::split(start) {
        None => Err("has an open quote or a final backslash; close or remove it".into()),
        Some(words) if words.first().is_none_or(String::is_empty) => Err("names no program; start with one".into()),
        Some(words) => Ok(words),
    }
}

fn root(inside: &str) -> Result<PathBuf, String> {
    let path = inside.strip_suffix("**").filter(|folder| folder.ends_with('/')).unwrap_or(inside);
    if path.contains('*') {
        return Err("has a `*`; name a file, or a folder to cover all that is in it".into());
    }
    Ok(path.into())
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.scope == other.scope
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.text
    }
}
