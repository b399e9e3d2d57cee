//! Runs workspace hooks, and finds out which hosts `afterCreate` needs.

use copilotd_core::ports::{HookOutcome, Repository, Runner, WorktreeBorrower};
use copilotd_core::{Fact, Fault, FaultOwner, HookCall, Session, WorkspaceHook, WorktreeAccess};

use crate::DaemonSetup;

/// Does nothing for a hook that the config does not have, or no longer has.
pub async fn run_hook(
    setup: &DaemonSetup,
    runner: &dyn Runner,
    session: &Session,
    hook: WorkspaceHook,
) -> anyhow::Result<()> {
    let Some(call) = session.hook_call(hook, &setup.policy) else { return Ok(()) };
    call_hook(setup, runner, call).await.failure.map_or(Ok(()), |why| Err(anyhow::Error::msg(why)))
}

/// A hook that runs outside the sandbox gets the repository as a person would, with none of the agent's git settings.
async fn call_hook(setup: &DaemonSetup, runner: &dyn Runner, call: HookCall) -> HookOutcome {
    let calling = async {
        let workspace = call.workspace.clone();
        runner.stop_orphaned_hook(&call.session).await?;
        setup.worktrees.reclaim(&workspace).await?;
        if !call.sandbox.is_enabled {
            return Ok(runner.run_hook(call, WorktreeAccess::default(), setup.secrets()).await);
        }
        let access = setup.worktrees.lend(&workspace, WorktreeBorrower::Hook).await?;
        let end = runner.run_hook(call, access, setup.secrets()).await;
        setup.worktrees.reclaim(&workspace).await.map(|_| end)
    };
    calling.await.unwrap_or_else(HookOutcome::failed)
}

/// The hook `afterCreate` of one session.
pub(super) struct AfterCreateHook<'a> {
    pub setup: &'a DaemonSetup,
    pub runner: &'a dyn Runner,
    pub session: &'a Session,
    pub repository: &'a Repository,
    pub call: HookCall,
}

impl AfterCreateHook<'_> {
    /// Where an agent has had a say in the files or the caches, the hook reaches only the hosts that are known.
    pub async fn run(&self) -> Result<Fact, Fault> {
        let attempt = || call_hook(self.setup, self.runner, self.call.clone());
        let HookOutcome { mut failure, refused_hosts } = attempt().await;
        if !refused_hosts.is_empty() {
            let learning = self.learn_hosts().await;
            let learnt = self.runner.learnt_hosts(&self.call.workspace).unwrap_or_default();
            match learning {
                _ if refused_hosts.iter().any(|host| learnt.contains(host)) => failure = attempt().await.failure,
                Ok(()) => {}
                Err(why) if why.owner == FaultOwner::Session => {
                    failure = failure.map(|own| format!("{own}. On the base branch: {why}"));
                }
                Err(outage) => return Err(outage),
            }
        }
        Ok(Fact::HookRan { hook: WorkspaceHook::AfterCreate, failure })
    }

    /// Finds out the hosts for a worktree that was set up outside the sandbox or from full caches. Returns a remark if
    /// that fails.
    pub async fn catch_up(&self) -> Option<String> {
        if !self.call.sandbox.is_enabled || self.runner.learnt_hosts(&self.call.workspace).is_some() {
            return None;
        }
        let why = self.learn_hosts().await.err()?;
        Some(format!("the hosts that `afterCreate` needs could not be found out: {why}"))
    }

    async fn learn_hosts(&self) -> Result<(), Fault> {
        let (worktrees, secrets) = (&self.setup.worktrees, self.setup.secrets());
        let (scratch, commit) = worktrees.check_out_base(&self.call.workspace, self.repository).await?;
        let learning = async {
            worktrees.copy_ignored(&scratch, self.session.copied_files(&self.setup.policy)).await?;
            let access = worktrees.lend(&scratch, WorktreeBorrower::Hook).await?;
            let call = self.session.moved_call(self.call.clone(), &scratch);
            let learnt = self.runner.learn_hosts(call, access, &commit, secrets).await;
            learnt.map_err(|error| FaultOwner::Session.by_default(error).into())
        };
        let outcome = learning.await;
        Ok(worktrees.remove_scratch(&self.call.workspace).await.and(outcome)?)
    }
}
