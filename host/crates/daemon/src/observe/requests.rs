//! Checks what an agent's request says against the source. An error is the reason for refusing the request.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use copilotd_core::ports::{PullRequests, SourceError, SourceResult};
use copilotd_core::{CommentLocation, CommentTarget, PullRequestState, Review, Session};
use copilotd_store::mailbox::ReplyTo;

use super::review::{find_own_pull_request, review_of};
use crate::DaemonSetup;

/// Short enough that the agent's command is still waiting when the verdict comes.
const CHECK_TIMEOUT: Duration = Duration::from_secs(7);

pub async fn reply_destination(setup: &DaemonSetup, session: &Session, to: ReplyTo) -> anyhow::Result<CommentTarget> {
    let (thread, reported) = match (to, session.any_pull_request_id()) {
        (ReplyTo::Subject, _) | (ReplyTo::PullRequest, None) => return Ok(session.comment_location().into()),
        (ReplyTo::PullRequest, Some(id)) => return Ok(CommentTarget::PullRequest { id: id.into(), thread: None }),
        (ReplyTo::Thread(_), None) => bail!("the session has no pull request, so it has no threads"),
        (ReplyTo::Thread(thread), Some(id)) => (thread, id),
    };
    let mut ids = vec![reported];
    ids.extend(session.subject.pull.as_ref().map(|_| session.key.id.as_str()).filter(|own| *own != reported));
    let searching = async {
        for id in ids {
            let activity = super::comments(setup, session, &CommentLocation::PullRequest(id.into())).await?;
            if activity.iter().any(|item| item.thread() == Some(&thread)) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    };
    // In an outage the thread is taken on trust. The outbox drops the reply if the thread turns out not to exist.
    match in_time(searching).await.unwrap_or(Some(reported)) {
        Some(id) => Ok(CommentTarget::PullRequest { id: id.into(), thread: Some(thread) }),
        None => Err(anyhow!("pull request {reported} has no thread {thread}; use an id that the prompt gave")),
    }
}

/// The pull request that `session pr` means: the `reported` one, or else the one from the session's branch.
pub async fn reported_pull_request(
    pulls: &dyn PullRequests,
    session: &Session,
    reported: Option<String>,
) -> anyhow::Result<Review> {
    let itself = session.subject.pull.as_ref().map(|_| session.subject_as_review());
    match (reported, itself) {
        (Some(id), Some(itself)) if id == session.key.id => Ok(itself),
        (Some(id), _) => match in_time(check_reported(pulls, session, &id)).await {
            Ok(verdict) => verdict,
            Err(SourceError::Gone | SourceError::Rejected(_)) => {
                bail!("{} has no pull request {id}; check that it was created", session.code().1)
            }
            // The number is taken on trust for now. If it is wrong, a later read tells the agent.
            Err(_) => Ok(Review::PullRequest { id, url: None }),
        },
        (None, itself) => match (in_time(find_own_pull_request(pulls, session)).await, itself) {
            (Ok(Some(found)), _) | (_, Some(found)) => Ok(found),
            (Ok(None), None) => bail!(
                "no pull request is open from {}; open one with `copilotd session pr --create`",
                session.checkout.workspace().context("the session has no branch yet")?.push_to().unwrap_or_default()
            ),
            (Err(error), None) => bail!("the pull request could not be looked up ({error}); give its number"),
        },
    }
}

/// A mistyped number must not tie the session to someone else's work, or end it with an old merge.
async fn check_reported(pulls: &dyn PullRequests, session: &Session, id: &str) -> SourceResult<anyhow::Result<Review>> {
    let found = pulls.get(session.code().1, id).await?;
    let push_to = session.checkout.push_to();
    let is_from_its_branch = push_to.is_some() && push_to == found.branch.as_deref();
    let own = if is_from_its_branch { None } else { find_own_pull_request(pulls, session).await? };
    Ok(match (found.state, own) {
        (_, Some(Review::PullRequest { id: own, .. })) => {
            Err(anyhow!("pull request {id} is not from this session's branch, but {own} is; report that one"))
        }
        (PullRequestState::Closed, _) => Err(anyhow!("pull request {id} is closed")),
        (PullRequestState::Merged, _) if !is_from_its_branch => {
            Err(anyhow!("pull request {id} is already merged, and was not from this session's branch"))
        }
        _ => Ok(review_of(found)),
    })
}

pub async fn in_time<T>(asking: impl Future<Output = SourceResult<T>>) -> SourceResult<T> {
    let late = |_| Err(SourceError::Transient("no answer in time".into()));
    tokio::time::timeout(CHECK_TIMEOUT, asking).await.unwrap_or_else(late)
}
