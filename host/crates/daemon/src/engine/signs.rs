//! Keeps each session's reaction and status comment true, slowly: forges limit writes, and other comments need them more.

use std::collections::VecDeque;
use std::time::Duration;

use copilotd_core::ports::SourceResult;
use copilotd_core::{Fact, ReactionChange, Session, SessionId, Shown, Timestamp};
use copilotd_store::Result;

use super::watch::watch_key;
use super::{Done, Engine, Fleet, Tracked};
use crate::backoff::Backoff;
use crate::gather::{react, show_status};
use crate::{Setup, describe};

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

pub enum Sign {
    Reaction(ReactionChange),
    Status(String),
}

pub fn wanted_sign(session: &Session, setup: &Setup) -> Option<Sign> {
    let source = setup.source(&session.key.source).ok()?;
    let reaction = source.reactions().and_then(|_| session.reaction_change(&setup.policy)).map(Sign::Reaction);
    reaction
        .or_else(|| source.comment_edits().and_then(|_| session.status_comment_change(&setup.policy)).map(Sign::Status))
}

impl Engine {
    pub(super) async fn start_sign(&mut self) -> Result<()> {
        let now = self.now;
        self.sign_pace.sent.retain(|sent| *sent <= now && now.since(*sent) < HOUR);
        if self.sign_pace.busy_with.is_some() {
            return Ok(());
        }
        let Some((id, change)) = self.next_sign() else { return Ok(()) };
        let pause = self.options.interval.map_or(PAUSE, |interval| interval.min(PAUSE)) * self.machines();
        // A single pass does not wait: it leaves what is too much for a quick burst to the next one.
        if self.options.once && self.sign_pace.sent.len() >= MOST_IN_A_SINGLE_PASS {
            return Ok(());
        }
        let after_pause = self.sign_pace.sent.back().filter(|_| !self.options.once).map(|last| *last + pause);
        if after_pause.is_some_and(|time| !self.is_due(time)) {
            return Ok(());
        }
        if let Sign::Reaction(ReactionChange::Add(reaction)) = &change {
            self.apply(&id, Fact::Reacted(Shown::Adding(reaction.clone()))).await?;
        }
        self.sign_pace.busy_with = Some(id.clone());
        self.sign_pace.sent.push_back(now);
        self.spawn(&id, |setup, session| async move {
            Done::Sign(match change {
                Sign::Reaction(change) => react(&setup, &session.key, change).await.map(Fact::Reacted),
                Sign::Status(text) => show_status(&setup, &session, text).await.map(Fact::StatusPosted),
            })
        });
        Ok(())
    }

    pub(super) async fn sign_shown(&mut self, id: &SessionId, result: SourceResult<Fact>) -> Result<()> {
        self.sign_pace.busy_with = None;
        let (interval, now) = (self.interval(&self.sessions[id].session.key.source), self.now);
        let tracked = self.tracked(id);
        match result {
            Ok(fact) => {
                tracked.signing = Backoff::default();
                self.apply(id, fact).await
            }
            Err(error) => {
                tracing::debug!(
                    "{}: its reaction or status comment could not be changed: {}",
                    tracked.session.key,
                    describe(&error)
                );
                tracked.signing.refused(&error, interval * 4, now);
                Ok(())
            }
        }
    }

    /// Those of a fleet are likely to write as one account.
    fn machines(&self) -> u32 {
        self.fleet.as_ref().map_or(1, Fleet::size)
    }

    fn next_sign(&mut self) -> Option<(SessionId, Sign)> {
        for (is_queued, _, id) in &self.index.signs {
            let most = if *is_queued { MOST_AN_HOUR_FOR_THE_QUEUE } else { MOST_AN_HOUR };
            if self.sign_pace.sent.len() >= most.div_ceil(self.machines() as usize) {
                break;
            }
            let Tracked { session, signing, .. } = &self.sessions[id];
            match signing.until() {
                Some(_) if self.options.once => {}
                Some(until) if until > self.now => self.next_turn = self.next_turn.min(until),
                _ if self.watches.get(&watch_key(&session.key)).is_some_and(|watch| watch.is_healthy) => {
                    return Some((id.clone(), wanted_sign(session, &self.setup)?));
                }
                _ => {}
            }
        }
        None
    }
}
