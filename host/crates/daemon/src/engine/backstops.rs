//! The listings and reads that catch what probes miss. They take turns, the longest overdue first, so they stretch as
//! their number grows.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_core::{SessionId, Timestamp};

use super::pace::{Allowance, Budget};
use super::polling::{CROWDED_PAUSE, Extent};
use super::reads::Reason;
use super::watch::{Urge, WatchKey};
use super::{Engine, Job};

#[derive(Default)]
pub struct Backstops {
    pub allowance: Allowance,
    /// Each with the time at which it became due.
    pub reads: BTreeSet<(Timestamp, SessionId)>,
    /// With the number of requests sent before it began.
    under_way: Option<(Backstop, u64)>,
}

#[derive(Clone)]
enum Backstop {
    Listing(WatchKey),
    Read(SessionId),
}

impl Engine {
    pub(super) fn start_backstop(&mut self, source: &str, budget: &Budget) {
        if let Some((backstop, sent_before)) = &self.lanes[source].backstops.under_way {
            if self.is_under_way(backstop) {
                return;
            }
            // That includes what else was sent meanwhile, which errs on the safe side.
            self.charge_backstops(source, budget.sent().saturating_sub(*sent_before), budget);
            self.backstops(source).under_way = None;
        }
        if !budget.may_spend_on_reads() || !self.is_due(self.lanes[source].backstops.allowance.ready_at) {
            return;
        }
        let Some((_, backstop)) = self.next_backstop(source).filter(|(due, _)| self.is_due(*due)) else { return };
        if !budget.has_room() {
            return self.wake_at(self.now + CROWDED_PAUSE);
        }
        self.backstops(source).under_way = Some((backstop.clone(), budget.sent()));
        match backstop {
            Backstop::Listing(key) => self.start_poll(key, Extent::Listing, false),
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
        let idle = self.watches_of(source).filter(|(_, watch)| !watch.is_polling && watch.urge == Urge::Routine);
        let listing = idle.min_by_key(|(_, watch)| watch.listing_due());
        let listing = listing.map(|(key, watch)| (watch.listing_due(), Backstop::Listing(key.clone())));
        read.into_iter().chain(listing).min_by_key(|(due, _)| *due)
    }

    fn is_under_way(&self, backstop: &Backstop) -> bool {
        match backstop {
            Backstop::Listing(key) => self.watches.get(key).is_some_and(|watch| watch.is_polling),
            Backstop::Read(id) => self.sessions.get(id).is_some_and(|tracked| tracked.job == Some(Job::Read)),
        }
    }

    fn backstops(&mut self, source: &str) -> &mut Backstops {
        &mut self.lanes.get_mut(source).expect("sources come from the lanes").backstops
    }
}
