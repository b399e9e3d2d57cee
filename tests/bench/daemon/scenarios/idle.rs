//! What a daemon costs while nothing happens.

use std::thread;
use std::time::{Duration, Instant};

use super::{BASELINE, Bench, Measurement};
use crate::daemon::{self, Daemon};
use crate::forge::Size;
use crate::installation::Installation;
use crate::proc;
use crate::report::{Figure, Unit};

/// The baseline has to be this many times as costly.
const BASELINE_FACTOR: u32 = 100;
const USUAL_MEGABYTES: f64 = 22.0;
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

/// The most that each cost may be.
#[derive(Default)]
struct Targets {
    points_an_hour: Option<f64>,
    cpu_seconds_an_hour: Option<f64>,
    megabytes: Option<f64>,
}

pub fn usual(bench: &Bench) -> Measurement<'_> {
    let measure = prepare(bench, Size::USUAL);
    Box::new(move || {
        let baseline = BASELINE.get().expect("the baseline has been measured");
        measure(Targets {
            points_an_hour: Some(f64::from(baseline.points / BASELINE_FACTOR)),
            cpu_seconds_an_hour: Some((baseline.cpu / BASELINE_FACTOR).as_secs_f64()),
            megabytes: Some(USUAL_MEGABYTES),
        })
    })
}

pub fn larger(bench: &Bench, size: Size, megabytes: Option<f64>) -> Measurement<'_> {
    let measure = prepare(bench, size);
    Box::new(move || measure(Targets { megabytes, ..Targets::default() }))
}

/// The CPU that `clock` counts for a minute of a daemon that has settled.
pub fn cpu_a_minute(bench: &Bench, daemon: &mut Daemon, clock: fn(u32) -> Duration) -> f64 {
    daemon.settle();
    let (began, before) = (Instant::now(), clock(daemon.pid()));
    thread::sleep(bench.settings.idle);
    (clock(daemon.pid()) - before).div_duration_f64(began.elapsed()) * 60.0
}

fn prepare(bench: &Bench, size: Size) -> impl FnOnce(Targets) -> Vec<Figure> + Send {
    let installation = Installation::new(bench, size);
    daemon::warm(&installation);
    move |targets| {
        let mut daemon = Daemon::start(&installation);
        daemon.settle();
        let (pid, began, earlier) = (daemon.pid(), Instant::now(), daemon.requests().len());
        let (cpu_before, mut resident, mut anonymous) = (proc::tree_time(pid), 0.0, 0.0);
        // The highest sample counts, so that memory which is given back now and then cannot flatter the figure.
        while began.elapsed() < bench.settings.idle {
            thread::sleep(SAMPLE_INTERVAL);
            resident = proc::resident_megabytes(pid).max(resident);
            anonymous = proc::anonymous_megabytes(pid).max(anonymous);
        }
        let (cpu, took, peak) = (proc::tree_time(pid) - cpu_before, began.elapsed(), proc::peak_megabytes(pid));
        let requests = daemon.requests().split_off(earlier);
        let (points, to_hour) = (requests.iter().map(|it| it.points).sum::<u32>(), 3600.0 / took.as_secs_f64());
        daemon.stop();
        println!("{}{}, idle for {took:.0?}: {} requests, {points} billed", bench.prefix(), size.name, requests.len());
        let figure = |name, unit, value, target| Figure::new(format!("{name}, {}", size.name), unit, value, target);
        vec![
            figure("Billed in an idle hour", Unit::Count, f64::from(points) * to_hour, targets.points_an_hour),
            figure("CPU in an idle hour", Unit::Seconds, cpu.as_secs_f64() * to_hour, targets.cpu_seconds_an_hour),
            figure("Idle memory", Unit::Megabytes, resident, targets.megabytes),
            figure("Its anonymous part", Unit::Megabytes, anonymous, None),
            figure("Memory at the start's peak", Unit::Megabytes, peak, None),
        ]
    }
}
