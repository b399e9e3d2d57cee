//! Asks the installed CLI about itself.

use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, io};

use semver::Version;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;

use super::{PROGRAM, Server, login_variable};
use crate::access::variable;

pub const CONNECTS_SINCE: Version = Version::new(1, 0, 32);
pub(crate) const NAMES_SINCE: Version = Version::new(1, 0, 35);
pub(crate) const USAGE_SINCE: Version = Version::new(1, 0, 80);
const TIMEOUT: Duration = Duration::from_secs(20);
/// Asking takes a second, and a new login is noticed after this long.
const ACCOUNT_LIFE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone)]
pub(super) struct Account {
    /// As in `github.com`.
    pub host: String,
    pub token: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Login {
    LoggedIn,
    /// It says the same when it cannot reach GitHub.
    LoggedOut,
    /// It uses a model of the operator's own, and needs no login.
    OwnModel,
    NoAnswer,
}

/// An error means that it cannot be run, and `None` that it named no version.
pub async fn version() -> io::Result<Option<Version>> {
    let mut command = Command::from(copilotd_system::command(PROGRAM));
    command.arg("--version").current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    let Ok(output) = tokio::time::timeout(TIMEOUT, command.output()).await else {
        return Ok(None);
    };
    Ok(version_in(&String::from_utf8_lossy(&output?.stdout)))
}

fn version_in(text: &str) -> Option<Version> {
    let mut words = text.lines().next()?.split_whitespace();
    let found = words.find_map(|word| Version::parse(word.trim_start_matches('v').trim_end_matches('.')).ok())?;
    Some(Version::new(found.major, found.minor, found.patch))
}

/// Only the CLI itself knows, since it may hold its login in a keyring.
pub async fn login() -> Login {
    if env::var_os("COPILOT_PROVIDER_BASE_URL").is_some_and(|url| !url.is_empty()) {
        return Login::OwnModel;
    }
    let asking = async {
        let status = server().await?.call("auth.getStatus", json!({})).await.ok()?;
        status["isAuthenticated"].as_bool()
    };
    match tokio::time::timeout(TIMEOUT, asking).await {
        Ok(Some(true)) => Login::LoggedIn,
        Ok(Some(false)) => Login::LoggedOut,
        _ => Login::NoAnswer,
    }
}

/// The login that it would use outside the sandbox.
pub(super) async fn account() -> Option<Account> {
    static KNOWN: Mutex<Option<(Account, Instant)>> = Mutex::const_new(None);
    let bare = |host: &str| host.rsplit("://").next().unwrap_or(host).trim_end_matches('/').to_lowercase();
    if let Some((_, token)) = login_variable() {
        let host = variable("COPILOT_GH_HOST").or(variable("GH_HOST"));
        return Some(Account { host: bare(host.as_deref().unwrap_or("github.com")), token });
    }
    let mut known = KNOWN.lock().await;
    if known.as_ref().is_none_or(|(_, since)| since.elapsed() > ACCOUNT_LIFE) {
        let asking = async {
            let server = server().await?;
            let current = server.call("account.getCurrentAuth", json!({})).await.ok()?["authInfo"].take();
            let all = server.call("account.getAllUsers", json!({})).await.ok()?;
            let is_current =
                |user: &&Value| ["type", "host", "login"].iter().all(|key| user["authInfo"][key] == current[key]);
            let token = all.as_array()?.iter().find(is_current)?["token"].as_str()?.into();
            Some((Account { host: bare(current["host"].as_str()?), token }, Instant::now()))
        };
        *known = tokio::time::timeout(TIMEOUT, asking).await.ok().flatten().or(known.take());
    }
    known.clone().map(|(account, _)| account)
}

async fn server() -> Option<Server> {
    let mut command = Server::command();
    command.kill_on_drop(true);
    Server::start(command).await.ok()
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
