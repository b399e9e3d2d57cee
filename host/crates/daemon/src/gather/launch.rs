//! Getting a worktree ready. A failure on this machine is a failed launch; a source that cannot be asked is not.

use copilotd_core::ports::{BranchQuestion, Setback, SourceResult};
use copilotd_core::{Fact, HandIn, Session, Workspace};

use crate::Setup;

pub async fn plan(setup: &Setup, session: &Session) -> SourceResult<Fact> {
    let key = &session.key;
    let repository = setup.source(&key.source)?.repository(&key.repo).await?;
    let planning = async {
        let (clone, default_branch) = setup.worktrees.locate(&key.repo, &repository).await?;
        let (repo, subject) = (key.repo.clone(), session.subject.clone());
        let plan = setup.branch.plan(BranchQuestion { repo, subject, slug: key.slug(), default_branch }).await?;
        setup.worktrees.place(&clone, &format!("issue-{}", key.slug()), plan, repository.clone_url.is_some()).await
    };
    Ok(planning.await.map_or_else(failure, Fact::Planned))
}

pub async fn prepare(setup: &Setup, session: &Session, workspace: &Workspace, new_id: String) -> SourceResult<Fact> {
    let key = &session.key;
    let source = setup.source(&key.source)?;
    let repository = source.repository(&key.repo).await?;
    let hand_in = match source.pull_requests() {
        Some(pulls) => {
            let base = repository.default_branch.as_ref().unwrap_or(&workspace.base);
            HandIn::PullRequest { how_to_open: pulls.how_to_open(&key.repo, &key.id, base).await? }
        }
        None => HandIn::LocalBranch,
    };
    Ok(match setup.worktrees.prepare(workspace, &repository).await {
        Ok(prepared) => Fact::Prepared { new_conversation: new_id, notes: prepared.notes, hand_in },
        Err(setback) => failure(setback),
    })
}

fn failure(setback: Setback) -> Fact {
    match setback {
        Setback::Remote(detail) => Fact::RemoteFailed { detail },
        Setback::Local(detail) => Fact::LaunchFailed { detail },
    }
}
