//! Sweeps the followed pull requests for finished checks and conflicts, which no probe shows.

use std::collections::BTreeMap;
use std::time::Duration;

use copilotd_core::ports::MAX_PULL_REQUESTS_SWEPT;
use copilotd_core::{Session, SessionId, Timestamp};

use super::sweeps::Stamps;
use super::{Answer, SourcePoller};
use crate::pace::{MAX_QUIET_WAIT, PollPace, wait_after_quiet};
use crate::reader::is_followed;
use crate::retry::RetryTimer;
use crate::{LoopContext, SubjectReader};

#[derive(Default)]
pub struct PullStatuses {
    by_session: BTreeMap<SessionId, PullStatus>,
    next_at: Timestamp,
    retry: RetryTimer,
}

#[derive(Default)]
struct PullStatus {
    stamp: Option<String>,
    checked_at: Timestamp,
    changed_at: Timestamp,
    has_defect: bool,
}

impl PullStatuses {
    /// Keeps the stamps. No time stays in the future, in case the clock was set back.
    pub fn timed_afresh(mut self, now: Timestamp) -> PullStatuses {
        for status in self.by_session.values_mut() {
            (status.checked_at, status.changed_at) = (status.checked_at.min(now), status.changed_at.min(now));
        }
        PullStatuses { by_session: self.by_session, ..PullStatuses::default() }
    }

    /// Forgets the stamp when a read sees a defect come or go, since the next stamp might not show that.
    pub fn note_read(&mut self, id: &SessionId, has_defect: bool) {
        let status = self.by_session.entry(id.clone()).or_default();
        if std::mem::replace(&mut status.has_defect, has_defect) != has_defect {
            status.stamp = None;
        }
    }

    pub fn forget(&mut self, id: &SessionId) {
        self.by_session.remove(id);
    }

    fn due_at(&self, session: &Session, interval: Duration) -> Timestamp {
        let (checked_at, changed_at) =
            self.by_session.get(&session.id).map(|status| (status.checked_at, status.changed_at)).unwrap_or_default();
        checked_at + wait_after_quiet(checked_at.since(session.updated_at.max(changed_at)), interval)
    }
}

impl SourcePoller {
    pub(super) fn start_status_check(&mut self, cx: &mut LoopContext, pace: &PollPace) {
        let statuses = &mut self.pull_statuses;
        let can_sweep = !cx.options.once && cx.setup.sweep(&self.name).is_ok();
        if !can_sweep || !cx.is_due(statuses.retry.postpone(statuses.next_at)) {
            return;
        }
        statuses.next_at = cx.now + wait_after_quiet(Duration::ZERO, pace.interval()) / 2;
        let own = cx.sessions.index.with_pulls_on(&self.name).filter(|id| cx.owns(id)).map(|id| &cx.sessions[id]);
        let mut waiting: Vec<&Session> = own.filter(|session| is_followed(session, &cx.setup.policy)).collect();
        waiting.sort_by_cached_key(|session| (statuses.due_at(session, pace.interval()), &session.id));
        // The request costs the same however full it is, so it takes along pull requests that are not due yet.
        waiting.truncate(MAX_PULL_REQUESTS_SWEPT);
        if waiting.first().is_none_or(|session| statuses.due_at(session, pace.interval()) > cx.now) {
            return;
        }
        if let PollPace::Budgeted(budget) = pace {
            if !budget.may_spend_on_sweeps() || !budget.has_room() {
                return;
            }
            self.backstops.charge(1, budget, cx.now);
        }
        let (mut ids, mut pulls) = (Vec::new(), Vec::new());
        for session in waiting {
            statuses.by_session.entry(session.id.clone()).or_default().checked_at = cx.now;
            ids.push(session.id.clone());
            pulls.push((session.code().1.to_owned(), session.any_pull_request_id().unwrap_or_default().to_owned()));
        }
        let answer = |stamps| Answer::PullStatuses(ids, stamps);
        self.spawn(cx, answer, async move |setup, source| setup.sweep(&source)?.stamp_pull_requests(&pulls).await);
    }

    pub(super) fn statuses_checked(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        ids: Vec<SessionId>,
        stamps: Stamps,
    ) {
        self.pull_statuses.retry.note(stamps.as_ref().err(), cx.pace(&self.name).interval() * 4, cx.now);
        let stamps = stamps.inspect_err(|error| tracing::debug!("{}: no status of pull requests: {error}", self.name));
        for (id, stamp) in ids.iter().zip(stamps.unwrap_or_default()) {
            let status = self.pull_statuses.by_session.get_mut(id).filter(|it| stamp.is_some() && it.stamp != stamp);
            let Some((status, session)) = status.zip(cx.sessions.get(id)) else { continue };
            let had_stamp = std::mem::replace(&mut status.stamp, stamp).is_some();
            if had_stamp {
                status.changed_at = cx.now;
            }
            // A first stamp has nothing to be compared with, so the session is read in case it has changed. A session
            // that has long been quiet waits for its backstop instead.
            if had_stamp || cx.now.since(session.updated_at) < MAX_QUIET_WAIT {
                reader.want(cx, id);
            }
        }
    }
}
