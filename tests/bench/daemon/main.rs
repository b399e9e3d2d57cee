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
    let bench = Bench::new();
    println!("{}\n{}", proc::hardware(), bench.settings);
    let prepared = phase("preparing", || {
        parallel::map(chosen, |scenario| (scenario, attempt(|| (scenario.prepare)(&bench, scenario.name))))
    });
    let measure =
        |(scenario, measurement): (&Scenario, Option<Measurement>)| (scenario.name, measurement.and_then(attempt));
    let (together, alone): (Vec<_>, Vec<_>) = prepared.into_iter().partition(|(scenario, _)| scenario.runs_alongside);
    if together.iter().any(|(scenario, _)| scenario.name == scenarios::IDLE) {
        phase("baseline", || attempt(|| bench.measure_baseline()));
    }
    let mut results = Vec::new();
    if !together.is_empty() {
        let names: Vec<_> = together.iter().map(|(scenario, _)| scenario.name).collect();
        results = phase(&names.join(", "), || parallel::map(together, measure));
    }
    results.extend(alone.into_iter().map(|prepared| phase(prepared.0.name, || measure(prepared))));

    let failed: Vec<_> = results.iter().filter(|(_, figures)| figures.is_none()).map(|(name, _)| *name).collect();
    let mut figures: Vec<Figure> = results.into_iter().filter_map(|(_, figures)| figures).flatten().collect();
    let busiest_minute = bench.busiest_minute.load(Ordering::Relaxed);
    if busiest_minute > 0 {
        figures.push(Figure::new("Requests in any minute", Unit::Count, busiest_minute as f64, MOST_REQUESTS_A_MINUTE));
    }
    println!("\n{}", report::table(&figures));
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
