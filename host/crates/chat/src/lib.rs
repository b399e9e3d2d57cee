//! Conversations with Copilot, from chat.
//!
//! Each bot has a task that holds its socket (`listen`) and one that judges what it hears (`dispatch`). Each channel has
//! a `room`: a task that runs commands and turns, and others that write its posts and reactions in order. One Copilot
//! process holds all conversations (`agent`).

mod access;
mod agent;
mod attachments;
mod bot;
mod changes;
mod dispatch;
pub mod hooks;
mod hub;
pub mod import;
mod listen;
mod records;
mod room;
mod sessions;
mod split;
mod workspace;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

pub use access::listed_users;
use async_trait::async_trait;
pub use bot::Bot;
use copilotd_config::{Config, Home};
use copilotd_core::Timestamp;
use copilotd_store::Store;
pub use hub::standing;
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::hub::Hub;

const TIDY_INTERVAL: Duration = Duration::from_secs(60 * 60);

pub struct Settings {
    pub config: Config,
    /// By provider, with the names that Copilot has for them.
    pub provider_secrets: BTreeMap<String, Map<String, Value>>,
}

/// What the chat needs from the program around it.
#[async_trait]
pub trait Host: Send + Sync {
    /// Reads the config now. If it is good, the new [`Settings`] have been sent.
    async fn reload(&self) -> Result<(), String>;
    /// For `status`. `None` means that the bot is connected.
    fn report(&self, bot: &str, problem: Option<String>);
}

pub struct Chat(Arc<Hub>);

impl Chat {
    pub async fn load(
        home: Home,
        store: Store,
        bots: Vec<Bot>,
        settings: watch::Receiver<Arc<Settings>>,
        host: Box<dyn Host>,
    ) -> copilotd_store::Result<Chat> {
        Ok(Chat(Arc::new(Hub::load(home, store, bots, settings, host).await?)))
    }

    /// No outage ends this, and neither does a panic in one bot.
    pub async fn serve(self, stop: impl Future) {
        let hub = self.0;
        let mut tasks = JoinSet::new();
        for bot in &hub.bots {
            let (hub, bot) = (hub.clone(), bot.clone());
            tasks.spawn(supervise(move || listen::serve(hub.clone(), bot.clone())));
        }
        let tidying = hub.clone();
        tasks.spawn(supervise(move || tidy(tidying.clone())));
        stop.await;
        tasks.shutdown().await;
        hub.close().await;
    }
}

async fn supervise<F: Future<Output = ()> + Send + 'static>(start: impl Fn() -> F) {
    let mut task = JoinSet::new();
    loop {
        task.spawn(start());
        task.join_next().await;
        tracing::error!("a part of the chat has failed, and starts again");
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

async fn tidy(hub: Arc<Hub>) {
    loop {
        attachments::expire(&hub.home.attachments());
        logged(hub.store.forget_messages(now() - 2 * listen::LONGEST_REPLAY).await);
        logged(hub.store.prune_audit(now()).await);
        logged(sessions::forget_threads(&hub).await);
        tokio::time::sleep(TIDY_INTERVAL).await;
    }
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// A failing database must not end the conversations that are under way.
fn logged<T>(result: copilotd_store::Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::error!("the chat cannot use the database: {error}")).ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Someone's text as inline code, which it cannot break out of.
fn code(text: &str) -> String {
    format!("`{}`", copilotd_core::text::one_line(text, 300).replace('`', "'"))
}
