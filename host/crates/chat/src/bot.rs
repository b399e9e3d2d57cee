//! One bot's account on its platform.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use copilotd_core::Backoff;
use copilotd_core::ports::chat::{Error, Message, Platform, PostReaction, Result, User};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::util::now;

const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(20));
/// How long a request is repeated through an outage.
const MAX_RETRY_TIME: Duration = Duration::from_secs(6 * 60 * 60);
/// Slack lets an app make about 50 edits a minute, in all its channels together.
const EDIT_INTERVAL: Duration = Duration::from_millis(1300);
const NAME_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Bot {
    pub platform: String,
    pub name: String,
    pub api: Arc<dyn Platform>,
    me: OnceCell<User>,
    /// Users' names by id. They are only shown, and never decide access.
    names: Mutex<HashMap<String, String>>,
    /// When a growing post may next be edited.
    next_edit: tokio::sync::Mutex<Instant>,
    /// Handles that named nobody, with the time of the last look-up.
    pub(crate) unknown_handles: Mutex<HashMap<String, Instant>>,
}

pub enum InboundEvent {
    Message(ReceivedMessage),
    Reaction(PostReaction),
}

pub struct ReceivedMessage {
    pub message: Message,
    /// `None` for a message that the bot missed and fetched later.
    pub received_at: Option<Instant>,
}

impl Bot {
    pub fn new(platform: String, name: String, api: Arc<dyn Platform>) -> Bot {
        let (me, names, unknown_handles) = Default::default();
        Bot { platform, name, api, me, names, next_edit: Instant::now().into(), unknown_handles }
    }

    /// Waits until a growing post may be edited. The bot's posts take turns.
    pub(crate) async fn await_edit_turn(&self) {
        let mut next = self.next_edit.lock().await;
        tokio::time::sleep_until((*next).into()).await;
        *next = Instant::now() + EDIT_INTERVAL;
    }

    pub fn key(&self) -> String {
        format!("{}/{}", self.platform, self.name)
    }

    pub(crate) async fn me(&self) -> Result<&User> {
        self.me.get_or_try_init(|| self.api.identify()).await
    }

    /// Returns the id if the name cannot be looked up.
    pub(crate) async fn name_of(&self, user_id: &str) -> String {
        if let Some(known) = self.names.lock().get(user_id) {
            return known.clone();
        }
        let Ok(Ok(Some(user))) = tokio::time::timeout(NAME_TIMEOUT, self.api.find_user(user_id)).await else {
            return user_id.into();
        };
        self.names.lock().insert(user.id, user.name.clone());
        user.name
    }

    pub(crate) async fn react(&self, channel: &str, post: &str, emoji: &str) -> Result<()> {
        with_retries(|| async { self.api.react(self.me().await?, channel, post, emoji).await }).await
    }
}

/// Sleeps for the backoff after this many failures in a row, or until a rate limit ends if that is later.
pub async fn wait_to_retry(failures: u32, error: &Error) {
    let rate_limit = if let Error::RateLimited { until } = error { until.since(now()) } else { Duration::ZERO };
    tokio::time::sleep(RETRY_BACKOFF.delay(failures).max(rate_limit)).await;
}

/// Repeats a request through outages and rate limits.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    let (began, mut failures) = (Instant::now(), 0);
    loop {
        match request().await {
            Err(error @ (Error::Transient(_) | Error::RateLimited { .. })) if began.elapsed() < MAX_RETRY_TIME => {
                tracing::debug!("a request to a chat server is repeated: {error}");
                failures += 1;
                wait_to_retry(failures, &error).await;
            }
            outcome => return outcome,
        }
    }
}
