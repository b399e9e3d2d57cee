//! What budgets add to the world. Only the runs that were heard count here, since the daemon gives some others back.

use copilotd_core::{Budget, BudgetMetric, Day, Launch, Policy, Session};

use crate::world::World;

const RUNS_OF_A_SESSION: usize = 4;
const RUNS_A_DAY: usize = 8;

pub fn add_to(policy: &mut Policy) {
    let runs = |count: usize| Budget([(BudgetMetric::Runs, count as u64)].into());
    policy.daily_budget = runs(RUNS_A_DAY);
    policy.rules.iter_mut().for_each(|rule| rule.session_budget = runs(RUNS_OF_A_SESSION));
}

pub fn before_run(world: &mut World, launch: &Launch, may_restart: bool) {
    let heard = || world.runs.iter().filter(|run| world.scenario.has_budgets && run.was_heard() && !run.came_late());
    let today = heard().filter(|run| run.day == Some(Day::of(world.now))).count();
    let of_session = heard().filter(|run| run.launch.run.is_of(&launch.run.session())).count();
    let name = &launch.run.0;
    world.require(today < RUNS_A_DAY, 7, || format!("{name} follows {today} runs on this day"));
    world.require(of_session < RUNS_OF_A_SESSION || may_restart, 7, || format!("{name} follows {of_session} runs"));
}

/// Whether a queued session is right to stay so, and has said why.
pub fn has_spent_its_own(world: &World, session: &Session) -> bool {
    world.scenario.has_budgets
        && session.runs.count as usize >= RUNS_OF_A_SESSION
        && session.runs.spent.runs as usize >= RUNS_OF_A_SESSION
        && session.progress.since_launch.budget_announced
}

pub fn check_announcements(world: &mut World, session: &Session) {
    let issue = world.forge.issue(&session.key.id);
    let said = issue.thread.comments.iter().filter(|comment| comment.body.starts_with("My budget")).count();
    let is_once_a_run = said <= session.runs.count as usize + 1 || issue.may_restart;
    world.require(is_once_a_run, 7, || format!("{} says {said} times that a budget is spent", session.key.id));
}
