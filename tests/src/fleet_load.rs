//! What a fleet costs its PostgreSQL server. A real fleet and a simulated one are measured in the same way.

use std::fmt;
use std::fs;
use std::time::Instant;

use crate::postgres::Postgres;

pub const ISSUES_PER_DAEMON: usize = 3;

/// The server's totals at one moment.
pub struct Reading {
    at: Instant,
    cpu_seconds: f64,
    transactions: f64,
    rollbacks: f64,
    rows: f64,
    writes: f64,
}

/// The difference between two readings.
pub struct Load {
    daemons: usize,
    from: Reading,
    to: Reading,
}

impl Reading {
    pub fn of(server: &Postgres) -> Reading {
        let query = "SELECT xact_commit, xact_rollback, tup_returned,
                         (SELECT COALESCE(MAX(value), 0) FROM counters WHERE name = 'revisions')
                     FROM pg_stat_database WHERE datname = current_database()";
        let at = Instant::now();
        let numbers: Vec<f64> = server.sql(query).split('|').map(|number| number.parse().unwrap()).collect();
        let [transactions, rollbacks, rows, writes] = numbers.try_into().unwrap();
        Reading { at, cpu_seconds: cpu_seconds(server.pid()), transactions, rollbacks, rows, writes }
    }

    pub fn until_now(self, server: &Postgres, daemons: usize) -> Load {
        Load { daemons, from: self, to: Reading::of(server) }
    }
}

impl Load {
    pub fn seconds(&self) -> f64 {
        (self.to.at - self.from.at).as_secs_f64()
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Load { daemons, from, to }, seconds) = (self, self.seconds());
        let rate = |total: fn(&Reading) -> f64| (total(to) - total(from)) / seconds / *daemons as f64;
        write!(
            f,
            "{seconds:.1} s; each daemon: {:.1} transactions and {:.0} rows a second, {:.2}% of a core",
            rate(|it| it.transactions),
            rate(|it| it.rows),
            rate(|it| it.cpu_seconds) * 100.0
        )?;
        if to.writes > from.writes {
            let issues = (daemons * ISSUES_PER_DAEMON) as f64;
            let (writes, conflicts) = ((to.writes - from.writes) / issues, (to.rollbacks - from.rollbacks) / issues);
            write!(f, "; each issue: {writes:.1} writes and {conflicts:.1} conflicts")?;
        }
        Ok(())
    }
}

/// Of the process and its live children.
fn cpu_seconds(pid: u32) -> f64 {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let nanos =
        |pid: &str| fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok();
    children.split_whitespace().chain([pid.to_string().as_str()]).filter_map(nanos).sum::<f64>() / 1e9
}
