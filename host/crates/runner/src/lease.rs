//! In a fleet, how long this machine's runs may go on. The daemon extends that after each heartbeat, and each shim ends
//! its agent when it runs out, which is before any other machine may take the session.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use copilotd_core::Timestamp;
use serde::{Deserialize, Serialize};

/// Shims outlive an update, so later versions may only add fields.
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Lease {
    version: u32,
    /// When it began to be held without a break. A shim that slept through a break sees it by this.
    term: Timestamp,
    from: Timestamp,
    life: Duration,
}

pub struct Holder {
    file: PathBuf,
    term: Timestamp,
    /// So that a clock that is set back gives it no more time.
    last_change: Option<(Lease, Instant)>,
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn in_force(file: &Path) -> Option<Lease> {
    serde_json::from_slice::<Lease>(&fs::read(file).ok()?).ok().filter(|lease| now() < lease.from + lease.life)
}

pub fn extend(file: &Path, from: Timestamp, life: Duration) -> io::Result<Timestamp> {
    let term = in_force(file).map_or_else(now, |lease| lease.term);
    let draft = file.with_extension("new");
    fs::write(&draft, serde_json::to_vec(&Lease { version: VERSION, term, from, life })?)?;
    fs::rename(draft, file).map(|()| term)
}

impl Holder {
    pub fn new(file: PathBuf, term: Timestamp) -> Holder {
        Holder { file, term, last_change: None }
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
        let first = Lease { version: VERSION, term: Timestamp(1), from: now(), life: hour };
        fs::write(&file, serde_json::to_vec(&first).unwrap()).unwrap();
        let mut holder = Holder::new(file.clone(), first.term);
        assert_eq!((extend(&file, now(), hour).unwrap(), holder.has_lapsed()), (first.term, false));

        extend(&file, Timestamp(1), hour).unwrap();
        assert!(holder.has_lapsed());
        let next = extend(&file, now(), hour).unwrap();
        assert!(holder.has_lapsed() && !Holder::new(file, next).has_lapsed());
    }
}
