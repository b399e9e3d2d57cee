//! How much more eight real daemons get done than one, and what each costs the database. `cargo xtask bench-fleet` runs it.

#[allow(dead_code, unused_imports, reason = "it is the end-to-end tests' too")]
#[path = "../e2e/support/mod.rs"]
mod support;

use std::thread;
use std::time::{Duration, Instant};

use copilotd_testkit::fleet_load::{ISSUES_PER_DAEMON, Reading};
use copilotd_testkit::postgres::Postgres;
use serde_json::json;
use support::World;
use support::fleet::{fleet, start_unhurried};

const AGENT_SECONDS: u64 = 20;
const IDLE: Duration = Duration::from_secs(30);
const LEAST_SPEED_UP: f64 = 7.2;

fn main() {
    let speed_up = 8.0 * work::<1>() / work::<8>();
    println!("eight daemons get {speed_up:.2} times as much done as one");
    assert!(speed_up >= LEAST_SPEED_UP, "the target is {LEAST_SPEED_UP}");
}

/// The seconds from `resume` until every session has ended.
fn work<const N: usize>() -> f64 {
    let server = Postgres::start();
    let script = format!("sleep {AGENT_SECONDS}; copilotd session complete");
    let mut worlds: [World; N] = fleet(&server, |config| {
        (config["agents"]["puppet"]["command"], config["maxInstances"]) = (json!(["sh", "-c", script]), json!(1));
    });
    worlds[0].typed("pause").ok();
    (0..N * ISSUES_PER_DAEMON).for_each(|_| assert!(worlds[0].open_issue() > 0));
    worlds.iter_mut().for_each(start_unhurried);
    worlds[0].await_status(N * ISSUES_PER_DAEMON, "Pending");
    let (began, reading) = (Instant::now(), Reading::of(&server));
    worlds[0].typed("resume").ok();
    thread::sleep(Duration::from_secs(AGENT_SECONDS) * ISSUES_PER_DAEMON as u32);
    while server.sql("SELECT COUNT(*) FROM sessions WHERE standing <> 'completed'") != "0" {
        assert!(began.elapsed().as_secs() < 10 * AGENT_SECONDS, "they do not finish");
        thread::sleep(Duration::from_millis(200));
    }
    let busy = reading.until_now(&server, N);
    println!("{N} real, busy: {busy}");
    // The server adds up its figures a little later.
    thread::sleep(IDLE / 3);
    let reading = Reading::of(&server);
    thread::sleep(IDLE);
    println!("{N} real, idle: {}", reading.until_now(&server, N));
    busy.seconds()
}
