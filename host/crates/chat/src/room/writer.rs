//! Writes a room's posts. They appear in the order they were begun, and are then edited as their text grows.

use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::chat::{ChatAddress, Result};
use tokio::sync::{mpsc, oneshot, watch};

use crate::bot::Bot;
use crate::posts::SplitPost;
use crate::state::Chat;
use crate::util::{new_id, spawn};

const EDIT_INTERVAL: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub struct RoomWriter {
    jobs: mpsc::UnboundedSender<WriterJob>,
    /// A separate queue, so that posts do not wait for reactions.
    reactions: mpsc::UnboundedSender<(String, &'static str)>,
}

/// A post whose text can still change. Dropping this leaves the post as it is.
pub struct LivePost {
    text: watch::Sender<String>,
    /// Set once the first text has been posted. The channel closes when the last edit is done.
    post_ids: watch::Receiver<Vec<String>>,
}

enum WriterJob {
    Write {
        place: ChatAddress,
        text: watch::Receiver<String>,
        post_ids: watch::Sender<Vec<String>>,
    },
    /// Dropped when the queue reaches it.
    Flush(oneshot::Sender<()>),
}

impl RoomWriter {
    pub fn start(chat: Arc<Chat>, bot: Arc<Bot>, channel: String) -> RoomWriter {
        let (reactions, mut queued_reactions) = mpsc::unbounded_channel::<(String, _)>();
        let reacting_bot = bot.clone();
        spawn(async move {
            while let Some((post, emoji)) = queued_reactions.recv().await {
                succeeded(reacting_bot.react(&channel, &post, emoji).await);
            }
        });
        let (jobs, mut queued_jobs) = mpsc::unbounded_channel();
        spawn(async move {
            while let Some(job) = queued_jobs.recv().await {
                match job {
                    WriterJob::Write { place, text, post_ids } => {
                        write(SplitPost::new(&chat, &bot, place, new_id()), text, post_ids).await
                    }
                    WriterJob::Flush(reached) => drop(reached),
                }
            }
        });
        RoomWriter { jobs, reactions }
    }

    pub fn begin(&self, place: ChatAddress, text: String) -> LivePost {
        let ((sender, text), (post_ids, receiver)) = (watch::channel(text), watch::channel(Vec::new()));
        let _ = self.jobs.send(WriterJob::Write { place, text, post_ids });
        LivePost { text: sender, post_ids: receiver }
    }

    pub fn react(&self, post: &str, emoji: &'static str) {
        let _ = self.reactions.send((post.into(), emoji));
    }

    /// Returns once everything that was begun so far has appeared.
    pub async fn flush(&self) {
        let (flush, reached) = oneshot::channel();
        let _ = self.jobs.send(WriterJob::Flush(flush));
        let _ = reached.await;
    }
}

impl LivePost {
    pub fn set(&self, text: &str) {
        self.text.send_replace(text.into());
    }

    pub fn append(&self, more: &str) {
        self.text.send_modify(|text| *text += more);
    }

    pub fn post_ids(&self) -> watch::Receiver<Vec<String>> {
        self.post_ids.clone()
    }

    /// Returns once the last text is shown.
    pub async fn finish(self) {
        let LivePost { text, mut post_ids } = self;
        drop(text);
        while post_ids.changed().await.is_ok() {}
    }
}

/// Posts the first text, and leaves the edits to a task, so that the next post need not wait for them.
async fn write(mut post: SplitPost, mut text: watch::Receiver<String>, post_ids: watch::Sender<Vec<String>>) {
    let first = text.borrow_and_update().clone();
    if !succeeded(post.show(&first).await) {
        return;
    }
    post_ids.send_replace(post.ids());
    spawn(async move {
        let _until_done = post_ids;
        while text.changed().await.is_ok() {
            let latest = text.borrow_and_update().clone();
            succeeded(post.show(&latest).await);
            tokio::time::sleep(EDIT_INTERVAL).await;
        }
    });
}

fn succeeded(outcome: Result<()>) -> bool {
    outcome.inspect_err(|error| tracing::warn!("cannot write in chat: {error}")).is_ok()
}
