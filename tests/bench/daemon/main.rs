//! How fast the daemon reacts and what it costs: `cargo xtask bench [NAME...]`. It reads `/proc`, so it needs Linux.
//!
//! This program also plays the agent, when the daemon starts it with the argument `agent`.

mod agent;
mod daemon;
mod forge;
mod installation;
mod parallel;
mod proc;
mod report;
mod scenarios;
mod sessions;
mod settings;
mod switchboard;

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::{Instant, SystemTime};

use crate::proc::MachineTime;
use crate::report::{Figure, Unit};
use crate::scenarios::{Bench, Measurement, SCENARIOS, Scenario};

const MOST_REQUESTS_A_MINUTE: f64 = 150.0;

fn main() -> ExitCode {
    let started = SystemTime::now();
    // `cargo bench` adds that flag.
    let args: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [role, address] = &args[..]
        && role == agent::ARGUMENT
    {
        return if agent::play(address, started).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let names: Vec<&str> = SCENARIOS.iter().map(|scenario| scenario.name).collect();
    if let Some(unknown) = args.iter().find(|arg| !names.contains(&arg.as_str())) {
        eprintln!("There is no scenario `{unknown}`. Choose from: {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    let is_chosen = |scenario: &&Scenario| args.is_empty() || args.iter().any(|arg| arg == scenario.name);
    run(SCENARIOS.iter().filter(is_chosen).collect())
}

/// A missed target is a result. Only a scenario that could not be measured fails the run.
fn run(chosen: Vec<&Scenario>) -> ExitCode {
    let benches = Bench::all();
    println!("{}\n{}", proc::hardware(), benches[0].settings);
    let pairs = chosen.iter().flat_map(|scenario| benches.iter().map(move |bench| (*scenario, bench)));
    let pairs: Vec<_> = pairs.filter(|(scenario, bench)| scenario.is_compared || !bench.is_old).collect();
    let prepared = phase("preparing", || {
        parallel::map(pairs, |(scenario, bench)| {
            (scenario, bench.is_old, attempt(|| (scenario.prepare)(bench, scenario.name)))
        })
    });
    let measure = |(scenario, is_old, measurement): (&Scenario, bool, Option<Measurement>)| {
        (scenario.name, is_old, measurement.and_then(attempt))
    };
    let (together, alone): (Vec<_>, Vec<_>) = prepared.into_iter().partition(|(scenario, ..)| scenario.runs_alongside);
    if together.iter().any(|(scenario, ..)| scenario.name == scenarios::IDLE) {
        phase("baseline", || attempt(|| benches[0].measure_baseline()));
    }
    let mut results = Vec::new();
    if !together.is_empty() {
        let names: Vec<_> = chosen.iter().filter(|it| it.runs_alongside).map(|scenario| scenario.name).collect();
        results = phase(&names.join(", "), || parallel::map(together, measure));
    }
    results.extend(alone.into_iter().map(|prepared| phase(prepared.0.name, || measure(prepared))));

    let failed: Vec<_> = results.iter().filter(|(.., figures)| figures.is_none()).map(|(name, ..)| *name).collect();
    let figures_of = |bench: &Bench| {
        let own = results.iter().filter(|(_, is_old, _)| *is_old == bench.is_old);
        let busiest = Some(bench.busiest_minute.load(Ordering::Relaxed) as f64).filter(|count| *count > 0.0);
        let busiest = busiest.map(|it| Figure::new("Requests in any minute", Unit::Count, it, MOST_REQUESTS_A_MINUTE));
        own.flat_map(|(.., figures)| figures.iter().flatten().cloned()).chain(busiest).collect::<Vec<_>>()
    };
    println!("\n{}", report::table(&figures_of(&benches[0]), &benches.get(1).map(figures_of).unwrap_or_default()));
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("Failed, for the reasons above: {}", failed.join(", "));
    ExitCode::FAILURE
}

/// One scenario's failure leaves the figures of the others standing. Its panic has said why.
fn attempt<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Says how busy the machine was, since a crowded one stretches every latency.
fn phase<T>(name: &str, work: impl FnOnce() -> T) -> T {
    println!("\n== {name}");
    let (began, before) = (Instant::now(), MachineTime::now());
    let result = work();
    println!("took {:.0?}, with the machine {:.0}% busy", began.elapsed(), 100.0 * before.busy_share_since());
    result
}
