//! What is measured, and against which targets.

mod baseline;
mod dashboard;
mod events;
mod idle;
mod label;
mod reply;
mod sandbox;
mod shim;
mod start;
mod status;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use tempfile::TempDir;

use self::baseline::Baseline;
use self::label::Notice::{Polling, Webhook};
use crate::forge::Size;
use crate::report::Figure;
use crate::settings::Settings;

/// The scenario that needs the baseline.
pub const IDLE: &str = "idle";

/// What is left to do once a scenario's installations are seeded and warm.
pub type Measurement<'a> = Box<dyn FnOnce() -> Vec<Figure> + Send + 'a>;

pub struct Scenario {
    pub name: &'static str,
    /// It takes minutes and mostly waits. The others time milliseconds, and have the machine to themselves.
    pub runs_alongside: bool,
    /// Is given its name, to vary the random choices by.
    pub prepare: for<'a> fn(&'a Bench, &str) -> Measurement<'a>,
}

pub const SCENARIOS: [Scenario; 12] = [
    long(IDLE, |bench, _| idle::usual(bench)),
    long("idle-tenfold", |bench, _| idle::tenfold(bench)),
    long("label-5", |bench, name| label::prepare(bench, name, Size::SMALL, Polling, Duration::from_secs(4))),
    long("label-usual", |bench, name| label::prepare(bench, name, Size::USUAL, Polling, Duration::from_secs(12))),
    long("label-500", |bench, name| label::prepare(bench, name, Size::WIDE, Polling, Duration::from_secs(45))),
    long("webhook", |bench, name| label::prepare(bench, name, Size::USUAL, Webhook, Duration::from_secs(1))),
    long("reply", reply::prepare),
    Scenario { name: "shim", runs_alongside: false, prepare: |bench, _| shim::prepare(bench) },
    Scenario { name: "sandbox", runs_alongside: false, prepare: |bench, _| sandbox::prepare(bench) },
    Scenario { name: "status", runs_alongside: false, prepare: |bench, _| status::prepare(bench) },
    Scenario { name: "dashboard", runs_alongside: false, prepare: |bench, _| dashboard::prepare(bench) },
    Scenario { name: "start", runs_alongside: false, prepare: |bench, _| start::prepare(bench) },
];

const fn long(name: &'static str, prepare: for<'a> fn(&'a Bench, &str) -> Measurement<'a>) -> Scenario {
    Scenario { name, runs_alongside: true, prepare }
}

/// What the scenarios of a run share.
pub struct Bench {
    pub settings: Settings,
    /// So that each installation need not compile the plugins for itself.
    pub plugin_cache: TempDir,
    /// The most API requests that a measured daemon has made in 60 seconds.
    pub busiest_minute: AtomicUsize,
    baseline: OnceLock<Baseline>,
}

impl Bench {
    pub fn new() -> Bench {
        let (settings, plugin_cache) = (Settings::from_environment(), tempfile::tempdir().unwrap());
        Bench { settings, plugin_cache, busiest_minute: AtomicUsize::new(0), baseline: OnceLock::new() }
    }

    pub fn measure_baseline(&self) {
        self.baseline.get_or_init(|| baseline::measure(self));
    }
}
