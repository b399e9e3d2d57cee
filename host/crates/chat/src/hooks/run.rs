//! Runs hooks, and reads what they say.

use std::process::Stdio;
use std::time::Duration;

use copilotd_core::text::one_line;
use copilotd_system::spawn_group;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::Hook;
use crate::hub::Hub;

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_OUTPUT: u64 = 1 << 20;

/// There is no "allow": a hook that allows leaves the call to the rules.
pub enum Ruling {
    NoObjection,
    Ask(String),
    Deny(String),
}

/// For `preToolUse`. A hook that cannot say what it wants denies.
pub async fn rule(hub: &Hub, hooks: Result<Vec<Hook>, String>, input: &Value) -> Ruling {
    let failed = |why: String| {
        tracing::warn!("a tool call is blocked, since a hook failed: {why}");
        Ruling::Deny(format!("a hook failed, which blocks the call: {why}"))
    };
    let mut ruling = Ruling::NoObjection;
    for hook in match hooks {
        Ok(hooks) => hooks,
        Err(why) => return failed(why),
    } {
        let said = match hook.run(hub, input).await {
            Ok(said) => Value::Object(said),
            Err(why) => return failed(why),
        };
        let reason = said["permissionDecisionReason"].as_str().unwrap_or("a hook gave no reason").to_owned();
        match (said["permissionDecision"].as_str().map(str::to_lowercase).as_deref(), &ruling) {
            (Some("deny"), _) => return Ruling::Deny(reason),
            (Some("ask"), Ruling::NoObjection) => ruling = Ruling::Ask(reason),
            (Some("ask" | "allow"), _) => {}
            (None, _) if said == json!({}) => {}
            _ => {
                return failed(format!(
                    "{}: a hook must print `permissionDecision` as allow, deny or ask, or print nothing",
                    hook.file.display()
                ));
            }
        }
    }
    ruling
}

/// For the other types. Returns what they said, with the later on top.
pub async fn notify(hub: &Hub, hooks: Result<Vec<Hook>, String>, input: &Value) -> Map<String, Value> {
    let warn = |why: &String| tracing::warn!("a hook failed: {why}");
    let mut said = Map::new();
    for hook in hooks.inspect_err(warn).unwrap_or_default() {
        said.extend(hook.run(hub, input).await.inspect_err(warn).unwrap_or_default());
    }
    said
}

fn shell(line: &str) -> Command {
    if cfg!(windows) {
        return copilotd_system::shell(line).into();
    }
    let mut bash = Command::new("bash");
    bash.args(["-c", line]);
    bash
}

impl Hook {
    async fn run(&self, hub: &Hub, input: &Value) -> Result<Map<String, Value>, String> {
        let line = self.line().unwrap_or_default();
        let mut command = shell(line);
        hub.confine(&mut command);
        command.envs(&self.env).current_dir(self.file.with_file_name("").join(&self.cwd));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let timeout =
            self.timeout_sec.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(USUAL_TIMEOUT);
        let printed = output_of(command, input.to_string(), timeout).await;
        let said = printed.and_then(|printed| match printed.trim() {
            "" => Ok(Map::new()),
            text => serde_json::from_str(text)
                .map_err(|_| format!("printed something that is not one JSON object: {}", one_line(text, 200))),
        });
        said.map_err(|why| hub.without_secrets(&format!("`{}` in {} {why}", one_line(line, 100), self.file.display())))
    }
}

async fn output_of(command: Command, input: String, timeout: Duration) -> Result<String, String> {
    let mut child = spawn_group(command).map_err(|error| format!("could not start: {error}"))?;
    let (stdin, stdout, stderr) = (child.stdin().take(), child.stdout().take(), child.stderr().take());
    // A hook need not read its input.
    let feeding = async move { stdin?.write_all(input.as_bytes()).await.ok() };
    let running = async { tokio::join!(feeding, read(stdout), read(stderr), child.inner_mut().wait()) };
    match tokio::time::timeout(timeout, running).await {
        Ok((_, printed, _, Ok(status))) if status.success() => Ok(printed),
        Ok((_, _, complaint, Ok(status))) => Err(format!("ended with {status}: {}", one_line(&complaint, 300))),
        Ok((.., Err(error))) => Err(format!("was lost: {error}")),
        Err(_) => {
            let _ = child.start_kill();
            Err(format!("took more than {} s", timeout.as_secs_f64()))
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(LARGEST_OUTPUT).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into()
}
