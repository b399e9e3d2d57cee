//! Memory, processor time and hardware, from Linux's `/proc`.

use std::fs;
use std::time::Duration;

/// The unit of times in `/proc`, whatever the kernel's own rate.
const TICK: Duration = Duration::from_millis(10);

pub fn resident_megabytes(pid: u32) -> f64 {
    megabytes(&format!("{pid}/status"), "VmRSS")
}

/// The part of the resident set that no file backs, and that the kernel therefore cannot drop.
pub fn anonymous_megabytes(pid: u32) -> f64 {
    megabytes(&format!("{pid}/status"), "RssAnon")
}

pub fn peak_megabytes(pid: u32) -> f64 {
    megabytes(&format!("{pid}/status"), "VmHWM")
}

/// User and system time of a process and all its descendants, living or not.
///
/// `schedstat` is finer, but forgets each thread that exits. These totals are exact sums, cut to whole ticks.
pub fn tree_time(pid: u32) -> Duration {
    let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all: Vec<Stat> = pids.filter_map(Stat::of).collect();
    let mut unvisited = vec![all.iter().find(|stat| stat.pid == pid).expect("the process is running")];
    let mut total = Duration::ZERO;
    while let Some(stat) = unvisited.pop() {
        total += stat.own + stat.reaped;
        unvisited.extend(all.iter().filter(|child| child.parent == stat.pid));
    }
    total
}

/// User and system time of a process alone.
pub fn own_time(pid: u32) -> Duration {
    Stat::of(pid).expect("the process is running").own
}

/// User and system time of the children that this program has waited for.
pub fn reaped_time() -> Duration {
    Stat::of(std::process::id()).expect("this process is running").reaped
}

struct Stat {
    pid: u32,
    parent: u32,
    own: Duration,
    reaped: Duration,
}

impl Stat {
    fn of(pid: u32) -> Option<Stat> {
        let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let after_name: Vec<&str> = line.rsplit_once(')')?.1.split_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| after_name.get(number - 3)?.parse::<u32>().ok();
        let (own, reaped) = (TICK * (field(14)? + field(15)?), TICK * (field(16)? + field(17)?));
        Some(Stat { pid, parent: field(4)?, own, reaped })
    }
}

/// The ticks of all processors since the machine started.
pub struct MachineTime {
    all: u64,
    idle: u64,
}

impl MachineTime {
    pub fn now() -> MachineTime {
        let text = read("stat");
        let ticks: Vec<u64> = text.split_whitespace().skip(1).take(8).map(|field| field.parse().unwrap()).collect();
        let (idle, waiting_for_disk) = (ticks[3], ticks[4]);
        MachineTime { all: ticks.iter().sum(), idle: idle + waiting_for_disk }
    }

    pub fn busy_share_since(&self) -> f64 {
        let now = MachineTime::now();
        1.0 - now.idle.saturating_sub(self.idle) as f64 / (now.all - self.all).max(1) as f64
    }
}

pub fn hardware() -> String {
    let model = value("cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let (gigabytes, kernel) = (megabytes("meminfo", "MemTotal") / 1e3, read("sys/kernel/osrelease"));
    format!("{cores} cores of {model}, {gigabytes:.0} GB, Linux {}", kernel.trim())
}

fn megabytes(file: &str, name: &str) -> f64 {
    let kibibytes = value(file, name).and_then(|text| text.strip_suffix(" kB")?.parse::<f64>().ok());
    kibibytes.unwrap_or_else(|| panic!("/proc/{file} has no {name}")) * 1024.0 / 1e6
}

fn value(file: &str, name: &str) -> Option<String> {
    read(file).lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
}

fn read(file: &str) -> String {
    fs::read_to_string(format!("/proc/{file}")).unwrap_or_else(|error| panic!("/proc/{file}: {error}"))
}
