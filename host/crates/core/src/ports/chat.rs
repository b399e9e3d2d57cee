//! A bot on a chat platform. `wit/chat.wit` documents each question for the authors of plugins.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::Timestamp;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Transient(String),
    #[error("the rate limit is used up")]
    RateLimited { until: Timestamp },
    #[error("it is too large")]
    TooLarge,
    /// The request cannot succeed, however often it is repeated.
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub id: String,
    pub name: String,
}

/// Where a message is posted: a channel, and perhaps a thread in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatAddress {
    pub channel: String,
    /// The id of the thread's first post.
    pub thread: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub id: String,
    pub name: String,
    pub size: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub place: ChatAddress,
    pub user_id: String,
    pub text: String,
    pub mentions_me: bool,
    pub is_direct: bool,
    pub attachments: Vec<Attachment>,
    pub time: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PostReaction {
    pub channel: String,
    pub post: String,
    pub user_id: String,
    pub emoji: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Ready,
    Reconnect,
    Message(Message),
    Reaction(PostReaction),
}

#[async_trait]
pub trait Socket: Send {
    /// The events of the next frame. A heartbeat has none. An error ends the connection.
    async fn next(&mut self) -> Result<Vec<Event>>;
    /// Tells the server that the events from `next` have been stored.
    async fn acknowledge(&mut self) -> Result<()>;
}

/// A chat platform's API, as one bot's account sees it.
#[async_trait]
pub trait Platform: Send + Sync {
    async fn identify(&self) -> Result<User>;
    async fn connect(&self, me: &User) -> Result<Box<dyn Socket>>;
    async fn direct_channels(&self, me: &User) -> Result<Vec<String>>;
    async fn missed(&self, me: &User, channel: &str, since: Timestamp, threads: &[String]) -> Result<Vec<Message>>;
    async fn find_user(&self, id_or_name: &str) -> Result<Option<User>>;
    async fn longest_post(&self) -> Result<usize>;
    async fn post(&self, place: &ChatAddress, markdown: &str, key: &str) -> Result<String>;
    async fn edit(&self, channel: &str, post: &str, markdown: &str) -> Result<()>;
    async fn react(&self, me: &User, channel: &str, post: &str, emoji: &str) -> Result<()>;
    async fn upload(&self, place: &ChatAddress, name: &str, data: &[u8]) -> Result<()>;
    async fn download(&self, attachment: &str) -> Result<Vec<u8>>;
    async fn create_channel(&self, name: &str, is_private: bool, members: &[String]) -> Result<String>;
    /// The secrets that the plugin has used so far, so that they can be masked.
    fn secrets(&self) -> Vec<String>;
}
