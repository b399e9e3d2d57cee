//! All that is outside the daemon, and outlives it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use copilotd_core::ports::{Clock, SourceError, SourceResult};
use copilotd_core::{Fault, FaultOwner, Launch, Rescue, RunEnd, RunId, SessionId, Timestamp};
use fastrand::Rng;
use tokio::sync::oneshot;

use crate::directing::Directing;
use crate::forge::Forge;
use crate::stages::Stages;

pub const BEGINNING: Timestamp = Timestamp(1_800_000_000_000);
const SHOWN_LINES: usize = 40;

pub struct World {
    seed: u64,
    pub rng: Rng,
    pub now: Timestamp,
    pub trace: Vec<String>,
    pub has_faults: bool,
    pub is_outage: bool,
    /// What is broken for now, other than the forge.
    pub fault: Option<FaultOwner>,
    /// Texts that people have deleted or replaced, and when.
    pub withdrawn: Vec<(String, Timestamp)>,
    /// When the clock last jumped.
    pub slept_at: Timestamp,
    /// Calls on their way out or back, each with its machine.
    pub in_flight: Vec<(usize, oneshot::Sender<()>)>,
    /// By machine, the term of its runs' lease and when that ends. It is empty unless they are a fleet.
    pub leases: BTreeMap<usize, (Timestamp, Timestamp)>,
    pub forge: Forge,
    /// Oldest first.
    pub runs: Vec<Run>,
    /// Found missing, so they can never start.
    pub cancelled: BTreeSet<String>,
    /// The sessions whose run folders have been deleted.
    pub purged: BTreeSet<SessionId>,
    /// Each with its unpushed work.
    pub worktrees: BTreeMap<PathBuf, Vec<String>>,
    /// Worktrees that have their agent's git settings.
    pub lent: BTreeSet<PathBuf>,
    pub rescues: Vec<(SessionId, Rescue, Vec<String>)>,
    pub all_work: Vec<String>,
    /// `None` unless the rule has a gate.
    pub stages: Option<Stages>,
    /// `None` unless the rule has `onCommand` and a schedule.
    pub directing: Option<Directing>,
    pub broken: Option<String>,
}

pub struct Run {
    pub machine: usize,
    pub launch: Launch,
    pub end: Option<RunEnd>,
    pub is_told_to_stop: bool,
    /// A disk was full after its end, so the daemon may have blamed that.
    pub may_be_excused: bool,
    pub signal: Option<Signal>,
}

pub struct Signal {
    pub request_id: String,
    pub question: Option<String>,
    pub completes: bool,
    /// `None` until there is a verdict.
    pub is_accepted: Option<bool>,
}

/// The world as one machine sees it.
#[derive(Clone)]
pub struct Shared {
    world: Arc<Mutex<World>>,
    pub machine: usize,
}

impl World {
    pub fn note(&mut self, event: impl Into<String>) {
        self.trace.push(event.into());
    }

    /// A text that is unique, and no part of another.
    pub fn word(&mut self, kind: &str) -> String {
        format!("{kind}-{:016x}", self.rng.u64(..))
    }

    pub fn goes_wrong(&mut self, one_in: u32) -> bool {
        self.has_faults && self.rng.u32(..one_in) == 0
    }

    pub fn check(&self, owner: FaultOwner) -> Result<(), Fault> {
        let is_broken = self.has_faults && self.fault == Some(owner);
        if is_broken { Err(owner.fault(format!("the {} is broken", owner.name()))) } else { Ok(()) }
    }

    pub fn require(&mut self, holds: bool, promise: u8, otherwise: impl FnOnce() -> String) {
        if !holds && self.broken.is_none() {
            let trace = self.trace[self.trace.len().saturating_sub(SHOWN_LINES)..].join("\n");
            self.broken = Some(format!("seed {} breaks promise {promise}: {}\n{trace}", self.seed, otherwise()));
        }
    }

    pub fn is_fleet(&self) -> bool {
        !self.leases.is_empty()
    }

    /// What a shim asks.
    pub fn has_lapsed(&self, machine: usize, launch: &Launch) -> bool {
        let lease = self.leases.get(&machine);
        lease.is_some_and(|(term, until)| launch.limits.lease_term != Some(*term) || *until <= self.now)
    }

    pub fn live_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| run.end.is_none())
    }

    pub fn run(&mut self, id: &RunId) -> Option<&mut Run> {
        self.runs.iter_mut().find(|run| run.launch.run == *id)
    }

    fn refusal(&mut self) -> SourceError {
        match self.rng.u8(..6) {
            0 => SourceError::Unauthorised("401".into()),
            1 => SourceError::NotVisible("404".into()),
            2 => SourceError::RateLimited { until: Timestamp(self.now.0 + 10_000) },
            _ => SourceError::Transient("502".into()),
        }
    }
}

impl Shared {
    pub fn new(seed: u64) -> Shared {
        let world = Arc::new(Mutex::new(World {
            seed,
            rng: Rng::with_seed(seed),
            now: BEGINNING,
            trace: Vec::new(),
            has_faults: true,
            is_outage: false,
            fault: None,
            slept_at: Timestamp(0),
            withdrawn: Vec::new(),
            in_flight: Vec::new(),
            forge: Forge::new(),
            runs: Vec::new(),
            cancelled: BTreeSet::new(),
            purged: BTreeSet::new(),
            worktrees: BTreeMap::new(),
            lent: BTreeSet::new(),
            rescues: Vec::new(),
            all_work: Vec::new(),
            stages: None,
            directing: None,
            broken: None,
            leases: BTreeMap::new(),
        }));
        Shared { world, machine: 0 }
    }

    pub fn from(&self, machine: usize) -> Shared {
        Shared { machine, ..self.clone() }
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Anything can happen before the effect, and between it and its answer. That includes a crash.
    pub async fn slowly<T>(&self, effect: impl FnOnce(&mut World) -> T) -> T {
        self.travel().await;
        let outcome = effect(&mut self.lock());
        self.travel().await;
        outcome
    }

    pub async fn request<T>(&self, effect: impl FnOnce(&mut World) -> T) -> SourceResult<T> {
        self.slowly(|world| {
            if (world.is_outage && world.has_faults) || world.goes_wrong(40) {
                return Err(world.refusal());
            }
            Ok(effect(world))
        })
        .await
    }

    pub async fn write<T>(&self, effect: impl FnOnce(&mut World) -> T) -> SourceResult<T> {
        let outcome = self.request(effect).await?;
        let mut world = self.lock();
        if world.goes_wrong(4) {
            world.note("the response is lost");
            return Err(SourceError::Transient("timed out".into()));
        }
        Ok(outcome)
    }

    async fn travel(&self) {
        let (arrive, arrived) = oneshot::channel();
        self.lock().in_flight.push((self.machine, arrive));
        arrived.await.expect("a call is dropped only after its job");
    }
}

impl Clock for Shared {
    fn now(&self) -> Timestamp {
        self.lock().now
    }
}
