//! Runs hooks, and reads their output.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use copilotd_core::text::one_line;
use copilotd_system::spawn_group;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::ChatHook;
use crate::state::Chat;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// There is no "allow": a hook that allows leaves the call to the rules.
pub enum HookVerdict {
    NoObjection,
    Ask(String),
    Deny(String),
}

/// Runs the `preToolUse` hooks. A hook that fails, or whose output cannot be understood, denies the call.
pub async fn decide(chat: &Chat, hooks: Result<Vec<ChatHook>>, input: &Value) -> HookVerdict {
    try_decide(chat, hooks, input).await.unwrap_or_else(|error| {
        tracing::warn!("a tool call is blocked, since a hook failed: {error:#}");
        HookVerdict::Deny(format!("a hook failed, which blocks the call: {error:#}"))
    })
}

async fn try_decide(chat: &Chat, hooks: Result<Vec<ChatHook>>, input: &Value) -> Result<HookVerdict> {
    let mut verdict = HookVerdict::NoObjection;
    for hook in hooks? {
        let (output, file) = (Value::Object(hook.run(chat, input).await?), hook.file.display());
        let reason = output["permissionDecisionReason"].as_str().unwrap_or("a hook gave no reason").to_owned();
        match (output["permissionDecision"].as_str().map(str::to_lowercase).as_deref(), &verdict) {
            (Some("deny"), _) => return Ok(HookVerdict::Deny(reason)),
            (Some("ask"), HookVerdict::NoObjection) => verdict = HookVerdict::Ask(reason),
            (Some("ask" | "allow"), _) => {}
            (None, _) if output == json!({}) => {}
            _ => bail!("{file}: a hook must print `permissionDecision` as allow, deny or ask, or print nothing"),
        }
    }
    Ok(verdict)
}

/// Runs hooks of any other type, and merges their output. A later hook's fields win.
pub async fn notify(chat: &Chat, hooks: Result<Vec<ChatHook>>, input: &Value) -> Map<String, Value> {
    let warn = |error: &anyhow::Error| tracing::warn!("a hook failed: {error:#}");
    let mut output = Map::new();
    for hook in hooks.inspect_err(warn).unwrap_or_default() {
        output.extend(hook.run(chat, input).await.inspect_err(warn).unwrap_or_default());
    }
    output
}

fn shell(line: &str) -> Command {
    if cfg!(windows) {
        return copilotd_system::shell(line).into();
    }
    let mut bash = Command::new("bash");
    bash.args(["-c", line]);
    bash
}

impl ChatHook {
    pub(super) fn line(&self) -> Option<&str> {
        if cfg!(windows) { &self.powershell } else { &self.bash }.as_deref()
    }

    async fn run(&self, chat: &Chat, input: &Value) -> Result<Map<String, Value>> {
        let line = self.line().unwrap_or_default();
        let mut command = shell(line);
        chat.confine(&mut command);
        command.envs(&self.env).current_dir(self.file.with_file_name("").join(&self.cwd));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let timeout =
            self.timeout_sec.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(DEFAULT_TIMEOUT);
        // A secret that has been cut is no longer found, so the masking comes first.
        let excerpt = |text: &str| one_line(&chat.without_secrets(text), 300);
        let printed = output_of(command, input.to_string(), timeout, excerpt).await;
        let output = printed.and_then(|printed| match printed.trim() {
            "" => Ok(Map::new()),
            text => serde_json::from_str(text)
                .map_err(|_| anyhow!("printed something that is not one JSON object: {}", excerpt(text))),
        });
        let hook = format!("`{}` in {}", excerpt(line), self.file.display());
        output.map_err(|error| anyhow!(chat.without_secrets(&format!("{hook} {error:#}"))))
    }
}

async fn output_of(
    command: Command,
    input: String,
    timeout: Duration,
    excerpt: impl Fn(&str) -> String,
) -> Result<String> {
    let mut child = spawn_group(command).context("could not start")?;
    let (stdin, stdout, stderr) = (child.stdin().take(), child.stdout().take(), child.stderr().take());
    // A hook need not read its input.
    let feeding = async move { stdin?.write_all(input.as_bytes()).await.ok() };
    let running = async { tokio::join!(feeding, read(stdout), read(stderr), child.inner_mut().wait()) };
    match tokio::time::timeout(timeout, running).await {
        Ok((_, printed, _, Ok(status))) if status.success() => Ok(printed),
        Ok((_, _, stderr, Ok(status))) => bail!("ended with {status}: {}", excerpt(&stderr)),
        Ok((.., Err(error))) => bail!("was lost: {error}"),
        Err(_) => {
            let _ = child.start_kill();
            bail!("took more than {} s", timeout.as_secs_f64())
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into()
}
