//! All that is outside the daemon, and outlives it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use copilotd_core::ports::{Clock, SourceError, SourceResult};
use copilotd_core::{Day, Fault, FaultOwner, Launch, Rescue, RunEnd, RunId, SessionId, Timestamp};
use fastrand::Rng;
use tokio::sync::oneshot;

use crate::commits::Commits;
use crate::defects::Defects;
use crate::directing::Directing;
use crate::forge::Forge;
use crate::hooks::Hooks;
use crate::mishaps::Mishaps;
use crate::operator::Operator;
use crate::pull_rule::{self, PullRule};
use crate::scenario::{RuleVariant, Scenario};
use crate::stages::Stages;

pub const BEGINNING: Timestamp = Timestamp(1_800_000_000_000);
const SHOWN_LINES: usize = 40;

#[derive(Default)]
pub struct World {
    pub scenario: Scenario,
    pub rng: Rng,
    pub now: Timestamp,
    pub trace: Vec<String>,
    pub has_faults: bool,
    pub is_outage: bool,
    /// What is broken for now, other than the forge.
    pub fault: Option<FaultOwner>,
    /// Texts that people have deleted or replaced, and when.
    pub withdrawn: Vec<(String, Timestamp)>,
    /// The refusals that have told an agent of feedback during its run.
    pub told: Vec<String>,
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
    pub commits: Commits,
    pub pull_rule: PullRule,
    pub defects: Defects,
    pub hooks: Hooks,
    pub operator: Operator,
    pub mishaps: Mishaps,
    pub broken: Option<String>,
}

pub struct Run {
    pub machine: usize,
    pub launch: Launch,
    pub end: Option<RunEnd>,
    pub is_told_to_stop: bool,
    /// The daemon may have blamed its end on a full disk or on the operator.
    pub may_be_excused: bool,
    pub signal: Option<Signal>,
    /// The day on which it started, unless the clock has been set back since.
    pub day: Option<Day>,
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
            self.broken = Some(format!("breaks promise {promise}: {}\n{:?}\n{trace}", otherwise(), self.scenario));
        }
    }

    pub fn is_fleet(&self) -> bool {
        self.scenario.is_fleet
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
    /// One machine, with a plain rule.
    pub fn new() -> Shared {
        Shared::with(0, Scenario::default())
    }

    pub fn with(seed: u64, scenario: Scenario) -> Shared {
        let rng = Rng::with_seed(seed);
        let mut world =
            World { scenario, rng, now: BEGINNING, has_faults: true, forge: Forge::new(), ..World::default() };
        match scenario.variant {
            RuleVariant::Plain => {}
            RuleVariant::Stages { plans_first } => world.stages = Some(Stages::new(plans_first)),
            RuleVariant::Directing => world.directing = Some(Directing::default()),
            RuleVariant::PullRequests => pull_rule::set_up(&mut world),
        }
        Shared { world: Arc::new(Mutex::new(world)), machine: 0 }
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
