use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{SessionKey, marker};
use copilotd_store::Outgoing;

use crate::Setup;

/// Posts a comment, unless an earlier attempt got through and only its response was lost.
pub async fn deliver(setup: &Setup, key: &SessionKey, comment: &Outgoing) -> SourceResult<()> {
    let source = setup.source(&key.source)?;
    let posting = async {
        if comment.attempts > 0 && marker::was_posted(&comment.id, &source.activity(&key.repo, &key.id).await?) {
            return Ok(());
        }
        source.post(&key.repo, &key.id, &marker::mark(&comment.body, &comment.id)).await
    };
    match posting.await {
        // Only a direct read can tell a deleted subject from one that is hidden for now.
        Err(hidden @ SourceError::NotVisible(_)) => source.subject(&key.repo, &key.id).await.and(Err(hidden)),
        outcome => outcome,
    }
}
