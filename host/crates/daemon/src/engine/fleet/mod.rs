//! One engine among several on the same database.
//!
//! Each has a copy of every session, and changes only its own. Every write names the revision that it was decided on, so
//! a daemon that has lost a session without knowing cannot change it.

mod handover;
mod mirror;
mod outage;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use copilotd_core::ports::{Sharing, Source};
use copilotd_core::text::checksum;
use copilotd_core::{SessionId, Timestamp};
use copilotd_store::mailbox::Request;
use copilotd_store::{Basis, Counters, Heartbeat, LeaseKind, Member, Presence, Profile, Result, StoreError};

use self::handover::Stray;
use super::Engine;
use super::watch::WatchKey;

const LONGEST_SYNC_INTERVAL: Duration = Duration::from_secs(1);
const RENEWALS_IN_A_LEASE: u32 = 6;
/// How long a machine that can poll nothing of a source keeps it from the others.
const LEASES_OF_FAILURE: u32 = 2;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Fleet {
    name: String,
    incarnation: String,
    has_joined: bool,
    members: Vec<Member>,
    counters: Counters,
    /// The leases of the repositories that it polls.
    polled: BTreeSet<String>,
    /// Those of operators, for any machine.
    pub requests: Vec<(String, Request)>,
    /// Sessions whose last write was refused. Nothing is done for them until the next sync.
    overtaken: BTreeSet<SessionId>,
    strays: BTreeMap<SessionId, Stray>,
    /// Machines that have sessions and have never joined, as after a copy of the database.
    unknown_since: BTreeMap<String, Timestamp>,
    /// Sources of which it can poll nothing.
    failing_since: BTreeMap<String, Timestamp>,
    /// When it last came back from an outage, and how long it had waited then.
    recovery: (Timestamp, Duration),
    /// Of the lease that its runs are under.
    term: Timestamp,
    /// When that term was first seen.
    steady_since: Timestamp,
    sync_due: Timestamp,
    leases_due: Timestamp,
}

fn lease_name((source, repo): &WatchKey) -> String {
    format!("{source}:{repo}")
}

/// Too short to give the credential away.
fn credential_of(source: &dyn Source) -> String {
    let secrets: BTreeSet<String> = source.secrets().into_iter().collect();
    checksum(&if secrets.is_empty() { source.identity() } else { format!("{secrets:?}") })
}

impl Fleet {
    pub fn new(name: String, incarnation: String) -> Fleet {
        Fleet { name, incarnation, ..Fleet::default() }
    }

    pub fn polls(&self, key: &WatchKey) -> bool {
        self.polled.contains(&lease_name(key))
    }

    pub fn term(&self) -> Timestamp {
        self.term
    }

    pub fn sync_now(&mut self) {
        self.sync_due = Timestamp::default();
    }

    pub fn renew_leases_now(&mut self) {
        (self.sync_due, self.leases_due) = Default::default();
    }

    /// `revision` is `None` for a new session.
    pub fn basis(&self, revision: Option<i64>, takes_slot: bool) -> Basis {
        Basis { revision, admissions: takes_slot.then_some(self.counters.admissions) }
    }

    pub fn note_admission(&mut self) {
        self.counters.admissions += 1;
    }

    pub fn is_draining(&self) -> bool {
        self.member(&self.name).is_some_and(|member| member.is_draining)
    }

    /// This one and the others that are up.
    pub fn size(&self) -> u32 {
        self.others().filter(|member| member.presence() == Presence::Up).count() as u32 + 1
    }

    fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    fn others(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.name != self.name)
    }
}

impl Engine {
    pub(super) async fn sync_if_due(&mut self) -> Result<()> {
        let Some(due) = self.fleet.as_ref().map(|fleet| fleet.sync_due) else { return Ok(()) };
        if !self.is_due(due) {
            return Ok(());
        }
        let interval = self.options.interval.map_or(LONGEST_SYNC_INTERVAL, |it| (it * 2).min(LONGEST_SYNC_INTERVAL));
        self.fleet().sync_due = self.now + interval;
        self.wake_at(self.now + interval);
        self.beat(false).await?;
        self.mirror().await?;
        // After the sessions: a run that began after its machine was seen to be gone must not be in the copy.
        self.meet_members().await?;
        self.hold_leases().await?;
        self.find_strays().await?;
        if self.stopping.is_none() {
            self.take_over().await?;
        }
        Ok(())
    }

    /// Its sessions stay its own for the grace period, but others may poll and take from its queue at once.
    pub(super) async fn leave_fleet(&mut self) -> Result<()> {
        if self.fleet.is_none() {
            return Ok(());
        }
        self.give_up_claims(|_| true).await?;
        self.beat(true).await?;
        self.hold(&BTreeSet::new()).await.map(drop)
    }

    /// Only for code that a sync has led to.
    fn fleet(&mut self) -> &mut Fleet {
        self.fleet.as_mut().expect("only a member syncs")
    }

    fn remote_sources(&self) -> impl Iterator<Item = &dyn Source> {
        self.lanes.keys().filter_map(|name| self.setup.source(name).ok()).filter(|source| source.is_remote())
    }

    async fn beat(&mut self, has_stopped: bool) -> Result<()> {
        let mut requests = BTreeMap::new();
        for source in self.remote_sources() {
            let usage = source.usage();
            *requests.entry(credential_of(source)).or_default() += usage.in_last_minute - usage.sharing.in_last_minute;
        }
        let (policy, machine) = (&self.setup.policy, self.machine.clone());
        let profile = Profile {
            version: env!("CARGO_PKG_VERSION").into(),
            tags: policy.fleet.tags.clone(),
            max_instances: policy.max_instances,
            grace: policy.fleet.grace,
            checksum_of_rules: policy.checksum_of_rules(),
            place: machine.place.clone(),
            requests,
            has_stopped,
        };
        // From before the heartbeat, so that the lease on this machine never outlasts the one in the database.
        let (began, fleet) = (machine.clock.now(), self.fleet());
        let Fleet { name, incarnation, has_joined, .. } = &*fleet;
        let heard =
            machine.store.beat(Heartbeat { name, incarnation, is_first: !has_joined, profile: &profile }, began).await;
        if matches!(heard, Err(StoreError::NameInUse(_))) {
            // The other daemon takes the sessions for its own, so their runs here must end now.
            machine.runner.extend_lease(began, Duration::ZERO).await.map_err(std::io::Error::other)?;
        }
        heard?;
        fleet.has_joined = true;
        let term = machine.runner.extend_lease(began, profile.grace.for_runs()).await.map_err(std::io::Error::other)?;
        if std::mem::replace(&mut fleet.term, term) != term {
            fleet.steady_since = machine.clock.now();
        }
        Ok(())
    }

    async fn meet_members(&mut self) -> Result<()> {
        let (members, was_draining) = (self.machine.store.members(self.now).await?, self.fleet().is_draining());
        self.fleet().members = members;
        let Some(fleet) = &self.fleet else { return Ok(()) };
        self.has_news_for_queue |= fleet.is_draining() != was_draining;
        for source in self.remote_sources() {
            let credential = credential_of(source);
            let recent = fleet.others().filter(|member| member.silent_for < MINUTE);
            let sent: Vec<u32> =
                recent.filter_map(|member| member.profile.requests.get(&credential).copied()).collect();
            source.share_budget(Sharing { machines: sent.len() as u32, in_last_minute: sent.iter().sum() });
        }
        let own = fleet.member(&fleet.name).map(|member| &member.profile.checksum_of_rules);
        let differs =
            |member: &&Member| member.presence() == Presence::Up && Some(&member.profile.checksum_of_rules) != own;
        match fleet.others().filter(differs).map(|member| member.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => self.troubles.clear("comparing rules"),
            names => {
                let message =
                    format!("the rules, caps or budgets of {names} are not the same; give each machine the same ones");
                self.troubles.report("comparing rules", None, message, self.now);
            }
        }
        Ok(())
    }

    async fn hold_leases(&mut self) -> Result<()> {
        let (now, life) = (self.now, self.setup.policy.fleet.grace.lease());
        if now < self.fleet().leases_due {
            return Ok(());
        }
        let is_relieved = self.fleet().is_draining() && self.fleet().others().any(Member::takes_work);
        let left = self.sources_left_to_others(life);
        let wanted = self.watches.keys().filter(|key| !is_relieved && !left.contains(&key.0)).map(lease_name).collect();
        let held = self.hold(&wanted).await?;
        if held != self.fleet().polled {
            tracing::info!("this machine polls {} of its {} repositories", held.len(), self.watches.len());
            self.fleet().polled = held;
            self.restore_watches().await?;
            self.look_at_everything_again();
        }
        self.fleet().leases_due = now + life / RENEWALS_IN_A_LEASE;
        Ok(())
    }

    /// Its token or its network may be at fault. It takes them back after half a lease if nobody else has.
    fn sources_left_to_others(&mut self, life: Duration) -> Vec<String> {
        let (mut left, now, has_relief) = (Vec::new(), self.now, self.fleet().others().any(Member::takes_work));
        for source in self.lanes.keys().cloned().collect::<Vec<_>>() {
            let is_failing = self.watches_of(&source).map(|(_, watch)| watch.is_healthy).max() == Some(false);
            let since = self.fleet().failing_since.remove(&source).unwrap_or(now);
            let due = since + life * LEASES_OF_FAILURE;
            let is_left = (due..due + life / 2).contains(&now);
            left.extend(is_left.then(|| source.clone()));
            if is_left || (is_failing && has_relief && now < due) {
                self.fleet().failing_since.insert(source, since);
            }
        }
        left
    }

    async fn hold(&mut self, wanted: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let (name, life) = (self.fleet().name.clone(), self.setup.policy.fleet.grace.lease());
        self.machine.store.hold_leases(LeaseKind::Repository, &name, wanted, life, self.now).await
    }
}
