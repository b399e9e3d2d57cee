//! In a fleet, how long this machine's runs may go on. The daemon extends the lease after each heartbeat. Each shim
//! ends its agent when the lease runs out, which is before any other machine may take the session.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use copilotd_core::Timestamp;
use serde::{Deserialize, Serialize};

/// Shims outlive an update, so later versions may only add fields.
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct RunLease {
    version: u32,
    /// When the lease began to be held without a break. A shim that slept through a break sees a new term.
    term: Timestamp,
    from: Timestamp,
    life: Duration,
}

/// A shim's view of the lease under which its run was started.
pub struct LeaseWatcher {
    file: PathBuf,
    term: Timestamp,
    /// When the lease last changed by the monotonic clock, so that a clock that is set back gives a run no more time.
    last_change: Option<(RunLease, Instant)>,
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn in_force(file: &Path) -> Option<RunLease> {
    serde_json::from_slice::<RunLease>(&fs::read(file).ok()?).ok().filter(|lease| now() < lease.from + lease.life)
}

pub fn extend(file: &Path, from: Timestamp, life: Duration) -> io::Result<Timestamp> {
    let term = in_force(file).map_or_else(now, |lease| lease.term);
    let draft = file.with_extension("new");
    fs::write(&draft, serde_json::to_vec(&RunLease { version: VERSION, term, from, life })?)?;
    fs::rename(draft, file).map(|()| term)
}

impl LeaseWatcher {
    pub fn new(file: PathBuf, term: Timestamp) -> Self {
        Self { file, term, last_change: None }
    }

    pub fn has_lapsed(&mut self) -> bool {
        let Some(lease) = in_force(&self.file).filter(|lease| lease.term == self.term) else { return true };
        self.last_change.take_if(|(known, _)| *known != lease);
        self.last_change.get_or_insert((lease, Instant::now())).1.elapsed() > lease.life
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_lasts_through_extensions_and_not_through_a_break() {
        let scratch = tempfile::tempdir().unwrap();
        let (file, hour) = (scratch.path().join("lease.json"), Duration::from_secs(3600));
        let first = RunLease { version: VERSION, term: Timestamp(1), from: now(), life: hour };
        fs::write(&file, serde_json::to_vec(&first).unwrap()).unwrap();
        let mut watcher = LeaseWatcher::new(file.clone(), first.term);
        assert_eq!((extend(&file, now(), hour).unwrap(), watcher.has_lapsed()), (first.term, false));

        extend(&file, Timestamp(1), hour).unwrap();
        assert!(watcher.has_lapsed());
        let next = extend(&file, now(), hour).unwrap();
        assert!(watcher.has_lapsed() && !LeaseWatcher::new(file, next).has_lapsed());
    }
}
