//! How a session's review stands: a pull request on the forge, or a branch in the clone.

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{PullRequest, PullRequestState, Review, ReviewState, Session};

use crate::DaemonSetup;

/// Also returns the pull request that the session has reported, if that is open.
pub async fn review_state(setup: &DaemonSetup, session: &Session) -> SourceResult<(ReviewState, Option<PullRequest>)> {
    let pulls = setup.source(session.code().0)?.pull_requests();
    let state = match (&session.review, pulls, session.checkout.workspace()) {
        (Some(Review::PullRequest { id, .. }), Some(pulls), _) => match pulls.get(session.code().1, id).await {
            Err(SourceError::Gone) => ReviewState::Deleted,
            found => match found? {
                PullRequest { state: PullRequestState::Merged, .. } => ReviewState::Merged,
                PullRequest { state: PullRequestState::Closed, .. } => ReviewState::Closed,
                open => return Ok((ReviewState::Open(review_of(open.clone())), Some(open))),
            },
        },
        // A working agent may move its branch anywhere for a moment.
        (Some(review @ Review::Branch { head, .. }), _, Some(workspace)) if session.working_run().is_none() => {
            match setup.worktrees.unmerged_head(workspace, Some(head)).await? {
                Some(_) => ReviewState::Open(review.clone()),
                None => ReviewState::Merged,
            }
        }
        // The agent may have opened a pull request and died before reporting it.
        (None, Some(_), _) if session.runs.count > 0 => {
            find_own_pull_request(setup, session).await?.map_or(ReviewState::NotOpened, ReviewState::Open)
        }
        _ => ReviewState::NotOpened,
    };
    Ok((state, None))
}

/// The open pull request from the branch that the session pushes to, other than the one that the session is about.
pub async fn find_own_pull_request(setup: &DaemonSetup, session: &Session) -> SourceResult<Option<Review>> {
    let (head, (source, repo)) = (session.subject.pull.as_ref().map(|pull| pull.head.as_str()), session.code());
    let Some(branch) = session.checkout.push_to().filter(|branch| Some(*branch) != head) else { return Ok(None) };
    let pulls = setup.pull_requests(source)?;
    let Some(fork) = session.checkout.own_fork() else {
        return Ok(pulls.find_open(repo, branch).await?.map(review_of));
    };
    let Some(id) = setup.forks(source)?.find_open(repo, &fork.repo, branch).await? else { return Ok(None) };
    Ok(Some(review_of(pulls.get(repo, &id).await?)))
}

pub fn review_of(pull_request: PullRequest) -> Review {
    Review::PullRequest { id: pull_request.id, url: pull_request.url }
}
