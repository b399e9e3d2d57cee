//! What the environment says about this run.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

/// Added to each request while anything is measured.
pub const LATENCY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Settings {
    pub binary: PathBuf,
    /// The binary of release 0.1.0, to be measured in the same run.
    pub beside: Option<PathBuf>,
    /// For each latency scenario.
    pub events: usize,
    pub idle: Duration,
    /// How long a daemon runs before its first event, or before its idle time counts.
    pub settling: Duration,
    pub seed: u64,
}

impl Settings {
    pub fn from_environment() -> Settings {
        let binary = env::var_os("COPILOTD_BENCH_BINARY");
        let settings = Settings {
            binary: binary.expect("COPILOTD_BENCH_BINARY is not set: run `cargo xtask bench`").into(),
            beside: env::var_os("COPILOTD_BENCH_BESIDE").map(|path| std::path::absolute(path).unwrap()),
            events: number("EVENTS", 100),
            idle: Duration::from_secs_f64(60.0 * number("IDLE_MINUTES", 10.0)),
            settling: Duration::from_secs(number("SETTLE_SECONDS", 60)),
            seed: number("SEED", 1),
        };
        assert!(settings.events > 0 && !settings.idle.is_zero(), "EVENTS and IDLE_MINUTES must be more than 0");
        settings
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { events, seed, .. } = self;
        let (idle, settling) = (self.idle.as_secs_f64() / 60.0, self.settling.as_secs());
        write!(f, "EVENTS={events} IDLE_MINUTES={idle} SETTLE_SECONDS={settling} SEED={seed}, {LATENCY:?} a request")
    }
}

fn number<T: FromStr>(variable: &str, default: T) -> T {
    env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} cannot be `{text}`")))
}
