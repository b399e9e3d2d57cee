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
    pub async fn lock(&self, make: impl FnOnce() -> T) -> MappedMutexGuard<'_, T> {
        MutexGuard::map(self.0.lock().await, |slot| {
            let (value, used_at) = slot.get_or_insert_with(|| {
                tokio::spawn(drop_when_idle(self.0.clone()));
                (make(), Instant::now())
            });
            *used_at = Instant::now();
            value
        })
    }
}

async fn drop_when_idle<T>(slot: Arc<Mutex<Option<(T, Instant)>>>) {
    while slot.lock().await.take_if(|(_, used_at)| used_at.elapsed() >= IDLE_LIFE).is_none() {
        tokio::time::sleep(IDLE_LIFE / 4).await;
    }
}
