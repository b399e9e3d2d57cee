//! Keeps something in memory only while it is in use, since the dashboard is closed most of the time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

const IDLE_LIFE: Duration = Duration::from_secs(120);

/// The value, and when it was last used.
pub struct IdleCache<T>(Arc<Mutex<Option<(T, Instant)>>>);

impl<T> Default for IdleCache<T> {
    fn default() -> IdleCache<T> {
        IdleCache(Arc::default())
    }
}

impl<T: Send + 'static> IdleCache<T> {
    /// `make` is awaited only if there is no value.
    pub async fn lock(&self, make: impl Future<Output = T>) -> MappedMutexGuard<'_, T> {
        let mut slot = self.0.lock().await;
        let value = match slot.take() {
            Some((value, _)) => value,
            None => {
                let value = make.await;
                tokio::spawn(drop_when_idle(self.0.clone()));
                value
            }
        };
        MutexGuard::map(slot, |slot| &mut slot.insert((value, Instant::now())).0)
    }
}

async fn drop_when_idle<T>(slot: Arc<Mutex<Option<(T, Instant)>>>) {
    while slot.lock().await.take_if(|(_, used_at)| used_at.elapsed() >= IDLE_LIFE).is_none() {
        tokio::time::sleep(IDLE_LIFE / 4).await;
    }
}
