//! What a poll or a webhook sets in motion: direct reads, and new sessions.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_core::ports::{Hint, SourceResult};
use copilotd_core::{Blocker, Fit, Session, SessionId};
use copilotd_store::{Change, Result};

use super::pace::Pace;
use super::reads::is_followed;
use super::watch::{Urge, Watch, WatchKey};
use super::{Engine, Polling, Tracked};
use crate::gather::{Polled, Sighting, look_at};

/// Beyond this, one poll is cheaper than a read of each.
const MOST_HINTS_READ: usize = 3;
const HINT_BURST: Duration = Duration::from_secs(60);

impl Engine {
    pub(super) fn take_hint(&mut self, source: &str, Hint { repo, id }: Hint) {
        let key = (source.to_owned(), repo.to_lowercase());
        let Some(has_backlog) = self.watches.get(&key).map(|watch| watch.hints.len() >= MOST_HINTS_READ) else {
            return;
        };
        let Some(id) = id.filter(|_| !has_backlog && self.afford_hint(source)) else {
            return self.watches.get_mut(&key).into_iter().for_each(|watch| watch.urge = Urge::Prompted);
        };
        let lower = id.to_lowercase();
        let own = self.index.about(&key, &lower).cloned();
        let reviewed = self.index.with_pulls_in(&key).filter(|(pull, _)| *pull == lower).map(|(_, id)| id.clone());
        for session in reviewed.chain(own.clone()).chain(self.blocked_by(&key, |id| id == lower)).collect::<Vec<_>>() {
            self.tracked(&session).reading.saw_change();
        }
        let Some(watch) = self.watches.get_mut(&key) else { return };
        match watch.is_healthy {
            true => watch.hints.extend(own.is_none().then_some(id)),
            false => watch.urge = Urge::Prompted,
        }
        self.follow_hints(key);
    }

    /// Anyone who can comment can cause deliveries, so their reads have a share of the cap like the rest.
    fn afford_hint(&mut self, source: &str) -> bool {
        let (Pace::Budgeted(budget), Some(lane)) = (self.pace(source), self.lanes.get_mut(source)) else { return true };
        let is_affordable = lane.hints.ready_at <= self.now && budget.may_spend_on_reads() && budget.has_room();
        if is_affordable {
            lane.hints.charge(1, budget.hints_a_minute(), HINT_BURST, self.now);
        }
        is_affordable
    }

    fn follow_hints(&mut self, key: WatchKey) {
        let waiting = self.watches.get_mut(&key).filter(|watch| !watch.is_following_hints && !watch.hints.is_empty());
        let Some(watch) = waiting else { return };
        watch.is_following_hints = true;
        let (repo, ids) = (watch.repo.clone(), std::mem::take(&mut watch.hints));
        self.spawn_polling(|setup| async move {
            let result = look_at(&setup, &key.0, &repo, ids).await;
            Polling::Hinted(key, result)
        });
    }

    pub(super) async fn hints_followed(&mut self, key: WatchKey, result: SourceResult<Polled>) -> Result<()> {
        let Some(watch) = self.watches.get_mut(&key) else { return Ok(()) };
        watch.is_following_hints = false;
        match result {
            Ok(polled) => self.take_sightings(&key, polled).await?,
            Err(_) => watch.urge = Urge::Prompted,
        }
        self.follow_hints(key);
        Ok(())
    }

    pub(super) async fn take_sightings(&mut self, key: &WatchKey, mut polled: Polled) -> Result<()> {
        let concerned: BTreeSet<&SessionId> = match polled.is_complete || polled.changes_were_missed {
            true => self.index.all_in(key).collect(),
            false => polled
                .changed
                .iter()
                .chain(polled.sightings.keys())
                .filter_map(|id| self.index.about(key, id))
                .collect(),
        };
        let mut unread = BTreeSet::new();
        for session in concerned.into_iter().map(|id| &self.sessions[id].session) {
            let sighting = polled.sightings.remove(&session.key.id.to_lowercase());
            if needs_read(session, sighting.as_ref(), &polled, is_followed(session, &self.setup.policy)) {
                unread.insert(session.id.clone());
            }
        }
        for (pull, id) in self.index.with_pulls_in(key) {
            let has_changed = polled.changes_were_missed || polled.changed.contains(pull);
            if has_changed && is_followed(&self.sessions[id].session, &self.setup.policy) {
                unread.insert(id.clone());
            }
        }
        unread.extend(self.blocked_by(key, |id| polled.changed.contains(id)));
        self.want_reads(key, unread);
        self.queue_new(key, polled.sightings.into_values()).await
    }

    /// Closing a blocker changes nothing on what it blocks. `is_meant` gets an id in lower case.
    fn blocked_by(&self, (source, repo): &WatchKey, is_meant: impl Fn(&str) -> bool) -> Vec<SessionId> {
        let is_one = |blocker: &Blocker| blocker.repo.to_lowercase() == *repo && is_meant(&blocker.id.to_lowercase());
        let blocked = self.index.blocked.iter().map(|id| &self.sessions[id].session);
        blocked
            .filter(|session| session.key.source == *source && session.blockers.iter().any(is_one))
            .map(|session| session.id.clone())
            .collect()
    }

    pub(super) fn confirm_absence(&mut self, key: &WatchKey, mut absent: BTreeSet<SessionId>) {
        absent.retain(|id| self.sessions.get(id).is_some_and(|tracked| is_missed(&tracked.session)));
        self.want_reads(key, absent);
    }

    fn want_reads(&mut self, key: &WatchKey, mut unread: BTreeSet<SessionId>) {
        unread.iter().for_each(|id| self.tracked(id).reading.saw_change());
        if let Some(watch) = self.watches.get_mut(key) {
            watch.unread.append(&mut unread);
        }
    }

    async fn queue_new(&mut self, key: &WatchKey, sightings: impl Iterator<Item = Sighting>) -> Result<()> {
        let new = |Sighting { key, subject, fit }| {
            let Fit::Matches { rule } = fit else { return None };
            let reasons = [format!("queued: it matches the rule `{rule}`")];
            let session = Session::new(SessionId((self.machine.new_id)()), key, rule, subject, self.now);
            Some((Session { machine: self.setup.policy.fleet.name.clone(), ..session }, reasons))
        };
        let new: Vec<(Session, [String; 1])> = sightings.filter_map(new).collect();
        if new.is_empty() {
            return Ok(());
        }
        let changes = new.iter().map(|(session, reasons)| Change {
            basis: self.basis(&session.id, false),
            ..Change::of(session, reasons, self.now)
        });
        let Some(revision) = self.commit(&changes.collect::<Vec<_>>()).await? else {
            // Another machine has queued one of them. The others must be listed again.
            self.watches.get_mut(key).into_iter().for_each(Watch::list_again);
            return Ok(());
        };
        for (session, [reason]) in new {
            super::log(&session, &reason);
            // A trigger can only be judged while nothing else has happened since.
            let has_timeline = self.setup.source(&session.key.source).is_ok_and(|source| source.timeline().is_some());
            let rule = self.setup.policy.rule(&session.rule);
            let is_to_approve =
                has_timeline && rule.is_some_and(|rule| session.needs_clearance(rule, &session.subject));
            let id = session.id.clone();
            self.index.insert(&session, &self.setup);
            self.sessions.insert(id.clone(), Tracked::new(session, revision));
            self.tracked(&id).reading.is_wanted = is_to_approve;
        }
        Ok(())
    }
}

/// A list is only a hint: what it shows, or leaves out, is confirmed by a direct read.
fn needs_read(session: &Session, sighting: Option<&Sighting>, polled: &Polled, is_followed: bool) -> bool {
    if sighting.is_none() && polled.is_complete {
        return is_missed(session);
    }
    if let Some(ending) = session.ending() {
        return match sighting.map(|sighting| (&sighting.fit, &sighting.subject)) {
            Some((Fit::Matches { .. }, subject)) => session.may_start_again(subject),
            Some((Fit::Unmatched { .. }, _)) => !ending.released,
            _ => false,
        };
    }
    let had_activity = polled.changes_were_missed || polled.changed.contains(&session.key.id.to_lowercase());
    let differs = |sighting: &Sighting| {
        let has_its_rule = matches!(&sighting.fit, Fit::Matches { rule } if *rule == session.rule);
        sighting.subject != session.subject || (is_followed && !has_its_rule)
    };
    sighting.is_some_and(differs) || (is_followed && had_activity)
}

/// Whether it would be news that its subject is not open.
fn is_missed(session: &Session) -> bool {
    session.ending().is_none_or(|ending| !ending.released)
}
