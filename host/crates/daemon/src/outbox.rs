//! Posts each session's stored comments, in order, until they get through.

use std::collections::BTreeMap;

use copilotd_core::SessionId;
use copilotd_core::ports::SourceResult;
use copilotd_store::Result;

use crate::context::{JobKind, JobResult, LoopContext, SessionResult, span_of};
use crate::effects;
use crate::retry::RetryTimer;

#[derive(Default)]
pub struct Outbox {
    retries: BTreeMap<SessionId, RetryTimer>,
}

impl Outbox {
    pub fn forget(&mut self, id: &SessionId) {
        self.retries.remove(id);
    }

    pub async fn start_posts(&self, cx: &mut LoopContext) -> Result<()> {
        for id in cx.select(|it| cx.sessions.has_unposted_comments(&it.id) && !cx.jobs.has(&it.id, &[JobKind::Comment]))
        {
            if !cx.may_try(&id, self.retries.get(&id)) {
                continue;
            }
            let next = &mut cx.sessions.outbox(&id)[0];
            let comment = next.clone();
            next.attempts = next.attempts.saturating_add(1);
            cx.env.store.count_attempt(&comment.id).await?;
            cx.spawn(&id, JobKind::Comment, SessionResult::Comment, async move |setup, session| {
                effects::post_comment(&setup, &session, &comment).await
            });
        }
        Ok(())
    }

    pub async fn finish(&mut self, cx: &mut LoopContext, id: &SessionId, result: SourceResult<()>) -> Result<()> {
        if let Some(error) = result.as_ref().err().filter(|error| !error.is_final()) {
            self.retries.entry(id.clone()).or_default().source_failed(error, cx.interval_of(id), cx.now);
            cx.set_trouble("commenting on", id, Some(error));
            return Ok(());
        }
        self.forget(id);
        let Some(comment) = cx.sessions.outbox(id).pop_front() else { return Ok(()) };
        if let Err(error) = result {
            // The timeline keeps the text, since it is now nowhere else.
            let reason = format!("a comment could not be posted ({error}): {}", comment.body);
            if !cx.store_with_reasons(&[(cx.sessions[id].clone(), reason)]).await? {
                return Ok(());
            }
        }
        cx.set_trouble("commenting on", id, None::<String>);
        let was_posted_by_another_machine = !cx.env.store.dequeue(&comment.id).await?;
        if was_posted_by_another_machine {
            delete_duplicates(cx, id);
        }
        Ok(())
    }
}

/// A duplicate that cannot be deleted now is found again by the next read.
pub fn delete_duplicates(cx: &mut LoopContext, id: &SessionId) {
    let (setup, session) = (cx.setup.clone(), cx.sessions[id].clone());
    let span = span_of(&session);
    cx.jobs.spawn(span, async move { effects::delete_duplicates(&setup, &session).await }, |result| {
        result.unwrap_or_else(|error| tracing::warn!("a repeated comment could not be removed: {error}"));
        JobResult::None
    });
}
