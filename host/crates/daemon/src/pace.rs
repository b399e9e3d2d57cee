//! How a source's request cap is shared out. What probes and backstops leave is for work that someone is waiting for.

use std::time::Duration;

use copilotd_core::ports::{MAX_REPOSITORIES_SWEPT, RequestUsage};
use copilotd_core::{SessionId, Timestamp};

use crate::LoopContext;

/// A forge's timestamps have whole seconds, so a second change within one may show in no probe. A recheck finds it.
pub const RECHECK_DELAY: Duration = Duration::from_secs(3);
/// How soon a budget that is nearly used up is looked at again.
pub const CROWDED_DELAY: Duration = Duration::from_millis(500);
/// The bounds of [`wait_after_quiet`].
const MIN_QUIET_WAIT: Duration = Duration::from_secs(30);
pub const MAX_QUIET_WAIT: Duration = Duration::from_secs(15 * 60);
const LOCAL_INTERVAL: Duration = Duration::from_secs(1);
pub const MIN_INTERVAL: Duration = Duration::from_secs(4);
/// This keeps an idle source within 15 requests a minute, its backstops included.
pub const MIN_FEED_INTERVAL: Duration = Duration::from_millis(4500);
/// Sweeps and probes that only check a feed are this many times slower.
pub const CHECK_SLOWDOWN: u32 = 4;
/// The shortest time between two probes that only check a feed.
pub const MIN_CHECK_INTERVAL: Duration = Duration::from_secs(10 * 60);
pub const MIN_SWEEP_ROUND: Duration = Duration::from_secs(15);
/// This gap keeps sweeps to at most 600 points an hour.
const MIN_SWEEP_GAP: Duration = Duration::from_secs(6);
const MINUTE: Duration = Duration::from_secs(60);

/// Shares of the cap. The backstops' share is below a fifth, so that they stay within a fifth even with one under way.
const PROBE_SHARE: f64 = 0.6;
const BACKSTOP_SHARE: f64 = 1.0 / 7.0;
/// This counts the webhooks that are followed by a read, and a read takes several requests.
const HINT_SHARE: f64 = 1.0 / 15.0;
const SEARCH_SHARE: f64 = 0.1;
const SHARE_BESIDE_FEED: f64 = 0.75;
/// Where the budget is short, pull requests are probed once for this many probes of the issues.
pub const PROBES_PER_PULL_PROBE: u32 = 3;

/// How often a source may be asked.
pub enum PollPace {
    /// Nothing is held back: for `--interval`, for a single pass, and for a source without a server.
    Fixed(Duration),
    Budgeted(RequestCap),
}

/// A source's cap on requests in a minute, and how much of it is in use.
pub struct RequestCap {
    cap: f64,
    usage: RequestUsage,
    now: Timestamp,
}

/// Spreads requests out evenly. What was not used in the last `burst` can be made up for.
#[derive(Default)]
pub struct RateLimiter {
    pub ready_at: Timestamp,
}

impl LoopContext {
    pub(crate) fn pace(&self, source: &str) -> PollPace {
        let remote = self.setup.source(source).ok().filter(|source| source.is_remote());
        match (self.options.interval, remote.map(|source| source.usage())) {
            (Some(interval), _) => PollPace::Fixed(interval),
            (None, None) => PollPace::Fixed(LOCAL_INTERVAL),
            (None, Some(usage)) => match usage.max_per_minute.filter(|_| !self.options.once) {
                Some(cap) => PollPace::Budgeted(RequestCap { cap: cap.into(), usage, now: self.now }),
                None => PollPace::Fixed(MIN_INTERVAL),
            },
        }
    }

    /// The shortest wait before the session's source is asked again.
    pub(crate) fn interval_of(&self, id: &SessionId) -> Duration {
        self.pace(&self.sessions[id].key.source).interval()
    }
}

impl PollPace {
    /// The shortest wait before anything is asked again.
    pub fn interval(&self) -> Duration {
        match self {
            PollPace::Fixed(interval) => *interval,
            PollPace::Budgeted(_) => MIN_INTERVAL,
        }
    }
}

impl RequestCap {
    pub fn sent(&self) -> u64 {
        self.usage.sent
    }

    /// This machine and the others that use its credential.
    pub fn machines(&self) -> u32 {
        self.usage.sharing.machines + 1
    }

    pub fn has_quota(&self) -> bool {
        !self.usage.quotas.is_empty()
    }

    pub fn has_room(&self) -> bool {
        !self.usage.is_near_cap()
    }

    /// While a feed finds the changes, the other polls leave it room: one that waits for the cap delays every label.
    pub fn has_room_beside_feed(&self) -> bool {
        f64::from(self.usage.in_last_minute) < self.cap * SHARE_BESIDE_FEED
    }

    pub fn is_half_used(&self) -> bool {
        f64::from(self.usage.in_last_minute) * 2.0 >= self.cap
    }

    /// Once a quota is in its reserve, probes slow down to a pace that would leave half of the rest even if each were
    /// billed.
    pub fn probes_per_minute(&self) -> f64 {
        let low = self.usage.quotas.iter().filter(|quota| quota.serves_reads && quota.is_in_reserve(self.now));
        let affordable = low.map(|quota| {
            let minutes = quota.resets_at.since(self.now).div_duration_f64(MINUTE);
            (f64::from(quota.remaining / 2) / minutes).max(1.0)
        });
        affordable.fold(self.cap * PROBE_SHARE, f64::min)
    }

    pub fn backstops_per_minute(&self) -> f64 {
        self.cap * BACKSTOP_SHARE / f64::from(self.machines())
    }

    pub fn hints_per_minute(&self) -> f64 {
        self.cap * HINT_SHARE
    }

    pub fn searches_per_minute(&self) -> f64 {
        self.cap * SEARCH_SHARE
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
        MINUTE.mul_f64(probes / self.probes_per_minute())
    }
}

impl RateLimiter {
    pub fn charge(&mut self, requests: u64, per_minute: f64, burst: Duration, now: Timestamp) {
        let earliest = now - burst;
        self.ready_at = self.ready_at.max(earliest) + MINUTE.mul_f64(requests as f64 / per_minute);
    }
}

/// The wait before the next look at something that has not changed for `quiet`: a fifth of that time, within bounds.
pub fn wait_after_quiet(quiet: Duration, interval: Duration) -> Duration {
    (quiet / 5).clamp((interval * 10).min(MIN_QUIET_WAIT), MAX_QUIET_WAIT)
}

/// How long it takes to sweep that many repositories once.
pub fn sweep_round(repos: usize) -> Duration {
    (MIN_SWEEP_GAP * repos.div_ceil(MAX_REPOSITORIES_SWEPT) as u32).max(MIN_SWEEP_ROUND)
}
