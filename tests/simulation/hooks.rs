//! What workspace hooks add to the world. Each must run in its place, whatever crashes in between.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use copilotd_core::ports::HookOutcome;
use copilotd_core::{HookCall, Launch, Rule, WorkspaceHook};

use crate::world::World;
use crate::{promises, stages};

#[derive(Default)]
pub struct Hooks {
    by_worktree: BTreeMap<PathBuf, Progress>,
    /// By subject, how often a hook has failed or could not be run.
    failures: BTreeMap<String, usize>,
}

/// What has happened in one worktree since it was made.
#[derive(Default)]
struct Progress {
    is_set_up: bool,
    is_ready_for_run: bool,
    owes_after_run: bool,
    is_ready_for_removal: bool,
}

pub fn add_to(rule: &mut Rule) {
    rule.hooks.commands = WorkspaceHook::ALL.into_iter().map(|hook| (hook, "make".into())).collect();
    (rule.hooks.apply_to_forks, rule.sandbox.is_enabled) = (true, true);
}

impl Hooks {
    pub fn failures_of(&self, id: &str) -> usize {
        self.failures.get(id).copied().unwrap_or(0)
    }

    /// A hook is not run in a worktree that could not be taken back from its agent. That counts as its failure.
    pub fn note_failed_reclaim(&mut self, worktree: &Path) {
        *self.failures.entry(promises::subject_of(worktree).into()).or_default() += 1;
        let progress = self.by_worktree.entry(worktree.into()).or_default();
        (progress.owes_after_run, progress.is_ready_for_removal) = (false, true);
    }
}

pub fn run(world: &mut World, call: &HookCall) -> HookOutcome {
    let (hook, worktree) = (call.hook.unwrap(), &call.workspace.path);
    promises::before_git(world, worktree);
    // On one issue they fail so often that its retries run out.
    let fails = world.goes_wrong(if promises::subject_of(worktree) == "1" { 2 } else { 10 });
    world.note(format!("{} {} in {}", hook.name(), if fails { "fails" } else { "runs" }, worktree.display()));
    *world.hooks.failures.entry(promises::subject_of(worktree).into()).or_default() += usize::from(fails);
    let progress = world.hooks.by_worktree.entry(worktree.clone()).or_default();
    match hook {
        WorkspaceHook::AfterCreate => progress.is_set_up = !fails,
        WorkspaceHook::BeforeRun => progress.is_ready_for_run = !fails,
        WorkspaceHook::AfterRun => progress.owes_after_run = false,
        WorkspaceHook::BeforeRemove => progress.is_ready_for_removal = true,
    }
    HookOutcome { failure: fails.then(|| "exit code 1".into()), refused_hosts: Vec::new() }
}

pub fn before_run(world: &mut World, launch: &Launch) {
    if !world.scenario.has_hooks || stages::is_review(launch) {
        return;
    }
    let progress = world.hooks.by_worktree.entry(launch.worktree.clone()).or_default();
    let is_in_order = progress.is_set_up && progress.is_ready_for_run && !progress.owes_after_run;
    *progress = Progress { is_set_up: true, owes_after_run: true, ..Progress::default() };
    world.require(is_in_order, 6, || format!("a hook is skipped before {}", launch.run.0));
}

pub fn before_removal(world: &mut World, worktree: &Path) {
    let progress = world.hooks.by_worktree.remove(worktree).unwrap_or_default();
    let is_in_order = progress.is_ready_for_removal && !progress.owes_after_run;
    world.require(is_in_order || !world.scenario.has_hooks, 6, || {
        format!("a hook is skipped before {} is removed", worktree.display())
    });
}
