//! Waits for files to change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Not every file system reports changes, so it rings this often anyway.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const LONGEST_SILENCE_UNWATCHED: Duration = Duration::from_millis(500);

pub struct Doorbell {
    rung: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
    is_watching: bool,
}

impl Doorbell {
    pub fn new(matters: impl Fn(&Path) -> bool + Send + 'static) -> Doorbell {
        let rung = Arc::new(Notify::new());
        let ring = rung.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // The daemon's own reading must not wake it.
            let is_news = |event: notify::Event| {
                !event.kind.is_access() && (event.need_rescan() || event.paths.iter().any(|path| matters(path)))
            };
            if event.map_or(true, is_news) {
                ring.notify_one();
            }
        });
        let watcher =
            watcher.inspect_err(|error| tracing::warn!("changed files will be noticed a little late: {error}"));
        Doorbell { rung, watcher: watcher.ok(), is_watching: false }
    }

    /// Those that do not exist yet are passed over.
    pub fn watch(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        self.is_watching = self.watcher.as_mut().is_some_and(|watcher| {
            let mut existing = folders.into_iter().filter(|folder| folder.is_dir());
            existing.all(|folder| watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok())
        });
    }

    /// Returns whether something is known to have changed.
    pub async fn wait(&self) -> bool {
        let silence = if self.is_watching { LONGEST_SILENCE } else { LONGEST_SILENCE_UNWATCHED };
        tokio::time::timeout(silence, self.rung.notified()).await.is_ok()
    }
}
