//! An agent's output, kept within a bound.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

/// When the log reaches this size it becomes `output.log.1`, replacing the one before.
const LARGEST_LOG: u64 = 10 << 20;

/// Reads to the end even if the log cannot be written, so that a full disk does not block the agent.
pub fn record(mut output: impl Read, log: &Path) {
    let mut write_all = || loop {
        if io::copy(&mut (&mut output).take(LARGEST_LOG), &mut File::create(log)?)? < LARGEST_LOG {
            return io::Result::Ok(());
        }
        fs::rename(log, log.with_extension("log.1"))?;
    };
    if write_all().is_err() {
        let _ = io::copy(&mut output, &mut io::sink());
    }
}

pub fn last_line(log: &Path) -> Option<String> {
    let mut file = File::open(log).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(2000))).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    String::from_utf8_lossy(&tail).trim().lines().next_back().map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_output_keeps_only_its_end() {
        let scratch = tempfile::tempdir().unwrap();
        let log = scratch.path().join("output.log");
        record(io::repeat(b'x').take(3 * LARGEST_LOG).chain(&b"\nthe end\n"[..]), &log);
        let kept: u64 = fs::read_dir(&scratch).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
        assert_eq!(kept, LARGEST_LOG + 9);
        assert_eq!(last_line(&log).as_deref(), Some("the end"));
    }
}
