//! Cleans up after a stray: a session that has moved to another machine. Work that was not pushed is rescued here.

use anyhow::bail;
use copilotd_core::ports::{RunState, Runner};
use copilotd_core::{Session, WorkspaceHook};
use copilotd_store::StrayReport;

use crate::DaemonSetup;

pub async fn clean_up_stray(setup: &DaemonSetup, runner: &dyn Runner, stray: &Session) -> anyhow::Result<StrayReport> {
    let (mut report, machine) = (StrayReport::default(), stray.owner.machine.as_deref().unwrap_or_default());
    if let Some(run) = stray.live_run() {
        runner.stop(run).await?;
        let RunState::Ended(_, spent) = runner.check(run).await? else { bail!("its run is still ending") };
        report.spent = spent;
    }
    let Some(workspace) = stray.checkout.on_disk() else { return Ok(report) };
    let is_after_run = stray.live_run().is_some() || stray.worktree.owed_hooks.contains(&WorkspaceHook::AfterRun);
    for hook in is_after_run.then_some(WorkspaceHook::AfterRun).into_iter().chain([WorkspaceHook::BeforeRemove]) {
        if let Err(why) = super::run_hook(setup, runner, stray, hook).await {
            report.remarks.push(format!("the hook `{}` failed on {machine}: {why:#}", hook.name()));
        }
    }
    runner.stop_orphaned_hook(&stray.id).await?;
    for rescue in setup.worktrees.remove(workspace, &stray.id).await? {
        let (reference, clone) = (rescue.description(), rescue.clone.display());
        report.rescues.push(format!("{machine} has saved unpushed work as {reference} in {clone}"));
    }
    report.remarks.push(format!("{machine} has removed its worktree"));
    Ok(report)
}
