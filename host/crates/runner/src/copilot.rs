//! The GitHub Copilot CLI, run without a terminal.
//!
//! It exits with 0 when it is killed or denied its tools, so what happened is read from its event log.

use std::env;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use copilotd_core::Launch;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

pub(crate) const PROGRAM: &str = "copilot";
const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

/// The prompt comes on standard input. `--session-id` both creates and resumes, always in the current folder.
pub(crate) fn args(launch: &Launch) -> Vec<String> {
    let permissions = launch.permissions;
    let flags = [
        (true, "--no-ask-user"),
        // Or an agent with limited tools could not signal.
        (true, "--allow-tool=shell(copilotd)"),
        (permissions.yolo, "--yolo"),
        (permissions.all_tools && !permissions.yolo, "--allow-all-tools"),
        (permissions.all_urls && !permissions.yolo, "--allow-all-urls"),
    ];
    let mut args = vec![format!("--session-id={}", launch.conversation)];
    args.extend(launch.model.as_ref().map(|model| format!("--model={model}")));
    args.extend(flags.into_iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| flag.to_owned()));
    args
}

/// The part of a conversation's `events.jsonl` that belongs to one run.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Events {
    pub file: PathBuf,
    offset: u64,
}

#[derive(Default)]
pub(crate) struct Summary {
    pub last_message: Option<String>,
    pub error: Option<String>,
}

impl Events {
    pub fn from_now(conversation: &str) -> Option<Events> {
        let named = env::var_os("COPILOT_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = named.or_else(|| Some(env::home_dir()?.join(".copilot")))?;
        let file = home.join("session-state").join(conversation).join("events.jsonl");
        Some(Events { offset: fs::metadata(&file).map_or(0, |metadata| metadata.len()), file })
    }

    pub fn summary(&self) -> io::Result<Summary> {
        let mut file = File::open(&self.file)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let mut summary = Summary::default();
        for line in BufReader::new(file).split(b'\n') {
            // The last line may be half written.
            let event: Value = serde_json::from_slice(&line?).unwrap_or_default();
            let text = |field: &str| event["data"][field].as_str().filter(|text| !text.is_empty()).map(String::from);
            match event["type"].as_str() {
                Some("assistant.message") => summary.last_message = text("content").or(summary.last_message),
                Some("session.error") => {
                    let kind = text("errorType").unwrap_or_else(|| "unknown".into());
                    summary.error = Some(format!("Copilot error ({kind}): {}", text("message").unwrap_or_default()));
                }
                _ => {}
            }
        }
        Ok(summary)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum CopilotProblem {
    Missing,
    /// It says the same when it cannot reach GitHub.
    LoggedOut,
}

/// Asks the CLI itself, since it may hold its login in a keyring. No clear answer counts as no problem.
pub async fn check_copilot() -> Result<(), CopilotProblem> {
    let has_own_model = env::var_os("COPILOT_PROVIDER_BASE_URL").is_some_and(|url| !url.is_empty());
    let mut command = Command::new(PROGRAM);
    command.args(if has_own_model { &["--version"][..] } else { &["--server", "--stdio"] });
    // Away from any repository, whose hooks this mode would run.
    command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|_| CopilotProblem::Missing)?;
    let asking = async {
        let is_logged_in = has_own_model || is_logged_in(&mut child).await.unwrap_or(true);
        // Waiting closes its input, which ends it.
        let _ = child.wait().await;
        is_logged_in
    };
    match tokio::time::timeout(CHECK_TIMEOUT, asking).await {
        Ok(false) => Err(CopilotProblem::LoggedOut),
        _ => Ok(()),
    }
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
    use copilotd_core::{Agent, Permissions, RunId};

    use super::*;

    fn flags(permissions: Permissions, model: Option<&str>) -> String {
        let launch = Launch {
            run: RunId("run".into()),
            session_key: "app#1".into(),
            conversation: "talk".into(),
            worktree: PathBuf::new(),
            prompt: "never in an argument".into(),
            agent: Agent::Copilot,
            model: model.map(String::from),
            permissions,
        };
        args(&launch).join(" ").replace(" --no-ask-user --allow-tool=shell(copilotd)", "")
    }

    #[test]
    fn copilot_gets_exactly_the_permissions_of_its_rule() {
        let both = Permissions { all_tools: true, all_urls: true, yolo: false };
        assert_eq!(flags(Permissions::default(), None), "--session-id=talk");
        assert_eq!(flags(both, Some("-m")), "--session-id=talk --model=-m --allow-all-tools --allow-all-urls");
        assert_eq!(flags(Permissions { yolo: true, ..both }, None), "--session-id=talk --yolo");
    }
}
