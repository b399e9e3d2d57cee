//! One seed: a stormy time, and then calm until all is settled.

use std::path::Path;
use std::time::Duration;

use copilotd_core::ports::Clock;
use copilotd_core::{FaultOwner, Session, Timestamp};
use copilotd_daemon::{DaemonCommand, Engine, LoopOptions};
use copilotd_store::mailbox::Mailbox;
use copilotd_store::{ChangeCounters, Store};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use crate::forge::MAINTAINER;
use crate::mishaps::{self, TYPO, VICTIM};
use crate::scenario::{RuleVariant, Scenario};
use crate::setup::{GRACE, LAST_ID, environment, let_jobs_run, scratch_folder, setup};
use crate::transitions::{Coverage, RECORDER};
use crate::world::Shared;
use crate::{budgets, defects, directing, operator, people, promises, pull_rule, stages};

const STORMY_STEPS: usize = 200;
const MOST_CALM_STEPS: usize = 1000;
const OWNERS: [FaultOwner; 4] = [FaultOwner::Repository, FaultOwner::Source, FaultOwner::Agent, FaultOwner::Machine];
const HOUR: i64 = 60 * 60 * 1000;

struct Simulation {
    world: Shared,
    store: Store,
    /// For what no daemon would do to the store.
    database: SqliteConnection,
    members: Vec<Member>,
    scenario: Scenario,
    /// As the store had them when its counters were these.
    sessions: Vec<Session>,
    counters: ChangeCounters,
}

struct Member {
    mailbox: Mailbox,
    daemon: Option<Engine>,
    /// Until then it is frozen, or if it has no daemon, switched off.
    out_until: Timestamp,
}

/// Returns the trace, and the transitions that were reached or the promise that was broken.
pub fn simulate(seed: u64) -> (Vec<String>, Result<Coverage, String>) {
    LAST_ID.set(0);
    let folder = scratch_folder();
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let mut simulation = Simulation::new(seed, folder.path()).await;
        simulation.storm().await;
        simulation.calm().await;
        let mut timelines = Vec::new();
        for session in &simulation.sessions {
            timelines
                .extend(simulation.store.timeline(&session.id).await.unwrap().into_iter().map(|event| event.reason));
        }
        let moves = sqlx::query_as("SELECT DISTINCT * FROM moves").fetch_all(&mut simulation.database).await.unwrap();
        simulation.store.close().await;
        simulation.database.close().await.unwrap();
        let mut world = simulation.world.lock();
        directing::count_effects(&mut world, &timelines);
        simulation.sessions.iter().for_each(|session| budgets::check_announcements(&mut world, session));
        world.trace.extend(timelines);
        let coverage = Coverage::of(&moves).map_err(|transition| format!("has the unknown transition {transition}"));
        (std::mem::take(&mut world.trace), world.broken.take().map_or(coverage, Err))
    })
}

impl Simulation {
    async fn new(seed: u64, folder: &Path) -> Simulation {
        let file = folder.join("state.db");
        let store = Store::open(&file).await.unwrap();
        let database = SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(file)).await.unwrap();
        let member = |number: usize| Member {
            mailbox: Mailbox::at(folder.join(number.to_string())),
            daemon: None,
            out_until: Timestamp(0),
        };
        let scenario = Scenario::of(seed);
        let (world, members) = (Shared::with(seed, scenario), (0..scenario.machines()).map(member).collect());
        let (sessions, counters) = Default::default();
        let mut simulation = Simulation { world, store, database, members, scenario, sessions, counters };
        let mut script = format!("{RECORDER} CREATE TABLE fuse (writes INT); INSERT INTO fuse VALUES (NULL);");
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
        let steps = STORMY_STEPS * if matches!(self.scenario.variant, RuleVariant::Stages { .. }) { 2 } else { 1 };
        for _ in 0..steps {
            if self.is_broken() {
                return;
            }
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
                50..=51 if self.scenario.has_mishaps => self.have_mishap(amount).await,
                52..=56 if self.scenario.has_mishaps => self.restore_rules().await,
                57..=59 => {
                    let (mut world, owner) = (self.world.lock(), OWNERS[usize::from(amount)]);
                    world.note(format!("the {} breaks", owner.name()));
                    world.fault = Some(owner);
                }
                60..=67 => self.world.lock().fault = None,
                68..=99 => {
                    let mut world = self.world.lock();
                    people::person_reopens(&mut world);
                    stages::person_approves(&mut world);
                    directing::person_commands(&mut world);
                    pull_rule::person_pushes(&mut world);
                    defects::forge_acts(&mut world);
                }
                _ => {}
            }
            self.step().await;
        }
    }

    async fn calm(&mut self) {
        self.sql("UPDATE fuse SET writes = NULL".into()).await;
        self.world.lock().has_faults = false;
        self.restore_rules().await;
        for member in 0..self.members.len() {
            self.store.set_draining(&format!("machine-{member}"), false).await.unwrap();
        }
        for steps_left in (0..MOST_CALM_STEPS).rev() {
            if self.is_broken() {
                return;
            }
            self.step().await;
            let told = sqlx::query_scalar("SELECT refusal FROM verdicts WHERE refusal LIKE '%feedback-%'");
            let told = told.fetch_all(&mut self.database).await.unwrap();
            let mut world = self.world.lock();
            world.told = told;
            let Some((promise, owed)) = promises::owed(&mut world, &self.sessions) else { return };
            world.require(steps_left > 0, promise, || owed);
            // A jump ends every lease, so a fleet needs more time between two.
            if steps_left % if self.is_fleet() { 30 } else { 10 } == 0 && world.live_runs().count() == 0 {
                // A day's budget is refilled only by another day.
                world.now.0 += if self.scenario.has_budgets { 6 * HOUR } else { HOUR / 12 };
                world.slept_at = world.now.max(world.slept_at);
            }
        }
    }

    fn shift_clock(&self, event: &str, millis: i64) {
        let mut world = self.world.lock();
        world.note(event);
        world.now.0 += millis;
        // The daemon may charge a run to the day before the one on which it started.
        world.runs.iter_mut().filter(|_| millis < 0).for_each(|run| run.day = None);
        world.slept_at = world.now.max(world.slept_at);
    }

    fn is_fleet(&self) -> bool {
        self.scenario.is_fleet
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
        if self.is_out(member) || !self.reload(member, Err(anyhow::anyhow!(TYPO))).await {
            return;
        }
        self.world.lock().note("the config is broken");
        let troubles = self.store.troubles(Timestamp::default()).await.unwrap();
        mishaps::require_shown(&mut self.world.lock(), &troubles, TYPO);
    }

    /// Returns whether a daemon has taken it in.
    async fn reload(&mut self, member: usize, config: anyhow::Result<()>) -> bool {
        let command = DaemonCommand::Reconfigure(config.map(|()| Box::new(setup(&self.world.from(member)))));
        let Some(daemon) = &mut self.members[member].daemon else { return false };
        let outcome = daemon.turn(Some(command), None).await;
        self.survive(member, outcome).await
    }

    async fn have_mishap(&mut self, amount: u8) {
        let (victim, was_damaged) =
            (self.sessions.iter().find(|it| it.key.id == VICTIM).cloned(), self.world.lock().mishaps.damaged.is_some());
        match (amount, victim) {
            (0, _) => self.world.lock().mishaps.is_unreadable ^= true,
            (1, _) => {
                {
                    let mut world = self.world.lock();
                    world.note("the rules are deleted");
                    world.mishaps.runs_without_rules = Some(mishaps::count_runs(&world, &self.sessions));
                }
                self.reload(0, Ok(())).await;
            }
            (_, Some(victim)) => {
                self.crash(0, "a row is damaged").await;
                let damage = "UPDATE sessions SET document = json_object('lost', document)";
                self.sql(format!("{damage} WHERE id = '{}'", victim.id.0)).await;
                self.world.lock().mishaps.damaged = Some(victim);
            }
            (_, None) if was_damaged => {
                self.crash(0, "the row is restored").await;
                self.sql("UPDATE sessions SET document = COALESCE(document ->> 'lost', document)".into()).await;
                self.world.lock().mishaps.damaged = None;
            }
            (_, None) => {}
        }
        self.sessions = self.store.sessions().await.unwrap();
    }

    async fn restore_rules(&mut self) {
        let were_deleted = self.world.lock().mishaps.runs_without_rules.take().is_some();
        if were_deleted {
            self.world.lock().note("the rules are restored");
            self.reload(0, Ok(())).await;
        }
    }

    /// Returns whether the turn has succeeded. Only the fuse may fail one.
    async fn survive(&mut self, member: usize, turn: copilotd_store::Result<()>) -> bool {
        let Err(error) = turn else { return true };
        let is_planted = error.to_string().contains("the disk is full");
        self.world.lock().require(is_planted, 8, || format!("the daemon stops: {error}"));
        self.crash(member, "the store fails").await;
        self.sql("UPDATE fuse SET writes = NULL".into()).await;
        false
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
            operator::acts(&mut world, &self.sessions, &mailboxes);
        }
        for _ in 0..2 {
            self.deliver_calls().await;
            for member in (0..self.members.len()).filter(|member| !self.is_out(*member)).collect::<Vec<_>>() {
                let outcome = self.turn(member).await;
                self.survive(member, outcome).await;
                let_jobs_run().await;
            }
        }
        let counters = self.store.counters().await.unwrap();
        if std::mem::replace(&mut self.counters, counters) != counters {
            self.sessions = self.store.sessions().await.unwrap();
        }
        self.hear_verdicts().await;
        promises::after_turn(&mut self.world.lock(), &self.sessions);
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
        let options =
            LoopOptions { interval: self.scenario.has_interval.then_some(Duration::from_secs(1)), once: false };
        self.members[member].daemon = Some(Engine::load(env, setup(&world), options).await?);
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
        let awaited = self.world.lock().operator.awaited.clone();
        for (session, request_id) in awaited {
            if self.store.verdict(&request_id).await.unwrap().is_some() {
                self.world.lock().operator.awaited.remove(&session);
            }
        }
    }

    fn is_broken(&self) -> bool {
        self.world.lock().broken.is_some()
    }
}
