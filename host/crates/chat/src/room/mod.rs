//! One channel that a bot serves. All its people and threads share one conversation.

mod prompts;
mod schedule;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;
use copilotd_config::chat::{ChatPreferences, PermissionMode, TriggerMode};
use copilotd_core::ports::chat::{ChatAddress, Message};
use copilotd_core::text::checksum;
use copilotd_permissions::PermissionPolicy;
use parking_lot::Mutex;
pub use prompts::PermissionChoice;
pub use schedule::ScheduleAction;
use serde_json::{Value, json};
pub use writer::LivePost;

use self::prompts::PromptQueue;
use self::writer::JobQueue;
use crate::attachments;
use crate::bot::Bot;
use crate::records::{ChannelRecord, channel_key};
use crate::state::Chat;
use crate::util::code;

/// The part of a served channel that its worker and its agent share.
pub struct Room {
    pub chat: Arc<Chat>,
    pub bot: Arc<Bot>,
    channel: String,
    pub is_direct: bool,
    posts: JobQueue,
    /// A separate queue, so that posts do not wait for reactions.
    reactions: JobQueue,
    pub prompts: PromptQueue,
    /// Where the agent's answer goes, and the id of the person whom the agent answers.
    addressee: Mutex<(ChatAddress, Option<String>)>,
}

impl Room {
    /// Opens the room of this message, and adopts the channel's imported record if there is one.
    pub async fn open(chat: &Arc<Chat>, bot: &Arc<Bot>, message: &Message) -> Room {
        let channel = &message.place.channel;
        let room = Room {
            chat: chat.clone(),
            bot: bot.clone(),
            channel: channel.clone(),
            is_direct: message.is_direct,
            posts: JobQueue::start(),
            reactions: JobQueue::start(),
            prompts: PromptQueue::default(),
            addressee: Mutex::new((message.place.clone(), None)),
        };
        let (records, imported_key) = (&chat.channel_records, channel_key("", channel));
        if let (None, Some(imported)) = (records.find(&room.key()), records.find(&imported_key)) {
            room.update_record(|record| *record = imported).await;
            records.remove(&imported_key).await;
        }
        room
    }

    fn key(&self) -> String {
        channel_key(&self.bot.platform, &self.channel)
    }

    pub fn record(&self) -> ChannelRecord {
        self.chat.channel_records.get(&self.key())
    }

    pub async fn update_record<T>(&self, change: impl FnOnce(&mut ChannelRecord) -> T) -> T {
        self.chat.channel_records.update(&self.key(), change).await
    }

    /// The preferences that commands have set, or else those of the channel, the bot, and the defaults.
    pub fn preferences(&self) -> ChatPreferences {
        let of_channel =
            self.chat.channel(&self.bot, &self.channel).map(|channel| channel.preferences).unwrap_or_default();
        let of_bot = ChatPreferences {
            agent: self.chat.config_of(&self.bot).and_then(|bot| bot.agent),
            trigger_mode: self.is_direct.then_some(TriggerMode::All),
            threaded_replies: self.is_direct.then_some(false),
            ..ChatPreferences::default()
        };
        self.record().preferences.or(&of_channel).or(&of_bot).or(&self.chat.settings().config.chat.defaults.preferences)
    }

    pub fn is_yolo(&self) -> bool {
        self.preferences().permission_mode == Some(PermissionMode::Autopilot)
    }

    pub fn is_verbose(&self) -> bool {
        self.preferences().verbose == Some(true)
    }

    pub fn working_directory(&self) -> PathBuf {
        let configured = self.chat.channel(&self.bot, &self.channel).and_then(|channel| channel.working_directory);
        configured.unwrap_or_else(|| self.chat.workspace(&self.bot))
    }

    fn attachments(&self) -> PathBuf {
        self.chat.home.attachments().join(checksum(&self.key()))
    }

    pub fn policy(&self, folder: &Path) -> PermissionPolicy {
        let mut policy = self.chat.policy_of(&self.bot, folder, self.is_yolo());
        policy.config.allow_paths.push(self.attachments());
        policy.remembered.extend(self.record().rules);
        policy
    }

    pub fn place_of_reply(&self, message: &Message) -> ChatAddress {
        let new_thread = || (self.preferences().threaded_replies != Some(false)).then(|| message.id.clone());
        ChatAddress { channel: self.channel.clone(), thread: message.place.thread.clone().or_else(new_thread) }
    }

    /// Directs what the agent says from now on to this message's thread and writer.
    pub fn address(&self, message: &Message) {
        *self.addressee.lock() = (self.place_of_reply(message), Some(message.user_id.clone()));
    }

    pub fn place(&self) -> ChatAddress {
        self.addressee.lock().0.clone()
    }

    pub fn speaker(&self) -> Option<String> {
        self.addressee.lock().1.clone()
    }

    pub fn say(&self, text: impl Into<String>) {
        self.post(self.place(), text.into());
    }

    pub fn reply(&self, message: &Message, text: impl Into<String>) {
        self.post(self.place_of_reply(message), text.into());
    }

    /// Downloads a message's files and lists them for Copilot. Replies about each file that is left out.
    pub async fn fetch_attachments(&self, message: &Message) -> Vec<Value> {
        let mut files = Vec::new();
        for (position, attachment) in message.attachments.iter().enumerate() {
            let fetched = match position < attachments::MAX_PER_MESSAGE {
                true => attachments::fetch(&self.bot, attachment, &self.attachments()).await,
                false => Err(anyhow!("a message may have {} files", attachments::MAX_PER_MESSAGE)),
            };
            match fetched {
                Ok(path) => {
                    let name = path.file_name().map(|name| name.to_string_lossy());
                    files.push(json!({ "type": "file", "displayName": name, "path": path }));
                }
                Err(error) => self.reply(message, format!("I have left out {}: {error:#}.", code(&attachment.name))),
            }
        }
        files
    }
}
