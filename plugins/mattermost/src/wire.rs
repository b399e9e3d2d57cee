//! The parts of Mattermost's JSON that are read.

use std::collections::BTreeMap;

use copilotd_sdk::chat::{Attachment, Message, Place, User};
use serde::Deserialize;
use serde_json::Value;

use crate::mentions;

#[derive(Deserialize)]
pub struct Identified {
    pub id: String,
}

#[derive(Deserialize)]
pub struct Account {
    id: String,
    username: String,
}

#[derive(Deserialize)]
pub struct Team {
    pub id: String,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Channel {
    pub id: String,
    r#type: String,
}

#[derive(Deserialize)]
pub struct Uploaded {
    pub file_infos: Vec<Identified>,
}

#[derive(Deserialize)]
pub struct Reaction {
    pub user_id: String,
    pub post_id: String,
    pub emoji_name: String,
}

#[derive(Deserialize)]
pub struct PostList {
    /// The ids of the page's posts, newest first. `posts` also has the first posts of their threads.
    pub order: Vec<String>,
    pub posts: BTreeMap<String, Post>,
}

#[derive(Deserialize)]
pub struct Post {
    id: String,
    pub create_at: u64,
    delete_at: u64,
    user_id: String,
    channel_id: String,
    root_id: String,
    message: String,
    r#type: String,
    #[serde(default)]
    props: Value,
    file_ids: Option<Vec<String>>,
    #[serde(default)]
    metadata: Value,
}

impl From<Account> for User {
    fn from(account: Account) -> User {
        User { id: account.id, name: account.username }
    }
}

impl Channel {
    pub fn is_direct(&self) -> bool {
        self.r#type == "D"
    }
}

impl Post {
    /// `None` unless a person wrote it. A webhook's post carries the id of whoever made the webhook.
    pub fn into_message(self, me: &User, is_direct: bool) -> Option<Message> {
        let is_set = |name: &&str| self.props[name] == "true" || self.props[name] == true;
        let is_automatic = ["from_bot", "from_webhook", "from_plugin"].iter().any(is_set);
        if is_automatic || !self.r#type.is_empty() || self.delete_at != 0 || self.user_id == me.id {
            return None;
        }
        let attachments = self.file_ids.iter().flatten().map(|id| self.attachment(id)).collect();
        let (text, mentions_me) = mentions::take(&self.message, &me.name);
        Some(Message {
            id: self.id,
            place: Place { channel: self.channel_id, thread: Some(self.root_id).filter(|root| !root.is_empty()) },
            user_id: self.user_id,
            text,
            mentions_me,
            is_direct,
            attachments,
            time: self.create_at,
            attributes: Vec::new(),
        })
    }

    fn attachment(&self, id: &str) -> Attachment {
        let mut files = self.metadata["files"].as_array().into_iter().flatten();
        let file = files.find(|file| file["id"] == id).unwrap_or(&Value::Null);
        Attachment { id: id.into(), name: file["name"].as_str().unwrap_or(id).into(), size: file["size"].as_u64() }
    }
}
