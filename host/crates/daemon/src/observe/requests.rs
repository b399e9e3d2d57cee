//! Checks what an agent's request says against the source. An error is the reason for refusing the request.

use std::time::Duration;

use anyhow::{anyhow, bail};
use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{CommentLocation, CommentTarget, Session};
use copilotd_store::mailbox::ReplyTo;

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
    // In an outage the thread is taken on trust. If it turns out not to exist, the reply goes to the conversation.
    match in_time(searching).await.unwrap_or(Some(reported)) {
        Some(id) => Ok(CommentTarget::PullRequest { id: id.into(), thread: Some(thread) }),
        None => Err(anyhow!("pull request {reported} has no thread {thread}; use an id that the prompt gave")),
    }
}

async fn in_time<T>(asking: impl Future<Output = SourceResult<T>>) -> SourceResult<T> {
    let late = |_| Err(SourceError::Transient("no answer in time".into()));
    tokio::time::timeout(CHECK_TIMEOUT, asking).await.unwrap_or_else(late)
}
