//! Runs the operator's `notifyCommand`, outside the sandbox.

use std::io::{Seek, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use copilotd_config::Home;
use copilotd_core::QueuedNotification;
use copilotd_core::text::{one_line, redacted};
use copilotd_system::spawn_group;
use serde_json::json;

use crate::log;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The command gets the notification as JSON on its standard input, and each field as a variable. No text becomes an
/// argument, since strangers may have written it.
pub(crate) async fn run(home: &Home, words: &[String], queued: &QueuedNotification, secrets: &[String]) -> Result<()> {
    let Some((program, args)) = words.split_first() else { return Ok(()) };
    let mut command = tokio::process::Command::new(program);
    let mut fields = json!(queued.notification);
    (fields["id"], fields["time"]) = (json!(queued.id), json!(queued.at.to_string()));
    for (name, value) in fields.as_object_mut().into_iter().flatten() {
        let text = value.as_str().map(|text| redacted(text, secrets));
        command.env(format!("COPILOTD_NOTIFY_{}", name.to_uppercase()), text.as_deref().unwrap_or_default());
        *value = json!(text);
    }
    // Files, since a command need not read its input, and what it starts may keep a pipe open.
    let (mut input, output) = (tempfile::tempfile()?, tempfile::NamedTempFile::new()?);
    writeln!(input, "{fields}").and_then(|()| input.rewind())?;
    command.args(args).current_dir(home.path()).env(Home::VARIABLE, home.path());
    command.stdin(input).stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
    let child = spawn_group(command).with_context(|| format!("`{program}` could not be run"))?;
    let mut child = scopeguard::guard(child, |mut child| drop(child.start_kill()));
    let ending = match tokio::time::timeout(TIMEOUT, child.inner_mut().wait()).await {
        Ok(Ok(status)) if status.success() => {
            scopeguard::ScopeGuard::into_inner(child);
            return Ok(());
        }
        Ok(status) => status?.to_string(),
        Err(_) => format!("it took more than {} s", TIMEOUT.as_secs()),
    };
    let said = log::on_one_line(&log::end(output.path(), secrets).unwrap_or_default(), 3);
    bail!("{ending}{}", said.map(|line| format!("; its last output: {}", one_line(&line, 500))).unwrap_or_default())
}
