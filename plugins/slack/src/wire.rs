//! The parts of Slack's JSON that are read.

use copilotd_sdk::chat::{Attachment, Message, Place, User};
use serde::Deserialize;

use crate::inbound;

/// Slack's own bot, which is not marked as one.
pub const SLACKBOT: &str = "USLACKBOT";

#[derive(Deserialize)]
pub struct Account {
    id: String,
    #[serde(default)]
    pub name: String,
}

#[derive(Deserialize)]
pub struct Channel {
    pub id: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub is_member: bool,
    /// The other side of a direct channel.
    #[serde(default)]
    pub user: String,
}

#[derive(Deserialize)]
pub struct Post {
    pub ts: String,
    /// The first post of a thread has this too.
    pub thread_ts: Option<String>,
    pub latest_reply: Option<String>,
    subtype: Option<String>,
    user: Option<String>,
    bot_id: Option<String>,
    text: Option<String>,
    files: Option<Vec<File>>,
}

/// A file that was deleted, or is shared from another organisation, may have only an id.
#[derive(Deserialize)]
struct File {
    id: String,
    name: Option<String>,
    size: Option<u64>,
    mode: Option<String>,
}

impl From<Account> for User {
    fn from(account: Account) -> User {
        User { id: account.id, name: account.name }
    }
}

impl Post {
    /// `None` unless a person wrote it.
    pub fn into_message(self, me: &User, channel: &str, is_direct: bool) -> Option<Message> {
        let is_written = matches!(self.subtype.as_deref(), None | Some("file_share" | "thread_broadcast"));
        let user_id =
            self.user.filter(|user| is_written && self.bot_id.is_none() && *user != me.id && user != SLACKBOT)?;
        let (text, mentions_me) = inbound::read(&self.text.unwrap_or_default(), &me.id);
        let files = self.files.into_iter().flatten().filter(|file| file.mode.as_deref() != Some("tombstone"));
        let attachment =
            |file: File| Attachment { name: file.name.unwrap_or(file.id.clone()), id: file.id, size: file.size };
        Some(Message {
            place: Place { channel: channel.into(), thread: self.thread_ts.filter(|root| *root != self.ts) },
            time: milliseconds(&self.ts),
            id: self.ts,
            user_id,
            text,
            mentions_me,
            is_direct,
            attachments: files.map(attachment).collect(),
            attributes: Vec::new(),
        })
    }
}

/// A timestamp is seconds with six decimals.
pub fn milliseconds(timestamp: &str) -> u64 {
    timestamp.replace('.', "").parse::<u64>().unwrap_or_default() / 1000
}
