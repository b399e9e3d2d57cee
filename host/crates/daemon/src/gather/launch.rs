//! Getting a worktree ready. A failure on this machine is a failed launch; a source that cannot be asked is not.

use copilotd_core::ports::{BranchPlan, BranchQuestion, Setback, SourceResult};
use copilotd_core::{Fact, HandIn, Preparation, Session, Start, Work, Workspace};

use crate::Setup;

pub async fn plan(setup: &Setup, session: &Session) -> SourceResult<Fact> {
    let key = &session.key;
    let Some(rule) = setup.policy.rule(&session.rule).cloned() else { return Ok(Fact::Interrupted) };
    let repository = setup.source(&key.source)?.repository(&key.repo).await?;
    let continued = branch_under_review(setup, session).await?;
    let planning = async {
        let (clone, default_branch) = setup.worktrees.locate(&key.repo, &repository).await?;
        let (repo, subject, slug) = (key.repo.clone(), session.subject.clone(), key.slug());
        let (start, work) =
            match setup.branch.plan(BranchQuestion { repo, subject, slug, default_branch, rule }).await? {
                BranchPlan::Accepted { start, work } => (start, work),
                BranchPlan::Refused { reason } => return Ok(Fact::PlanRefused { reason }),
            };
        let (start, work) = match (work, continued) {
            (Work::Pushed { branch, .. }, _) if repository.clone_url.is_none() => (start, Work::Local { branch }),
            (Work::Pushed { .. }, Some(push_to)) => {
                (Start::Branch(push_to.clone()), Work::Pushed { branch: format!("{push_to}-continued"), push_to })
            }
            (work, _) => (start, work),
        };
        let pull = session.subject.pull.as_ref();
        let path = format!("{}-{}", if pull.is_some() { "pr" } else { "issue" }, key.slug()).into();
        let is_foreign = pull.is_some_and(|pull| pull.is_from_fork);
        setup.worktrees.place(Workspace { clone, path, start, work, is_foreign }).await.map(Fact::Planned)
    };
    Ok(planning.await.unwrap_or_else(failure))
}

/// An imported session can have a pull request and no worktree.
async fn branch_under_review(setup: &Setup, session: &Session) -> SourceResult<Option<String>> {
    let Some(id) = session.pull_request_id().filter(|_| session.subject.pull.is_none()) else { return Ok(None) };
    Ok(setup.pull_requests(&session.key.source)?.get(&session.key.repo, id).await?.branch)
}

pub async fn prepare(setup: &Setup, session: &Session, workspace: &Workspace, new_id: String) -> SourceResult<Fact> {
    let key = &session.key;
    let connection = setup.connection(&key.source)?;
    let repository = connection.source.repository(&key.repo).await?;
    let hand_in = match connection.source.pull_requests() {
        Some(pulls) => {
            let default_branch =
                repository.default_branch.as_deref().filter(|_| !matches!(workspace.start, Start::Branch(_)));
            let base = default_branch.or(workspace.base()).unwrap_or_default();
            HandIn::PullRequest { how_to_open: pulls.how_to_open(&key.repo, &key.id, base).await? }
        }
        None => HandIn::LocalBranch,
    };
    let user = match &setup.policy.installation.user {
        Some(user) => user.clone(),
        None => connection.login().await?,
    };
    Ok(setup.worktrees.prepare(workspace, &repository, &session.id).await.map_or_else(failure, |prepared| {
        Fact::Prepared(Preparation {
            new_conversation: new_id,
            notes: prepared.notes,
            rescues: prepared.rescues,
            hand_in,
            user,
        })
    }))
}

fn failure(setback: Setback) -> Fact {
    match setback {
        Setback::Remote(detail) => Fact::RemoteFailed { detail },
        Setback::Local(detail) => Fact::LaunchFailed { detail },
    }
}
