//! What an engine is built from.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::{Clock, Source};
use copilotd_core::{AgentChoice, AgentKind, FleetPolicy, GracePeriod, Policy, Rule};
use copilotd_daemon::{DaemonEnvironment, DaemonSetup};
use copilotd_store::Store;
use copilotd_store::mailbox::Mailbox;
use tempfile::TempDir;

use crate::forge::LABEL;
use crate::scenario::RuleVariant;
use crate::world::{BEGINNING, Shared};
use crate::{budgets, defects, directing, hooks, pull_rule, stages};

pub const MOST_RUNS: usize = 2;
pub const MOST_WAKINGS: usize = 3;
pub const GRACE: Duration = Duration::from_secs(20);

thread_local!(pub static LAST_ID: Cell<u32> = const { Cell::new(0) });

/// For the world's scenario, and the machine that it is seen from.
pub fn setup(world: &Shared) -> DaemonSetup {
    let (source, scenario): (Arc<dyn Source>, _) = (Arc::new(world.clone()), world.lock().scenario);
    let name = scenario.is_fleet.then(|| format!("machine-{}", world.machine));
    let fleet = FleetPolicy { name, tags: Vec::new(), grace: GracePeriod(GRACE) };
    let mut policy = Policy { fleet, ..policy(vec![rule("forge", vec!["acme/app".into()])]) };
    if scenario.has_defects {
        defects::add_to(&mut policy.rules[0]);
    }
    if scenario.has_hooks {
        hooks::add_to(&mut policy.rules[0]);
        policy.hooks = policy.rules[0].hooks.clone();
    }
    match scenario.variant {
        RuleVariant::Plain => {}
        RuleVariant::Stages { plans_first } => stages::add_to(&mut policy.rules[0], plans_first),
        RuleVariant::Directing => directing::add_to(&mut policy),
        RuleVariant::PullRequests => pull_rule::add_to(&mut policy),
    }
    if scenario.has_budgets {
        budgets::add_to(&mut policy);
    }
    if world.lock().mishaps.runs_without_rules.is_some() {
        policy.rules.clear();
    }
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
