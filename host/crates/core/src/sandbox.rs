//! What the operator lets an agent's code reach, beyond its own worktree.

use core::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxPolicy {
    pub is_enabled: bool,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Names of variables to pass in.
    pub env: Vec<String>,
    pub hosts: Vec<HostPattern>,
    /// Further routes of the model's hosts that get its key, such as `POST /v2/chat`.
    pub model_routes: Vec<String>,
    pub allows_public_hosts: bool,
    /// Files that hold the daemon's secrets. They stay hidden even in a readable folder.
    pub secret_files: Vec<PathBuf>,
    /// Variables that hold the daemon's secrets. They are left out even with the sandbox off.
    pub secret_variables: Vec<String>,
}

/// A host, or with `*.` every name below it. Without a port it stands for 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostPattern {
    pub host: String,
    pub port: Option<u16>,
}

impl HostPattern {
    /// `host` is in lower case, and an IPv6 address has no brackets.
    pub fn exact(host: &str, port: u16) -> HostPattern {
        HostPattern { host: host.into(), port: Some(port).filter(|port| ![80, 443].contains(port)) }
    }

    pub fn matches(&self, host: &str, port: u16) -> bool {
        let is_host = self.host.strip_prefix('*').map_or(self.host == host, |suffix| host.ends_with(suffix));
        is_host && self.port.map_or([80, 443].contains(&port), |own| own == port)
    }

    /// The address at which it appears inside the sandbox, if it is on this machine.
    pub fn loopback(&self) -> Option<SocketAddr> {
        let address = if self.host == "localhost" { Ipv4Addr::LOCALHOST.into() } else { self.host.parse().ok()? };
        Some(SocketAddr::new(address, self.port?)).filter(|address| address.ip().is_loopback())
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(typed: &str) -> Result<HostPattern, String> {
        let text = typed.trim().to_lowercase();
        let wrong = |advice: &str| format!("`{}` is not a host; {advice}", typed.trim());
        if text.contains('/') {
            return Err(wrong(r#"write it without a scheme or a path, as in "example.com" or "example.com:8443""#));
        }
        let (host, port) = match text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']')) {
            Some((host, port)) => {
                let port = port.parse().ok().filter(|port| *port > 0);
                (host, Some(port.ok_or_else(|| wrong("its port must be a number from 1 to 65535"))?))
            }
            None => (text.as_str(), None),
        };
        let host = host.trim_matches(['[', ']']).trim_end_matches('.');
        let is_label =
            |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        let host = match host.parse::<IpAddr>() {
            Ok(address) => address.to_string(),
            Err(_) if host == "*" => return Err(wrong("`allowAllUrls` on a rule opens every public host")),
            Err(_) if host.strip_prefix("*.").unwrap_or(host).split('.').all(is_label) => host.into(),
            Err(_) => return Err(wrong(r#"write one name, as in "example.com", "*.example.com" or "127.0.0.1:5432""#)),
        };
        match (HostPattern { host, port: port.or(Some(1)) }) {
            pattern if port.is_none() && pattern.loopback().is_some() => {
                Err(format!(r#"`{text}` is on this machine, so it needs its port, as in "127.0.0.1:5432""#))
            }
            pattern if pattern.loopback().is_some_and(|address| address.port() < 1024) => {
                Err(format!("`{text}` cannot appear in the sandbox; have its server listen on a port from 1024 up"))
            }
            pattern => Ok(HostPattern { port, ..pattern }),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) if self.host.contains(':') => write!(f, "[{}]:{port}", self.host),
            Some(port) => write!(f, "{}:{port}", self.host),
            None => f.write_str(&self.host),
        }
    }
}
