//! Posts each session's comments, in order, until they get through.

use std::collections::VecDeque;

use copilotd_core::SessionId;
use copilotd_core::ports::SourceResult;
use copilotd_store::{Change, Outgoing, Result};

use super::{Done, Engine};
use crate::backoff::Backoff;
use crate::describe;
use crate::gather::{deliver, is_final};

#[derive(Default)]
pub struct Outbox {
    pub queue: VecDeque<Outgoing>,
    pub is_delivering: bool,
    pub backoff: Backoff,
}

impl Engine {
    pub(super) async fn start_deliveries(&mut self) -> Result<()> {
        for id in self.ids_where(|tracked| !tracked.outbox.queue.is_empty() && !tracked.outbox.is_delivering) {
            if !self.may_try_for(&id, self.sessions[&id].outbox.backoff.until()) {
                continue;
            }
            let outbox = &mut self.tracked(&id).outbox;
            let comment = outbox.queue[0].clone();
            outbox.queue[0].attempts = comment.attempts.saturating_add(1);
            outbox.is_delivering = true;
            self.machine.store.count_attempt(&comment.id).await?;
            self.spawn(&id, |setup, session| async move { Done::Delivery(deliver(&setup, &session, &comment).await) });
        }
        Ok(())
    }

    pub(super) async fn delivered(&mut self, id: &SessionId, result: SourceResult<()>) -> Result<()> {
        let (interval, now) = (self.interval(&self.sessions[id].session.key.source), self.now);
        let outbox = &mut self.tracked(id).outbox;
        outbox.is_delivering = false;
        let hopeless = match result {
            Ok(()) => None,
            Err(error) if is_final(&error) => Some(error),
            Err(error) => {
                outbox.backoff.refused(&error, interval, now);
                self.troubles.set("commenting on", &self.sessions[id].session, Some(describe(&error)), now);
                return Ok(());
            }
        };
        outbox.backoff = Backoff::default();
        let Some(comment) = outbox.queue.pop_front() else { return Ok(()) };
        let session = &self.sessions[id].session.clone();
        if let Some(error) = hopeless {
            // The timeline keeps the text, since it is now nowhere else.
            let reasons = &[format!("a comment could not be posted ({error}): {}", comment.body)];
            let change = Change { basis: self.basis(id, false), ..Change::of(session, reasons, now) };
            let Some(revision) = self.commit(&[change]).await? else { return Ok(()) };
            self.tracked(id).revision = revision;
            super::log(session, &reasons[0]);
        }
        self.troubles.set("commenting on", session, None, now);
        // Then another machine has posted it too.
        if !self.machine.store.dequeue(&comment.id).await? {
            self.remove_repeats(id);
        }
        Ok(())
    }
}
