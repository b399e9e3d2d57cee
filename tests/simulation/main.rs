//! The real engine and SQLite store among a fake forge, clock, git and agents, with every choice made by one seed.
//!
//! `SEEDS=0..20000 cargo test --workspace --test simulation` runs more than the usual ones, and `SEEDS=7..8` repeats one.

mod estate;
mod forge;
mod machine;
mod pacing;
mod people;
mod promises;
mod run;
mod world;

use std::ops::Range;
use std::thread;

const USUAL_SEEDS: Range<u64> = 0..200;

fn seeds() -> Range<u64> {
    let Ok(typed) = std::env::var("SEEDS") else { return USUAL_SEEDS };
    let bounds = typed.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    bounds.filter(|seeds| !seeds.is_empty()).expect("SEEDS must be like 0..1000")
}

#[test]
fn every_promise_holds_under_faults_and_everything_then_settles() {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for first in 0..threads {
            scope.spawn(move || seeds().skip(first).step_by(threads).for_each(|seed| drop(run::simulate(seed))));
        }
    });
}

#[test]
fn a_seed_repeats_exactly_and_a_few_meet_every_kind_of_event() {
    let traces: Vec<Vec<String>> = (0..12).map(run::simulate).collect();
    assert_eq!(traces[3], run::simulate(3));
    let all = traces.concat().join("\n");
    for event in ["starts", "crashes", "store fails", "response is lost", "is merged", "rescues", "dies", "sleeps"] {
        assert!(all.contains(event), "no trace has `{event}`");
    }
}
