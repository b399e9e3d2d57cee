//! Paces the listings and reads that catch what probes miss. They take turns, the longest overdue first, so the time
//! between them stretches as their number grows.

use std::time::Duration;

use copilotd_core::{SessionId, Timestamp};

use super::SourcePoller;
use crate::SubjectReader;
use crate::context::{JobKind, LoopContext, RepoKey};
use crate::pace::{CROWDED_DELAY, RateLimiter, RequestCap};

/// The next backstop waits no longer than this for a slow one.
const SLOW_AFTER: Duration = Duration::from_secs(5);
/// The most requests charged to one backstop. The count includes whatever else was sent while it ran, so it is capped.
const MAX_CHARGE: u64 = 8;

#[derive(Default)]
pub struct BackstopPacer {
    limiter: RateLimiter,
    running: Option<RunningBackstop>,
}

struct RunningBackstop {
    backstop: Backstop,
    began_at: Timestamp,
    sent_before: u64,
}

enum Backstop {
    Page(RepoKey),
    Read(SessionId),
}

impl BackstopPacer {
    pub fn charge(&mut self, requests: u64, budget: &RequestCap, now: Timestamp) {
        self.limiter.charge(requests, budget.backstops_per_minute(), Duration::ZERO, now);
    }
}

impl SourcePoller {
    pub(super) fn start_backstop(&mut self, cx: &mut LoopContext, reader: &mut SubjectReader, budget: &RequestCap) {
        if let Some(RunningBackstop { backstop, began_at, sent_before }) = &self.backstops.running {
            let is_running = match backstop {
                Backstop::Page(key) => self.repos[key].listing.is_reading,
                Backstop::Read(id) => cx.jobs.has(id, &[JobKind::Read]),
            };
            if is_running && !cx.is_due(*began_at + SLOW_AFTER) {
                return;
            }
            self.backstops.charge(budget.sent().saturating_sub(*sent_before).min(MAX_CHARGE), budget, cx.now);
            self.backstops.running = None;
        }
        if !budget.may_spend_on_reads() || !cx.is_due(self.backstops.limiter.ready_at) {
            return;
        }
        let read = reader.next_backstop(cx, &self.name).map(|(due, id)| (due, Backstop::Read(id)));
        let page = self.own_repos().filter_map(|(key, repo)| Some((repo.next_page_due_at()?, key))).min();
        let both = read.into_iter().chain(page.map(|(due, key)| (due, Backstop::Page(key.clone()))));
        let Some((_, backstop)) = both.min_by_key(|(due, _)| *due).filter(|(due, _)| cx.is_due(*due)) else { return };
        if !budget.has_room() {
            return cx.wake_at(cx.now + CROWDED_DELAY);
        }
        cx.wake_at(cx.now + SLOW_AFTER);
        match &backstop {
            Backstop::Page(key) => self.start_page(cx, key.clone()),
            Backstop::Read(id) => reader.start(cx, id, true),
        }
        self.backstops.running = Some(RunningBackstop { backstop, began_at: cx.now, sent_before: budget.sent() });
    }
}
