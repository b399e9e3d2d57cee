//! `session connect`: joins a run through GitHub.

use copilotd_agent::copilot;
use copilotd_config::Home;
use copilotd_core::{RunId, Session};
use copilotd_runner::RunReport;
use copilotd_service::daemon::{copilot_missing, wiring};
use copilotd_service::queries::Queries;
use copilotd_service::{Context, Failure, Result};

use crate::caller::Caller;
use crate::output::Terminal;

pub async fn execute(home: &Home, key: Option<String>) -> Result {
    let (session, _, report) = run_on_terminal(home, key).await?;
    let key = session.key.for_shell();
    let task = report.task.ok_or_else(|| {
        let why = report.note.map(|note| format!(": {note}")).unwrap_or_default();
        Failure::new(format!("{} has no remote URL yet{why}", session.key))
            .hint(format!("try again once `copilotd session list` shows one, or use `copilotd session attach {key}`"))
    })?;
    let version = copilot::version().await.map_err(|_| copilot_missing())?;
    copilot::require_supported(version.as_ref()).map_err(Failure::new)?;
    // Ctrl+C reaches both programs, and is meant for Copilot.
    tokio::spawn(tokio::signal::ctrl_c());
    let mut command = tokio::process::Command::from(copilotd_system::command(copilot::PROGRAM));
    command.arg(format!("--connect={}", task.id));
    // Not in the worktree, where it would run the hooks that the agent has written.
    if let Some(workspace) = session.checkout.on_disk() {
        command.current_dir(&workspace.clone);
    }
    crate::pass_on_exit_code(command.status().await.context("`copilot` could not be run")?.code())
}

/// The session's run, if a person can join it.
pub async fn run_on_terminal(home: &Home, key: Option<String>) -> Result<(Session, RunId, RunReport)> {
    let caller = Caller::detect(home);
    caller.require_operator("join a run")?;
    let queries = Queries::load(home, &Terminal).await?;
    let session = caller.session(&queries, key.as_deref())?;
    queries.require_here(session, "its terminal")?;
    let (runner, key) = (wiring::runner(home)?, session.key.for_shell());
    let live = session.live_run().and_then(|run| Some((run, runner.report(run)?)));
    let (run, report) = live.filter(|(_, report)| report.agent_pid.is_some()).ok_or_else(|| {
        Failure::new(format!("{} has no agent running: it is {}", session.key, session.status()))
            .hint(format!("`copilotd session logs {key}` shows what it did"))
    })?;
    if !report.has_terminal {
        let why = report.note.unwrap_or_else(|| "it runs headless".into());
        return Err(Failure::new(format!("{} cannot be joined: {why}", session.key))
            .hint(format!("watch it with `copilotd session logs --follow {key}`")));
    }
    Ok((session.clone(), run.clone(), report))
}
