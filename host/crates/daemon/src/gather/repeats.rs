//! A forge cannot check a lease, so a daemon that was frozen may post what another has posted meanwhile.

use copilotd_core::ports::SourceResult;
use copilotd_core::{Activity, ActivityKind, Place, Session, marker};

use super::{activity, is_by};
use crate::{Setup, describe};

/// `all` is what has been written there. One that cannot be removed now is found again by the next read.
pub async fn remove_repeats(setup: &Setup, session: &Session, place: &Place, all: &[Activity]) {
    if setup.policy.fleet.name.is_none() || marker::repeats(all).is_empty() {
        return;
    }
    if let Err(error) = remove(setup, session, place, all).await {
        tracing::warn!("{}: a repeated comment could not be removed: {}", session.key, describe(&error));
    }
}

/// For a comment that got through after its session had left this machine.
pub async fn look_for_repeats(setup: &Setup, session: &Session) {
    let mut places = vec![session.place()];
    places.extend(session.pull_request_id().map(|id| Place::PullRequest(id.into())));
    places.dedup();
    for place in places {
        remove_repeats(setup, session, &place, &activity(setup, session, &place).await.unwrap_or_default()).await;
    }
}

async fn remove(setup: &Setup, session: &Session, place: &Place, all: &[Activity]) -> SourceResult<()> {
    let ((source, repo), id) = match place {
        Place::Issue => ((session.key.source.as_str(), session.key.repo.as_str()), &session.key.id),
        Place::PullRequest(id) => (session.code(), id),
    };
    let Some(edits) = setup.source(source)?.comment_edits() else { return Ok(()) };
    let login = setup.connection(source)?.login().await?;
    for repeat in marker::repeats(all.iter().filter(|item| item.kind == ActivityKind::Comment && is_by(item, &login))) {
        edits.delete(repo, id, &repeat.id).await?;
        tracing::info!("{}: removed a comment that was posted twice", session.key);
    }
    Ok(())
}
