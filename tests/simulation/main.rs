//! The real engine and SQLite store among a fake forge, clock, git and agents, with every choice made by one seed.
//!
//! The variable `SEEDS=0..20000` runs more than the usual ones, and `SEEDS=7..8` repeats one with its whole trace.

mod budgets;
mod commits;
mod defects;
mod directing;
mod estate;
mod feeds;
mod forge;
mod hooks;
mod large_fleet;
mod machine;
mod mishaps;
mod nudges;
mod operator;
mod pacing;
mod parts;
mod people;
mod promises;
mod pull_rule;
mod run;
mod scenario;
mod scene;
mod setup;
mod stages;
mod transitions;
mod world;
mod year;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use crate::transitions::{Coverage, RARE};

const USUAL_SEEDS: Range<u64> = 0..250;
const SEEDS_FOR_RARE_TRANSITIONS: u64 = 20_000;
const FAILURES_SHOWN: usize = 3;

/// What some trace must have, beyond the transitions.
const EVENTS: [&str; 46] = [
    "crashes",
    "store fails",
    "response is lost",
    "sleeps",
    "rescues",
    "edited feedback",
    "has been deleted",
    "pull request was reopened",
    "had ended before the daemon knew of it",
    "triggered again",
    "its conversation is gone",
    "could not start: the repository is broken",
    "could not start: the source is broken",
    "could not start: the agent is broken",
    "could not start: the machine is broken",
    "freezes",
    "is switched off",
    "is gone",
    "is draining",
    "has saved unpushed work",
    "its plan was approved by",
    "split into",
    "`verify` failed",
    "the reviewer asks for changes",
    "the reviewer asks for no change",
    "mark its pull request ready",
    "had the forge merge",
    "told the agent what was written during its run",
    "reset by commander",
    "asks for something",
    "the schedule opens an issue",
    "the daemon closes",
    "notifyCommand hears NeedsPerson",
    "notifyCommand hears Trouble",
    "released by the operator",
    "approved by the operator",
    "checks failed on",
    "it conflicts with",
    "not woken for failed checks",
    "a new head commit",
    "the hook `afterCreate` failed",
    "ran the hook `beforeRemove`",
    "the budget of runs for today",
    "the budget of runs for this session",
    "a row is damaged",
    "the rules are deleted",
];

#[derive(Default)]
struct Findings {
    coverage: Coverage,
    events: BTreeSet<&'static str>,
    failures: Vec<(u64, String)>,
}

fn chosen_seeds() -> Range<u64> {
    let Ok(typed) = std::env::var("SEEDS") else { return USUAL_SEEDS };
    let bounds = typed.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    bounds.filter(|seeds| !seeds.is_empty()).expect("SEEDS must be like 0..1000")
}

fn simulate_all(seeds: Range<u64>) -> Findings {
    let (shows_traces, seeds, findings) =
        (seeds.end - seeds.start == 1, Mutex::new(seeds), Mutex::<Findings>::default());
    let work = |core| {
        // A seed mostly hands queries to the threads of SQLite, which is twice as quick on one core.
        core_affinity::set_for_current(core);
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            let (trace, outcome) = run::simulate(seed);
            trace.iter().filter(|_| shows_traces).for_each(|line| println!("{line}"));
            let mut findings = findings.lock().unwrap();
            let unseen: Vec<_> = EVENTS.into_iter().filter(|event| !findings.events.contains(event)).collect();
            findings.events.extend(unseen.into_iter().filter(|event| trace.iter().any(|line| line.contains(event))));
            match outcome {
                Ok(coverage) => findings.coverage.add(coverage),
                Err(failure) => findings.failures.push((seed, failure)),
            }
        }
    };
    let cores = core_affinity::get_core_ids().expect("the system names its cores");
    thread::scope(|scope| cores.into_iter().for_each(|core| _ = scope.spawn(move || work(core))));
    findings.into_inner().unwrap()
}

#[test]
fn every_promise_holds_under_faults_and_every_transition_is_reached() {
    let seeds = chosen_seeds();
    let Findings { coverage, events, failures } = simulate_all(seeds.clone());
    failures.iter().take(FAILURES_SHOWN).for_each(|(seed, failure)| println!("\nSeed {seed} {failure}"));
    let first_lines = failures.iter().map(|(seed, failure)| format!("\n{seed} {}", failure.lines().next().unwrap()));
    let (tried, counts) = (seeds.end - seeds.start, coverage.counts());
    counts.iter().filter(|_| tried > 1).for_each(|(seeds, it)| println!("{seeds:>7} seeds reach {it}"));
    assert!(failures.is_empty(), "these seeds fail:{}", first_lines.collect::<String>());
    if tried >= USUAL_SEEDS.end {
        let is_due = |it: &&str| tried >= SEEDS_FOR_RARE_TRANSITIONS || !RARE.iter().any(|rare| it.starts_with(rare));
        let transitions = counts.iter().filter(|(seeds, _)| *seeds == 0).map(|(_, it)| it.as_str()).filter(is_due);
        let unreached: Vec<_> = transitions.chain(EVENTS.into_iter().filter(|it| !events.contains(it))).collect();
        assert!(unreached.is_empty(), "no seed reaches {unreached:#?}");
    }
}

#[test]
fn a_seed_repeats_exactly() {
    (0..4).for_each(|seed| assert_eq!(run::simulate(seed).0, run::simulate(seed).0));
}
