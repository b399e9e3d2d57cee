//! The real engine and SQLite store among a fake forge, clock, git and agents, with every choice made by one seed.
//!
//! The variable `SEEDS=0..20000` runs more than the usual ones, and `SEEDS=7..8` repeats one.

mod directing;
mod estate;
mod forge;
mod machine;
mod pacing;
mod parts;
mod people;
mod promises;
mod run;
mod stages;
mod world;
mod year;

use std::ops::Range;
use std::thread;

use crate::run::RuleVariant;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(typed) = std::env::var("SEEDS") else { return usual };
    let bounds = typed.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    bounds.filter(|seeds| !seeds.is_empty()).expect("SEEDS must be like 0..1000")
}

/// Returns all traces as one text.
fn simulate_all(seeds: Range<u64>, machines: usize, variant: RuleVariant) -> String {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let share = |first| {
        seeds
            .clone()
            .skip(first)
            .step_by(threads)
            .map(|seed| run::simulate(seed, machines, variant).join("\n"))
            .collect::<String>()
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn every_promise_holds_under_faults_and_everything_then_settles() {
    let all = simulate_all(seeds(0..200), 1, RuleVariant::Plain);
    let undone = ["edited feedback", "has been deleted", "pull request was reopened", "triggered again"];
    let broken =
        ["repository", "source", "agent", "machine"].map(|owner| format!("could not start: the {owner} is broken"));
    for event in broken.iter().map(String::as_str).chain(undone).filter(|_| std::env::var_os("SEEDS").is_none()) {
        assert!(all.contains(event), "no trace has `{event}`");
    }
}

#[test]
fn they_hold_too_among_three_machines_that_freeze_die_and_drain() {
    let all = simulate_all(seeds(0..30), 3, RuleVariant::Plain);
    for event in ["freezes", "is switched off", "is gone", "is draining", "has saved unpushed work"] {
        assert!(all.contains(event), "no trace has `{event}`");
    }
}

#[test]
fn they_hold_too_with_plans_splits_verify_a_reviewer_and_automatic_merges() {
    let all = simulate_all(seeds(0..40), 1, RuleVariant::Stages) + &simulate_all(seeds(0..6), 3, RuleVariant::Stages);
    for event in [
        "its plan was approved by",
        "split into",
        "`verify` passed",
        "`verify` failed",
        "the reviewer asks for changes",
        "the reviewer asks for no change",
        "mark its pull request ready",
        "had the forge merge",
        "told the agent what was written during its run",
    ] {
        assert!(all.contains(event) || std::env::var_os("SEEDS").is_some(), "no trace has `{event}`");
    }
}

#[test]
fn they_hold_too_with_commands_a_schedule_and_notifications() {
    let all =
        simulate_all(seeds(0..40), 1, RuleVariant::Directing) + &simulate_all(seeds(0..8), 3, RuleVariant::Directing);
    for event in [
        "stopped by commander",
        "reset by commander",
        "asks for something",
        "someone has written a command",
        "the schedule opens an issue",
        "the daemon closes",
        "notifyCommand hears NeedsPerson",
        "notifyCommand hears Trouble",
    ] {
        assert!(all.contains(event) || std::env::var_os("SEEDS").is_some(), "no trace has `{event}`");
    }
}

#[test]
fn a_seed_repeats_exactly_and_a_few_meet_every_kind_of_event() {
    let traces: Vec<Vec<String>> = (0..12).map(|seed| run::simulate(seed, 1, RuleVariant::Plain)).collect();
    assert_eq!(traces[3], run::simulate(3, 1, RuleVariant::Plain));
    let all = traces.concat().join("\n");
    for event in ["starts", "crashes", "store fails", "response is lost", "is merged", "rescues", "dies", "sleeps"] {
        assert!(all.contains(event), "no trace has `{event}`");
    }
}
