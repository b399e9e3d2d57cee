//! One daemon among several on the same database.
//!
//! Each has a copy of every session, and changes only its own. Every write names the revision that it was decided on,
//! so a daemon that has lost a session without knowing cannot change it.

mod handover;
mod leases;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use copilotd_core::ports::{SharedUsage, Source};
use copilotd_core::text::checksum;
use copilotd_core::{SessionId, Timestamp};
use copilotd_store::mailbox::SessionRequest;
use copilotd_store::{
    ChangeCounters, Heartbeat, LeaseKind, MemberPresence, MemberProfile, MemberRecord, Result, StoreError,
};

use self::handover::StrayCleanup;
use self::leases::RepoLeases;
use crate::context::{DaemonOperation, LoopContext};
use crate::{Poller, SubjectReader};

const MAX_SYNC_INTERVAL: Duration = Duration::from_secs(1);
/// A larger fleet is read less often, so that the database's load grows no faster than the fleet.
const REFRESH_INTERVAL_PER_MEMBER: Duration = Duration::from_millis(100);
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct FleetMember {
    name: String,
    /// Differs for each start of a daemon.
    incarnation: String,
    has_joined: bool,
    /// By name.
    members: BTreeMap<String, MemberRecord>,
    refresh_members_at: Timestamp,
    counters: ChangeCounters,
    leases: RepoLeases,
    /// The tokens of the nudges for which a read has been asked.
    taken_nudges: BTreeMap<SessionId, String>,
    /// The sessions that have moved away, and whose worktrees are still here.
    strays: BTreeMap<SessionId, StrayCleanup>,
    /// The machines that have sessions and have never joined, as after a copy of the database.
    unknown_since: BTreeMap<String, Timestamp>,
    /// The term of the lease that this machine's runs are under, and when that term was first seen.
    lease_term: Timestamp,
    lease_term_seen_at: Timestamp,
    sync_at: Timestamp,
    /// True if the last sync followed a conflict.
    is_contending: bool,
}

/// What a sync has found for the other parts.
pub struct SyncNews {
    /// The operators' requests for all machines, with their ids.
    pub requests: Vec<(String, SessionRequest)>,
    pub polls_other_repos: bool,
}

impl FleetMember {
    pub fn new(name: String, incarnation: String) -> FleetMember {
        FleetMember { name, incarnation, ..FleetMember::default() }
    }

    /// The same member after an outage of the database.
    pub fn rejoining(&self) -> FleetMember {
        FleetMember { has_joined: true, ..FleetMember::new(self.name.clone(), self.incarnation.clone()) }
    }

    /// Other machines may have written sessions since.
    pub fn synced_revision(&self) -> i64 {
        self.counters.revisions
    }

    pub fn lease_term(&self) -> Timestamp {
        self.lease_term
    }

    pub fn sync_now(&mut self) {
        (self.sync_at, self.refresh_members_at) = Default::default();
    }

    pub fn is_draining(&self) -> bool {
        self.member(&self.name).is_some_and(|member| member.is_draining)
    }

    /// This machine and the others that are up.
    pub fn size(&self) -> u32 {
        self.others().filter(|member| member.presence() == MemberPresence::Up).count() as u32 + 1
    }

    /// A session's slot is decided in the turn in which its read ends. On older news, that would conflict with every
    /// slot that another machine has given meanwhile, and each conflict costs another read.
    pub(crate) fn sync_before_admission(&mut self) {
        self.sync_at = Timestamp::default();
    }

    /// After a second conflict in a row it waits for its usual time, or many machines would keep failing each other.
    pub fn is_sync_due(&self, cx: &mut LoopContext) -> bool {
        (!cx.sessions.conflicts.is_empty() && !self.is_contending) || cx.is_due(self.sync_at)
    }

    pub async fn sync(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        poller: &Poller,
        is_stopping: bool,
    ) -> Result<SyncNews> {
        self.sync_at = cx.now + cx.options.interval.map_or(MAX_SYNC_INTERVAL, |it| (it * 2).min(MAX_SYNC_INTERVAL));
        cx.wake_at(self.sync_at);
        self.is_contending = !cx.sessions.conflicts.is_empty();
        self.send_heartbeat(cx, poller, false).await?;
        // These are read before the sessions, so that the sessions which they are about are known.
        let (requests, nudges) = (cx.env.store.requests().await?, cx.env.store.nudges().await?);
        self.refresh_sessions(cx).await?;
        self.take_nudges(cx, reader, nudges).await?;
        // The members come after the sessions: a run that began after its machine was seen to be gone must not be
        // copied.
        let refreshes_members = cx.now >= self.refresh_members_at || !requests.is_empty();
        if refreshes_members {
            self.refresh_members(cx, poller).await?;
        }
        let polls_other_repos = self.renew_leases_if_due(cx, poller).await?;
        self.start_stray_cleanups(cx, is_stopping).await?;
        if refreshes_members && !is_stopping {
            self.take_over_sessions(cx, reader, &requests).await?;
        }
        Ok(SyncNews { requests, polls_other_repos })
    }

    /// The sessions stay this machine's for the grace period, but others may poll and take from its queue at once.
    pub async fn leave(&mut self, cx: &LoopContext, poller: &Poller) -> Result<()> {
        self.send_heartbeat(cx, poller, true).await?;
        let life = cx.setup.policy.fleet.grace.lease();
        cx.env.store.hold_leases(LeaseKind::Repository, &self.name, &BTreeSet::new(), life, cx.now).await.map(drop)
    }

    fn member(&self, name: &str) -> Option<&MemberRecord> {
        self.members.get(name)
    }

    fn others(&self) -> impl Iterator<Item = &MemberRecord> {
        self.members.values().filter(|member| member.name != self.name)
    }

    fn has_same_rules(&self, other: &MemberRecord) -> bool {
        self.member(&self.name).is_some_and(|own| own.profile.checksum_of_rules == other.profile.checksum_of_rules)
    }

    async fn send_heartbeat(&mut self, cx: &LoopContext, poller: &Poller, has_stopped: bool) -> Result<()> {
        let (env, policy, mut requests) = (&cx.env, &cx.setup.policy, BTreeMap::new());
        for (credential, source) in remote_sources(cx, poller) {
            let usage = source.usage();
            *requests.entry(credential).or_default() += usage.in_last_minute - usage.sharing.in_last_minute;
        }
        let profile = &MemberProfile {
            version: env!("CARGO_PKG_VERSION").into(),
            tags: policy.fleet.tags.clone(),
            max_instances: policy.max_instances,
            grace: policy.fleet.grace,
            checksum_of_rules: policy.checksum_of_rules(),
            location: env.location.clone(),
            requests,
            has_stopped,
        };
        // The lease on this machine counts from before the heartbeat, so that it never outlasts the one in the
        // database.
        let began = env.clock.now();
        let extend_lease = async |life| env.runner.extend_lease(began, life).await.map_err(std::io::Error::other);
        let heartbeat =
            Heartbeat { name: &self.name, incarnation: &self.incarnation, is_first: !self.has_joined, profile };
        let outcome = env.store.heartbeat(heartbeat, began).await;
        if matches!(outcome, Err(StoreError::NameInUse(_))) {
            // The other daemon takes the sessions for its own, so their runs here must end now.
            extend_lease(Duration::ZERO).await?;
        }
        if outcome? != self.is_draining() {
            self.refresh_members_at = Timestamp::default();
        }
        self.has_joined = true;
        let term = extend_lease(profile.grace.for_runs()).await?;
        if std::mem::replace(&mut self.lease_term, term) != term {
            self.lease_term_seen_at = env.clock.now();
        }
        Ok(())
    }

    async fn refresh_sessions(&mut self, cx: &mut LoopContext) -> Result<()> {
        let counters = cx.env.store.counters().await?;
        if counters.deletions != self.counters.deletions {
            let known = cx.sessions.all().map(|session| &session.id).chain(cx.sessions.damaged.keys());
            let deleted = cx.env.store.deleted_since(self.counters.deletions, known).await?;
            deleted.iter().for_each(|id| cx.remove_session(id));
        }
        if counters.revisions != self.counters.revisions {
            cx.load_sessions_after(self.counters.revisions).await?;
            cx.admission.spend_today = cx.env.store.admission_state(cx.now).await?.spend_today;
        }
        (self.counters, cx.sessions.admissions) = (counters, Some(counters.admissions));
        cx.refresh_pause().await?;
        std::mem::take(&mut cx.sessions.conflicts).iter().for_each(|id| cx.agenda.add(id));
        Ok(())
    }

    /// A nudge is removed only once its read is done, since a restart or a move does not read every session.
    async fn take_nudges(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        mut nudges: BTreeMap<SessionId, String>,
    ) -> Result<()> {
        nudges.retain(|id, _| cx.owns(id));
        for (id, token) in &nudges {
            if self.taken_nudges.get(id) != Some(token) {
                reader.note_change(cx, id);
            } else if !reader.is_pending(cx, id) {
                cx.env.store.remove_nudge(id, token).await?;
            }
        }
        self.taken_nudges = nudges;
        Ok(())
    }

    async fn refresh_members(&mut self, cx: &mut LoopContext, poller: &Poller) -> Result<()> {
        let was_draining = self.is_draining();
        self.members = cx.env.store.members(cx.now).await?.into_iter().map(|it| (it.name.clone(), it)).collect();
        self.refresh_members_at = cx.now + REFRESH_INTERVAL_PER_MEMBER * self.size();
        if self.is_draining() != was_draining {
            cx.agenda.add_queue();
        }
        for (credential, source) in remote_sources(cx, poller) {
            let recent = self.others().filter(|member| member.silent_for < MINUTE);
            let sent: Vec<u32> =
                recent.filter_map(|member| member.profile.requests.get(&credential).copied()).collect();
            source.share_budget(SharedUsage { machines: sent.len() as u32, in_last_minute: sent.iter().sum() });
        }
        let differing =
            self.others().filter(|member| member.presence() == MemberPresence::Up && !self.has_same_rules(member));
        let names = differing.map(|member| member.name.as_str()).collect::<Vec<_>>().join(", ");
        let problem = (!names.is_empty()).then(|| {
            format!("the rules, caps or budgets of {names} are not the same; give each machine the same ones")
        });
        cx.troubles.set(DaemonOperation::Other("comparing rules"), problem, cx.now);
        Ok(())
    }
}

/// The polled sources that have a server, each with a checksum of its credential that is too short to give it away.
fn remote_sources<'a>(cx: &'a LoopContext, poller: &'a Poller) -> impl Iterator<Item = (String, &'a dyn Source)> {
    let sources = poller.source_names().filter_map(|name| cx.setup.source(name).ok());
    sources.filter(|source| source.is_remote()).map(|source| {
        let secrets: BTreeSet<String> = source.secrets().into_iter().collect();
        (checksum(&if secrets.is_empty() { source.identity() } else { format!("{secrets:?}") }), source)
    })
}
