//! When each repository is polled, and what a poll sets in motion.

use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::SourceResult;
use copilotd_core::{Fit, Session, SessionId, SessionKey, Subject, Timestamp};
use copilotd_store::{Change, Result};

use super::reads::{ECHO, is_followed};
use super::{Engine, Finished, Tracked};
use crate::backoff::Backoff;
use crate::gather::{PollRequest, Polled, Sighting, poll};
use crate::{Setup, describe};

const LOCAL_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_REMOTE_INTERVAL: Duration = Duration::from_secs(5);
/// Well inside GitHub's secondary limits, which the user's other tools share.
const PROBES_PER_MINUTE: u32 = 150;
/// Catches what a probe cannot see, such as a renamed label or a row that appeared late.
const LISTING_INTERVAL: Duration = Duration::from_secs(15 * 60);
const RECORDING_INTERVAL: Duration = Duration::from_secs(5);

/// The source, and the repository in lower case.
pub type WatchKey = (String, String);

#[derive(Default)]
pub struct Watch {
    request: PollRequest,
    is_polling: bool,
    /// Its last poll succeeded. Until one has, nothing in the repository is launched.
    pub is_healthy: bool,
    backoff: Backoff,
    /// `None` after the one poll of a single pass.
    due: Option<Timestamp>,
    listing_due: Timestamp,
    recording_due: Timestamp,
    echoes: Vec<(Timestamp, Subject)>,
}

pub fn watch_key(key: &SessionKey) -> WatchKey {
    (key.source.clone(), key.repo.to_lowercase())
}

fn code_key(session: &Session) -> WatchKey {
    (session.code().0.into(), session.code().1.to_lowercase())
}

impl Engine {
    pub(super) fn update_watches(&mut self) {
        let fresh = |(source, repo): (&str, &str)| {
            let request = PollRequest { source: source.into(), repo: repo.into(), ..PollRequest::default() };
            ((source.into(), repo.to_lowercase()), Watch { request, due: Some(self.now), ..Watch::default() })
        };
        self.watches = self.setup.policy.polled().into_iter().map(fresh).collect();
        self.troubles.forget(|trouble| trouble.about.starts_with("polling "));
    }

    pub(super) fn interval(&self, source: &str) -> Duration {
        self.options.interval.unwrap_or_else(|| {
            if !self.setup.is_remote(source) {
                return LOCAL_INTERVAL;
            }
            let watches = self.watches.values().filter(|watch| watch.request.source == source);
            let probes: u32 = watches.map(|watch| 1 + u32::from(watch.request.polls_pulls(&self.setup))).sum();
            (Duration::from_secs(60) * probes / PROBES_PER_MINUTE).max(SHORTEST_REMOTE_INTERVAL)
        })
    }

    pub(super) fn start_polls(&mut self) {
        let idle = self.watches.iter().filter(|(_, watch)| !watch.is_polling);
        let idle: Vec<_> = idle.map(|(key, watch)| (key.clone(), watch.due, watch.backoff.until())).collect();
        for (key, due, backoff) in idle {
            if !due.is_some_and(|due| self.is_due(due)) || !self.may_try(backoff) {
                continue;
            }
            let follows_pulls = self.sessions.values().map(|tracked| &tracked.session).any(|session| {
                session.ending().is_none() && session.any_pull_request_id().is_some() && code_key(session) == key
            });
            let next = (!self.options.once).then(|| self.now + self.interval(&key.0));
            let Some(watch) = self.watches.get_mut(&key) else { continue };
            (watch.is_polling, watch.due) = (true, next);
            watch.request.follows_pulls = follows_pulls;
            watch.request.list_everything = watch.listing_due <= self.now;
            watch.request.echoes =
                watch.echoes.extract_if(.., |(due, _)| *due <= self.now).map(|(_, subject)| subject).collect();
            let (setup, request) = (self.setup.clone(), watch.request.clone());
            self.jobs.spawn(async move {
                let result = poll(&setup, request).await.map(Box::new);
                Finished::Poll { watch: key, setup, result }
            });
        }
    }

    pub(super) async fn polled(
        &mut self,
        key: &WatchKey,
        setup: &Arc<Setup>,
        result: SourceResult<Box<Polled>>,
    ) -> Result<()> {
        let (interval, now) = (self.interval(&key.0), self.now);
        // What was matched against rules that have since been replaced is dropped.
        let Some(watch) = self.watches.get_mut(key).filter(|_| Arc::ptr_eq(setup, &self.setup)) else { return Ok(()) };
        let about = format!("polling {}:{}", key.0, watch.request.repo);
        (watch.is_polling, watch.is_healthy) = (false, result.is_ok());
        let mut polled = match result {
            Ok(polled) => *polled,
            Err(error) => {
                watch.backoff.refused(&error, interval, now);
                self.troubles.report(&about, None, describe(&error), now);
                return Ok(());
            }
        };
        (watch.request.cursor, watch.request.pulls_cursor) = (polled.cursor.take(), polled.pulls_cursor.take());
        watch.echoes.retain(|(_, waiting)| !polled.changed.contains(&waiting.id.to_lowercase()));
        watch.echoes.extend(polled.echoes.drain(..).map(|subject| (now + ECHO, subject)));
        if let Some(error) = &polled.undecided {
            watch.backoff.refused(error, interval, now);
            polled
                .warnings
                .push(format!("a permission or a review decision could not be checked: {}", describe(error)));
        } else {
            watch.backoff = Backoff::default();
            if polled.is_complete {
                watch.listing_due = now + LISTING_INTERVAL;
            }
        }
        if watch.recording_due <= now {
            watch.recording_due = now + RECORDING_INTERVAL;
            self.machine.store.record_poll(&key.0, &key.1, now).await?;
        }
        match polled.warnings.as_slice() {
            [] => self.troubles.clear(&about),
            warnings => self.troubles.report(&about, None, warnings.join("; "), now),
        }
        for tracked in self.sessions.values_mut().filter(|tracked| watch_key(&tracked.session.key) == *key) {
            let sighting = polled.sightings.remove(&tracked.session.key.id.to_lowercase());
            let is_followed = is_followed(&tracked.session, &self.setup.policy);
            if needs_read(&tracked.session, sighting.as_ref(), &polled, is_followed) {
                tracked.reading.saw_change();
            }
        }
        for Tracked { session, reading, .. } in
            self.sessions.values_mut().filter(|tracked| code_key(&tracked.session) == *key)
        {
            let has_changed = |id: &str| polled.changes_were_missed || polled.changed.contains(&id.to_lowercase());
            if session.pull_request_id().is_some_and(has_changed) && is_followed(session, &self.setup.policy) {
                reading.saw_change();
            }
        }
        self.queue_new(polled.sightings.into_values()).await
    }

    async fn queue_new(&mut self, sightings: impl Iterator<Item = Sighting>) -> Result<()> {
        let new = |Sighting { key, subject, fit }| {
            let Fit::Matches { rule } = fit else { return None };
            let reasons = [format!("queued: it matches the rule `{rule}`")];
            Some((Session::new(SessionId((self.machine.new_id)()), key, rule, subject, self.now), reasons))
        };
        let new: Vec<(Session, [String; 1])> = sightings.filter_map(new).collect();
        if new.is_empty() {
            return Ok(());
        }
        let changes: Vec<Change> = new
            .iter()
            .map(|(session, reasons)| Change {
                session,
                reasons,
                comments: &[],
                notices: &[],
                decision: None,
                at: self.now,
            })
            .collect();
        self.machine.store.commit(&changes).await?;
        for (session, [reason]) in new {
            super::log(&session, &reason);
            // A trigger can only be judged while nothing else has happened since.
            let has_timeline = self.setup.source(&session.key.source).is_ok_and(|source| source.timeline().is_some());
            let is_to_approve = has_timeline
                && self
                    .setup
                    .policy
                    .rule(&session.rule)
                    .is_some_and(|rule| session.needs_clearance(rule, &session.subject));
            self.sessions.entry(session.id.clone()).insert_entry(Tracked::new(session)).get_mut().reading.is_wanted =
                is_to_approve;
        }
        Ok(())
    }
}

/// A list is only a hint: what it shows, or leaves out, is confirmed by a direct read.
fn needs_read(session: &Session, sighting: Option<&Sighting>, polled: &Polled, is_followed: bool) -> bool {
    let is_absent = sighting.is_none() && polled.is_complete;
    if let Some(ending) = session.ending() {
        return match sighting.map(|sighting| (&sighting.fit, &sighting.subject)) {
            Some((Fit::Matches { .. }, subject)) => session.may_start_again(subject),
            Some((Fit::Unmatched { .. }, _)) => !ending.released,
            _ => is_absent && !ending.released,
        };
    }
    let had_activity = polled.changes_were_missed || polled.changed.contains(&session.key.id.to_lowercase());
    is_absent || sighting.is_some_and(|sighting| sighting.subject != session.subject) || (is_followed && had_activity)
}
