//! Makes a session's status comment say `text`. It is safe to repeat, since one is posted only if none is found.

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{Activity, Place, Session, StatusComment, marker};

use super::{activity, is_by, is_final};
use crate::Setup;

pub async fn show_status(setup: &Setup, session: &Session, text: String) -> SourceResult<StatusComment> {
    let (key, place) = (&session.key, session.place());
    let source = setup.source(&key.source)?;
    let Some(edits) = source.comment_edits() else { return Ok(StatusComment { id: None, text }) };
    let body = marker::mark(&text, &setup.policy.installation.machine_id, &session.status_comment_key());
    let showing = async {
        if let Some(id) = &session.status_comment.id {
            match edits.edit(&key.repo, &key.id, id, &body).await {
                // Someone may have deleted it.
                Err(SourceError::NotVisible(_) | SourceError::Gone) => {}
                outcome => return outcome.map(|()| Some(id.clone())),
            }
        }
        match (find(setup, session, &place).await?, &place) {
            (Some(id), _) => edits.edit(&key.repo, &key.id, &id, &body).await.map(|()| Some(id)),
            (None, Place::Issue) => source.post(&key.repo, &key.id, &body).await.map(|()| None),
            (None, Place::PullRequest(id)) => {
                setup.pull_requests(&key.source)?.post(&key.repo, id, None, &body).await.map(|()| None)
            }
        }
    };
    let outcome = match showing.await {
        Err(hidden @ SourceError::NotVisible(_)) => source.subject(&key.repo, &key.id).await.and(Err(hidden)),
        outcome => outcome,
    };
    match outcome {
        Err(error) if is_final(&error) => Ok(StatusComment { id: None, text }),
        outcome => outcome.map(|id| StatusComment { id, text }),
    }
}

async fn find(setup: &Setup, session: &Session, place: &Place) -> SourceResult<Option<String>> {
    let login = setup.connection(&session.key.source)?.login().await?;
    let is_it = |item: &Activity| {
        is_by(item, &login)
            && marker::is_own(&item.body)
            && marker::was_posted(&session.status_comment_key(), std::slice::from_ref(item))
    };
    Ok(activity(setup, session, place).await?.into_iter().find(is_it).map(|item| item.id))
}
