//! What follows a run: hooks, and taking the worktree back or removing it.

use copilotd_core::ports::Runner;
use copilotd_core::{Fact, PendingWork, Rescue, Session};

use crate::DaemonSetup;
use crate::observe::moved_checkout;

/// Does the session's pending work, which must be a hook, a reclaim or a removal.
pub async fn clean_up(setup: &DaemonSetup, runner: &dyn Runner, session: &Session) -> anyhow::Result<Fact> {
    if let Some(workspace) = moved_checkout(setup, session).await? {
        return Ok(Fact::Relocated(workspace));
    }
    Ok(match session.pending_work() {
        Some(PendingWork::Hook(hook)) => {
            let failure = super::run_hook(setup, runner, session, hook).await.err();
            Fact::HookRan { hook, failure: failure.map(|error| format!("{error:#}")) }
        }
        Some(PendingWork::Reclaim(workspace)) => {
            runner.stop_orphaned_hook(&session.id).await?;
            setup.worktrees.remove_scratch(workspace).await?;
            Fact::Reclaimed { remarks: setup.worktrees.reclaim(workspace).await? }
        }
        Some(PendingWork::CleanUp(workspace)) => {
            runner.stop_orphaned_hook(&session.id).await?;
            Fact::CleanedUp(setup.worktrees.remove(workspace, &session.id).await?)
        }
        other => anyhow::bail!("{other:?} is no cleanup"),
    })
}

pub async fn delete_rescues(setup: &DaemonSetup, expired: Vec<Rescue>) -> anyhow::Result<Fact> {
    for rescue in &expired {
        setup.worktrees.delete_rescue(rescue).await?;
    }
    Ok(Fact::RescuesExpired(expired))
}
