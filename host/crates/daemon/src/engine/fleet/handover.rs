//! Sessions that change machines: claims on the queue, takeovers, and clearing up after one that has left.

use std::time::Duration;

use copilotd_core::text::checksum;
use copilotd_core::{Fact, Policy, Session, SessionId, Timestamp};
use copilotd_store::mailbox::Action;
use copilotd_store::{Presence, Result};

use super::Fleet;
use crate::backoff::Backoff;
use crate::engine::jobs::Finished;
use crate::engine::reads::is_followed;
use crate::engine::{Engine, Tracked, log};
use crate::gather::{Cleared, clear_away};

const CLEARING_BACKOFF: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Stray {
    is_clearing: bool,
    backoff: Backoff,
}

impl Fleet {
    /// Why the session's machine is to lose it, if so.
    fn cause_to_move(&self, session: &Session, policy: &Policy, now: Timestamp) -> Option<&'static str> {
        let is_asked = |is_it: fn(&Action) -> bool| {
            self.requests.iter().any(|(_, request)| request.session == session.id && is_it(&request.action))
        };
        let is_able = session.can_change_machines() && (session.is_covered(policy) || session.ending().is_some());
        let name = session.machine.as_deref().unwrap_or_default();
        let is_gone = match self.member(name) {
            Some(owner) if owner.presence() != Presence::Gone => {
                let is_idle = !session.holds_slot() && session.duty().is_none() && session.hold.is_none();
                return (owner.is_draining && is_idle && is_able).then_some("is draining");
            }
            // After an outage of the database, everyone looks gone to whoever is back first.
            Some(_) => now >= self.steady_since + policy.fleet.grace.wind_down(),
            None => self.unknown_since.get(name).is_some_and(|since| now >= *since + policy.fleet.grace.0),
        };
        let is_free = match session.hold {
            // A person has its worktree, and may still be at work there.
            Some(_) => is_asked(|action| *action == Action::Release),
            None => is_able || is_asked(|action| matches!(action, Action::Reset | Action::Complete)),
        };
        (is_gone && is_free).then_some("is gone")
    }

    /// Among machines with the same rules, so that they need not all try for each session.
    fn is_first_in_line_for(&self, id: &SessionId) -> bool {
        let rules = self.member(&self.name).map(|member| &member.profile.checksum_of_rules);
        let able = self.members.iter().filter(|it| it.takes_work() && Some(&it.profile.checksum_of_rules) == rules);
        able.max_by_key(|member| checksum(&format!("{} {}", member.name, id.0))).is_some_and(|it| it.name == self.name)
    }
}

impl Engine {
    /// Not while anything from an earlier time on this machine is under way, or on its disk.
    pub(in crate::engine) fn may_take(&self, id: &SessionId) -> bool {
        let has_stray = self.fleet.as_ref().is_some_and(|fleet| fleet.strays.contains_key(id));
        !has_stray && !self.is_overtaken(id) && !self.is_busy_with(id)
    }

    fn is_busy_with(&self, id: &SessionId) -> bool {
        self.sessions.get(id).is_some_and(Tracked::is_busy) || self.sign_pace.busy_with.as_ref() == Some(id)
    }

    pub(super) async fn take_over(&mut self) -> Result<()> {
        let (Some(fleet), policy) = (&mut self.fleet, &self.setup.policy) else { return Ok(()) };
        let foreign = self.sessions.values().map(|tracked| &tracked.session).filter(|session| !session.is_here(policy));
        for name in foreign.clone().map(|session| session.machine.as_deref().unwrap_or_default()) {
            if fleet.member(name).is_none() {
                fleet.unknown_since.entry(name.into()).or_insert(self.now);
            }
        }
        let moves = foreign.filter_map(|session| {
            let fleet = self.fleet.as_ref()?;
            let why = fleet.cause_to_move(session, policy, self.now)?;
            (fleet.is_first_in_line_for(&session.id) && self.may_take(&session.id)).then(|| (session.id.clone(), why))
        });
        for (id, why) in moves.collect::<Vec<_>>() {
            self.take(&id, Fact::Moved { why: why.into(), new_conversation: (self.machine.new_id)() }).await?;
        }
        Ok(())
    }

    /// `fact` makes it this machine's, unless another is quicker.
    pub(in crate::engine) async fn take(&mut self, id: &SessionId, fact: Fact) -> Result<()> {
        let was_own = self.owns(id);
        self.change(id, fact, |_| None).await?;
        if was_own || !self.owns(id) {
            return Ok(());
        }
        let queue = self.machine.store.outbox().await?.into_iter().filter(|comment| comment.session == *id).collect();
        let Tracked { session, revision, .. } = &self.sessions[id];
        let mut fresh = Tracked::new(session.clone(), *revision);
        (fresh.outbox.queue, fresh.reading.is_wanted) = (queue, is_followed(session, &self.setup.policy));
        *self.tracked(id) = fresh;
        Ok(())
    }

    pub(in crate::engine) async fn give_up_claims(&mut self, is_unwanted: impl Fn(&SessionId) -> bool) -> Result<()> {
        for id in self.index.claimed.iter().filter(|id| is_unwanted(id)).cloned().collect::<Vec<_>>() {
            self.apply(&id, Fact::Unclaimed).await?;
        }
        Ok(())
    }

    pub(super) async fn find_strays(&mut self) -> Result<()> {
        let (name, now) = (self.fleet().name.clone(), self.now);
        for session in self.machine.store.strays(&name).await? {
            // One that still looks like its own has left since the sessions were read.
            let must_wait = self.stopping.is_some() || self.is_busy_with(&session.id) || self.owns(&session.id);
            let stray = self.fleet().strays.entry(session.id.clone()).or_default();
            if must_wait || stray.is_clearing || stray.backoff.until().is_some_and(|until| now < until) {
                continue;
            }
            stray.is_clearing = true;
            let (setup, runner) = (self.setup.clone(), self.machine.runner.clone());
            self.jobs.spawn(async move {
                let cleared = clear_away(&setup, &*runner, &session).await;
                Finished::Stray(Box::new(session), cleared)
            });
        }
        Ok(())
    }

    pub(in crate::engine) async fn stray_cleared(
        &mut self,
        stray: Session,
        result: std::result::Result<Cleared, String>,
    ) -> Result<()> {
        let now = self.now;
        self.troubles.set("clearing up after", &stray, result.as_ref().err().cloned(), now);
        let Ok(Cleared { remarks, spent }) = result else {
            let known = self.fleet().strays.entry(stray.id).or_default();
            known.is_clearing = false;
            known.backoff.failed(CLEARING_BACKOFF, now);
            return Ok(());
        };
        self.machine.store.settle_stray(&stray, &remarks, spent, now).await?;
        remarks.iter().for_each(|remark| log(&stray, remark));
        self.fleet().strays.remove(&stray.id);
        self.has_news_for_queue = true;
        Ok(())
    }
}
