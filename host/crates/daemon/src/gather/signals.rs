//! Checks what a request says against the source. An error is the reason for refusing it.

use std::time::Duration;

use copilotd_core::ports::{PullRequests, SourceError, SourceResult};
use copilotd_core::{Destination, Place, Post, PullRequestState, Review, Session, Signal};
use copilotd_store::mailbox::ReplyTo;

use super::review::{find_own, review_of};
use crate::{Setup, describe};

/// Leaves the agent's command time to hear the verdict.
const CHECK_TIMEOUT: Duration = Duration::from_secs(7);

pub enum Unchecked {
    Review { pull_request: Option<String> },
    Reply { message: String, to: ReplyTo },
}

pub async fn check_signal(setup: &Setup, session: &Session, unchecked: Unchecked) -> Result<Signal, String> {
    match unchecked {
        Unchecked::Review { pull_request } => review(setup, session, pull_request).await.map(Signal::Review),
        Unchecked::Reply { message, to } => {
            Ok(Signal::Reply(Post { to: destination(setup, session, to).await?, body: message }))
        }
    }
}

async fn destination(setup: &Setup, session: &Session, to: ReplyTo) -> Result<Destination, String> {
    let (thread, reported) = match (to, session.any_pull_request_id()) {
        (ReplyTo::Subject, _) | (ReplyTo::PullRequest, None) => return Ok(session.place().into()),
        (ReplyTo::PullRequest, Some(id)) => return Ok(Destination::PullRequest { id: id.into(), thread: None }),
        (ReplyTo::Thread(_), None) => return Err("the session has no pull request, so it has no threads".into()),
        (ReplyTo::Thread(thread), Some(id)) => (thread, id),
    };
    let mut ids = vec![reported];
    ids.extend(session.subject.pull.as_ref().map(|_| session.key.id.as_str()).filter(|own| *own != reported));
    let searching = async {
        for id in ids {
            let activity = super::activity(setup, session, &Place::PullRequest(id.into())).await?;
            if activity.iter().any(|item| item.thread() == Some(&thread)) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    };
    // In an outage it is taken on trust. The outbox drops it if the thread then turns out not to exist.
    match in_time(searching).await.unwrap_or(Some(reported)) {
        Some(id) => Ok(Destination::PullRequest { id: id.into(), thread: Some(thread) }),
        None => Err(format!("pull request {reported} has no thread {thread}; use an id that the prompt gave")),
    }
}

async fn review(setup: &Setup, session: &Session, reported: Option<String>) -> Result<Review, String> {
    let source = setup.source(session.code().0).map_err(|error| describe(&error))?;
    let workspace = session.checkout.workspace().ok_or("the session has no branch yet");
    let itself = session.subject.pull.as_ref();
    let itself = itself.map(|_| Review::PullRequest { id: session.key.id.clone(), url: session.subject.url.clone() });
    match (source.pull_requests(), reported, itself) {
        (Some(_), Some(id), Some(itself)) if id == session.key.id => Ok(itself),
        (Some(pulls), Some(id), _) => match in_time(check_reported(pulls, session, &id)).await {
            Ok(verdict) => verdict,
            Err(SourceError::Gone | SourceError::Rejected(_)) => {
                Err(format!("{} has no pull request {id}; check that it was created", session.code().1))
            }
            // Taken on trust for now. If it is missing, a later read tells the agent.
            Err(_) => Ok(Review::PullRequest { id, url: None }),
        },
        (Some(pulls), None, itself) => match (in_time(find_own(pulls, session)).await, itself) {
            (Ok(Some(found)), _) | (_, Some(found)) => Ok(found),
            (Ok(None), None) => Err(format!(
                "no pull request is open from {}; open one with `copilotd session pr --create`",
                workspace?.push_to().unwrap_or_default()
            )),
            (Err(error), None) => {
                Err(format!("the pull request could not be looked up ({}); give its number", describe(&error)))
            }
        },
        (None, Some(_), _) => {
            Err("this source has no pull requests; run `copilotd session pr` without a number".into())
        }
        (None, None, _) => {
            let (branch, base) = workspace?.local_review().ok_or("the session has no branch to review")?;
            let name = setup.worktrees.show_branch(workspace?).await?;
            let head = setup.worktrees.unmerged_head(workspace?, None).await?;
            let head = head.ok_or_else(|| format!("{branch} has nothing that {base} lacks; commit the work first"))?;
            Ok(Review::Branch { name, base: base.into(), head })
        }
    }
}

/// A mistyped number must not tie the session to someone else's work, or end it with an old merge.
async fn check_reported(pulls: &dyn PullRequests, session: &Session, id: &str) -> SourceResult<Result<Review, String>> {
    let found = pulls.get(session.code().1, id).await?;
    let push_to = session.checkout.workspace().and_then(|workspace| workspace.push_to());
    let is_from_its_branch = push_to.is_some() && push_to == found.branch.as_deref();
    let own = if is_from_its_branch { None } else { find_own(pulls, session).await? };
    Ok(match (found.state, own) {
        (_, Some(Review::PullRequest { id: own, .. })) => {
            Err(format!("pull request {id} is not from this session's branch, but {own} is; report that one"))
        }
        (PullRequestState::Closed, _) => Err(format!("pull request {id} is closed")),
        (PullRequestState::Merged, _) if !is_from_its_branch => {
            Err(format!("pull request {id} is already merged, and was not from this session's branch"))
        }
        _ => Ok(review_of(found)),
    })
}

pub(super) async fn in_time<T>(asking: impl Future<Output = SourceResult<T>>) -> SourceResult<T> {
    let late = |_| Err(SourceError::Transient("no answer in time".into()));
    tokio::time::timeout(CHECK_TIMEOUT, asking).await.unwrap_or_else(late)
}
