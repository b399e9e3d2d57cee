//! The part of the web that a `url(…)` rule or an `allowUrls` entry names.

use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use url::Url;

/// A host and its subdomains, narrowed by whichever of scheme, port and path were written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UrlPattern {
    scheme: Option<String>,
    host: String,
    is_subdomains_only: bool,
    port: Option<u16>,
    path: String,
}

/// Checks an entry of `allowUrls`. The error names the mistake and the fix.
pub fn check_allowed_url(entry: &str) -> Result<()> {
    entry.parse::<UrlPattern>().map(drop).map_err(|mistake| anyhow!("`{entry}` {mistake}"))
}

impl FromStr for UrlPattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mistake = |what| anyhow!("{what}; write a host such as example.com, or https://example.com/docs");
        let (scheme, rest) = text.split_once("://").unzip();
        let (scheme, rest) = (scheme.map(str::to_ascii_lowercase), rest.unwrap_or(text));
        ensure!(matches!(scheme.as_deref(), None | Some("http" | "https")), mistake("is neither http nor https"));
        let is_subdomains_only = rest.starts_with("*.");
        let rest = rest.strip_prefix("*.").unwrap_or(rest);
        let rest = rest.strip_suffix("/*").unwrap_or(rest);
        ensure!(!rest.contains('*'), mistake("has a `*` that is neither a leading `*.` nor a final `/*`"));
        let has_more =
            rest.starts_with(['/', '.']) || rest.contains(|c: char| c.is_whitespace() || "@?#,\\".contains(c));
        ensure!(!has_more, mistake("holds something other than a host, a port and a path"));
        let url = Url::parse(&format!("https://{rest}")).map_err(|_| mistake("has no valid host"))?;
        // The parser drops a port that is the scheme's default.
        let port = rest.split('/').next().and_then(|authority| authority.rsplit_once(':')?.1.parse().ok());
        let path = url.path().trim_end_matches('/').into();
        Ok(Self { scheme, host: host_of(&url).into(), is_subdomains_only, port, path })
    }
}

impl UrlPattern {
    pub fn matches(&self, url: &Url) -> bool {
        let is_host = match host_of(url).strip_suffix(&self.host) {
            Some("") => !self.is_subdomains_only,
            Some(subdomain) => subdomain.ends_with('.'),
            None => false,
        };
        is_host
            && self.scheme.as_ref().is_none_or(|scheme| scheme == url.scheme())
            && self.port.is_none_or(|port| Some(port) == url.port_or_known_default())
            && url.path().strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}
