//! One bot's account on its platform.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use copilotd_core::ports::chat::{Error, Platform, Result, User};
use tokio::sync::OnceCell;

use crate::{lock, now};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// How long a request is repeated through an outage.
const PERSISTENCE: Duration = Duration::from_secs(6 * 60 * 60);
const NAME_PATIENCE: Duration = Duration::from_secs(3);

pub struct Bot {
    pub platform: String,
    pub name: String,
    pub api: Arc<dyn Platform>,
    me: OnceCell<User>,
    /// Only for showing, by id.
    names: Mutex<HashMap<String, String>>,
    /// Handles that named nobody, and when.
    pub(crate) unknown_handles: Mutex<HashMap<String, Instant>>,
}

/// Grows with each failure in a row.
#[derive(Default)]
pub struct Pause(Duration);

impl Bot {
    pub fn new(platform: String, name: String, api: Arc<dyn Platform>) -> Bot {
        Bot { platform, name, api, me: OnceCell::new(), names: Mutex::default(), unknown_handles: Mutex::default() }
    }

    pub fn key(&self) -> String {
        format!("{}/{}", self.platform, self.name)
    }

    pub(crate) async fn me(&self) -> Result<&User> {
        self.me.get_or_try_init(|| self.api.identify()).await
    }

    /// The id stands in while the name cannot be had.
    pub(crate) async fn name_of(&self, user_id: &str) -> String {
        if let Some(known) = lock(&self.names).get(user_id) {
            return known.clone();
        }
        let Ok(Ok(Some(user))) = tokio::time::timeout(NAME_PATIENCE, self.api.find_user(user_id)).await else {
            return user_id.into();
        };
        lock(&self.names).insert(user.id, user.name.clone());
        user.name
    }
}

impl Pause {
    pub async fn after(&mut self, error: &Error) {
        self.0 = (self.0 * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        let limit = if let Error::RateLimited { until } = error { until.since(now()) } else { Duration::ZERO };
        tokio::time::sleep(self.0.max(limit)).await;
    }
}

/// Repeats a request through outages and rate limits.
pub async fn persist<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    let (began, mut pause) = (Instant::now(), Pause::default());
    loop {
        match request().await {
            Err(error @ (Error::Transient(_) | Error::RateLimited { .. })) if began.elapsed() < PERSISTENCE => {
                tracing::debug!("a request to a chat server is repeated: {error}");
                pause.after(&error).await;
            }
            outcome => return outcome,
        }
    }
}
