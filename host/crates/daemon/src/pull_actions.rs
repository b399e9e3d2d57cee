//! Acts on a pull request right after the read that called for it, so that a merge rests on what was just seen.

use std::collections::BTreeMap;

use copilotd_core::ports::SourceResult;
use copilotd_core::{Fact, PullAction, SessionId};
use copilotd_store::Result;

use crate::context::{JobKind, LoopContext, SessionResult};
use crate::retry::RetryTimer;
use crate::{SubjectReader, effects};

#[derive(Default)]
pub struct PullActor {
    retries: BTreeMap<SessionId, RetryTimer>,
}

impl PullActor {
    pub fn forget(&mut self, id: &SessionId) {
        self.retries.remove(id);
    }

    pub fn start(&self, cx: &mut LoopContext, id: &SessionId, actions: Vec<PullAction>) {
        if actions.is_empty() {
            return cx.set_trouble("updating the pull request of", id, None::<String>);
        }
        let is_waiting = self.retries.get(id).and_then(|retry| retry.retry_at).is_some_and(|time| time > cx.now);
        if !is_waiting && !cx.jobs.has(id, &[JobKind::PullAction]) {
            cx.spawn(id, JobKind::PullAction, SessionResult::PullAction, async move |setup, session| {
                effects::act_on_pull_request(&setup, &session, actions).await
            });
        }
    }

    pub async fn finish(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        id: &SessionId,
        result: SourceResult<Fact>,
    ) -> Result<()> {
        cx.set_trouble("updating the pull request of", id, result.as_ref().err());
        match result {
            Ok(fact) => {
                self.forget(id);
                cx.apply(id, fact).await?;
                reader.want(cx, id);
            }
            Err(error) => {
                let retry = self.retries.entry(id.clone()).or_default();
                retry.source_failed(&error, cx.interval_of(id), cx.now);
                reader.want_at(cx, id, retry.postpone(cx.now));
            }
        }
        Ok(())
    }
}
