//! Which parts of the product a seed switches on. They are chosen one by one, so that any two meet in some seed.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RuleVariant {
    #[default]
    Plain,
    /// With a plan or without, and then `verify`, a reviewer and `autoMerge`.
    Stages { plans_first: bool },
    /// With `onCommand`, a schedule and `notifyCommand`.
    Directing,
    /// With a second rule, for pull requests.
    PullRequests,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Scenario {
    pub variant: RuleVariant,
    pub is_fleet: bool,
    /// False leaves the pace of polls to the request budget.
    pub has_interval: bool,
    pub has_operator: bool,
    pub has_defects: bool,
    pub has_hooks: bool,
    pub has_budgets: bool,
    pub has_mishaps: bool,
}

impl Scenario {
    pub fn of(seed: u64) -> Scenario {
        let mut rng = Rng::with_seed(!seed);
        let variant = match rng.u8(..8) {
            0..=1 => RuleVariant::Plain,
            2..=3 => RuleVariant::Stages { plans_first: rng.bool() },
            4..=5 => RuleVariant::Directing,
            _ => RuleVariant::PullRequests,
        };
        let mut one_in = |count: u8| rng.u8(..count) == 0;
        let is_fleet = one_in(8);
        Scenario {
            variant,
            is_fleet,
            has_interval: one_in(2),
            has_operator: one_in(2),
            has_defects: one_in(2),
            has_hooks: one_in(3),
            has_budgets: one_in(4),
            has_mishaps: one_in(3) && !is_fleet && variant != RuleVariant::Directing,
        }
    }

    pub fn machines(self) -> usize {
        if self.is_fleet { 3 } else { 1 }
    }
}
