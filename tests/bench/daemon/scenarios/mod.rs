//! What is measured, and against which targets.

mod baseline;
mod dashboard;
mod events;
mod gitea;
mod idle;
mod label;
mod local;
mod queue;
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
    /// False if release 0.1.0 lacks what it measures.
    pub is_compared: bool,
    /// Is given its name, to vary the random choices by.
    pub prepare: for<'a> fn(&'a Bench, &str) -> Measurement<'a>,
}

pub const SCENARIOS: [Scenario; 17] = [
    long(IDLE, |bench, _| idle::usual(bench)),
    long("idle-tenfold", |bench, _| idle::larger(bench, Size::TENFOLD, Some(35.0))),
    long("idle-hundredfold", |bench, _| idle::larger(bench, Size::HUNDREDFOLD, None)),
    long("idle-local", |bench, _| local::prepare(bench)),
    long("idle-queue", |bench, _| queue::idle(bench)),
    long("gitea", gitea::prepare),
    long("label-5", |bench, name| label::prepare(bench, name, Size::SMALL, Polling, Duration::from_secs(4))),
    long("label-usual", |bench, name| label::prepare(bench, name, Size::USUAL, Polling, Duration::from_secs(10))),
    long("label-500", |bench, name| label::prepare(bench, name, Size::WIDE, Polling, Duration::from_secs(10))),
    long("webhook", |bench, name| label::prepare(bench, name, Size::USUAL, Webhook, Duration::from_secs(1))),
    long("reply", reply::prepare),
    short("dispatch", |bench, _| queue::dispatch(bench)),
    short("shim", |bench, _| shim::prepare(bench)),
    short("status", |bench, _| status::prepare(bench)),
    short("start", |bench, _| start::prepare(bench)),
    Scenario { is_compared: false, ..short("sandbox", |bench, _| sandbox::prepare(bench)) },
    Scenario { is_compared: false, ..short("dashboard", |bench, _| dashboard::prepare(bench)) },
];

const fn long(name: &'static str, prepare: for<'a> fn(&'a Bench, &str) -> Measurement<'a>) -> Scenario {
    Scenario { name, runs_alongside: true, is_compared: true, prepare }
}

const fn short(name: &'static str, prepare: for<'a> fn(&'a Bench, &str) -> Measurement<'a>) -> Scenario {
    Scenario { runs_alongside: false, ..long(name, prepare) }
}

/// What the scenarios of one binary share.
pub struct Bench {
    pub settings: Settings,
    /// True for release 0.1.0, which has no sandbox and no commands in comments.
    pub is_old: bool,
    /// So that each installation need not compile the plugins for itself.
    pub plugin_cache: TempDir,
    /// The most API requests that a measured daemon has made in 60 seconds.
    pub busiest_minute: AtomicUsize,
}

static BASELINE: OnceLock<Baseline> = OnceLock::new();

impl Bench {
    /// One for this build, and then one for the release that it is compared with.
    pub fn all() -> Vec<Bench> {
        let settings = Settings::from_environment();
        let old = settings.beside.clone().map(|binary| (Settings { binary, ..settings.clone() }, true));
        let bench = |(settings, is_old)| Bench {
            settings,
            is_old,
            plugin_cache: tempfile::tempdir().unwrap(),
            busiest_minute: AtomicUsize::new(0),
        };
        [(settings, false)].into_iter().chain(old).map(bench).collect()
    }

    pub fn measure_baseline(&self) {
        BASELINE.get_or_init(|| baseline::measure(self));
    }

    /// What a scenario prints about itself begins with this.
    fn prefix(&self) -> &'static str {
        if self.is_old { "0.1.0, " } else { "" }
    }
}
