//! How long the dashboard's API takes with 10,000 sessions that all wait for a review.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::status::crowded;
use super::{Bench, Measurement};
use crate::daemon::Daemon;
use crate::installation::succeed;
use crate::report::Figure;

const TARGET: Duration = Duration::from_millis(100);
const RUNS: usize = 40;

pub fn prepare(bench: &Bench) -> Measurement<'_> {
    let installation = crowded(bench, |session| session);
    Box::new(move || {
        let mut daemon = Daemon::start(&installation);
        daemon.settle();
        let site: Value =
            serde_json::from_str(&succeed(installation.copilotd().args(["dashboard", "--json"]))).unwrap();
        let [address, token] = ["address", "token"].map(|name| site[name].as_str().unwrap());
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        let time = |query: &str| {
            thread::sleep(Duration::from_millis(50));
            let began = Instant::now();
            let response = client.get(format!("http://{address}/api/v1/sessions?{query}")).bearer_auth(token).send();
            let (page, took) = (response.unwrap().text().unwrap(), began.elapsed());
            assert!(serde_json::from_str::<Value>(&page).unwrap()["total"].as_u64() > Some(9000), "{page:.300}");
            took
        };
        let mut figures = vec![Figure::median("Dashboard, the first list of 10,000 sessions", vec![time("")], TARGET)];
        for (name, query) in [("a list", "page=100"), ("the inbox", "group=needsYou"), ("a search", "q=export+row")] {
            let samples = (0..RUNS).map(|_| time(query)).collect();
            figures.push(Figure::median(&format!("Dashboard, {name} of 10,000 sessions"), samples, TARGET));
        }
        daemon.shut_down();
        figures
    })
}
