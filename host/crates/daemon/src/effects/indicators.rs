//! Writes a session's reaction and its status comment.

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{Activity, Place, ReactionChange, Session, SessionKey, Shown, StatusComment, marker};

use super::comments::{check_if_gone, post};
use crate::Setup;
use crate::observe::comments;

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
        Err(error) if error.is_final() || matches!(error, SourceError::NotVisible(_)) => {
            tracing::debug!("a change of its reaction was refused: {error}");
            Ok(if_refused)
        }
        outcome => outcome,
    }
}

/// Makes the status comment say `text`. A new comment is posted only if none is found.
pub async fn show_status(setup: &Setup, session: &Session, text: String) -> SourceResult<StatusComment> {
    let (key, place) = (&session.key, session.comment_location());
    let Some(edits) = setup.source(&key.source)?.comment_edits() else { return Ok(StatusComment { id: None, text }) };
    let body = marker::mark(&text, &setup.policy.installation.machine_id, &session.status_comment_key());
    let showing = async {
        if let Some(id) = &session.indicators.status_comment.id {
            match edits.edit(&key.repo, &key.id, id, &body).await {
                // Someone may have deleted it.
                Err(SourceError::NotVisible(_) | SourceError::Gone) => {}
                outcome => return outcome.map(|()| Some(id.clone())),
            }
        }
        match find(setup, session, &place).await? {
            Some(id) => edits.edit(&key.repo, &key.id, &id, &body).await.map(|()| Some(id)),
            None => post(setup, session, &place, None, &body).await.map(|()| None),
        }
    };
    match check_if_gone(setup, session, &place, showing.await).await {
        Err(error) if error.is_final() => Ok(StatusComment { id: None, text }),
        outcome => outcome.map(|id| StatusComment { id, text }),
    }
}

async fn find(setup: &Setup, session: &Session, place: &Place) -> SourceResult<Option<String>> {
    let login = setup.cached(&session.key.source)?.login().await?;
    let is_it = |item: &Activity| {
        item.is_by(&login)
            && marker::is_own(&item.body)
            && marker::was_posted(&session.status_comment_key(), std::slice::from_ref(item))
    };
    Ok(comments(setup, session, place).await?.into_iter().find(is_it).map(|item| item.id))
}
