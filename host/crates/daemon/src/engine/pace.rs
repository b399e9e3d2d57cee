//! How a source's request cap is shared out. What probes and backstops leave is for work that someone is waiting for.

use std::time::Duration;

use copilotd_core::Timestamp;
use copilotd_core::ports::{MOST_REPOSITORIES_SWEPT, Usage};

pub const SHORTEST_INTERVAL: Duration = Duration::from_secs(4);
const SHORTEST_SWEEP_ROUND: Duration = Duration::from_secs(15);
/// So that sweeps cost at most 600 points an hour.
const SHORTEST_SWEEP_GAP: Duration = Duration::from_secs(6);
const MINUTE: Duration = Duration::from_secs(60);

/// Shares of the cap. The backstops' is below a fifth, so that a minute is within that even with one of them under way.
const PROBES: f64 = 0.6;
const BACKSTOPS: f64 = 1.0 / 7.0;
/// Of webhooks that are followed by a read, which takes several requests.
const HINTS: f64 = 1.0 / 15.0;
/// Where the budget is short, pull requests are probed once for this many probes of the issues.
pub const PULLS_STRETCH: u32 = 3;

pub enum Pace {
    /// Nothing is held back: for `--interval`, for a single pass, and for a source without a server.
    Fixed(Duration),
    Budgeted(Budget),
}

pub struct Budget {
    cap: f64,
    usage: Usage,
    now: Timestamp,
}

/// Spreads requests out evenly. What was not used in the last `burst` can be made up for.
#[derive(Default)]
pub struct Allowance {
    pub ready_at: Timestamp,
}

impl Pace {
    /// The shortest wait before anything is asked again.
    pub fn unit(&self) -> Duration {
        match self {
            Pace::Fixed(interval) => *interval,
            Pace::Budgeted(_) => SHORTEST_INTERVAL,
        }
    }
}

impl Budget {
    pub fn new(usage: Usage, now: Timestamp) -> Option<Budget> {
        Some(Budget { cap: usage.most_a_minute?.into(), usage, now })
    }

    pub fn sent(&self) -> u64 {
        self.usage.sent
    }

    pub fn has_room(&self) -> bool {
        !self.usage.is_near_cap()
    }

    /// In the reserve they slow down, to a pace that would leave half of what remains even if each were billed.
    pub fn probes_a_minute(&self) -> f64 {
        let low = self.usage.quotas.iter().filter(|quota| quota.serves_reads && quota.is_in_reserve(self.now));
        let affordable = low.map(|quota| {
            let minutes = quota.resets_at.since(self.now).div_duration_f64(MINUTE);
            (f64::from(quota.remaining / 2) / minutes).max(1.0)
        });
        affordable.fold(self.cap * PROBES, f64::min)
    }

    pub fn backstops_a_minute(&self) -> f64 {
        self.cap * BACKSTOPS / f64::from(self.usage.sharing.machines + 1)
    }

    pub fn hints_a_minute(&self) -> f64 {
        self.cap * HINTS
    }

    pub fn may_spend_on_reads(&self) -> bool {
        !self.usage.quotas.iter().any(|quota| quota.serves_reads && quota.is_in_reserve(self.now))
    }

    /// Sweeps are taken to be billed to another pool, if there is one.
    pub fn may_spend_on_sweeps(&self) -> bool {
        let mut others = self.usage.quotas.iter().filter(|quota| !quota.serves_reads).peekable();
        if others.peek().is_none() {
            self.may_spend_on_reads()
        } else {
            !others.any(|quota| quota.is_in_reserve(self.now))
        }
    }

    /// How long that many probes take.
    pub fn time_for(&self, probes: f64) -> Duration {
        MINUTE.mul_f64(probes / self.probes_a_minute())
    }
}

impl Allowance {
    pub fn charge(&mut self, requests: u64, a_minute: f64, burst: Duration, now: Timestamp) {
        let earliest = now - burst;
        self.ready_at = self.ready_at.max(earliest) + MINUTE.mul_f64(requests as f64 / a_minute);
    }
}

/// How long it takes to sweep that many repositories once.
pub fn sweep_round(repos: usize) -> Duration {
    (SHORTEST_SWEEP_GAP * repos.div_ceil(MOST_REPOSITORIES_SWEPT) as u32).max(SHORTEST_SWEEP_ROUND)
}
