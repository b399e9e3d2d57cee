//! The single things that a request would do. Their paths are absolute, so that they mean the same to every agent
//! in a chain of calls.

use std::fmt;
use std::path::Path;

use url::{ParseError, Url};

use crate::Request;
use crate::built_in::{Danger, Surroundings};
use crate::decision::quoted;
use crate::paths::{Location, absolute};
use crate::shell::{self, Command, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Match {
    No,
    /// It depends on something that is known only when the line runs.
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(is_match: bool) -> Self {
        if is_match { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Debug)]
pub(crate) enum Action {
    /// Falls, or may fall, under a built-in deny.
    Dangerous {
        danger: Danger,
        certainty: Match,
        what: String,
    },
    /// Does not parse, or is past a limit. Asked even under yolo.
    Unreadable(String),
    /// Shell syntax whose effect is unknown. No rule allows it.
    Unclear(String),
    Run(Command),
    /// Words that a program may run, starting at any of them. Only denies look at them.
    MayRun(Vec<Word>),
    /// The certainty is `Maybe` for the place that a path has if an earlier `cd` fails.
    File {
        access: Access,
        location: Location,
        certainty: Match,
    },
    /// A redirection whose target is known only when the line runs.
    UnknownFile {
        access: Access,
        name: String,
    },
    Fetch(Url),
    UnknownFetch(String),
    Mcp {
        server: String,
        tool: String,
    },
    Other {
        kind: String,
    },
}

impl Action {
    pub fn all_of(request: &Request, around: &Surroundings) -> Vec<Self> {
        let file = |access, path: &Path| {
            vec![Self::file(access, &absolute(path, &around.workspace, &around.user_home), Match::Yes, around)]
        };
        match request {
            Request::Shell(line) => shell::actions(line, around),
            Request::Read(path) => file(Access::Read, path),
            Request::Write(path) => file(Access::Write, path),
            Request::Url(text) => {
                let url = match Url::parse(text) {
                    Err(ParseError::RelativeUrlWithoutBase) => Url::parse(&format!("https://{text}")),
                    parsed => parsed,
                };
                match url.as_ref().map(|url| (url, url.scheme())) {
                    Ok((url, "file")) if let Ok(path) = url.to_file_path() => file(Access::Read, &path),
                    // Clients disagree on which host a URL with a backslash has.
                    Ok((url, "http" | "https")) if !text.contains('\\') => vec![Self::Fetch(url.clone())],
                    _ => vec![Self::UnknownFetch(text.clone())],
                }
            }
            Request::Mcp { server, tool } => vec![Self::Mcp { server: server.clone(), tool: tool.clone() }],
            Request::Other { kind, .. } => vec![Self::Other { kind: kind.clone() }],
        }
    }

    pub fn file(access: Access, path: &Path, certainty: Match, around: &Surroundings) -> Self {
        let Some(location) = Location::of(path) else {
            return Self::Unreadable(format!("{} is too long or a loop of links", quoted(&path.to_string_lossy())));
        };
        let danger = around.danger_of_file(access, &location);
        let file = Self::File { access, location, certainty };
        match danger {
            Some(danger) => Self::Dangerous { danger, certainty, what: file.to_string() },
            None => file,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let doing = |access: &Access| if *access == Access::Read { "reading" } else { "writing" };
        match self {
            Self::Dangerous { what, .. } | Self::Unreadable(what) | Self::Unclear(what) => f.write_str(what),
            Self::Run(command) if command.words.is_empty() => f.write_str("the shell line"),
            Self::Run(Command { words, .. }) | Self::MayRun(words) => f.write_str(&shell::show(words)),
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
