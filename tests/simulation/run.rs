//! One seed: a stormy time, and then calm until all is settled.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::{Clock, Source};
use copilotd_core::{AgentChoice, AgentKind, FaultOwner, FleetPolicy, GracePeriod, Policy, Rule, Session, Timestamp};
use copilotd_daemon::{DaemonCommand, DaemonEnvironment, DaemonSetup, Engine, LoopOptions};
use copilotd_store::Store;
use copilotd_store::mailbox::Mailbox;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tempfile::TempDir;

use crate::directing::{self, Directing};
use crate::forge::{LABEL, MAINTAINER};
use crate::stages::{self, Stages};
use crate::world::{BEGINNING, Shared};
use crate::{people, promises};

pub const MOST_RUNS: usize = 2;
pub const MOST_WAKINGS: usize = 3;
const STORMY_STEPS: usize = 200;
const MOST_CALM_STEPS: usize = 1000;
const GRACE: Duration = Duration::from_secs(20);
const OWNERS: [FaultOwner; 4] = [FaultOwner::Repository, FaultOwner::Source, FaultOwner::Agent, FaultOwner::Machine];
const HOUR: i64 = 60 * 60 * 1000;

thread_local!(static LAST_ID: Cell<u32> = const { Cell::new(0) });

struct Simulation {
    world: Shared,
    store: Store,
    /// For making the store fail.
    database: SqliteConnection,
    members: Vec<Member>,

    sessions: Vec<Session>,
    /// Every other seed leaves it to the budget.
    interval: Option<Duration>,
}

struct Member {
    mailbox: Mailbox,
    daemon: Option<Engine>,
    /// Until then it is frozen, or if it has no daemon, switched off.
    out_until: Timestamp,
}

/// What the rule has beyond a label.
#[derive(Clone, Copy, PartialEq)]
pub enum RuleVariant {
    Plain,
    Stages,
    Directing,
}

/// Returns the trace, or panics with its end.
pub fn simulate(seed: u64, machines: usize, variant: RuleVariant) -> Vec<String> {
    LAST_ID.set(0);
    let folder = scratch_folder();
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let mut simulation = Simulation::new(seed, machines, folder.path()).await;
        simulation.world.lock().stages = (variant == RuleVariant::Stages).then(|| Stages::new(seed % 4 < 2));
        simulation.world.lock().directing = (variant == RuleVariant::Directing).then(Directing::default);
        simulation.storm().await;
        simulation.calm().await;
        let mut timelines = Vec::new();
        for session in &simulation.sessions {
            timelines
                .extend(simulation.store.timeline(&session.id).await.unwrap().into_iter().map(|event| event.reason));
        }
        directing::count_effects(&mut simulation.world.lock(), &timelines);
        simulation.fail_if_broken();
        simulation.world.lock().trace.extend(timelines);
        simulation.store.close().await;
        std::mem::take(&mut simulation.world.lock().trace)
    })
}

pub fn setup(world: &Shared, is_fleet: bool) -> DaemonSetup {
    let source: Arc<dyn Source> = Arc::new(world.clone());
    let name = is_fleet.then(|| format!("machine-{}", world.machine));
    let fleet = FleetPolicy { name, tags: Vec::new(), grace: GracePeriod(GRACE) };
    let mut rule = rule("forge", vec!["acme/app".into()]);
    world.lock().stages.iter().for_each(|stages| stages.add_to(&mut rule));
    let mut policy = Policy { fleet, ..policy(vec![rule]) };
    world.lock().directing.iter().for_each(|_| directing::add_to(&mut policy));
    let mut setup = setup_with(world, policy, [("forge".into(), source)].into());
    setup.config_written_at = Some(BEGINNING - Duration::from_secs(60));
    setup
}

pub fn rule(source: &str, repos: Vec<String>) -> Rule {
    let (name, agent, labels) =
        (source.into(), AgentChoice { name: "copilot".into(), model: None }, vec![LABEL.into()]);
    Rule { name, source: source.into(), agent, repos, labels, ..Rule::default() }
}

pub fn policy(rules: Vec<Rule>) -> Policy {
    Policy {
        rules,
        agents: [("copilot".into(), AgentKind::Copilot)].into(),
        max_instances: MOST_RUNS as u32,
        max_redispatches: MOST_WAKINGS as u32,
        retry_backoff: Duration::from_secs(2),
        shutdown_delay: Duration::from_secs(3),
        prune_after: Duration::from_secs(7 * 24 * 60 * 60),
        feedback_delay: Duration::from_secs(1),
        ..Policy::default()
    }
}

pub fn setup_with(world: &Shared, policy: Policy, sources: BTreeMap<String, Arc<dyn Source>>) -> DaemonSetup {
    let world = Arc::new(world.clone());
    let clock: Arc<dyn Clock> = world.clone();
    DaemonSetup::new(policy, sources, world.clone(), world.clone(), world, &clock)
}

pub fn environment(world: &Shared, store: &Store, mailbox: &Mailbox) -> DaemonEnvironment {
    let world = Arc::new(world.clone());
    let new_id = || format!("id{:06}", LAST_ID.replace(LAST_ID.get() + 1));
    DaemonEnvironment {
        store: store.clone(),
        mailbox: mailbox.clone(),
        location: String::new(),
        runner: world.clone(),
        clock: world,
        new_id,
    }
}

/// Waiting for a disk would take most of the time.
pub fn scratch_folder() -> TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// Lets every job run up to its next call.
pub async fn let_jobs_run() {
    for _ in 0..4 {
        tokio::task::yield_now().await;
    }
}

impl Simulation {
    async fn new(seed: u64, machines: usize, folder: &Path) -> Simulation {
        let file = folder.join("state.db");
        let store = Store::open(&file).await.unwrap();
        let database = SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(file)).await.unwrap();
        let member = |number: usize| Member {
            mailbox: Mailbox::at(folder.join(number.to_string())),
            daemon: None,
            out_until: Timestamp(0),
        };
        let (world, members) = (Shared::new(seed), (0..machines).map(member).collect());
        let interval = seed.is_multiple_of(2).then_some(Duration::from_secs(1));
        let mut simulation = Simulation { world, store, database, members, sessions: Vec::new(), interval };
        let mut script = String::from("CREATE TABLE fuse (writes INT); INSERT INTO fuse VALUES (NULL);");
        for (number, write) in
            ["INSERT ON sessions", "INSERT ON verdicts", "INSERT ON outbox", "UPDATE ON outbox", "DELETE ON outbox"]
                .iter()
                .enumerate()
        {
            script += &format!(
                "CREATE TRIGGER fuse{number} BEFORE {write} BEGIN UPDATE fuse SET writes = writes - 1; \
                 SELECT RAISE(ABORT, 'the disk is full') FROM fuse WHERE writes < 0; END;"
            );
        }
        simulation.sql(script).await;
        simulation
    }

    async fn sql(&mut self, script: String) {
        sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut self.database).await.unwrap();
    }

    async fn storm(&mut self) {
        ["0", "1", "2"].into_iter().for_each(|id| people::label(&mut self.world.lock(), id, MAINTAINER));
        // The way to a merge is longer with stages.
        let steps = STORMY_STEPS * if self.world.lock().stages.is_some() { 2 } else { 1 };
        for _ in 0..steps {
            let (choice, amount, member) = {
                let rng = &mut self.world.lock().rng;
                (rng.u8(..100), rng.u8(..4), rng.usize(..self.members.len()))
            };
            match choice {
                0..=29 => people::person_acts(&mut self.world.lock()),
                30..=31 => self.crash(member, "the daemon crashes").await,
                // It then stops between any two writes, which a crash between turns cannot show.
                32..=33 => self.sql(format!("UPDATE fuse SET writes = {amount}")).await,
                34 => self.shift_clock("the machine sleeps", 8 * HOUR),
                // Here one clock is the database's too, and leases need that one to be steady.
                35 if !self.is_fleet() => self.shift_clock("the clock is set back", -HOUR / 100),
                36 => self.break_config(member).await,
                37..=49 => self.world.lock().is_outage = choice == 37,
                50..=53 if self.is_fleet() => self.take_out(member, "freezes", amount),
                54 if self.is_fleet() => {
                    self.crash(member, "the daemon is killed").await;
                    self.take_out(member, "is switched off", amount);
                }
                55..=56 if self.is_fleet() => {
                    self.store.set_draining(&format!("machine-{member}"), amount < 2).await.unwrap()
                }
                57..=59 => {
                    let (mut world, owner) = (self.world.lock(), OWNERS[usize::from(amount)]);
                    world.note(format!("the {} breaks", owner.name()));
                    world.fault = Some(owner);
                }
                60..=67 => self.world.lock().fault = None,
                68..=99 => {
                    stages::person_approves(&mut self.world.lock());
                    directing::person_commands(&mut self.world.lock());
                }
                _ => {}
            }
            self.step().await;
        }
    }

    async fn calm(&mut self) {
        self.sql("UPDATE fuse SET writes = NULL".into()).await;
        self.world.lock().has_faults = false;
        for member in 0..self.members.len() {
            self.store.set_draining(&format!("machine-{member}"), false).await.unwrap();
        }
        for steps_left in (0..MOST_CALM_STEPS).rev() {
            self.step().await;
            let mut world = self.world.lock();
            let Some((promise, owed)) = promises::owed(&mut world, &self.sessions) else { return };
            world.require(steps_left > 0, promise, || owed);
            // A jump ends every lease, so a fleet needs more time between two.
            if steps_left % if self.is_fleet() { 30 } else { 10 } == 0 && world.live_runs().count() == 0 {
                world.now.0 += HOUR / 12;
                world.slept_at = world.now.max(world.slept_at);
            }
        }
        self.fail_if_broken();
    }

    fn shift_clock(&self, event: &str, millis: i64) {
        let mut world = self.world.lock();
        world.note(event);
        world.now.0 += millis;
        world.slept_at = world.now.max(world.slept_at);
    }

    fn is_fleet(&self) -> bool {
        self.members.len() > 1
    }

    fn is_out(&self, member: usize) -> bool {
        self.is_fleet() && self.world.now() < self.members[member].out_until
    }

    /// For less than its grace period, or more.
    fn take_out(&mut self, member: usize, event: &str, amount: u8) {
        self.world.lock().note(format!("machine {member} {event}"));
        self.members[member].out_until = self.world.now() + GRACE * 3 / 4 * (u32::from(amount) + 1);
    }

    async fn break_config(&mut self, member: usize) {
        let good = setup(&self.world.from(member), self.is_fleet()).policy;
        let Some(daemon) = &mut self.members[member].daemon else { return };
        self.world.lock().note("the config is broken");
        daemon.handle_command(DaemonCommand::Reconfigure(Err(anyhow::anyhow!("a typo")))).await.unwrap();
        self.world.lock().require(*daemon.policy() == good, 8, || "a broken config has replaced the good one".into());
    }

    async fn crash(&mut self, member: usize, event: &str) {
        self.world.lock().note(format!("{event} on machine {member}"));
        self.members[member].daemon = None;
        let_jobs_run().await;
        self.world.lock().in_flight.retain(|(of, _)| *of != member);
    }

    async fn step(&mut self) {
        {
            let mut world = self.world.lock();
            world.now.0 += world.rng.i64(200..2000);
            world.forge.revision = world.forge.revision.max(world.now.0);
            let mailboxes: Vec<_> = self.members.iter().map(|member| &member.mailbox).collect();
            people::agents_act(&mut world, &self.sessions, &mailboxes);
        }
        for _ in 0..2 {
            self.deliver_calls().await;
            for member in (0..self.members.len()).filter(|member| !self.is_out(*member)).collect::<Vec<_>>() {
                if let Err(error) = self.turn(member).await {
                    assert!(error.to_string().contains("the disk is full"), "{error}");
                    self.crash(member, "the store fails").await;
                    self.sql("UPDATE fuse SET writes = NULL".into()).await;
                }
                let_jobs_run().await;
            }
        }
        self.sessions = self.store.sessions().await.unwrap();
        self.hear_verdicts().await;
        promises::after_turn(&mut self.world.lock(), &self.sessions);
        self.fail_if_broken();
    }

    /// Calls move only here, so the threads behind the store cannot change their order.
    async fn deliver_calls(&mut self) {
        for _ in 0..6 {
            let calls = std::mem::take(&mut self.world.lock().in_flight);
            for (member, call) in calls {
                if self.is_out(member) || self.world.lock().goes_wrong(4) {
                    self.world.lock().in_flight.push((member, call))
                } else {
                    let _ = call.send(());
                }
            }
            let_jobs_run().await;
        }
    }

    async fn turn(&mut self, member: usize) -> copilotd_store::Result<()> {
        if let Some(daemon) = &mut self.members[member].daemon {
            daemon.look_for_requests();
            return daemon.turn(None, None).await;
        }
        let world = self.world.from(member);
        let env = environment(&world, &self.store, &self.members[member].mailbox);
        let options = LoopOptions { interval: self.interval, once: false };
        self.members[member].daemon = Some(Engine::load(env, setup(&world, self.is_fleet()), options).await?);
        Ok(())
    }

    async fn hear_verdicts(&mut self) {
        let count = self.world.lock().runs.len();
        for position in 0..count {
            let waiting = self.world.lock().runs[position]
                .signal
                .as_ref()
                .filter(|signal| signal.is_accepted.is_none())
                .map(|signal| signal.request_id.clone());
            let Some(request_id) = waiting else { continue };
            let verdict = self.store.verdict(&request_id).await.unwrap().map(|decision| decision.refusal.is_none());
            self.world.lock().runs[position].signal.iter_mut().for_each(|signal| signal.is_accepted = verdict);
        }
    }

    fn fail_if_broken(&self) {
        if let Some(broken) = &self.world.lock().broken {
            panic!("{broken}");
        }
    }
}
