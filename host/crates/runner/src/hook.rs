//! Runs one of the operator's workspace hooks.

use std::io;
use std::process::Stdio;

use copilotd_config::Home;
use copilotd_core::HookCall;
use copilotd_core::text::{one_line, redacted};
use copilotd_system::{Group, shell, spawn_group};

use crate::spec::UNATTENDED;
use crate::{RUN_VARIABLE, SESSION_VARIABLE, log, processes};

/// Ends the hook and its children if the daemon stops meanwhile. What a finished one has left running stays.
struct Unfinished(Option<Group>);

pub async fn run(call: HookCall, home: &Home, secrets: &[String]) -> Result<(), String> {
    if !call.folder.is_dir() {
        return Err(format!("{} is not there", call.folder.display()));
    }
    attempt(&call, home, secrets).await.unwrap_or_else(|error| Err(format!("it could not be run: {error}")))
}

async fn attempt(call: &HookCall, home: &Home, secrets: &[String]) -> io::Result<Result<(), String>> {
    processes::sweep(&call.id).await;
    // A pipe would be held open by a service that it starts.
    let output = tempfile::NamedTempFile::new()?;
    let mut command = tokio::process::Command::from(shell(&call.command));
    for name in call.hidden_variables.iter().map(String::as_str).chain([SESSION_VARIABLE]) {
        command.env_remove(name);
    }
    command.current_dir(&call.folder).envs(call.variables.clone()).envs(UNATTENDED);
    command.env("PWD", &call.folder).env(Home::VARIABLE, home.path()).env(RUN_VARIABLE, &call.id);
    command.stdin(Stdio::null()).stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
    let mut unfinished = Unfinished(None);
    let child = unfinished.0.insert(spawn_group(command)?);
    let ending = match tokio::time::timeout(call.timeout, child.inner_mut().wait()).await {
        Ok(Ok(status)) if status.success() => {
            unfinished.0 = None;
            return Ok(Ok(()));
        }
        Ok(status) => status?.to_string(),
        Err(_) => format!("it took more than {} s, which is `timeoutSeconds`", call.timeout.as_secs()),
    };
    processes::sweep(&call.id).await;
    let clue = log::last_lines(output.path(), 10)
        .map(|line| format!("; its last output: {}", one_line(&redacted(&line, secrets), 2000)));
    Ok(Err(ending + &clue.unwrap_or_default()))
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        let _ = self.0.as_mut().map(|child| child.start_kill());
    }
}
