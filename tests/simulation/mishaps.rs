//! Promise 8: a mistake in the config, a damaged row and a subject that a plugin cannot read each fail closed, and harm
//! nothing else.

use copilotd_core::{Session, SessionId};
use copilotd_store::Trouble;

use crate::world::World;

/// The subject that is damaged or unreadable.
pub const VICTIM: &str = "2";
pub const TYPO: &str = "a typo in line 3";

#[derive(Default)]
pub struct Mishaps {
    /// The session as it was before its row was damaged.
    pub damaged: Option<Session>,
    pub is_unreadable: bool,
    /// While a reload has left no rule: how many runs the sessions had had by then.
    pub runs_without_rules: Option<u32>,
}

impl Mishaps {
    /// Whether nothing can be expected for this subject.
    pub fn is_lost(&self, id: &str) -> bool {
        id == VICTIM && (self.damaged.is_some() || self.is_unreadable)
    }

    pub fn has_damaged(&self, id: &SessionId) -> bool {
        self.damaged.as_ref().is_some_and(|session| session.id == *id)
    }
}

pub fn count_runs(world: &World, sessions: &[Session]) -> u32 {
    sessions.iter().chain(&world.mishaps.damaged).map(|session| session.runs.count).sum()
}

pub fn after_turn(world: &mut World, sessions: &[Session]) {
    let (before, now) = (world.mishaps.runs_without_rules, count_runs(world, sessions));
    world.require(before.is_none_or(|before| now <= before), 8, || "a run starts without a rule".into());
    let is_replaced = world.mishaps.damaged.is_some() && sessions.iter().any(|session| session.key.id == VICTIM);
    world.require(!is_replaced, 8, || "a damaged row is replaced".into());
}

/// `wanted` is part of what `status` must show.
pub fn require_shown(world: &mut World, troubles: &[Trouble], wanted: &str) {
    let is_shown = troubles.iter().any(|trouble| trouble.message.contains(wanted));
    world.require(is_shown, 8, || format!("`status` does not say `{wanted}`, but {troubles:?}"));
}
