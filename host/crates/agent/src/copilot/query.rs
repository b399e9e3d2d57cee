//! Asks the installed CLI about itself.

use std::io;
use std::time::{Duration, Instant};

use copilotd_system::output_within;
use semver::Version;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;

use super::{CopilotServer, LOGIN_VARIABLES, PROGRAM, login_variable};
use crate::access::variable;

/// The first version with `--session-id`.
const OLDEST_SUPPORTED: Version = Version::new(1, 0, 51);
pub(crate) const USAGE_SINCE: Version = Version::new(1, 0, 80);
/// The oldest version that is known to give the model what a `postToolUse` hook adds. Another might drop that feedback.
pub(crate) const HOOK_CONTEXT_SINCE: Version = Version::new(1, 0, 102);
/// The login variables that other programs read too.
const SHARED_VARIABLES: &[&str] = LOGIN_VARIABLES.split_at(1).1;
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// Asking for the account takes a second, so the answer is cached. A new login is noticed after this long.
const ACCOUNT_CACHE_TTL: Duration = Duration::from_secs(10 * 60);

#[derive(Clone)]
pub(super) struct GitHubAccount {
    /// A host name such as `github.com`.
    pub host: String,
    pub token: String,
    /// True if it comes from `copilot login`, and not from `gh` or a variable.
    is_own: bool,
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

/// Fails with the next step, for a version that no run would work with.
pub fn require_supported(version: Option<&Version>) -> Result<(), String> {
    let old = version.filter(|version| **version < OLDEST_SUPPORTED);
    old.map_or(Ok(()), |old| {
        Err(format!(
            "the Copilot CLI is version {old}, and copilotd needs {OLDEST_SUPPORTED} or newer; run `copilot update`"
        ))
    })
}

fn version_in(text: &str) -> Option<Version> {
    let mut words = text.lines().next()?.split_whitespace();
    let found = words.find_map(|word| Version::parse(word.trim_start_matches('v').trim_end_matches('.')).ok())?;
    Some(Version::new(found.major, found.minor, found.patch))
}

/// Asks the CLI, since it may hold its login in a keyring.
pub async fn login() -> LoginStatus {
    if variable("COPILOT_PROVIDER_BASE_URL").is_some() {
        return LoginStatus::OwnModel;
    }
    let left_out = overriding_variables().await;
    let asking = async {
        let status = server(left_out).await?.call("auth.getStatus", json!({})).await.ok()?;
        status["isAuthenticated"].as_bool()
    };
    match tokio::time::timeout(QUERY_TIMEOUT, asking).await {
        Ok(Some(true)) => LoginStatus::LoggedIn,
        Ok(Some(false)) => LoginStatus::LoggedOut,
        _ => LoginStatus::NoAnswer,
    }
}

/// The variables that Copilot must not get, since they are meant for `gh` or a source and would override the login
/// that Copilot has stored. There are none if it has no such login.
pub async fn overriding_variables() -> &'static [&'static str] {
    let is_shared = login_variable().is_some_and(|(name, _)| SHARED_VARIABLES.contains(&name));
    let is_offline = variable("COPILOT_OFFLINE").is_some_and(|value| value == "true");
    if is_shared && !is_offline && stored_account().await.is_some_and(|it| it.is_own) { SHARED_VARIABLES } else { &[] }
}

/// The login that Copilot is to use.
pub(super) async fn account() -> Option<GitHubAccount> {
    match login_variable() {
        Some((_, token)) if overriding_variables().await.is_empty() => {
            let host = variable("COPILOT_GH_HOST").or(variable("GH_HOST"));
            Some(GitHubAccount { host: bare(host.as_deref().unwrap_or("github.com")), token, is_own: false })
        }
        _ => stored_account().await,
    }
}

/// The login that Copilot finds without a variable.
async fn stored_account() -> Option<GitHubAccount> {
    static CACHE: Mutex<Option<(Option<GitHubAccount>, Instant)>> = Mutex::const_new(None);
    let mut cached = CACHE.lock().await;
    // With no variable to fall back on, a first login must be noticed at once.
    let is_fresh = |(account, since): &(Option<_>, Instant)| {
        since.elapsed() < ACCOUNT_CACHE_TTL && (account.is_some() || login_variable().is_some())
    };
    if !cached.as_ref().is_some_and(is_fresh) {
        let asking = async {
            let server = server(SHARED_VARIABLES).await?;
            let current = server.call("account.getCurrentAuth", json!({})).await.ok()?["authInfo"].take();
            let all = server.call("account.getAllUsers", json!({})).await.ok()?;
            let is_current =
                |user: &&Value| ["type", "host", "login"].iter().all(|key| user["authInfo"][key] == current[key]);
            let token = all.as_array()?.iter().find(is_current)?["token"].as_str()?.into();
            Some(GitHubAccount { host: bare(current["host"].as_str()?), token, is_own: current["type"] == "user" })
        };
        let found = tokio::time::timeout(QUERY_TIMEOUT, asking).await.ok().flatten();
        *cached = Some((found.or(cached.take().and_then(|(earlier, _)| earlier)), Instant::now()));
    }
    cached.clone()?.0
}

fn bare(host: &str) -> String {
    host.rsplit("://").next().unwrap_or(host).trim_end_matches('/').to_lowercase()
}

async fn server(left_out: &[&str]) -> Option<CopilotServer> {
    let mut command = CopilotServer::command();
    left_out.iter().fold(&mut command, Command::env_remove).kill_on_drop(true);
    CopilotServer::start(command).await.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_the_first_one_on_the_first_line() {
        assert_eq!(version_in("GitHub Copilot CLI 1.0.102.\nRun 'copilot update'"), Some(Version::new(1, 0, 102)));
        assert_eq!(version_in("v1.0.35-2"), Some(Version::new(1, 0, 35)));
        assert_eq!(version_in("Copilot\n1.0.35"), None);
    }
}
