//! What an agent asks to do.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, anyhow};

/// A relative path starts at the workspace.
#[derive(Clone, Debug, PartialEq)]
pub enum PermissionRequest {
    Shell(String),
    Read(PathBuf),
    Write(PathBuf),
    Url(String),
    Mcp {
        server: String,
        tool: String,
    },
    /// A kind that no rule can name.
    Other {
        kind: String,
        detail: String,
    },
}

impl fmt::Display for PermissionRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(line) => write!(f, "shell({line})"),
            Self::Read(path) => write!(f, "read({})", path.display()),
            Self::Write(path) => write!(f, "write({})", path.display()),
            Self::Url(url) => write!(f, "url({url})"),
            Self::Mcp { server, tool } => write!(f, "{server}({tool})"),
            Self::Other { kind, detail } => write!(f, "{kind}: {detail}"),
        }
    }
}

impl FromStr for PermissionRequest {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mistake =
            |what| anyhow!("the request {what}; write shell(LINE), read(PATH), write(PATH), url(URL) or SERVER(TOOL)");
        let (kind, rest) = text.trim().split_once('(').ok_or_else(|| mistake("has no parentheses"))?;
        let inside = rest.strip_suffix(')').ok_or_else(|| mistake("does not end with `)`"))?;
        match kind {
            _ if inside.trim().is_empty() => Err(mistake("has nothing in its parentheses")),
            _ if kind.is_empty() || kind.contains(char::is_whitespace) => Err(mistake("needs one word before `(`")),
            "shell" => Ok(Self::Shell(inside.into())),
            "read" => Ok(Self::Read(inside.into())),
            "write" => Ok(Self::Write(inside.into())),
            "url" => Ok(Self::Url(inside.into())),
            _ if inside.contains(char::is_whitespace) => Err(mistake("has a space in the name of an MCP tool")),
            _ => Ok(Self::Mcp { server: kind.into(), tool: inside.into() }),
        }
    }
}
