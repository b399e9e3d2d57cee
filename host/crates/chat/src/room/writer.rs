//! A room's posts. They first appear in the order they were begun, and are then edited as their text grows.

use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::chat::{Error, Place, Result};
use tokio::sync::{mpsc, oneshot, watch};

use crate::bot::persist;
use crate::hub::Hub;
use crate::split::{SHORTEST_LIMIT, split};
use crate::{Bot, new_id};

const EDIT_INTERVAL: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub struct Writer {
    jobs: mpsc::UnboundedSender<Job>,
    /// Apart from the posts, which must not wait for them.
    reactions: mpsc::UnboundedSender<(String, &'static str)>,
}

/// A text that can still change. Dropping this leaves it as it is.
pub struct Draft {
    text: watch::Sender<String>,
    /// Once all of the first text is there. It closes when nothing is left to do.
    post_ids: watch::Receiver<Vec<String>>,
}

enum Job {
    Write { place: Place, text: watch::Receiver<String>, post_ids: watch::Sender<Vec<String>> },
    Mark(oneshot::Sender<()>),
}

/// The posts that show one text.
pub struct Posts {
    place: Place,
    key: String,
    /// Each one's id and text.
    shown: Vec<(String, String)>,
    limit: Option<usize>,
}

impl Writer {
    pub fn start(hub: Arc<Hub>, bot: Arc<Bot>, channel: String) -> Writer {
        let ((jobs, mut waiting), (reactions, mut to_add)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel::<(String, _)>());
        let reactor = bot.clone();
        tokio::spawn(async move {
            while let Some((post, emoji)) = to_add.recv().await {
                warn(
                    &reactor,
                    persist(|| async { reactor.api.react(reactor.me().await?, &channel, &post, emoji).await }).await,
                );
            }
        });
        tokio::spawn(async move {
            while let Some(job) = waiting.recv().await {
                match job {
                    Job::Write { place, text, post_ids } => {
                        write(&hub, &bot, Posts::new(place, new_id()), text, post_ids).await
                    }
                    Job::Mark(reached) => drop(reached),
                }
            }
        });
        Writer { jobs, reactions }
    }

    pub fn begin(&self, place: Place, text: String) -> Draft {
        let ((sender, text), (post_ids, receiver)) = (watch::channel(text), watch::channel(Vec::new()));
        let _ = self.jobs.send(Job::Write { place, text, post_ids });
        Draft { text: sender, post_ids: receiver }
    }

    pub fn react(&self, post: &str, emoji: &'static str) {
        let _ = self.reactions.send((post.into(), emoji));
    }

    /// Returns once everything that was begun so far has appeared.
    pub async fn caught_up(&self) {
        let (mark, reached) = oneshot::channel();
        let _ = self.jobs.send(Job::Mark(mark));
        let _ = reached.await;
    }
}

impl Draft {
    pub fn set(&self, text: &str) {
        self.text.send_replace(text.into());
    }

    pub fn append(&self, more: &str) {
        self.text.send_modify(|text| *text += more);
    }

    pub fn post_ids(&self) -> watch::Receiver<Vec<String>> {
        self.post_ids.clone()
    }

    /// Returns once its last text is shown.
    pub async fn finish(self) {
        let Draft { text, mut post_ids } = self;
        drop(text);
        while post_ids.changed().await.is_ok() {}
    }
}

async fn write(
    hub: &Arc<Hub>,
    bot: &Arc<Bot>,
    mut posts: Posts,
    mut text: watch::Receiver<String>,
    post_ids: watch::Sender<Vec<String>>,
) {
    let first = text.borrow_and_update().clone();
    if !warn(bot, posts.show(hub, bot, &first).await) {
        return;
    }
    post_ids.send_replace(posts.shown.iter().map(|(id, _)| id.clone()).collect());
    let (hub, bot) = (hub.clone(), bot.clone());
    tokio::spawn(async move {
        let _until_done = post_ids;
        while text.changed().await.is_ok() {
            let latest = text.borrow_and_update().clone();
            warn(&bot, posts.show(&hub, &bot, &latest).await);
            tokio::time::sleep(EDIT_INTERVAL).await;
        }
    });
}

/// Returns whether it worked.
fn warn(bot: &Bot, outcome: Result<()>) -> bool {
    outcome.inspect_err(|error| tracing::warn!("{}: cannot write in chat: {error}", bot.key())).is_ok()
}

impl Posts {
    pub fn new(place: Place, key: String) -> Posts {
        Posts { place, key, shown: Vec::new(), limit: None }
    }

    pub fn is_in_thread(&self) -> bool {
        self.place.thread.is_some()
    }

    pub async fn show(&mut self, hub: &Hub, bot: &Bot, text: &str) -> Result<()> {
        let text = hub.without_secrets(text);
        loop {
            let limit = match self.limit {
                Some(limit) => limit,
                None => *self.limit.insert(bot.api.longest_post().await?),
            };
            match self.show_parts(bot, split(&text, limit)).await {
                Err(Error::TooLarge) if limit > SHORTEST_LIMIT => self.limit = Some(limit / 2),
                // Its first post may have been deleted.
                Err(Error::Refused(_)) if self.place.thread.take().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    async fn show_parts(&mut self, bot: &Bot, mut parts: Vec<String>) -> Result<()> {
        parts.resize(parts.len().max(self.shown.len()), "…".into());
        for (position, part) in parts.into_iter().enumerate() {
            let known = self.shown.get(position);
            let edited = match known {
                Some((_, text)) if *text == part => continue,
                Some((id, _)) => {
                    Some(persist(|| bot.api.edit(&self.place.channel, id, &part)).await.map(|()| id.clone()))
                }
                None => None,
            };
            let id = match edited {
                // Where a post was deleted or may not be edited, the rest of the answer must still arrive.
                None | Some(Err(Error::Refused(_))) => {
                    let key = format!("{}-{position}-{}", self.key, part.len());
                    persist(|| bot.api.post(&self.place, &part, &key)).await?
                }
                Some(edited) => edited?,
            };
            self.shown.splice(position..(position + 1).min(self.shown.len()), [(id, part)]);
        }
        Ok(())
    }
}
