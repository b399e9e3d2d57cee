//! Clears up after a session that has moved to another machine. What was not pushed is rescued here, and goes nowhere.

use copilotd_core::ports::{RunState, Runner};
use copilotd_core::{Hook, Session, Spend};

use crate::Setup;

#[derive(Default)]
pub struct Cleared {
    /// For its timeline.
    pub remarks: Vec<String>,
    /// By a run whose end was not stored.
    pub spent: Spend,
}

pub async fn clear_away(setup: &Setup, runner: &dyn Runner, stray: &Session) -> Result<Cleared, String> {
    let (mut cleared, machine) = (Cleared::default(), stray.machine.as_deref().unwrap_or_default());
    if let Some(run) = stray.live_run() {
        runner.stop(run).await?;
        let RunState::Ended(_, spent) = runner.check(run).await? else { return Err("its run is still ending".into()) };
        cleared.spent = spent;
    }
    let Some(workspace) = stray.checkout.on_disk() else { return Ok(cleared) };
    let is_after_run = stray.live_run().is_some() || stray.owed_hooks.contains(&Hook::AfterRun);
    for hook in is_after_run.then_some(Hook::AfterRun).into_iter().chain([Hook::BeforeRemove]) {
        if let Some(call) = stray.hook_call(hook, &setup.policy)
            && let Some(why) = super::hooks::call_hook(setup, runner, call).await.failure
        {
            cleared.remarks.push(format!("the hook `{}` failed on {machine}: {why}", hook.name()));
        }
    }
    runner.end_hook(&stray.id).await?;
    for rescue in setup.worktrees.remove(workspace, &stray.id).await? {
        let (reference, clone) = (rescue.reference, rescue.clone.display());
        cleared.remarks.push(format!("{machine}{}{reference} in {clone}", copilotd_core::Rescue::SAVED_ELSEWHERE));
    }
    cleared.remarks.push(format!("{machine} has removed its worktree"));
    Ok(cleared)
}
