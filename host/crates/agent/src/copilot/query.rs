//! Asks the installed CLI about itself.

use std::time::{Duration, Instant};
use std::{env, io};

use copilotd_system::output_within;
use semver::Version;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;

use super::{CopilotServer, PROGRAM, login_variable};
use crate::access::variable;

pub const CONNECTS_SINCE: Version = Version::new(1, 0, 32);
pub(crate) const NAMES_SINCE: Version = Version::new(1, 0, 35);
pub(crate) const USAGE_SINCE: Version = Version::new(1, 0, 80);
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// Asking for the account takes a second, so the answer is cached. A new login is noticed after this long.
const ACCOUNT_CACHE_TTL: Duration = Duration::from_secs(10 * 60);

#[derive(Clone)]
pub(super) struct GitHubAccount {
    /// A host name such as `github.com`.
    pub host: String,
    pub token: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LoginStatus {
    LoggedIn,
    /// Copilot also says this when it cannot reach GitHub.
    LoggedOut,
    /// Copilot uses a model of the operator's own, and needs no login.
    OwnModel,
    NoAnswer,
}

/// An error means that Copilot cannot be run, and `None` that it named no version.
pub async fn version() -> io::Result<Option<Version>> {
    let mut command = Command::from(copilotd_system::command(PROGRAM));
    let asking = output_within(command.arg("--version").current_dir("/"), QUERY_TIMEOUT);
    let Ok(output) = asking.await else { return Ok(None) };
    Ok(version_in(&String::from_utf8_lossy(&output?.stdout)))
}

fn version_in(text: &str) -> Option<Version> {
    let mut words = text.lines().next()?.split_whitespace();
    let found = words.find_map(|word| Version::parse(word.trim_start_matches('v').trim_end_matches('.')).ok())?;
    Some(Version::new(found.major, found.minor, found.patch))
}

/// Asks the CLI, since it may hold its login in a keyring.
pub async fn login() -> LoginStatus {
    if env::var_os("COPILOT_PROVIDER_BASE_URL").is_some_and(|url| !url.is_empty()) {
        return LoginStatus::OwnModel;
    }
    let asking = async {
        let status = server().await?.call("auth.getStatus", json!({})).await.ok()?;
        status["isAuthenticated"].as_bool()
    };
    match tokio::time::timeout(QUERY_TIMEOUT, asking).await {
        Ok(Some(true)) => LoginStatus::LoggedIn,
        Ok(Some(false)) => LoginStatus::LoggedOut,
        _ => LoginStatus::NoAnswer,
    }
}

/// The login that Copilot would use outside the sandbox.
pub(super) async fn account() -> Option<GitHubAccount> {
    static CACHE: Mutex<Option<(GitHubAccount, Instant)>> = Mutex::const_new(None);
    let bare = |host: &str| host.rsplit("://").next().unwrap_or(host).trim_end_matches('/').to_lowercase();
    if let Some((_, token)) = login_variable() {
        let host = variable("COPILOT_GH_HOST").or(variable("GH_HOST"));
        return Some(GitHubAccount { host: bare(host.as_deref().unwrap_or("github.com")), token });
    }
    let mut cached = CACHE.lock().await;
    if cached.as_ref().is_none_or(|(_, since)| since.elapsed() > ACCOUNT_CACHE_TTL) {
        let asking = async {
            let server = server().await?;
            let current = server.call("account.getCurrentAuth", json!({})).await.ok()?["authInfo"].take();
            let all = server.call("account.getAllUsers", json!({})).await.ok()?;
            let is_current =
                |user: &&Value| ["type", "host", "login"].iter().all(|key| user["authInfo"][key] == current[key]);
            let token = all.as_array()?.iter().find(is_current)?["token"].as_str()?.into();
            Some((GitHubAccount { host: bare(current["host"].as_str()?), token }, Instant::now()))
        };
        *cached = tokio::time::timeout(QUERY_TIMEOUT, asking).await.ok().flatten().or(cached.take());
    }
    cached.clone().map(|(account, _)| account)
}

async fn server() -> Option<CopilotServer> {
    let mut command = CopilotServer::command();
    command.kill_on_drop(true);
    CopilotServer::start(command).await.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_the_first_one_on_the_first_line() {
        assert_eq!(version_in("GitHub Copilot CLI 1.0.102.\nRun 'copilot update'"), Some(Version::new(1, 0, 102)));
        assert_eq!(version_in("v1.0.35-2"), Some(NAMES_SINCE));
        assert_eq!(version_in("Copilot\n1.0.35"), None);
    }
}
