//! Pushes a session's branch and opens its pull request, once `step` has allowed that. Both are safe to repeat.

use std::time::Duration;

use copilotd_core::ports::{NewPullRequest, PullRequests, SourceError, SourceResult};
use copilotd_core::text::one_line;
use copilotd_core::{Fact, Publication, Push, Review, Session, Signal, Start, Workspace};

use super::review::{find_own, review_of};
use super::signals::in_time;
use crate::{Setup, describe};

const LONGEST_TITLE: usize = 250;
/// In a busy repository, finding none can take all the time there is. A forge refuses a second one anyway.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// `signalled` makes the fact for a pull request. An error is the reason for refusing the request.
pub async fn publish(
    setup: &Setup,
    session: &Session,
    publication: Publication,
    signalled: impl FnOnce(Signal) -> Fact,
) -> Result<Fact, String> {
    let workspace = session.checkout.workspace().ok_or("the session has no branch yet")?;
    let (title, body) = match publication {
        Publication::Push(wanted) => {
            return push(setup, session, workspace, &wanted).await.map(|()| Fact::Pushed(wanted));
        }
        Publication::PullRequest { title, body } => (title, body),
    };
    let pulls = setup.source(session.code().0).map_err(|error| describe(&error))?.pull_requests();
    let pulls = pulls.ok_or("this source has no pull requests; run `copilotd session pr` without --create")?;
    let branch = workspace.push_to().ok_or("no pull request was opened: the session's checkout cannot push")?;
    if session.checkout.on_disk().is_some() {
        let commit = setup.worktrees.finished_work(workspace).await?;
        push(setup, session, workspace, &Push { commit, to: format!("refs/heads/{branch}"), replaces: None }).await?;
    }
    match in_time(open(setup, pulls, session, workspace, branch, (title, body))).await {
        Ok(review) => Ok(signalled(Signal::Review(review))),
        Err(SourceError::Rejected(why)) => Err(format!("no pull request was opened: {why}")),
        Err(error) => {
            Err(format!("the pull request may not have been opened ({}); run the same command again", describe(&error)))
        }
    }
}

async fn push(setup: &Setup, session: &Session, workspace: &Workspace, push: &Push) -> Result<(), String> {
    // A pull request from the default branch, such as one for a release, does not make that branch the session's own.
    if session.subject.pull.as_ref().is_some_and(|pull| workspace.push_to() == Some(&pull.head)) {
        let (source, repo) = session.code();
        let repository = async { setup.connection(source)?.repository(repo).await }.await;
        let repository = repository.map_err(|error| format!("nothing was pushed ({}); try again", describe(&error)))?;
        if repository.default_branch.as_deref() == workspace.push_to() {
            return Err("no agent may push to the default branch; say in a comment what should change".into());
        }
    }
    setup.worktrees.push(workspace, push).await
}

async fn open(
    setup: &Setup,
    pulls: &dyn PullRequests,
    session: &Session,
    workspace: &Workspace,
    branch: &str,
    (title, body): (Option<String>, String),
) -> SourceResult<Review> {
    let (source, repo) = session.code();
    if let Some(own) = tokio::time::timeout(LOOKUP_TIMEOUT, find_own(pulls, session)).await.unwrap_or(Ok(None))? {
        return Ok(own);
    }
    let base = match (&session.subject.pull, &workspace.start) {
        (Some(pull), _) if pull.head == branch && !pull.is_from_fork => {
            return Ok(Review::PullRequest { id: session.key.id.clone(), url: session.subject.url.clone() });
        }
        (Some(pull), _) => if pull.is_from_fork { &pull.base } else { &pull.head }.clone(),
        (None, Start::Branch(base)) if base != branch => base.clone(),
        (None, _) => setup
            .source(source)?
            .repository(repo)
            .await?
            .default_branch
            .or(workspace.base().map(String::from))
            .unwrap_or_default(),
    };
    let closes = (session.subject.pull.is_none() && session.code_home.is_none()).then(|| session.key.id.clone());
    let link =
        closes.is_none().then(|| format!("For {}", session.subject.url.clone().unwrap_or(session.key.to_string())));
    let body = [body, link.unwrap_or_default()].join("\n\n").trim().to_owned();
    let title = one_line(title.as_ref().unwrap_or(&session.brief.title), LONGEST_TITLE);
    pulls.create(repo, NewPullRequest { branch: branch.into(), base, title, body, closes }).await.map(review_of)
}
