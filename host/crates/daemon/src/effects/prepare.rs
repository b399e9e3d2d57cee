//! Getting a worktree ready. A failure on this machine is a failed launch; a source that cannot be asked is not.

use copilotd_core::ports::{
    BranchPlan, BranchQuestion, GitError, PreparedWorktree, Runner, SourceResult, WorktreeBorrower,
};
use copilotd_core::{BranchMode, Checkout, Fact, Preparation, Session, StartPoint, Workspace, WorkspaceHook};

use super::hooks::{AfterCreateHook, run_hook};
use crate::DaemonSetup;

pub async fn plan(setup: &DaemonSetup, session: &Session) -> SourceResult<Fact> {
    let key = &session.key;
    let Some(rule) = setup.policy.rule(&session.rule).cloned() else { return Ok(Fact::Interrupted) };
    let (source, code_repo) = (setup.source(session.code().0)?, session.code().1);
    let repository = setup.code_repository(session).await?;
    let has_forge = repository.clone_url.is_some() && source.pull_requests().is_some();
    let continued = branch_under_review(setup, session).await?;
    let planning = async {
        let (clone, default_branch) = setup.worktrees.find_or_clone(code_repo, &repository).await?;
        if let Checkout::Elsewhere(earlier) = &session.checkout {
            let relocated = Workspace { clone, path: earlier.folder_name().into(), ..earlier.clone() };
            return setup.worktrees.choose_folder(relocated).await.map(Fact::Planned);
        }
        let slug = if session.code_home.is_some() { key.slug_with_repo() } else { key.slug() };
        let (repo, subject) = (key.repo.clone(), session.subject.clone());
        let planned =
            setup.branch.plan(BranchQuestion { repo, subject, slug: slug.clone(), default_branch, rule }).await;
        // A plugin's failure is no fault of the session, so it spends no retry.
        let (start, work) = match planned.map_err(|error| GitError::Remote(format!("{error:#}")))? {
            BranchPlan::Accepted { start, work } => (start, work),
            BranchPlan::Refused { reason } => return Ok(Fact::PlanRefused(reason)),
        };
        let (start, work) = match (work, continued) {
            (BranchMode::Pushed { branch, .. }, _) if !has_forge => (start, BranchMode::Local { branch }),
            (BranchMode::ReadOnly, _) if !has_forge => {
                return Ok(Fact::PlanRefused("a review in the clone needs a branch".into()));
            }
            (BranchMode::Pushed { .. }, Some(push_to)) => (
                StartPoint::Branch(push_to.clone()),
                BranchMode::Pushed { branch: format!("{push_to}-continued"), push_to },
            ),
            (work, _) => (start, work),
        };
        let pull = session.subject.pull.as_ref();
        let path = format!("{}-{slug}", if pull.is_some() { "pr" } else { "issue" }).into();
        let is_from_fork = pull.is_some_and(|pull| pull.is_from_fork);
        setup.worktrees.choose_workspace(Workspace { clone, path, start, work, is_from_fork }).await.map(Fact::Planned)
    };
    Ok(planning.await.unwrap_or_else(failure))
}

/// An imported session can have a pull request and no worktree.
async fn branch_under_review(setup: &DaemonSetup, session: &Session) -> SourceResult<Option<String>> {
    let needs_branch = session.subject.pull.is_none() && !matches!(session.checkout, Checkout::Elsewhere(_));
    let Some(id) = session.pull_request_id().filter(|_| needs_branch) else { return Ok(None) };
    Ok(setup.pull_requests(session.code().0)?.get(session.code().1, id).await?.branch)
}

pub async fn prepare(
    setup: &DaemonSetup,
    runner: &dyn Runner,
    session: &Session,
    workspace: &Workspace,
    new_id: String,
) -> SourceResult<Fact> {
    let cached = setup.cached(session.code().0)?;
    let repository = cached.repository(session.code().1).await?;
    cached.forget_repository(session.code().1).await;
    let user = match &setup.policy.user {
        Some(user) => user.clone(),
        None => cached.login().await?,
    };
    let preparing = async {
        runner.stop_orphaned_hook(&session.id).await?;
        let prepared =
            setup.worktrees.prepare(workspace, &repository, &session.id, session.task.expected_head()).await?;
        // This is stored first, since a hook, a pause or a budget may yet stop the launch. The preparation is then
        // repeated.
        let PreparedWorktree { is_new, updates: mut news, instructions: notes, rescues } = prepared;
        news.retain(|text| !session.worktree.news.contains(text));
        if !news.is_empty() || (is_new && session.worktree.is_set_up) {
            return Ok(Fact::WorktreeChanged { is_new, news });
        }
        let mut remarks = setup.worktrees.copy_ignored(workspace, session.copied_files(&setup.policy)).await?;
        if let Some(call) = session.hook_call(WorkspaceHook::AfterCreate, &setup.policy) {
            let hook = AfterCreateHook { setup, runner, session, repository: &repository, call };
            // The hook's outcome is stored by itself, so that it counts as done whatever follows. The preparation is
            // then repeated.
            if !session.worktree.is_set_up {
                return hook.run().await;
            }
            remarks.extend(hook.catch_up().await);
        }
        if let Err(error) = run_hook(setup, runner, session, WorkspaceHook::BeforeRun).await {
            return Ok(Fact::HookRan { hook: WorkspaceHook::BeforeRun, failure: Some(format!("{error:#}")) });
        }
        Ok(Fact::Prepared(Preparation {
            access: setup.worktrees.lend(workspace, WorktreeBorrower::Run).await?,
            new_conversation: new_id,
            notes,
            remarks,
            time_left: None,
            rescues,
            user,
        }))
    };
    Ok(preparing.await.unwrap_or_else(failure))
}

fn failure(error: GitError) -> Fact {
    match error {
        GitError::Remote(detail) => Fact::RemoteFailed(detail),
        GitError::Local(detail) => Fact::LaunchFailed(detail),
    }
}
