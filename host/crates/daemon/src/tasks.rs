//! Does the work that has a slot and needs no agent: `verify`, a push through the gate, and a split.

use std::collections::BTreeMap;

use copilotd_core::{Fact, Fault, Session, SessionId, SessionState};
use copilotd_store::Result;
use tokio::sync::oneshot;

use crate::context::{JobKind, LoopContext, SessionResult};
use crate::{Scheduler, SubjectReader, effects};

#[derive(Default)]
pub struct TaskRunner {
    /// Dropping a sender cancels its job.
    running: BTreeMap<SessionId, oneshot::Sender<()>>,
}

impl TaskRunner {
    pub fn forget(&mut self, id: &SessionId) {
        self.running.remove(id);
    }

    /// Call this before any session is admitted, so that a job never outlasts its task into the next.
    pub fn cancel_unwanted(&mut self, cx: &LoopContext) {
        self.running.retain(|id, _| cx.sessions.get(id).is_some_and(is_performing));
    }

    pub fn start_due(&mut self, cx: &mut LoopContext, scheduler: &Scheduler) {
        for id in cx.select(|session| is_performing(session) && scheduler.is_idle(cx, &session.id)) {
            let SessionState::Performing(task) = cx.sessions[&id].state else { continue };
            let (runner, (cancel, cancelled)) = (cx.env.runner.clone(), oneshot::channel());
            self.running.insert(id.clone(), cancel);
            let wrap = move |result: std::result::Result<_, Fault>| {
                SessionResult::Task(result.unwrap_or_else(|fault| Some(Fact::TaskFailed(task, fault))))
            };
            cx.spawn(&id, JobKind::Task, wrap, async move |setup, session| {
                tokio::select! {
                    biased;
                    _ = cancelled => Ok(None),
                    fact = effects::perform(&setup, &*runner, &session, task) => fact.map(Some),
                }
            });
        }
    }

    pub async fn finish(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        id: &SessionId,
        fact: Option<Fact>,
    ) -> Result<()> {
        if let Some((_, fact)) = self.running.remove(id).zip(fact) {
            cx.apply(id, fact).await?;
            reader.note_change(cx, id);
        }
        Ok(())
    }
}

fn is_performing(session: &Session) -> bool {
    matches!(session.state, SessionState::Performing(_))
}
