//! Who gets a free slot, and what holds runs back.

use std::collections::BTreeSet;

use copilotd_core::{BudgetScope, Day, Fact, Obstacle, Session, SessionId, line_up};
use copilotd_store::Result;

use super::watch::watch_key;
use super::{Engine, Fleet};

impl Engine {
    pub(super) async fn follow_calendar(&mut self) -> Result<()> {
        if Day::of(self.now) != self.brakes.ledger.day {
            (self.brakes, self.has_news_for_queue) = (self.machine.store.brakes(self.now).await?, true);
        }
        Ok(())
    }

    pub(super) async fn read_pause(&mut self) -> Result<()> {
        let since = self.machine.store.paused_since().await?;
        if std::mem::replace(&mut self.brakes.paused_since, since).is_some() != since.is_some() {
            tracing::info!("new runs are {}", if since.is_some() { "paused" } else { "resumed" });
            self.has_news_for_queue = true;
            // Whoever resumes may just have changed something.
            self.index.queue.clone().iter().for_each(|id| self.tracked(id).reading.outdate());
        }
        Ok(())
    }

    /// A session is launched only on a fresh read, so it starts with the latest comments and only if it still matches.
    pub(super) async fn fill_slots(&mut self) -> Result<()> {
        let has_news = std::mem::take(&mut self.has_news_for_queue) || self.agenda.ids().next().is_some();
        if !has_news {
            return Ok(());
        }
        let used =
            self.index.in_slots.iter().filter(|id| self.sessions[*id].session.is_here(&self.setup.policy)).count();
        let has_room = used < self.setup.policy.max_instances as usize && !self.is_draining();
        let turns = if has_room { self.turns() } else { Vec::new() };
        self.give_up_claims(|id| !turns.iter().any(|(next, fact)| next == id && matches!(fact, Fact::Admitted)))
            .await?;
        for (id, fact) in turns {
            // Before the read, so that two machines do not both pay for it.
            if self.fleet.is_some() && matches!(fact, Fact::Admitted) && self.sessions[&id].session.is_up_for_claim() {
                self.take(&id, Fact::Claimed).await?;
            }
            if !self.owns(&id) {
                continue;
            }
            let now = self.now;
            let tracked = self.tracked(&id);
            match tracked.job {
                Some(_) => {}
                None if tracked.prepared.is_some() => {}
                None if tracked.reading.is_fresh(now) => self.apply(&id, fact).await?,
                None => tracked.reading.is_wanted = true,
            }
        }
        Ok(())
    }

    fn is_draining(&self) -> bool {
        self.fleet.as_ref().is_some_and(Fleet::is_draining)
    }

    /// Those that may start, and those that are still to be told that a budget stops them.
    fn turns(&self) -> Vec<(SessionId, Fact)> {
        let held_back = |session: &Session| {
            let reading = &self.sessions[&session.id].reading;
            let is_unreadable = reading.backoff.until().is_some() && !reading.is_fresh(self.now);
            let is_out_of_reach = !self.owns(&session.id) && !self.may_take(&session.id);
            is_unreadable
                || is_out_of_reach
                || !self.watches.get(&watch_key(&session.key)).is_some_and(|watch| watch.is_healthy)
        };
        let (index, policy) = (&self.index, &self.setup.policy);
        let concerned: BTreeSet<&SessionId> =
            index.in_slots.iter().chain(&index.queue).chain(&index.in_review).collect();
        let queue =
            line_up(concerned.into_iter().map(|id| &self.sessions[id].session), policy, &self.brakes, held_back);
        // A day's budget stops the whole queue, which may be long. Only its front is told.
        let mut front = 0..policy.max_instances;
        let turn = |(session, obstacle): (&Session, _)| match obstacle {
            None => Some((session.id.clone(), Fact::Admitted)),
            // Without the runs that are only about to start, which may yet come to nothing.
            Some(Obstacle::Budget(_)) => {
                let shortfall = session.shortfall(policy, &self.brakes.ledger)?;
                let is_told = shortfall.scope == BudgetScope::Session || front.next().is_some();
                (is_told && !session.budget_announced).then(|| (session.id.clone(), Fact::OverBudget(shortfall)))
            }
            Some(_) => None,
        };
        queue.into_iter().filter_map(turn).collect()
    }

    /// The brakes are tried once more, since a preparation can take minutes.
    pub(super) async fn launch(&mut self, id: &SessionId, mut prepared: Fact) -> Result<()> {
        self.read_pause().await?;
        let (session, policy, ledger) = (&self.sessions[id].session, &self.setup.policy, &self.brakes.ledger);
        if let Fact::Prepared(ready) = &mut prepared {
            ready.time_left = session.time_left(policy, ledger);
        }
        let is_stopped =
            self.brakes.paused_since.is_some() || self.is_draining() || session.shortfall(policy, ledger).is_some();
        self.apply(id, if is_stopped { Fact::Interrupted } else { prepared }).await
    }
}
