//! The work of a session's host task, and the reviewer's checkout.

use anyhow::Context;
use copilotd_core::ports::{Runner, ScratchPurpose, WorktreeBorrower};
use copilotd_core::{
    CommandOutcome, Fact, Fault, FaultOwner, HostTask, ReviewerCheckout, Session, VerifyResult, Workspace,
    WorktreeAccess,
};

use super::publish::workspace_of;
use super::{hand_in, split};
use crate::DaemonSetup;

pub async fn perform(
    setup: &DaemonSetup,
    runner: &dyn Runner,
    session: &Session,
    task: HostTask,
) -> Result<Fact, Fault> {
    let outcome = match task {
        HostTask::Verify => verify(setup, runner, session).await,
        HostTask::Publish => hand_in::publish(setup, session)
            .await
            .map(Fact::Published)
            .map_err(|why| FaultOwner::Session.by_default(why)),
        HostTask::Split => split::open_parts(setup, session).await.map(Fact::SplitOpened),
    };
    // A full disk fails any step, in whatever words.
    if matches!(outcome, Err(_) | Ok(Fact::Verified(VerifyResult { outcome: Err(_), .. }))) {
        runner.check_disks(session.checkout.folder()).await?;
    }
    outcome
}

/// After a failure the command is tried without the agent's change too.
async fn verify(setup: &DaemonSetup, runner: &dyn Runner, session: &Session) -> Result<Fact, Fault> {
    let options = setup.policy.rule(&session.rule).and_then(|rule| rule.verify.as_ref());
    let (options, candidate) = options.zip(session.candidate()).context("its rule no longer has `verify`")?;
    let (workspace, commit) = (workspace_of(session)?, candidate.commit.clone());
    let outcome = verify_commit(setup, runner, session, workspace, &commit).await?;
    let mut failing_base = None;
    if outcome.is_err()
        && let Some(base) = setup.worktrees.fork_point(workspace, &commit).await?
    {
        failing_base = verify_commit(setup, runner, session, workspace, &base).await?.is_err().then_some(base);
    }
    Ok(Fact::Verified(VerifyResult { command: options.command.clone(), commit, outcome, failing_base }))
}

async fn verify_commit(
    setup: &DaemonSetup,
    runner: &dyn Runner,
    session: &Session,
    workspace: &Workspace,
    commit: &str,
) -> Result<CommandOutcome, Fault> {
    let worktrees = &setup.worktrees;
    runner.stop_orphaned_hook(&session.id).await?;
    let scratch = worktrees.check_out_commit(workspace, commit, ScratchPurpose::Verify).await?;
    let running = async {
        worktrees.copy_ignored(&scratch, session.copied_files(&setup.policy)).await?;
        let access = worktrees.lend(&scratch, WorktreeBorrower::Run).await?;
        let outcome = runner.run_verify(session.verify_calls(&setup.policy, &scratch), access, setup.secrets()).await;
        outcome.map_err(|error| FaultOwner::Machine.by_default(error.context("`verify` could not be run")))
    };
    let outcome = running.await;
    worktrees.remove_scratch(workspace).await?;
    outcome
}

/// The checkout is removed when the worktree is next reclaimed, which follows each run.
pub(super) async fn check_out_for_reviewer(
    setup: &DaemonSetup,
    of: &Workspace,
    commit: &str,
) -> Result<(ReviewerCheckout, WorktreeAccess), Fault> {
    let diff = setup.worktrees.diff(of, commit).await.map_err(|error| FaultOwner::Session.by_default(error))?;
    let workspace = setup.worktrees.check_out_commit(of, commit, ScratchPurpose::Review).await?;
    let access = setup.worktrees.lend(&workspace, WorktreeBorrower::Run).await?;
    Ok((ReviewerCheckout { workspace, commit: commit.into(), diff }, access))
}
