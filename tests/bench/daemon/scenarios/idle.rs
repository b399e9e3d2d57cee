//! What a daemon costs while nothing happens.

use std::thread;
use std::time::Instant;

use super::{Bench, Measurement};
use crate::daemon::{self, Daemon};
use crate::forge::Size;
use crate::installation::Installation;
use crate::proc;
use crate::report::{Figure, Unit};

/// The baseline has to be this many times as costly.
const POINTS_FACTOR: f64 = 25.0;
const CPU_FACTOR: f64 = 100.0;
const USUAL_MEGABYTES: f64 = 40.0;
const TENFOLD_MEGABYTES: f64 = 100.0;

struct Costs {
    size: Size,
    points_an_hour: f64,
    cpu_seconds_an_hour: f64,
    resident_megabytes: f64,
    peak_megabytes: f64,
}

pub fn usual(bench: &Bench) -> Measurement<'_> {
    let measure = prepare(bench, Size::USUAL);
    Box::new(move || {
        let baseline = bench.baseline.get().expect("the baseline has been measured");
        let (most_points, most_cpu) = (f64::from(baseline.points) / POINTS_FACTOR, baseline.cpu.div_f64(CPU_FACTOR));
        let costs = measure();
        let mut figures = vec![
            Figure::new("Billed requests and points per idle hour", Unit::Count, costs.points_an_hour, most_points),
            Figure::new("CPU per idle hour", Unit::Seconds, costs.cpu_seconds_an_hour, most_cpu.as_secs_f64()),
        ];
        figures.extend(costs.memory(USUAL_MEGABYTES));
        figures
    })
}

pub fn tenfold(bench: &Bench) -> Measurement<'_> {
    let measure = prepare(bench, Size::TENFOLD);
    Box::new(move || measure().memory(TENFOLD_MEGABYTES).into())
}

fn prepare(bench: &Bench, size: Size) -> impl FnOnce() -> Costs + Send {
    let installation = Installation::new(bench, size);
    daemon::warm(&installation);
    move || {
        let mut daemon = Daemon::start(&installation);
        daemon.settle();
        let (began, earlier, cpu_before) = (Instant::now(), daemon.requests().len(), proc::tree_time(daemon.pid()));
        thread::sleep(bench.settings.idle);
        let (cpu, requests) = (proc::tree_time(daemon.pid()) - cpu_before, daemon.requests().split_off(earlier));
        let (took, points) = (began.elapsed(), requests.iter().map(|request| request.points).sum::<u32>());
        let to_hour = 3600.0 / took.as_secs_f64();
        let costs = Costs {
            size,
            points_an_hour: f64::from(points) * to_hour,
            cpu_seconds_an_hour: cpu.as_secs_f64() * to_hour,
            resident_megabytes: proc::resident_megabytes(daemon.pid()),
            peak_megabytes: proc::peak_megabytes(daemon.pid()),
        };
        daemon.stop();
        println!("{}, idle for {took:.0?}: {} requests, {points} billed, {cpu:.2?} of CPU", size.name, requests.len());
        costs
    }
}

impl Costs {
    fn memory(&self, target: f64) -> [Figure; 2] {
        [("at the end", self.resident_megabytes), ("at its peak", self.peak_megabytes)].map(|(when, megabytes)| {
            Figure::new(format!("Daemon memory {when}, {}", self.size.name), Unit::Megabytes, megabytes, target)
        })
    }
}
