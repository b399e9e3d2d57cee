//! The listings and reads that catch what probes miss. They take turns, the longest overdue first, so they stretch as
//! their number grows.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_core::{SessionId, Timestamp};

use super::pace::{Allowance, Budget};
use super::polling::CROWDED_PAUSE;
use super::reads::Reason;
use super::watch::WatchKey;
use super::{Engine, Job};

/// The next one waits no longer than this for one that is slow.
const PATIENCE: Duration = Duration::from_secs(5);
/// One is charged all that was sent meanwhile, which errs on the safe side, but no more than a read usually takes.
const MOST_CHARGED: u64 = 8;

#[derive(Default)]
pub struct Backstops {
    pub allowance: Allowance,
    /// Each with the time at which it became due.
    pub reads: BTreeSet<(Timestamp, SessionId)>,
    under_way: Option<UnderWay>,
}

#[derive(Clone)]
struct UnderWay {
    backstop: Backstop,
    began: Timestamp,
    sent_before: u64,
}

#[derive(Clone)]
enum Backstop {
    Page(WatchKey),
    Read(SessionId),
}

impl Engine {
    pub(super) fn start_backstop(&mut self, source: &str, budget: &Budget) {
        if let Some(UnderWay { backstop, began, sent_before }) = self.lanes[source].backstops.under_way.clone() {
            if self.is_under_way(&backstop) && !self.is_due(began + PATIENCE) {
                return;
            }
            self.charge_backstops(source, budget.sent().saturating_sub(sent_before).min(MOST_CHARGED), budget);
            self.backstops(source).under_way = None;
        }
        if !budget.may_spend_on_reads() || !self.is_due(self.lanes[source].backstops.allowance.ready_at) {
            return;
        }
        let Some((_, backstop)) = self.next_backstop(source).filter(|(due, _)| self.is_due(*due)) else { return };
        if !budget.has_room() {
            return self.wake_at(self.now + CROWDED_PAUSE);
        }
        let under_way = UnderWay { backstop: backstop.clone(), began: self.now, sent_before: budget.sent() };
        self.wake_at(under_way.began + PATIENCE);
        self.backstops(source).under_way = Some(under_way);
        match backstop {
            Backstop::Page(key) => self.start_page(key),
            Backstop::Read(id) => self.start_read(&id, Reason::Backstop),
        }
    }

    pub(super) fn charge_backstops(&mut self, source: &str, requests: u64, budget: &Budget) {
        let now = self.now;
        self.backstops(source).allowance.charge(requests, budget.backstops_a_minute(), Duration::ZERO, now);
    }

    fn next_backstop(&mut self, source: &str) -> Option<(Timestamp, Backstop)> {
        while self.lanes[source].backstops.reads.first().is_some_and(|(due, id)| !self.is_read_due_since(id, *due)) {
            self.backstops(source).reads.pop_first();
        }
        let read = self.lanes[source].backstops.reads.first().map(|(due, id)| (*due, Backstop::Read(id.clone())));
        let page = self.watches_of(source).filter_map(|(key, watch)| Some((watch.next_page_due()?, key))).min();
        read.into_iter().chain(page.map(|(due, key)| (due, Backstop::Page(key.clone())))).min_by_key(|(due, _)| *due)
    }

    fn is_under_way(&self, backstop: &Backstop) -> bool {
        match backstop {
            Backstop::Page(key) => self.watches.get(key).is_some_and(|watch| watch.listing.is_reading),
            Backstop::Read(id) => self.sessions.get(id).is_some_and(|tracked| tracked.job == Some(Job::Read)),
        }
    }

    fn backstops(&mut self, source: &str) -> &mut Backstops {
        &mut self.lanes.get_mut(source).expect("sources come from the lanes").backstops
    }
}
