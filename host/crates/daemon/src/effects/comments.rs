//! Posts comments, each once.

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{CommentLocation, CommentTarget, Session, marker};
use copilotd_store::OutboxEntry;

use crate::DaemonSetup;
use crate::observe::{comments, duplicates};

/// Posts a comment, unless an earlier attempt got through and only its response was lost.
pub async fn post_comment(setup: &DaemonSetup, session: &Session, comment: &OutboxEntry) -> SourceResult<()> {
    let (location, thread) = match &comment.to {
        CommentTarget::Issue => (CommentLocation::Issue, None),
        CommentTarget::PullRequest { id, thread } => (CommentLocation::PullRequest(id.clone()), thread.as_deref()),
    };
    let posting = async {
        if comment.attempts > 0 && marker::was_posted(&comment.id, &comments(setup, session, &location).await?) {
            return Ok(());
        }
        let body = marker::mark(&comment.body, &setup.policy.machine.id, &comment.id);
        match post(setup, session, &location, thread, &body).await {
            // The thread may have been deleted, or the account may have a draft review.
            Err(SourceError::Rejected(_) | SourceError::NotVisible(_)) if thread.is_some() => {
                post(setup, session, &location, None, &body).await
            }
            outcome => outcome,
        }
    };
    check_if_gone(setup, session, &location, posting.await).await
}

/// Deletes what two machines of a fleet have both posted.
pub async fn delete_duplicates(setup: &DaemonSetup, session: &Session) -> SourceResult<()> {
    for location in session.comment_locations(session.pull_request_id()) {
        let (source, repo, id) = session.address_of(&location);
        let Some(edits) = setup.source(source)?.comment_edits() else { continue };
        for duplicate in duplicates(setup, source, &comments(setup, session, &location).await?).await? {
            edits.delete(repo, id, &duplicate).await?;
            tracing::info!("removed a comment that was posted twice");
        }
    }
    Ok(())
}

pub(super) async fn post(
    setup: &DaemonSetup,
    session: &Session,
    at: &CommentLocation,
    thread: Option<&str>,
    body: &str,
) -> SourceResult<()> {
    let (source, repo, id) = session.address_of(at);
    match at {
        CommentLocation::Issue => setup.source(source)?.post(repo, id, body).await,
        CommentLocation::PullRequest(_) => setup.pull_requests(source)?.post(repo, id, thread, body).await,
    }
}

/// Only a direct read can tell a deleted subject, which ends the attempts, from one that is hidden for now.
pub(super) async fn check_if_gone<T>(
    setup: &DaemonSetup,
    session: &Session,
    at: &CommentLocation,
    outcome: SourceResult<T>,
) -> SourceResult<T> {
    let (source, repo, id) = session.address_of(at);
    match outcome {
        Err(hidden @ SourceError::NotVisible(_)) => setup.source(source)?.subject(repo, id).await.and(Err(hidden)),
        outcome => outcome,
    }
}
