//! The log files. Each folder has `copilotd.log`, and its older parts as `copilotd.log.1` and so on.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use copilotd_config::Home;
use copilotd_core::text::one_line;
use parking_lot::Mutex;
use rolling_file::{BasicRollingFileAppender, RollingConditionBasic};

use crate::daemon::instance::DaemonInfo;
use crate::{Context, Result, clock};

pub const FILE_NAME: &str = "copilotd.log";
const DAEMON_FOLDER_PREFIX: &str = "daemon_";
const MAX_FILE_BYTES: u64 = 10 << 20;
const MAX_FILES_PER_FOLDER: usize = 30;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// `None` until the daemon is sure to start, so that a refused start leaves no folder behind.
static DAEMON_LOG: Mutex<Option<RollingLog>> = Mutex::new(None);

struct RollingLog {
    folder: PathBuf,
    appender: Option<BasicRollingFileAppender>,
}

impl RollingLog {
    /// Opens the file again if it has been deleted, so that clearing the logs loses no later line.
    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        let path = self.folder.join(FILE_NAME);
        let appender = match &mut self.appender {
            Some(appender) if path.exists() => appender,
            slot => {
                fs::create_dir_all(&self.folder)?;
                let limits = RollingConditionBasic::new().daily().max_size(MAX_FILE_BYTES);
                let (older_files, unbuffered) = (MAX_FILES_PER_FOLDER - 1, 0);
                slot.insert(BasicRollingFileAppender::new_with_buffer_capacity(path, limits, older_files, unbuffered)?)
            }
        };
        appender.write_all(line)
    }
}

/// Writes to the folder that [`start_daemon_log`] has named, and before that nowhere.
pub struct DaemonLogWriter;

impl Write for DaemonLogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Some(log) = &mut *DAEMON_LOG.lock() {
            // A full disk must not stop the daemon.
            let _ = log.append(line);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn new_daemon_folder(home: &Home) -> PathBuf {
    home.logs().join(format!("{DAEMON_FOLDER_PREFIX}{}", uuid::Uuid::new_v4()))
}

/// Each start has a folder of its own, so without this the logs would grow for ever.
pub fn delete_expired(home: &Home) {
    let _ = delete(home, &older_than(home, KEPT_FOR));
}

pub fn start_daemon_log(folder: PathBuf) {
    *DAEMON_LOG.lock() = Some(RollingLog { folder, appender: None });
}

/// A command that finds no home folder leaves none behind.
pub fn log_command(home: &Home, name: &str, result: &Result) {
    let outcome = match result {
        Ok(()) => format!(" INFO copilotd {name}: done"),
        Err(failure) => format!("ERROR copilotd {name}: {}", one_line(&failure.message, 500)),
    };
    if home.path().exists() {
        let line = format!("{} {outcome}\n", clock::now());
        let _ = RollingLog { folder: home.logs(), appender: None }.append(line.as_bytes());
    }
}

/// The log files that were last written at least `age` ago, except the one that the daemon is writing.
pub fn older_than(home: &Home, age: Duration) -> Vec<PathBuf> {
    let in_use = DaemonInfo::read(home).and_then(|info| files_in(&info.log_folder).max()).map(|(_, path)| path);
    let files = daemon_folders(home).chain([home.logs()]).flat_map(|folder| files_in(&folder));
    let old = files.filter(|(written, _)| written.elapsed().unwrap_or_default() >= age);
    old.map(|(_, path)| path).filter(|path| Some(path) != in_use.as_ref()).collect()
}

/// Also deletes the daemons' folders that are then empty.
pub fn delete(home: &Home, files: &[PathBuf]) -> Result {
    files.iter().try_for_each(|file| fs::remove_file(file).context(file.display()))?;
    daemon_folders(home).for_each(|folder| drop(fs::remove_dir(folder)));
    Ok(())
}

fn daemon_folders(home: &Home) -> impl Iterator<Item = PathBuf> {
    let folders = entries(&home.logs()).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let folders = folders.filter(|entry| entry.file_name().to_string_lossy().starts_with(DAEMON_FOLDER_PREFIX));
    folders.map(|entry| entry.path())
}

/// Each log file with when it was last written. Version 0.1.0 named them `copilotd-DATE.log`.
fn files_in(folder: &Path) -> impl Iterator<Item = (SystemTime, PathBuf)> + use<> {
    let is_log = |name: &str| {
        let unnumbered = name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
        name.starts_with("copilotd") && unnumbered.map_or(name, |(stem, _)| stem).ends_with(".log")
    };
    let logs = entries(folder).filter(move |entry| entry.file_name().to_str().is_some_and(is_log));
    logs.filter_map(|log| Some((log.metadata().ok()?.modified().ok()?, log.path())))
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_file_begins_at_ten_megabytes_and_only_the_newest_are_kept() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join(FILE_NAME);
        let append = || RollingLog { folder: scratch.path().into(), appender: None }.append(b"line\n").unwrap();
        let fill_to = |length| fs::File::create(&path).unwrap().set_len(length).unwrap();
        fill_to(MAX_FILE_BYTES - 1);
        append();
        assert_eq!(files_in(scratch.path()).count(), 1);
        for _ in 0..50 {
            fill_to(MAX_FILE_BYTES);
            append();
        }
        assert_eq!(files_in(scratch.path()).count(), MAX_FILES_PER_FOLDER);
        assert_eq!(fs::read_to_string(&path).unwrap(), "line\n");
    }
}
