//! Offers a session's work: pushes its branch, and opens its pull request. An error is the reason for refusing the
//! request.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use copilotd_core::ports::{NewPullRequest, PullRequests, SourceError, SourceResult};
use copilotd_core::text::one_line;
use copilotd_core::{PushRequest, Review, Session, StartPoint, Workspace};

use crate::DaemonSetup;
use crate::observe::{find_own_pull_request, in_time, reported_pull_request, review_of};

const MAX_TITLE: usize = 250;
/// In a busy repository, finding that there is no pull request can take all the time there is. A forge refuses a second
/// one anyway.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// Offers the session's work for review: its pull request, or its branch where the source has no pull requests.
pub async fn hand_in(setup: &DaemonSetup, session: &Session, reported: Option<String>) -> anyhow::Result<Review> {
    if let Some(pulls) = setup.source(session.code().0)?.pull_requests() {
        return reported_pull_request(pulls, session, reported).await;
    }
    ensure!(reported.is_none(), "this source has no pull requests; run `copilotd session pr` without a number");
    let workspace = workspace_of(session)?;
    let (branch, base) = workspace.local_review().context("the session has no branch to review")?;
    let name = setup.worktrees.sync_branch_to_clone(workspace).await?;
    let head = setup.worktrees.unmerged_head(workspace, None).await?;
    let head = head.with_context(|| format!("{branch} has nothing that {base} lacks; commit the work first"))?;
    Ok(Review::Branch { name, base: base.into(), head })
}

pub async fn push(setup: &DaemonSetup, session: &Session, push: &PushRequest) -> anyhow::Result<()> {
    let workspace = workspace_of(session)?;
    // A pull request from the default branch, such as one for a release, does not make that branch the session's own.
    if session.subject.pull.as_ref().is_some_and(|pull| workspace.push_to() == Some(&pull.head)) {
        let repository = setup.code_repository(session).await;
        let repository = repository.map_err(|error| anyhow!("nothing was pushed ({error}); try again"))?;
        if repository.default_branch.as_deref() == workspace.push_to() {
            bail!("no agent may push to the default branch; say in a comment what should change");
        }
    }
    setup.worktrees.push(workspace, push).await
}

/// Pushes the session's branch first.
pub async fn open_pull_request(
    setup: &DaemonSetup,
    session: &Session,
    title: Option<String>,
    body: String,
) -> anyhow::Result<Review> {
    let (workspace, pulls) = (workspace_of(session)?, setup.source(session.code().0)?.pull_requests());
    let pulls = pulls.context("this source has no pull requests; run `copilotd session pr` without --create")?;
    let branch = workspace.push_to().context("no pull request was opened: the session's checkout cannot push")?;
    if session.checkout.on_disk().is_some() {
        let commit = setup.worktrees.publishable_head(workspace).await?;
        push(setup, session, &PushRequest { commit, to: format!("refs/heads/{branch}"), replaces: None }).await?;
    }
    match in_time(find_or_create(setup, pulls, session, workspace, branch, (title, body))).await {
        Ok(review) => Ok(review),
        Err(SourceError::Rejected(why)) => bail!("no pull request was opened: {why}"),
        Err(error) => bail!("the pull request may not have been opened ({error}); run the same command again"),
    }
}

fn workspace_of(session: &Session) -> anyhow::Result<&Workspace> {
    session.checkout.workspace().context("the session has no branch yet")
}

async fn find_or_create(
    setup: &DaemonSetup,
    pulls: &dyn PullRequests,
    session: &Session,
    workspace: &Workspace,
    branch: &str,
    (title, body): (Option<String>, String),
) -> SourceResult<Review> {
    let (source, repo) = session.code();
    let lookup = tokio::time::timeout(LOOKUP_TIMEOUT, find_own_pull_request(pulls, session));
    if let Some(own) = lookup.await.unwrap_or(Ok(None))? {
        return Ok(own);
    }
    let base = match (&session.subject.pull, &workspace.start) {
        (Some(pull), _) if pull.head == branch && !pull.is_from_fork => return Ok(session.subject_as_review()),
        (Some(pull), _) => if pull.is_from_fork { &pull.base } else { &pull.head }.clone(),
        (None, StartPoint::Branch(base)) if base != branch => base.clone(),
        (None, _) => {
            let default_branch = setup.source(source)?.repository(repo).await?.default_branch;
            default_branch.or(workspace.base().map(String::from)).unwrap_or_default()
        }
    };
    let closes = (session.subject.pull.is_none() && session.code_home.is_none()).then(|| session.key.id.clone());
    let link =
        closes.is_none().then(|| format!("For {}", session.subject.url.clone().unwrap_or(session.key.to_string())));
    let body = [body, link.unwrap_or_default()].join("\n\n").trim().to_owned();
    let title = one_line(title.as_ref().unwrap_or(&session.task.text.title), MAX_TITLE);
    pulls.create(repo, NewPullRequest { branch: branch.into(), base, title, body, closes }).await.map(review_of)
}
