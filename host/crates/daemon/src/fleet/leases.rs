//! Which repositories this machine polls. Each repository is leased to one machine at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use copilotd_core::Timestamp;
use copilotd_store::{LeaseKind, MemberRecord, Result};

use super::FleetMember;
use crate::Poller;
use crate::context::{LoopContext, RepoKey};

const RENEWALS_PER_LEASE: u32 = 6;
/// For how many lease periods a machine keeps a source while all its polls of that source fail.
const FAILING_LEASES: u32 = 2;

#[derive(Default)]
pub struct RepoLeases {
    held: BTreeSet<String>,
    /// The sources of which this machine can poll nothing.
    failing_since: BTreeMap<String, Timestamp>,
    renew_at: Timestamp,
}

fn lease_name(RepoKey { source, repo }: &RepoKey) -> String {
    format!("{source}:{repo}")
}

impl FleetMember {
    pub(crate) fn polls(&self, repo: &RepoKey) -> bool {
        self.leases.held.contains(&lease_name(repo))
    }

    pub fn renew_leases_now(&mut self) {
        self.leases.renew_at = Timestamp::default();
    }

    /// Returns whether the leases have changed.
    pub(super) async fn renew_leases_if_due(&mut self, cx: &LoopContext, poller: &Poller) -> Result<bool> {
        if cx.now < self.leases.renew_at {
            return Ok(false);
        }
        let (life, mut wanted) = (cx.setup.policy.fleet.grace.lease(), BTreeSet::new());
        let others_can_poll = self.others().any(MemberRecord::takes_work);
        for source in poller.source_names() {
            let is_left = self.is_left_to_others(source, poller.is_failing(source) && others_can_poll, life, cx.now);
            let is_wanted = !(is_left || (self.is_draining() && others_can_poll));
            wanted.extend(poller.repos().filter(|repo| is_wanted && repo.source == source).map(lease_name));
        }
        let held = cx.env.store.hold_leases(LeaseKind::Repository, &self.name, &wanted, life, cx.now).await?;
        let has_changed = held != self.leases.held;
        if has_changed {
            tracing::info!("this machine polls {} of its {} repositories", held.len(), poller.repos().count());
        }
        (self.leases.held, self.leases.renew_at) = (held, cx.now + life / RENEWALS_PER_LEASE);
        Ok(has_changed)
    }

    /// This machine's token or network may be at fault. It takes the source back after half a lease if nobody else has.
    fn is_left_to_others(&mut self, source: &str, is_failing: bool, life: Duration, now: Timestamp) -> bool {
        let since = self.leases.failing_since.remove(source).unwrap_or(now);
        let due = since + life * FAILING_LEASES;
        let is_left = (due..due + life / 2).contains(&now);
        if is_left || (is_failing && now < due) {
            self.leases.failing_since.insert(source.into(), since);
        }
        is_left
    }
}
