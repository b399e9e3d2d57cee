//! A running daemon: the unmeasured one that warms an installation, or the one that is measured.

use std::collections::HashSet;
use std::fs::{self, File};
use std::process::Child;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use copilotd_testkit::github::{LoggedRequest, Service};

use crate::forge::{Forge, Size};
use crate::installation::{Installation, succeed};
use crate::sessions;
use crate::settings::LATENCY;

const WARMING_INTERVAL: Duration = Duration::from_secs(5);
/// With a higher cap, probes would be quicker than sweeps and replace them.
const SWEEPING_CAP: u32 = 1000;
const LONGEST_WARMING: Duration = Duration::from_secs(30 * 60);
const MINUTE: Duration = Duration::from_secs(60);
const LOG_LINES_SHOWN: usize = 20;

/// It is stopped when dropped, with its agents.
pub struct Daemon<'a> {
    pub spawned: SystemTime,
    process: Child,
    installation: &'a Installation<'a>,
}

/// Lets a daemon read everything once, as one that has been in use has. With `--interval` it does so at full speed.
pub fn warm(installation: &Installation) {
    let github = &installation.forge.github;
    github.set_quotas(false);
    let daemon = Daemon::spawn(installation, &["--interval", &WARMING_INTERVAL.as_secs().to_string()]);
    daemon.run_until(|| has_been_read(&installation.forge) && has_been_polled(installation));
    // Fewer repositories are swept while a daemon settles. More sessions would take half an hour to be read first.
    if installation.forge.repos.len() == Size::WIDE.repos {
        collect_stamps(installation);
    }
    github.refill_rate_limits();
    github.set_quotas(true);
    github.set_latency(LATENCY);
}

/// `--interval` sweeps nothing, and a daemon without stamps begins by probing every repository.
fn collect_stamps(installation: &Installation) {
    let path = installation.path(".copilotd/config.json");
    let usual = fs::read(&path).unwrap();
    let mut config: serde_json::Value = serde_json::from_slice(&usual).unwrap();
    config["sources"]["github"]["requestsPerMinute"] = SWEEPING_CAP.into();
    fs::write(&path, config.to_string()).unwrap();
    let is_swept = || sessions::swept_repos(&installation.database()) == installation.forge.repos.len();
    Daemon::start(installation).run_until(is_swept);
    fs::write(&path, usual).unwrap();
}

/// On a crowded machine, a daemon may fall silent before its polls have succeeded.
fn has_been_polled(installation: &Installation) -> bool {
    let status = installation.copilotd().args(["status", "--json"]).output().unwrap();
    serde_json::from_slice::<serde_json::Value>(&status.stdout).is_ok_and(|status| {
        let is_polled = |repo: &serde_json::Value| !repo["polledAt"].is_null();
        status["watching"].as_array().is_some_and(|all| all.iter().all(is_polled))
            && status["troubles"].as_array().is_some_and(Vec::is_empty)
    })
}

/// Every list and every session's comments have been asked for, and a whole interval has brought nothing new.
fn has_been_read(forge: &Forge) -> bool {
    let mut news = forge.api_requests();
    news.retain(|request| request.service == Service::Rest && request.billed);
    let lists = news.iter().filter(|request| !request.path.contains("sort=updated"));
    let paths: HashSet<&str> = lists.filter_map(|request| request.path.split('?').next()).collect();
    let was_read = |repo: &str, rest: &str| paths.contains(format!("/repos/{repo}/issues{rest}").as_str());
    news.last().is_some_and(|last| last.time + WARMING_INTERVAL + Duration::from_secs(1) < SystemTime::now())
        && forge.repos.iter().all(|repo| was_read(repo, ""))
        && forge.in_review.iter().all(|review| was_read(&review.issue.repo, &format!("/{}/comments", review.pull)))
}

impl<'a> Daemon<'a> {
    pub fn start(installation: &'a Installation) -> Daemon<'a> {
        Daemon::spawn(installation, &[])
    }

    /// It polls each second, and keeps no request cap.
    pub fn start_unpaced(installation: &'a Installation) -> Daemon<'a> {
        Daemon::spawn(installation, &["--interval", "1"])
    }

    pub fn spawn(installation: &'a Installation, flags: &[&str]) -> Daemon<'a> {
        let log = File::options().create(true).append(true).open(installation.path("daemon.log")).unwrap();
        let mut command = installation.copilotd();
        command.arg("run").args(flags).stdout(log.try_clone().unwrap()).stderr(log);
        Daemon { spawned: SystemTime::now(), process: command.spawn().expect("start the daemon"), installation }
    }

    fn run_until(mut self, is_warm: impl Fn() -> bool) {
        let began = Instant::now();
        while !is_warm() {
            self.assert_is_running();
            assert!(began.elapsed() < LONGEST_WARMING, "the daemon had not read everything after {LONGEST_WARMING:?}");
            thread::sleep(WARMING_INTERVAL / 2);
        }
        self.shut_down();
    }

    pub fn settle(&mut self) {
        thread::sleep(self.installation.bench.settings.settling);
        self.assert_is_running();
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// To REST and GraphQL, in order of arrival.
    pub fn requests(&self) -> Vec<LoggedRequest> {
        let mut requests = self.installation.forge.api_requests();
        requests.retain(|request| request.time >= self.spawned);
        requests.sort_by_key(|request| request.time);
        requests
    }

    /// Counts its busiest minute toward the whole run's.
    pub fn stop(mut self) {
        self.shut_down();
        let requests = self.requests();
        let in_minute_from =
            |first: usize| requests[first..].partition_point(|request| request.time < requests[first].time + MINUTE);
        let busiest = (0..requests.len()).map(in_minute_from).max().unwrap_or(0);
        self.installation.bench.busiest_minute.fetch_max(busiest, Ordering::Relaxed);
    }

    pub fn shut_down(&mut self) {
        self.assert_is_running();
        succeed(self.installation.copilotd().arg("stop"));
        assert!(self.process.wait().unwrap().success(), "the daemon did not stop cleanly");
        self.installation.assert_nothing_else_happened();
    }

    fn assert_is_running(&mut self) {
        assert_eq!(self.process.try_wait().unwrap(), None, "the daemon exited");
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        if !thread::panicking() && matches!(self.process.try_wait(), Ok(Some(_))) {
            return;
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
        // With no daemon, this still ends the runs.
        let _ = self.installation.copilotd().arg("stop").output();
        let log = fs::read_to_string(self.installation.path("daemon.log")).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        eprintln!("The daemon's log ends:\n{}", lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"));
    }
}
