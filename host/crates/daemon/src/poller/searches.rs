//! Searches changed subjects for commands, where no session reads the comments anyway.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::text::same_name;
use copilotd_core::{RuleMatch, Session, SessionId, SessionKey, Timestamp};
use copilotd_store::{PollPosition, Result};

use super::repository::PolledRepo;
use super::{Answer, SourcePoller};
use crate::SubjectReader;
use crate::context::{DaemonOperation, LoopContext, RepoKey};
use crate::observe::{PollFindings, SearchOutcome, SearchTarget, search};
use crate::pace::{CROWDED_DELAY, PollPace};
use crate::retry::RetryTimer;

const BURST: Duration = Duration::from_secs(60);
/// A change can show in a list this much later than its time says.
const OVERLAP: Duration = Duration::from_secs(60);
/// A subject that cannot be read this often is given up, so that its repository's cursor can be saved.
const MAX_ATTEMPTS: u32 = 8;
/// A subject that is not visible is mostly gone for good, so it gets fewer tries and holds up no other.
const MAX_TIMES_HIDDEN: u32 = 3;
const INTERVALS_WHILE_HIDDEN: u32 = 4;
const MAX_SUBJECTS_REMEMBERED: usize = 1000;

#[derive(Clone, Copy, Default)]
struct Attempts {
    failed: u32,
    hidden: u32,
    not_before: Timestamp,
}

#[derive(Default)]
pub struct RepoSearches {
    /// Oldest first.
    waiting: VecDeque<(SearchTarget, Attempts)>,
    running: Option<(SearchTarget, Attempts)>,
    retry: RetryTimer,
    /// By subject, the commands that do not count. Without this, each search would look up every stranger again.
    dismissed: BTreeMap<String, BTreeSet<String>>,
}

impl RepoSearches {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.running.is_none()
    }

    /// Keeps what is still to be searched.
    pub fn renewed(self) -> RepoSearches {
        RepoSearches { waiting: self.running.into_iter().chain(self.waiting).collect(), ..RepoSearches::default() }
    }

    fn add(&mut self, target: SearchTarget) {
        match self.waiting.iter_mut().find(|(waiting, _)| same_name(&waiting.key.id, &target.key.id)) {
            Some((waiting, _)) => *waiting = target,
            None => self.waiting.push_back((target, Attempts::default())),
        }
    }
}

impl PolledRepo {
    /// `unread` are the sessions that will be read anyway.
    pub(super) fn plan_searches(
        &mut self,
        cx: &LoopContext,
        key: &RepoKey,
        found: &PollFindings,
        unread: &BTreeSet<SessionId>,
    ) {
        let Some(window) = cx.command_windows.of(key) else { return };
        let (index, searched_until) = (&cx.sessions.index, self.position.changed_until.unwrap_or_default());
        let is_since = |id: &String, time: Timestamp| found.updated.get(id).is_none_or(|at| *at + OVERLAP > time);
        let has_missed = found.changes_were_missed || found.has_lost_pulls;
        let missed = found.sightings.keys().filter(|id| has_missed && is_since(id, searched_until));
        for id in found.changed.iter().chain(missed).collect::<BTreeSet<_>>() {
            let sighting = found.sightings.get(id);
            let floor = match index.by_subject(key, id) {
                Some(session) if unread.contains(session) => None,
                Some(_) => Some(window.since),
                None if sighting.is_some_and(|it| matches!(it.rule_match, RuleMatch::Matches { .. })) => None,
                None if index.pulls_in(key).any(|(pull, _)| pull == id) => None,
                None => window.start_floor(cx.now),
            };
            if floor.is_some_and(|floor| is_since(id, floor)) {
                let id = sighting.map_or(id, |it| &it.key.id).clone();
                let key = SessionKey { source: key.source.clone(), repo: self.name.clone(), id };
                self.searches.add(SearchTarget { key, subject: sighting.map(|it| it.subject.clone()) });
            }
        }
        // A server's wrong clock must not hide later changes.
        let latest = found.updated.values().max().map(|at| *at.min(&cx.now));
        self.move_to(PollPosition { changed_until: self.position.changed_until.max(latest), ..self.position.clone() });
    }
}

impl SourcePoller {
    /// One search runs at a time, and the repositories take turns. Anyone can cause one, so they have a share of the cap.
    pub(super) fn start_search(&mut self, cx: &mut LoopContext, pace: &PollPace) {
        if self.repos.values().any(|repo| repo.searches.running.is_some()) {
            return;
        }
        let ready = self.repos.iter().filter(|(_, repo)| repo.is_healthy && !repo.searches.waiting.is_empty());
        let mut may_try = |searches: &RepoSearches| {
            searches.retry.retry_at.is_none_or(|at| !cx.options.once && cx.is_due(at))
                && searches.waiting.iter().any(|(_, attempts)| cx.is_due(attempts.not_before))
        };
        let due: Vec<&RepoKey> = ready.filter(|(_, repo)| may_try(&repo.searches)).map(|(key, _)| key).collect();
        let Some(key) = due.iter().find(|key| ***key > self.last_searched).or(due.first()).copied().cloned() else {
            return;
        };
        if let PollPace::Budgeted(budget) = pace {
            if !cx.is_due(self.searches.ready_at) || !budget.may_spend_on_reads() {
                return;
            }
            if !budget.has_room() {
                return cx.wake_at(cx.now + CROWDED_DELAY);
            }
            self.searches.charge(1, budget.searches_per_minute(), BURST, cx.now);
        }
        self.last_searched = key.clone();
        let searches = &mut self.repo(&key).searches;
        let Some(window) = cx.command_windows.of(&key) else { return searches.waiting.clear() };
        let first_due = searches.waiting.iter().position(|(_, attempts)| attempts.not_before <= cx.now);
        searches.running = first_due.and_then(|position| searches.waiting.remove(position));
        let Some((target, _)) = searches.running.clone() else { return };
        let id = target.key.id.to_lowercase();
        let known = cx.sessions.index.by_subject(&key, &id).map(|id| cx.sessions[id].clone());
        let mut dismissed = searches.dismissed.get(&id).cloned().unwrap_or_default();
        // The session that opened a pull request has taken the commands that were written there in its time.
        let has_opened = |it: &&Session| it.pull_request_id() == Some(&target.key.id) && RepoKey::new(it.code()) == key;
        dismissed.extend(cx.sessions.all().filter(has_opened).flat_map(|session| session.commands.seen.clone()));
        let (new_id, answer) = (SessionId((cx.env.new_id)()), |result| Answer::Search(key, result));
        self.spawn(cx, answer, async move |setup, _| search(&setup, target, known, dismissed, window, new_id).await);
    }

    pub(super) async fn search_finished(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        key: RepoKey,
        result: SourceResult<SearchOutcome>,
    ) -> Result<()> {
        let (interval, repo) = (cx.pace(&self.name).interval(), self.repo(&key));
        let Some((target, attempts)) = repo.searches.running.take() else { return Ok(()) };
        let id = target.key.id.to_lowercase();
        let may_pass = |error: &&SourceError| !error.is_final() && !matches!(error, SourceError::NotVisible(_));
        let failure = result.as_ref().err().filter(may_pass).filter(|_| attempts.failed < MAX_ATTEMPTS);
        repo.searches.retry.note(failure, interval, cx.now);
        let operation = DaemonOperation::Searching(key.source.clone(), repo.name.clone());
        cx.troubles.set(operation, failure.map(SourceError::to_string), cx.now);
        match result {
            Err(_) if failure.is_some() => {
                repo.searches.waiting.push_back((target, Attempts { failed: attempts.failed + 1, ..attempts }));
            }
            Err(SourceError::NotVisible(_)) if attempts.hidden + 1 < MAX_TIMES_HIDDEN => {
                let not_before = if cx.options.once { cx.now } else { cx.now + interval * INTERVALS_WHILE_HIDDEN };
                repo.searches
                    .waiting
                    .push_back((target, Attempts { hidden: attempts.hidden + 1, not_before, ..attempts }));
            }
            Err(error) => tracing::info!("{} is not searched for commands: {error}", target.key),
            Ok(SearchOutcome::Dismissed(tags)) if tags.is_empty() => {}
            Ok(SearchOutcome::Dismissed(tags)) => {
                if repo.searches.dismissed.len() >= MAX_SUBJECTS_REMEMBERED {
                    repo.searches.dismissed.clear();
                }
                repo.searches.dismissed.entry(id).or_default().extend(tags);
            }
            Ok(SearchOutcome::Found(_)) if cx.sessions.is_damaged(&target.key) => {}
            Ok(SearchOutcome::Found(mut session)) => {
                // A poll can see a pull request before the session that has opened it knows of it.
                let opener = cx.sessions.index.pulls_in(&key).find(|(pull, _)| *pull == id).map(|(_, it)| it.clone());
                if cx.sessions.index.by_subject(&key, &id).is_none() && opener.is_none() {
                    session.owner.machine = cx.setup.policy.fleet.name.clone();
                    if !cx.store_with_reasons(&[(*session, "someone has written a command".into())]).await? {
                        // Another machine has given the subject a session, which this one learns at its next sync.
                        repo.searches.add(target);
                    }
                }
                let session = cx.sessions.index.by_subject(&key, &id).cloned().or(opener);
                repo.call_for_reads(cx, reader, session.into_iter().collect());
            }
        }
        Ok(())
    }
}
