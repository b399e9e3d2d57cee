//! Decides when each session's subject is read directly. Only such a read changes what a session knows of its subject.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use copilotd_core::ports::SourceResult;
use copilotd_core::{
    DefectStatus, Fact, Observation, PendingWork, Policy, PullAction, PullStanding, RuleMatch, Session, SessionId,
    SessionState, Timestamp,
};
use copilotd_store::Result;

use crate::context::{JobKind, LoopContext, RepoKey, SessionResult};
use crate::observe::{SubjectRead, read_subject};
use crate::pace::{PollPace, RECHECK_DELAY, wait_after_quiet};
use crate::retry::RetryTimer;

/// A backstop read catches what a probe cannot see, such as a deleted or transferred issue.
const BACKSTOP_INTERVAL: Duration = Duration::from_secs(5 * 60);
/// How old a read may be when a prompt is made from it.
const RECENT_FOR: Duration = Duration::from_secs(3);
/// After a start or a reload, only this many of the latest sessions are read at once. The others get backstop reads.
const READS_AFTER_RESET: usize = 8;

#[derive(Default)]
pub struct SubjectReader {
    states: BTreeMap<SessionId, ReadState>,
    /// For each polled source, the backstop reads that wait for its budget, with the time when each became due.
    backstops: BTreeMap<String, BTreeSet<(Timestamp, SessionId)>>,
    polled: BTreeSet<RepoKey>,
    /// The time of the first reset, which is the daemon's start.
    started_at: Option<Timestamp>,
}

#[derive(Default)]
struct ReadState {
    is_wanted: bool,
    /// True if a change was seen, so that the next read is followed by a recheck.
    wants_recheck: bool,
    recheck_at: Option<Timestamp>,
    backstop_at: Option<Timestamp>,
    retry: RetryTimer,
    /// The session's epoch when the latest read began. In any other epoch that read counts for nothing.
    epoch: Option<u64>,
    is_backstop: bool,
    read_at: Timestamp,
    /// True if the latest read found a match, and no change has been seen since.
    is_match: bool,
}

/// What the other parts need to know of a finished read.
#[derive(Default)]
pub struct ReadOutcome {
    pub still_matches: bool,
    /// `None` if the read failed.
    pub has_defect: Option<bool>,
    pub pull_actions: Option<Vec<PullAction>>,
}

/// Whether changes to the subject are read as they come. A queued session is read only when its turn comes, so that a
/// long queue costs no requests.
pub fn is_followed(session: &Session, policy: &Policy) -> bool {
    let is_free_to_start = session.task.missing_approval.is_none() && session.task.blockers.is_empty();
    session.ending().is_none()
        && !(session.state == SessionState::Pending && is_free_to_start && session.is_covered(policy))
}

/// While a session was over, a request on its pull request may have given that a session of its own.
fn commands_taken_by_guest(cx: &LoopContext, session: &Session) -> BTreeSet<String> {
    let guest =
        session.pull_request_id().and_then(|id| cx.sessions.index.by_subject(&RepoKey::new(session.code()), id));
    let guest = guest.map(|id| &cx.sessions[id]).filter(|it| it.commands.is_only_match && it.id != session.id);
    guest.map(|it| it.commands.seen.clone()).unwrap_or_default()
}

impl SubjectReader {
    /// Times every read afresh, after a start, a reload or a jump of the clock.
    pub fn reset(&mut self, cx: &LoopContext) {
        let policy = &cx.setup.policy;
        self.started_at.get_or_insert(cx.now);
        self.polled = policy.polled().into_iter().map(RepoKey::new).collect();
        self.backstops = self.polled.iter().map(|key| (key.source.clone(), BTreeSet::new())).collect();
        let mut own: Vec<&Session> = cx.sessions.all().filter(|session| session.is_here(policy)).collect();
        own.sort_by_key(|session| (!is_followed(session, policy), Reverse(session.updated_at)));
        for (rank, session) in own.into_iter().enumerate() {
            let state = self.states.entry(session.id.clone()).or_default();
            let is_urgent = rank < READS_AFTER_RESET || session.live_run().is_some() || !session.is_covered(policy);
            let is_reading = cx.jobs.has(&session.id, &[JobKind::Read]) && !state.is_backstop;
            let was_wanted = state.is_wanted || state.recheck_at.is_some() || is_reading;
            *state = ReadState {
                is_wanted: was_wanted || (is_urgent && is_followed(session, policy)),
                backstop_at: Some(state.backstop_at.map_or(cx.now, |due| due.min(cx.now))),
                ..ReadState::default()
            };
        }
    }

    pub(crate) fn forget(&mut self, id: &SessionId) {
        self.states.remove(id);
    }

    /// For a session that has come from another machine.
    pub(crate) fn adopt(&mut self, cx: &mut LoopContext, id: &SessionId) {
        let is_wanted = self.is_wanted(id) || is_followed(&cx.sessions[id], &cx.setup.policy);
        *self.state(cx, id) = ReadState { is_wanted, ..ReadState::default() };
    }

    pub fn want(&mut self, cx: &mut LoopContext, id: &SessionId) {
        self.state(cx, id).is_wanted = true;
    }

    pub(crate) fn want_at(&mut self, cx: &mut LoopContext, id: &SessionId, time: Timestamp) {
        self.state(cx, id).recheck_at = Some(time);
    }

    /// A poll, a webhook or a request suggests that the subject has changed.
    pub(crate) fn note_change(&mut self, cx: &mut LoopContext, id: &SessionId) {
        let state = self.state(cx, id);
        (state.is_wanted, state.wants_recheck, state.is_match) = (true, true, false);
    }

    pub(crate) fn is_wanted(&self, id: &SessionId) -> bool {
        self.states.get(id).is_some_and(|state| state.is_wanted)
    }

    /// Whether a read that a change called for is still to come or under way.
    pub(crate) fn is_pending(&self, cx: &LoopContext, id: &SessionId) -> bool {
        let awaits_recheck = self.states.get(id).and_then(|state| state.recheck_at).is_some_and(|due| cx.now < due);
        self.is_wanted(id) || awaits_recheck || cx.jobs.has(id, &[JobKind::Read])
    }

    /// Whether the session may be given a slot without another read. One that has had to wait is read again, since no
    /// probe shows every edit or deletion.
    pub(crate) fn is_fresh(&self, cx: &LoopContext, id: &SessionId) -> bool {
        self.states.get(id).is_some_and(|state| {
            state.is_match && state.epoch == Some(cx.sessions.epoch(id)) && cx.now == state.read_at
        })
    }

    /// Unlike freshness, this lasts through the session's own steps toward a launch.
    pub(crate) fn is_recent(&self, cx: &LoopContext, id: &SessionId) -> bool {
        self.states.get(id).is_some_and(|state| !state.is_wanted && cx.now <= state.read_at + RECENT_FOR)
    }

    pub(crate) fn is_failing(&self, cx: &LoopContext, id: &SessionId) -> bool {
        self.states.get(id).is_some_and(|state| state.retry.retry_at.is_some()) && !self.is_fresh(cx, id)
    }

    pub fn start_due_reads(&mut self, cx: &mut LoopContext) {
        for id in cx.select(|session| !cx.jobs.has_exclusive(&session.id)) {
            let (session, state) = (&cx.sessions[&id], self.states.entry(id.clone()).or_default());
            // A queued session has no backstop, and gets no slot until a read has succeeded.
            let is_held_back = session.state == SessionState::Pending && state.retry.retry_at.is_some();
            let is_to_start = session.commands.starts_again && self.polled.contains(&RepoKey::of_subject(session));
            let is_to_end = session.pending_work() == Some(PendingWork::FinalRead);
            let is_wanted = state.is_wanted || is_held_back || is_to_start || is_to_end;
            let (source, is_followed) = (session.key.source.clone(), is_followed(session, &cx.setup.policy));
            let [recheck_at, backstop_at] = [state.recheck_at, state.backstop_at].map(|time| {
                // `--once` waits for nothing.
                let is_due =
                    |time: &_| if cx.options.once { Some(*time) <= self.started_at } else { cx.is_due_for(&id, *time) };
                time.filter(|_| is_followed).filter(is_due)
            });
            if !(is_wanted || recheck_at.is_some() || backstop_at.is_some()) || !cx.may_try(&id, Some(&state.retry)) {
                continue;
            }
            let may_wait = !is_wanted && recheck_at.is_none() && matches!(cx.pace(&source), PollPace::Budgeted(_));
            match backstop_at.filter(|_| may_wait).zip(self.backstops.get_mut(&source)) {
                Some((due, waiting)) => drop(waiting.insert((due, id))),
                None => self.start(cx, &id, false),
            }
        }
    }

    /// The source's longest overdue backstop read. A read that must wait for something else is queued again afterwards.
    pub(crate) fn next_backstop(&mut self, cx: &LoopContext, source: &str) -> Option<(Timestamp, SessionId)> {
        let waiting = self.backstops.get_mut(source)?;
        while let Some((due, id)) = waiting.first() {
            let is_waiting = self.states.get(id).is_some_and(|it| !it.is_wanted && it.backstop_at == Some(*due));
            let is_free = cx.owns(id) && !cx.jobs.has_exclusive(id);
            if is_waiting && is_free && is_followed(&cx.sessions[id], &cx.setup.policy) {
                return Some((*due, id.clone()));
            }
            waiting.pop_first();
        }
        None
    }

    pub(crate) fn start(&mut self, cx: &mut LoopContext, id: &SessionId, is_backstop: bool) {
        let epoch = Some(cx.sessions.epoch(id));
        let state = self.state(cx, id);
        state.is_match &= state.epoch == epoch;
        (state.epoch, state.is_backstop, state.is_wanted) = (epoch, is_backstop, false);
        (state.recheck_at, state.backstop_at) = (None, None);
        let window = cx.command_windows.of(&RepoKey::of_subject(&cx.sessions[id]));
        let taken = commands_taken_by_guest(cx, &cx.sessions[id]);
        cx.spawn(id, JobKind::Read, SessionResult::Read, async move |setup, mut session| {
            session.commands.seen.extend(taken);
            read_subject(&setup, &session, window).await
        });
    }

    /// Applies what a read has found. Returns `None` if the result is dropped.
    pub async fn finish(
        &mut self,
        cx: &mut LoopContext,
        id: &SessionId,
        result: SourceResult<SubjectRead>,
    ) -> Result<Option<ReadOutcome>> {
        let (session, state) = (&cx.sessions[id], self.states.entry(id.clone()).or_default());
        let (interval, now) = (cx.interval_of(id), cx.now);
        if session.ending().is_some() && !self.polled.contains(&RepoKey::of_subject(session)) {
            *state = ReadState::default();
            cx.set_trouble("reading", id, None::<String>);
            return Ok(None);
        }
        if state.epoch != Some(cx.sessions.epoch(id)) {
            state.is_wanted = true;
            return Ok(None);
        }
        let fact = match result {
            Ok(read) => read.fact,
            Err(error) => {
                // A failed backstop stays a backstop, or an outage would end with every session wanting a read at once.
                state.is_wanted |= !state.is_backstop;
                state.retry.source_failed(&error, interval, now);
                state.backstop_at = state.retry.retry_at;
                cx.set_trouble("reading", id, Some(error));
                return Ok(Some(ReadOutcome::default()));
            }
        };
        let seen = if let Fact::Observed(seen) = &fact { Some(&**seen) } else { None };
        let still_matches = seen.is_some_and(|seen| matches!(seen.rule_match, RuleMatch::Matches { .. }));
        let has_changed_since = state.is_wanted && state.wants_recheck;
        (state.is_match, state.read_at) = (still_matches && !has_changed_since, now);
        let open_question = seen.and_then(Observation::open_question);
        if open_question.is_some() {
            state.is_wanted = true;
            state.retry.failed(interval, now);
        } else {
            state.retry = RetryTimer::default();
        }
        let wants_recheck = !has_changed_since && std::mem::take(&mut state.wants_recheck);
        let is_remote = cx.setup.source(&session.key.source).is_ok_and(|source| source.is_remote());
        state.recheck_at = (wants_recheck && is_remote).then(|| now + RECHECK_DELAY);
        state.backstop_at = Some(now + backstop_wait(cx, session, seen));

        let rule_deleted = seen.filter(|seen| seen.rule_match == RuleMatch::RuleDeleted).map(|_| {
            let (rule, key) = (&session.rule, session.key.for_shell());
            format!("on hold, since its rule `{rule}` is gone; restore the rule, or run `copilotd session reset {key}`")
        });
        cx.set_trouble("reading", id, open_question.or(rule_deleted));
        let unreadable =
            findings(seen).find_map(|it| if let DefectStatus::Unreadable(why) = it { Some(why) } else { None });
        cx.set_trouble("looking for failed checks and conflicts of", id, unreadable);
        let has_defect = Some(findings(seen).any(|finding| matches!(finding, DefectStatus::Present(_))));
        let step = cx.apply(id, fact).await?;
        let is_outdated = step.as_ref().is_some_and(|step| step.wants_read);
        if is_outdated {
            (state.is_wanted, state.is_match) = (true, false);
        }
        let pull_actions = step.map(|step| step.pull_actions);
        Ok(Some(ReadOutcome { still_matches: still_matches && !is_outdated, has_defect, pull_actions }))
    }

    /// Asks other machines for the reads of their sessions that a poll or a webhook here has called for.
    pub(crate) async fn forward_to_owners(&mut self, cx: &LoopContext) -> Result<()> {
        for session in cx.on_agenda().filter(|session| !session.is_here(&cx.setup.policy)) {
            if self.is_wanted(&session.id) {
                cx.env.store.nudge(&session.id, &(cx.env.new_id)()).await?;
                self.forget(&session.id);
            }
        }
        Ok(())
    }

    /// Returns the session's read state, and puts the session on the agenda.
    fn state(&mut self, cx: &mut LoopContext, id: &SessionId) -> &mut ReadState {
        cx.agenda.add(id);
        self.states.entry(id.clone()).or_default()
    }
}

fn findings(seen: Option<&Observation>) -> impl Iterator<Item = &DefectStatus> {
    seen.into_iter().flat_map(|seen| [&seen.defects.checks, &seen.defects.conflict])
}

/// The wait is shorter for a session that depends on something which no probe shows.
fn backstop_wait(cx: &LoopContext, session: &Session, seen: Option<&Observation>) -> Duration {
    let interval = cx.interval_of(&session.id);
    // No probe shows that checks have finished, that a base has moved or that a blocker was unlinked. A sweep shows the
    // first two, but not the end of the last check once another has failed.
    let may_change_unseen = |finding: &DefectStatus| match finding {
        DefectStatus::NotAsked => false,
        DefectStatus::Awaited | DefectStatus::AwaitedAfterFailure(_) | DefectStatus::Unreadable(_) => true,
        DefectStatus::Absent | DefectStatus::Present(_) => cx.setup.sweep(session.code().0).is_err(),
    };
    // Nor does one show a reaction, or that a commit has waited long enough for its first check.
    let awaits_unseen = |seen: &Observation| {
        let is_to_act = |it: &PullStanding| !it.approved_by.is_empty() || !session.offer.chores.is_empty();
        !seen.blockers.is_empty()
            || seen.admissions.iter().flatten().any(|admission| admission.by.is_none())
            || seen.standing.as_ref().is_some_and(is_to_act)
    };
    if findings(seen).any(may_change_unseen) || seen.is_some_and(awaits_unseen) {
        wait_after_quiet(cx.now.since(session.updated_at), interval).min(BACKSTOP_INTERVAL)
    } else {
        BACKSTOP_INTERVAL
    }
}
