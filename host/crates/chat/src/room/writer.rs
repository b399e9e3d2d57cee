//! Writes a room's posts. They appear in the order they were begun, and are then edited as their text grows.

use copilotd_core::ports::chat::{ChatAddress, Result};
use futures_util::future::{BoxFuture, FutureExt};
use tokio::sync::{mpsc, oneshot, watch};

use super::Room;
use crate::posts::SplitPost;
use crate::util::{new_id, spawn};

/// Runs jobs one after another, in a task of its own.
pub struct JobQueue(mpsc::UnboundedSender<BoxFuture<'static, ()>>);

/// A post whose text can still change. Dropping this leaves the post as it is.
pub struct LivePost {
    text: watch::Sender<String>,
    /// Set once the first text has been posted. The channel closes when the last edit is done.
    pub(super) post_ids: watch::Receiver<Vec<String>>,
}

impl JobQueue {
    pub fn start() -> JobQueue {
        let (sender, mut jobs) = mpsc::unbounded_channel::<BoxFuture<()>>();
        spawn(async move {
            while let Some(job) = jobs.recv().await {
                job.await;
            }
        });
        JobQueue(sender)
    }

    fn push(&self, job: impl Future + Send + 'static) {
        let _ = self.0.send(job.map(drop).boxed());
    }
}

impl Room {
    pub fn post(&self, place: ChatAddress, text: String) -> LivePost {
        let ((sender, text), (post_ids, receiver)) = (watch::channel(text), watch::channel(Vec::new()));
        self.posts.push(write(SplitPost::new(&self.chat, &self.bot, place, new_id()), text, post_ids));
        LivePost { text: sender, post_ids: receiver }
    }

    pub fn react(&self, post: &str, emoji: &'static str) {
        let (bot, channel, post) = (self.bot.clone(), self.channel.clone(), post.to_owned());
        self.reactions.push(async move { succeeded(bot.react(&channel, &post, emoji).await) });
    }

    /// Returns once every post that was begun so far has appeared.
    pub async fn flush(&self) {
        let (sender, reached) = oneshot::channel();
        self.posts.push(async move { sender.send(()) });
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
            post.bot.await_edit_turn().await;
            let latest = text.borrow_and_update().clone();
            succeeded(post.show(&latest).await);
        }
    });
}

fn succeeded(outcome: Result<()>) -> bool {
    outcome.inspect_err(|error| tracing::warn!("cannot write in chat: {error}")).is_ok()
}
