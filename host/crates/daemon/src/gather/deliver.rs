//! What the daemon writes to a source: comments and reactions.

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{Destination, Place, ReactionChange, Session, SessionKey, Shown, marker};
use copilotd_store::Outgoing;

use super::{activity, is_final};
use crate::Setup;

/// Posts a comment, unless an earlier attempt got through and only its response was lost.
pub async fn deliver(setup: &Setup, session: &Session, comment: &Outgoing) -> SourceResult<()> {
    let key = &session.key;
    let (name, repo) =
        if comment.to == Destination::Issue { (key.source.as_str(), key.repo.as_str()) } else { session.code() };
    let source = setup.source(name)?;
    let (place, id, thread) = match &comment.to {
        Destination::Issue => (Place::Issue, &key.id, None),
        Destination::PullRequest { id, thread } => (Place::PullRequest(id.clone()), id, thread.as_deref()),
    };
    let posting = async {
        if comment.attempts > 0 {
            let earlier = activity(setup, session, &place).await?;
            if marker::was_posted(&comment.id, &earlier) {
                return Ok(());
            }
            if thread.is_some() && !earlier.iter().any(|item| item.thread() == thread) {
                return Err(SourceError::Rejected("its thread does not exist".into()));
            }
        }
        let body = marker::mark(&comment.body, &setup.policy.installation.machine_id, &comment.id);
        match place {
            Place::Issue => source.post(repo, id, &body).await,
            Place::PullRequest(_) => setup.pull_requests(name)?.post(repo, id, thread, &body).await,
        }
    };
    match posting.await {
        // Only a direct read can tell a deleted subject from one that is hidden for now.
        Err(hidden @ SourceError::NotVisible(_)) => source.subject(repo, id).await.and(Err(hidden)),
        outcome => outcome,
    }
}

/// A reaction is only a courtesy, so one that the source refuses is not tried again.
pub async fn react(setup: &Setup, key: &SessionKey, change: ReactionChange) -> SourceResult<Shown> {
    let Some(reactions) = setup.source(&key.source)?.reactions() else { return Ok(Shown::Nothing) };
    let (outcome, if_refused) = match change {
        ReactionChange::Add(reaction) => {
            let handle = reactions.add(&key.repo, &reaction).await;
            (handle.map(|handle| Shown::Added { reaction: reaction.clone(), handle }), Shown::Refused(reaction))
        }
        ReactionChange::Remove { anchor, handle } => {
            (reactions.remove(&key.repo, &anchor, &handle).await.map(|()| Shown::Nothing), Shown::Nothing)
        }
    };
    match outcome {
        Err(error) if is_final(&error) || matches!(error, SourceError::NotVisible(_)) => {
            tracing::debug!("{key}: a change of its reaction was refused: {error}");
            Ok(if_refused)
        }
        outcome => outcome,
    }
}
