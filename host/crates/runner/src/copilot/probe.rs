//! Asks the installed CLI about itself.

use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use semver::Version;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::PROGRAM;

pub const CONNECTS_SINCE: Version = Version::new(1, 0, 32);
pub(crate) const NAMES_SINCE: Version = Version::new(1, 0, 35);
const TIMEOUT: Duration = Duration::from_secs(20);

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
    let Ok(output) = tokio::time::timeout(TIMEOUT, ask(&["--version"])?.wait_with_output()).await else {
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
        let mut server = ask(&["--server", "--stdio"]).ok()?;
        let answer = is_logged_in(&mut server).await;
        // Waiting closes its input, which ends it.
        let _ = server.wait().await;
        answer
    };
    match tokio::time::timeout(TIMEOUT, asking).await {
        Ok(Some(true)) => Login::LoggedIn,
        Ok(Some(false)) => Login::LoggedOut,
        _ => Login::NoAnswer,
    }
}

fn ask(args: &[&str]) -> io::Result<Child> {
    let mut command = Command::new(PROGRAM);
    // Away from any repository, whose hooks the server would run.
    command.args(args).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    command.kill_on_drop(true).spawn()
}

async fn is_logged_in(server: &mut Child) -> Option<bool> {
    let (input, output) = server.stdin.as_mut().zip(server.stdout.as_mut())?;
    let mut output = tokio::io::BufReader::new(output);
    let mut reply = Value::Null;
    for method in ["connect", "auth.getStatus"] {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": {} }).to_string();
        input.write_all(format!("Content-Length: {}\r\n\r\n{request}", request.len()).as_bytes()).await.ok()?;
        while reply["id"] != method {
            let mut head = String::new();
            output.read_line(&mut head).await.ok()?;
            let length: u64 = head.strip_prefix("Content-Length:")?.trim().parse().ok()?;
            output.read_line(&mut head).await.ok()?;
            let mut body = Vec::new();
            (&mut output).take(length).read_to_end(&mut body).await.ok()?;
            reply = serde_json::from_slice(&body).ok()?;
        }
    }
    reply["result"]["isAuthenticated"].as_bool()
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
