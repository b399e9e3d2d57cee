//! How a session's review stands: a pull request on the forge, or a branch in the clone.

use std::time::Duration;

use copilotd_core::ports::{PullRequests, SourceError, SourceResult};
use copilotd_core::{PullRequest, PullRequestState, Review, ReviewState, Session, Workspace};

use crate::{Setup, describe};

/// Leaves the agent's command time to hear the verdict.
const CHECK_TIMEOUT: Duration = Duration::from_secs(7);

pub async fn review_state(setup: &Setup, session: &Session) -> SourceResult<ReviewState> {
    let pulls = setup.source(&session.key.source)?.pull_requests();
    Ok(match (&session.review, pulls, session.checkout.workspace()) {
        (Some(Review::PullRequest { id, .. }), Some(pulls), _) => match pulls.get(&session.key.repo, id).await {
            Err(SourceError::Gone | SourceError::Rejected(_)) => ReviewState::Missing,
            found => match found? {
                PullRequest { state: PullRequestState::Merged, .. } => ReviewState::Merged,
                PullRequest { state: PullRequestState::Closed, .. } => ReviewState::Closed,
                open => ReviewState::Open(review_of(open)),
            },
        },
        // A working agent may move its branch anywhere for a moment.
        (Some(review @ Review::Branch { head, .. }), _, Some(workspace)) if session.working_run().is_none() => {
            match setup.worktrees.unmerged_head(workspace, Some(head)).await.map_err(SourceError::Transient)? {
                Some(_) => ReviewState::Open(review.clone()),
                None => ReviewState::Merged,
            }
        }
        // The agent may have opened one and died before reporting it.
        (None, Some(pulls), Some(workspace)) if session.run_count > 0 => {
            find_open(pulls, session, workspace).await?.map_or(ReviewState::NotOpened, ReviewState::Open)
        }
        _ => ReviewState::NotOpened,
    })
}

/// Checks what `session pr` reported. An error is the reason for refusing it.
pub async fn check_review(setup: &Setup, session: &Session, reported: Option<String>) -> Result<Review, String> {
    let source = setup.source(&session.key.source).map_err(|error| describe(&error))?;
    let workspace = session.checkout.workspace().ok_or("the session has no branch yet");
    match (source.pull_requests(), reported) {
        (Some(pulls), Some(id)) => match in_time(check_reported(pulls, session, &id)).await {
            Ok(verdict) => verdict,
            Err(SourceError::Gone | SourceError::Rejected(_)) => {
                Err(format!("{} has no pull request {id}; check that it was created", session.key.repo))
            }
            // Taken on trust for now. If it is missing, a later read tells the agent.
            Err(_) => Ok(Review::PullRequest { id, url: None }),
        },
        (Some(pulls), None) => match in_time(find_open(pulls, session, workspace?)).await {
            Ok(found) => found.ok_or(format!("no pull request is open from {}; open one first", workspace?.branch)),
            Err(error) => {
                Err(format!("the pull request could not be looked up ({}); give its number", describe(&error)))
            }
        },
        (None, Some(_)) => Err("this source has no pull requests; run `copilotd session pr` without a number".into()),
        (None, None) => {
            let Workspace { branch, base, .. } = workspace?;
            let head = setup.worktrees.unmerged_head(workspace?, None).await?;
            let head = head.ok_or_else(|| format!("{branch} has nothing that {base} lacks; commit the work first"))?;
            Ok(Review::Branch { name: branch.clone(), base: base.clone(), head })
        }
    }
}

/// A mistyped number must not tie the session to someone else's work, or end it with an old merge.
async fn check_reported(pulls: &dyn PullRequests, session: &Session, id: &str) -> SourceResult<Result<Review, String>> {
    let found = pulls.get(&session.key.repo, id).await?;
    let workspace = session.checkout.workspace();
    let is_from_its_branch = found.branch.is_some() && workspace.is_some_and(|own| own.push_to == found.branch);
    let own = match workspace.filter(|_| !is_from_its_branch) {
        Some(workspace) => find_open(pulls, session, workspace).await?,
        None => None,
    };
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

async fn in_time<T>(asking: impl Future<Output = SourceResult<T>>) -> SourceResult<T> {
    let late = |_| Err(SourceError::Transient("no answer in time".into()));
    tokio::time::timeout(CHECK_TIMEOUT, asking).await.unwrap_or_else(late)
}

async fn find_open(pulls: &dyn PullRequests, session: &Session, workspace: &Workspace) -> SourceResult<Option<Review>> {
    let branch = workspace.push_to.as_ref().unwrap_or(&workspace.branch);
    Ok(pulls.find_open(&session.key.repo, branch).await?.map(review_of))
}

fn review_of(pull_request: PullRequest) -> Review {
    Review::PullRequest { id: pull_request.id, url: pull_request.url }
}
