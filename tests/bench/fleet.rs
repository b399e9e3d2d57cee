//! How much faster four daemons are than one, and what each costs the database. `cargo xtask bench-fleet` runs it.

#[allow(dead_code, unused_imports, reason = "it is the end-to-end tests' too")]
#[path = "../e2e/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};
use std::{fs, thread};

use copilotd_testkit::postgres::Postgres;
use serde_json::json;
use support::World;
use support::fleet::{fleet, start_unhurried};

const ISSUES: usize = 8;
const SLEEP_SECONDS: u64 = 20;
const IDLE: Duration = Duration::from_secs(20);
const LEAST_SPEED_UP: f64 = 3.6;

fn main() {
    let (alone, together) = (work::<1>(), work::<4>());
    let speed_up = alone.div_duration_f64(together);
    println!("four daemons are {speed_up:.2} times as fast as one");
    assert!(speed_up >= LEAST_SPEED_UP, "the target is {LEAST_SPEED_UP}");
}

/// From `resume` until every session has ended.
fn work<const N: usize>() -> Duration {
    let server = Postgres::start();
    let script = format!("sleep {SLEEP_SECONDS}; copilotd session complete");
    let mut worlds: [World; N] = fleet(&server, |config| {
        (config["agents"]["puppet"]["command"], config["maxInstances"]) = (json!(["sh", "-c", script]), json!(1));
    });
    worlds[0].typed("pause").ok();
    (0..ISSUES).for_each(|_| assert!(worlds[0].open_issue() > 0));
    worlds.iter_mut().for_each(start_unhurried);
    worlds[0].await_status(ISSUES, "Pending");
    let began = Instant::now();
    worlds[0].typed("resume").ok();
    while server.sql("SELECT COUNT(*) FROM sessions WHERE standing <> 'completed'") != "0" {
        assert!(began.elapsed().as_secs() < 2 * SLEEP_SECONDS * ISSUES as u64, "they do not finish");
        thread::sleep(Duration::from_millis(200));
    }
    let took = began.elapsed();
    let writes: f64 = server.sql("SELECT value FROM counters WHERE name = 'revisions'").parse().unwrap();
    println!("{N} daemons: {took:.1?} for {ISSUES} issues, with {:.1} locked writes for each", writes / ISSUES as f64);
    if N > 1 {
        report_idle_load(&server, N as f64);
    }
    took
}

fn report_idle_load(server: &Postgres, daemons: f64) {
    let number = |query| server.sql(query).parse::<f64>().unwrap();
    let transactions = || number("SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()");
    let (before, cpu_before) = (transactions(), cpu_seconds(server.pid()));
    thread::sleep(IDLE);
    let each = |amount: f64| amount / IDLE.as_secs_f64() / daemons;
    let cpu = each(cpu_seconds(server.pid()) - cpu_before) * 100.0;
    let connections =
        number("SELECT COUNT(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'") / daemons;
    println!(
        "each idle daemon: {:.1} transactions a second, {cpu:.2}% of a core of the server, {connections} connections",
        each(transactions() - before)
    );
}

/// Of the process and its live children.
fn cpu_seconds(pid: u32) -> f64 {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let nanos =
        |pid: &str| fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok();
    children.split_whitespace().chain([pid.to_string().as_str()]).filter_map(nanos).sum::<f64>() / 1e9
}
