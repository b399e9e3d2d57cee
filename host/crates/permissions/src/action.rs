//! The single things that a request would do. Their paths are absolute, so that they mean the same to every agent
//! in a chain of calls.

use std::fmt;
use std::path::Path;

use url::{ParseError, Url};

use crate::PermissionRequest;
use crate::built_in::{Danger, PathContext};
use crate::decision::quoted;
use crate::paths::{ResolvedPath, absolute};
use crate::shell::{self, ShellCommand, Word};

/// Whether a rule or a test applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    No,
    /// The answer depends on something that is known only when the line runs.
    Maybe,
    Yes,
}

impl Certainty {
    pub fn maybe_if(is_possible: bool) -> Self {
        if is_possible { Self::Maybe } else { Self::No }
    }
}

impl From<bool> for Certainty {
    fn from(is_match: bool) -> Self {
        if is_match { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FileAccess {
    Read,
    Write,
}

#[derive(Debug)]
pub(crate) enum AgentAction {
    /// Falls, or may fall, under a built-in deny.
    Dangerous { danger: Danger, certainty: Certainty, what: String },
    /// Does not parse, or is past a limit. Asked even under yolo.
    Unreadable(String),
    /// Shell syntax whose effect is unknown. No rule allows it.
    Unclear(String),
    /// One command, or with no words the line as a whole.
    Run(ShellCommand),
    /// Words that a program may run, starting at any of them. Only deny rules apply to these words.
    MayRun(Vec<Word>),
    /// The certainty is `Maybe` for the file that a relative path would name if an earlier `cd` failed.
    File { access: FileAccess, location: ResolvedPath, certainty: Certainty },
    /// A redirection whose target is known only when the line runs.
    UnknownFile { access: FileAccess, name: String },
    /// The URL is http or https.
    Fetch(Url),
    /// Any other address, or one whose host is ambiguous.
    UnknownFetch(String),
    /// The name of the tool is without the prefix of its server.
    Mcp { server: String, tool: String },
    /// A kind of request that no rule can name.
    Other { kind: String },
}

impl AgentAction {
    pub fn all_of(request: &PermissionRequest, paths: &PathContext) -> Vec<Self> {
        let file = |access, path: &Path| {
            vec![Self::file(access, &absolute(path, &paths.workspace, &paths.user_home), Certainty::Yes, paths)]
        };
        match request {
            PermissionRequest::Shell(line) => shell::actions(line, paths),
            PermissionRequest::Read(path) => file(FileAccess::Read, path),
            PermissionRequest::Write(path) => file(FileAccess::Write, path),
            PermissionRequest::Url(text) => {
                let url = match Url::parse(text) {
                    Err(ParseError::RelativeUrlWithoutBase) => Url::parse(&format!("https://{text}")),
                    parsed => parsed,
                };
                match url.as_ref().map(|url| (url, url.scheme())) {
                    Ok((url, "file")) if let Ok(path) = url.to_file_path() => file(FileAccess::Read, &path),
                    // Clients disagree on which host a URL with a backslash has.
                    Ok((url, "http" | "https")) if !text.contains('\\') => vec![Self::Fetch(url.clone())],
                    _ => vec![Self::UnknownFetch(text.clone())],
                }
            }
            PermissionRequest::Mcp { server, tool } => vec![Self::Mcp { server: server.clone(), tool: tool.clone() }],
            PermissionRequest::Other { kind, .. } => vec![Self::Other { kind: kind.clone() }],
        }
    }

    pub fn file(access: FileAccess, path: &Path, certainty: Certainty, paths: &PathContext) -> Self {
        let Some(location) = ResolvedPath::of(path) else {
            return Self::Unreadable(format!("{} is too long or a loop of links", quoted(&path.to_string_lossy())));
        };
        let danger = paths.danger_of_file(access, &location);
        let file = Self::File { access, location, certainty };
        match danger {
            Some(danger) => Self::Dangerous { danger, certainty, what: file.to_string() },
            None => file,
        }
    }
}

impl fmt::Display for AgentAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let doing = |access: &FileAccess| if *access == FileAccess::Read { "reading" } else { "writing" };
        match self {
            Self::Dangerous { what, .. } | Self::Unreadable(what) | Self::Unclear(what) => f.write_str(what),
            Self::Run(command) if command.words.is_empty() => f.write_str("the shell line"),
            Self::Run(ShellCommand { words, .. }) | Self::MayRun(words) => f.write_str(&shell::show(words)),
            Self::File { access, location, .. } => {
                write!(f, "{} {}", doing(access), quoted(&location.real.to_string_lossy()))
            }
            Self::UnknownFile { access, name } => {
                write!(f, "{} {}, whose place is unknown", doing(access), quoted(name))
            }
            Self::Fetch(url) => write!(f, "fetching {}", quoted(url.as_str())),
            Self::UnknownFetch(text) => write!(f, "fetching {}, which is no plain web address", quoted(text)),
            Self::Mcp { server, tool } => write!(f, "the tool {}", quoted(&format!("{server}({tool})"))),
            Self::Other { kind } => write!(f, "a request of the kind {}", quoted(kind)),
        }
    }
}
