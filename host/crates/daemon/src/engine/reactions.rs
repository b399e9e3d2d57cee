//! Keeps each session's reaction true, slowly: forges limit writes, and comments need them more.

use std::collections::VecDeque;
use std::time::Duration;

use copilotd_core::ports::SourceResult;
use copilotd_core::{Fact, ReactionChange, SessionId, Shown, Timestamp};
use copilotd_store::Result;

use super::watch::watch_key;
use super::{Done, Engine, Tracked};
use crate::backoff::Backoff;
use crate::describe;
use crate::gather::react;

const PAUSE: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(60 * 60);
/// GitHub allows 500 writes of any kind in an hour. A long queue gets only part of this.
const MOST_AN_HOUR: usize = 300;
const MOST_AN_HOUR_FOR_THE_QUEUE: usize = 100;
const MOST_IN_A_SINGLE_PASS: usize = 30;

#[derive(Default)]
pub struct Pace {
    pub busy_with: Option<SessionId>,
    sent: VecDeque<Timestamp>,
}

impl Engine {
    pub(super) async fn start_reaction(&mut self) -> Result<()> {
        let now = self.now;
        self.reaction_pace.sent.retain(|sent| *sent <= now && now.since(*sent) < HOUR);
        if self.reaction_pace.busy_with.is_some() {
            return Ok(());
        }
        let Some((id, change)) = self.next_reaction() else { return Ok(()) };
        let pause = self.options.interval.map_or(PAUSE, |interval| interval.min(PAUSE));
        // A single pass does not wait: it leaves what is too much for a quick burst to the next one.
        if self.options.once && self.reaction_pace.sent.len() >= MOST_IN_A_SINGLE_PASS {
            return Ok(());
        }
        let after_pause = self.reaction_pace.sent.back().filter(|_| !self.options.once).map(|last| *last + pause);
        if after_pause.is_some_and(|time| !self.is_due(time)) {
            return Ok(());
        }
        if let ReactionChange::Add(reaction) = &change {
            self.apply(&id, Fact::Reacted(Shown::Adding(reaction.clone()))).await?;
        }
        self.reaction_pace.busy_with = Some(id.clone());
        self.reaction_pace.sent.push_back(now);
        self.spawn(&id, |setup, session| async move { Done::Reaction(react(&setup, &session.key, change).await) });
        Ok(())
    }

    pub(super) async fn reacted(&mut self, id: &SessionId, result: SourceResult<Shown>) -> Result<()> {
        self.reaction_pace.busy_with = None;
        let (interval, now) = (self.interval(&self.sessions[id].session.key.source), self.now);
        let tracked = self.tracked(id);
        match result {
            Ok(shown) => {
                tracked.reacting = Backoff::default();
                self.apply(id, Fact::Reacted(shown)).await
            }
            Err(error) => {
                tracing::debug!("{}: its reaction could not be changed: {}", tracked.session.key, describe(&error));
                tracked.reacting.refused(&error, interval * 4, now);
                Ok(())
            }
        }
    }

    fn next_reaction(&mut self) -> Option<(SessionId, ReactionChange)> {
        for (is_queued, _, id) in &self.index.reactions {
            if self.reaction_pace.sent.len() >= if *is_queued { MOST_AN_HOUR_FOR_THE_QUEUE } else { MOST_AN_HOUR } {
                break;
            }
            let Tracked { session, reacting, .. } = &self.sessions[id];
            match reacting.until() {
                Some(_) if self.options.once => {}
                Some(until) if until > self.now => self.next_turn = self.next_turn.min(until),
                _ if self.watches.get(&watch_key(&session.key)).is_some_and(|watch| watch.is_healthy) => {
                    return Some((id.clone(), session.reaction_change(&self.setup.policy)?));
                }
                _ => {}
            }
        }
        None
    }
}
