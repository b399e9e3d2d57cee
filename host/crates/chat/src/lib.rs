//! Conversations with Copilot, from chat. A *room* is a channel that a bot serves, and has one conversation.
//!
//! The modules form layers, from the top down. No module imports one that comes before it here:
//!
//! 1. `connection` holds a bot's socket, and `dispatch` hands each message to a room or a session.
//! 2. `worker` is a room's task, which runs commands and turns.
//! 3. `tools` are what the chat adds to Copilot's tools, and `agent` is a conversation in the Copilot process.
//! 4. `room` is what a worker and its agent share: a room's settings, posts and prompts.
//! 5. `sessions`, `scheduled`, `access`, `hooks` and `posts` use `state`, which all bots share.
//! 6. `import`, `attachments`, `bot`, `records`, `workspace`, `config_changes`, `split` and `util` need no state.

mod access;
mod agent;
mod attachments;
mod bot;
mod config_changes;
mod connection;
mod dispatch;
pub mod hooks;
pub mod import;
mod posts;
mod records;
mod room;
mod scheduled;
mod sessions;
mod split;
mod state;
mod tools;
mod util;
mod worker;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

pub use access::listed_users;
pub use bot::Bot;
use futures_util::future::join_all;
pub use state::{Chat, ChatHost, ChatSettings, configured_policy};
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::util::{now, ok_or_log};
use crate::worker::RoomWorkers;

const CLEANUP_INTERVAL: Duration = Duration::from_secs(60 * 60);
const RESTART_DELAY: Duration = Duration::from_secs(5);
/// How long the rooms may take to deliver their last posts.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

impl Chat {
    /// Serves every bot until `stop` completes. No outage ends this, and neither does a panic in one bot.
    pub async fn serve(self, stop: impl Future) {
        let (chat, mut tasks) = (Arc::new(self), JoinSet::new());
        let all_workers: Vec<Arc<RoomWorkers>> = chat.bots.iter().map(|_| Arc::default()).collect();
        for (bot, workers) in chat.bots.iter().cloned().zip(all_workers.clone()) {
            // At the error level, so that warnings name their bot at any log level.
            let (chat, span) = (chat.clone(), tracing::error_span!("chat", bot = %bot.key()));
            let serve = move || connection::serve(chat.clone(), bot.clone(), workers.clone());
            tasks.spawn(supervise(serve).instrument(span));
        }
        let for_cleanup = chat.clone();
        tasks.spawn(supervise(move || clean_up(for_cleanup.clone())));
        stop.await;
        tasks.shutdown().await;
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, join_all(all_workers.iter().map(|workers| workers.close()))).await;
        copilotd_system::processes::end_marked(&chat.process_marker()).await;
    }
}

/// Runs a task that should never end, and restarts it after a panic.
async fn supervise<F: Future<Output = ()> + Send + 'static>(start: impl Fn() -> F) {
    let mut task = JoinSet::new();
    loop {
        task.spawn(start().in_current_span());
        task.join_next().await;
        tracing::error!("a part of the chat has failed, and starts again");
        tokio::time::sleep(RESTART_DELAY).await;
    }
}

async fn clean_up(chat: Arc<Chat>) {
    loop {
        attachments::expire(&chat.home.attachments());
        ok_or_log(chat.store.forget_messages(now() - 2 * connection::MAX_REPLAY_AGE).await);
        ok_or_log(chat.store.prune_audit(now()).await);
        ok_or_log(sessions::forget_threads(&chat).await);
        tokio::time::sleep(CLEANUP_INTERVAL).await;
    }
}
