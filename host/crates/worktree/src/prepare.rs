//! Makes a worktree ready for a run.

use std::fs;
use std::path::Path;
use std::time::Duration;

use copilotd_core::ports::{Prepared, ReportedHead, Repository, Setback};
use copilotd_core::{SessionId, Start, Work, Workspace};

use crate::fetch::{Fetched, fetch, head_ref};
use crate::follow::{Follower, Note};
use crate::git::{check_identity, commit_of, git, set_in_worktree};
use crate::place::in_the_way;
use crate::rescue::Rescuer;
use crate::scout::Scouted;
use crate::tree::{self, Found};
use crate::{Result, push};

const SIGNING_TIMEOUT: Duration = Duration::from_secs(20);
/// In a worktree that the .NET tool made. It would go on asking that tool whether the agent may stop.
const PREDECESSORS_HOOKS: &str = ".github/hooks/copilotd.hooks.json";

pub async fn prepare(
    workspace: &Workspace,
    repository: &Repository,
    session: &SessionId,
    head: Option<ReportedHead<'_>>,
    scouted: Option<Scouted>,
) -> Result<Prepared, Setback> {
    let Workspace { clone, path, work, .. } = workspace;
    let may_push = async {
        match &scouted {
            Some(scouted) => scouted.may_push,
            None => workspace.push_to().is_some() && push::check(clone).await.is_ok(),
        }
    };
    let branches = scouted.as_ref().map(|scouted| scouted.branches.as_str());
    let (fetched, may_push) = tokio::join!(fetch(workspace, repository, head, branches), may_push);
    let Fetched { start, pushed } = fetched?;
    if let Some(ReportedHead::Exactly(approved)) = head
        && commit_of(clone, &start).await?.as_deref() != Some(approved)
    {
        return Err(Setback::Remote("the pull request's head is no longer the one that was approved".into()));
    }
    let has_forge = !matches!(work, Work::Local { .. });
    if has_forge {
        git(clone, ["config", "extensions.worktreeConfig", "true"]).run().await?;
    }
    let is_new = !path.exists();
    match tree::examine(workspace).await? {
        Found::Worktree => remove_predecessors_hooks(path).await?,
        Found::Nothing => tree::add(workspace, pushed.as_deref().unwrap_or(&start)).await?,
        Found::SomethingElse => return Err(in_the_way(path).into()),
    }
    if workspace.is_foreign {
        tree::disarm(path).await?;
    }
    if has_forge {
        // Reflogs tell the agent's own pushes from other people's.
        set_in_worktree(path, "core.logAllRefUpdates", "true").await?;
    }
    if *work != Work::ReadOnly {
        check_commit(path).await?;
    }
    push::direct(workspace, may_push).await?;

    let rescuer = Rescuer::new(workspace, session);
    let follower = Follower { workspace, rescuer: &rescuer };
    let mut notes = Vec::new();
    if let Some(pushed) = &pushed {
        notes.extend(follower.own_branch(pushed).await?);
    }
    if matches!(workspace.start, Start::PullRequestHead(_)) && start == head_ref(workspace) {
        notes.extend(follower.pull_request_head(&start).await?);
    }
    let mut prepared = Prepared { is_new, rescues: rescuer.all_saved().await?, ..Prepared::default() };
    for note in notes {
        match note {
            Note::Arrived(text) => prepared.news.push(text),
            Note::LeftToDo(text) => prepared.notes.push(text),
        }
    }
    Ok(prepared)
}

async fn remove_predecessors_hooks(path: &Path) -> Result<()> {
    let file = path.join(PREDECESSORS_HOOKS);
    if file.exists() && git(path, ["ls-files", PREDECESSORS_HOOKS]).text().await?.is_empty() {
        fs::remove_file(&file).map_err(|error| format!("{}: {error}", file.display()))?;
    }
    Ok(())
}

/// Makes a commit that nothing refers to, the way the agent's commits will be made.
async fn check_commit(path: &Path) -> Result<()> {
    check_identity(path).await?;
    if git(path, ["config", "--type=bool", "commit.gpgSign"]).answer().await?.as_deref() == Some("true") {
        let signed =
            git(path, ["commit-tree", "-S", "-m", "probe", "HEAD^{tree}"]).timeout(SIGNING_TIMEOUT).run().await;
        signed.map_err(|failure| format!("git cannot sign commits unattended; unlock the signing key ({failure})"))?;
    }
    Ok(())
}
