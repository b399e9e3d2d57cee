//! Log files: `copilotd-YYYY-MM-DD[-N].log` by the UTC date, with a new one each day and at 10 MB.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use copilotd_config::Home;
use copilotd_core::Timestamp;
use copilotd_core::text::one_line;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::clock;
use crate::failure::Result;

const LARGEST_FILE: u64 = 10 << 20;
const MOST_FILES_IN_A_FOLDER: usize = 30;

/// `None` until the daemon is sure to start, so that a refused start leaves no folder behind.
static DAEMON_FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

struct DaemonLog;

impl Write for DaemonLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Some(folder) = &*DAEMON_FOLDER.lock().unwrap_or_else(PoisonError::into_inner) {
            // A full disk must not stop the daemon.
            let _ = open(folder, clock::now()).and_then(|(_, mut file)| file.write_all(line));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn trace(level: Level, to_console: bool) {
    let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let console = to_console
        .then(|| tracing_subscriber::fmt::layer().with_target(false).with_writer(io::stderr).with_ansi(has_colour));
    let file = tracing_subscriber::fmt::layer().with_target(false).with_ansi(false).with_writer(|| DaemonLog);
    // Libraries stay quiet: their debug output can hold headers and queries.
    tracing_subscriber::registry().with(console).with(file).with(Targets::new().with_target("copilotd", level)).init();
}

/// A command that finds no home folder leaves none behind.
pub fn note_command(home: &Home, name: &str, result: &Result) {
    let outcome = match result {
        Ok(()) => format!(" INFO copilotd {name}: done"),
        Err(failure) => format!("ERROR copilotd {name}: {}", one_line(&failure.message, 500)),
    };
    if home.path().exists() {
        let now = clock::now();
        let line = format!("{} {outcome}\n", clock::rfc3339(now));
        let _ = open(&home.logs(), now).and_then(|(_, mut file)| file.write_all(line.as_bytes()));
    }
}

pub fn new_daemon_folder(logs: &Path) -> PathBuf {
    logs.join(format!("daemon_{}", uuid::Uuid::new_v4()))
}

pub fn trace_into(folder: PathBuf) {
    *DAEMON_FOLDER.lock().unwrap_or_else(PoisonError::into_inner) = Some(folder);
}

/// The file that a line written at `now` belongs in. It is opened for each line, so clearing the logs loses none.
pub fn open(folder: &Path, now: Timestamp) -> io::Result<(PathBuf, File)> {
    let date = &clock::rfc3339(now)[..10];
    let numbered = |number: u32| match number {
        0 => folder.join(format!("copilotd-{date}.log")),
        _ => folder.join(format!("copilotd-{date}-{number}.log")),
    };
    let known = files_in(folder);
    let number_of = |path: &Path| path.file_stem()?.to_str()?.strip_prefix(&format!("copilotd-{date}-"))?.parse().ok();
    let latest = known.iter().filter_map(|(_, path)| number_of(path)).max().unwrap_or(0);
    let is_full = fs::metadata(numbered(latest)).is_ok_and(|file| file.len() >= LARGEST_FILE);
    let path = numbered(latest.saturating_add(is_full.into()));
    if !path.exists() {
        fs::create_dir_all(folder)?;
        for (_, oldest) in known.iter().rev().skip(MOST_FILES_IN_A_FOLDER - 1) {
            let _ = fs::remove_file(oldest);
        }
    }
    File::options().create(true).append(true).open(&path).map(|file| (path, file))
}

/// With when each was last written, oldest first.
pub fn files_in(folder: &Path) -> Vec<(SystemTime, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_log = |name: &str| name.starts_with("copilotd") && name.ends_with(".log");
    let logs = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_log));
    let mut files: Vec<_> = logs.filter_map(|log| Some((log.metadata().ok()?.modified().ok()?, log.path()))).collect();
    files.sort();
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 24 * 60 * 60 * 1000;

    #[test]
    fn a_new_file_begins_each_day_and_at_ten_megabytes_and_only_the_newest_are_kept() {
        let scratch = tempfile::tempdir().unwrap();
        let write = |time, length| {
            let (path, file) = open(scratch.path(), Timestamp(time)).unwrap();
            file.set_len(length).unwrap();
            path.file_name().unwrap().display().to_string()
        };
        assert_eq!(write(0, LARGEST_FILE - 1), "copilotd-1970-01-01.log");
        assert_eq!(write(1, LARGEST_FILE), "copilotd-1970-01-01.log");
        assert_eq!(write(2, 1), "copilotd-1970-01-01-1.log");
        assert_eq!(write(DAY - 1, 1), "copilotd-1970-01-01-1.log");
        assert_eq!(write(DAY, 1), "copilotd-1970-01-02.log");

        let newest = (2..50).map(|day| write(day * DAY, 1)).collect::<Vec<_>>().pop().unwrap();
        let kept = files_in(scratch.path());
        assert_eq!(kept.len(), MOST_FILES_IN_A_FOLDER);
        assert!(kept[kept.len() - 1].1.ends_with(newest));
    }
}
