//! Waits for files to change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Not every file system reports changes, so a wait ends after this long anyway.
const FALLBACK_INTERVAL: Duration = Duration::from_secs(5);
/// Used while some folder cannot be watched.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct FileWatcher {
    changed: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
    is_watching: bool,
}

impl FileWatcher {
    pub fn new(matters: impl Fn(&Path) -> bool + Send + 'static) -> FileWatcher {
        let changed = Arc::new(Notify::new());
        let on_change = changed.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // The daemon's own reading is no change.
            let is_change = |event: notify::Event| {
                !event.kind.is_access() && (event.need_rescan() || event.paths.iter().any(|path| matters(path)))
            };
            if event.map_or(true, is_change) {
                on_change.notify_one();
            }
        });
        let watcher =
            watcher.inspect_err(|error| tracing::warn!("changed files will be noticed a little late: {error}"));
        FileWatcher { changed, watcher: watcher.ok(), is_watching: false }
    }

    /// Folders that do not exist yet are passed over.
    pub fn watch(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        self.is_watching = self.watcher.as_mut().is_some_and(|watcher| {
            let mut existing = folders.into_iter().filter(|folder| folder.is_dir());
            existing.all(|folder| watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok())
        });
    }

    /// Returns whether something is known to have changed.
    pub async fn wait(&self) -> bool {
        let interval = if self.is_watching { FALLBACK_INTERVAL } else { POLL_INTERVAL };
        tokio::time::timeout(interval, self.changed.notified()).await.is_ok()
    }
}
