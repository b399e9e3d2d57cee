//! The records that the chat keeps in the database. They are stored as JSON, so a new field needs a default.

use std::collections::BTreeMap;
use std::path::PathBuf;

use copilotd_config::chat::{ChannelConfig, ChatPreferences};
use copilotd_core::ports::chat::ChatAddress;
use copilotd_core::{Schedule, Timestamp};
use copilotd_permissions::RememberedRule;
use copilotd_store::{ChatRecord, Result, Store};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::util::ok_or_log;

/// The name of the [`ChannelRecord`] whose rules hold in every channel.
pub const ALL_CHANNELS: &str = "global";

/// A channel's conversations and settings, keyed by `platform/channel`. The key of an imported record is
/// `/channel` until its platform is known.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChannelRecord {
    pub conversation: Option<SavedConversation>,
    /// Newest first.
    pub earlier: Vec<SavedConversation>,
    pub preferences: ChatPreferences,
    pub mode: AgentMode,
    pub rules: Vec<RememberedRule>,
    pub disabled_skills: Vec<String>,
    pub scheduled: Vec<ScheduledTask>,
    /// What came of the latest turns of those tasks, oldest first.
    pub schedule_history: Vec<String>,
    /// The `platform/bot` that still owes an answer, and where the answer belongs.
    #[serde(rename = "working_at")]
    pub unfinished_turn: Option<(String, ChatAddress)>,
}

/// A prompt that a bot is given at set times.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ScheduledTask {
    pub id: String,
    /// The bot's name.
    pub bot: String,
    pub prompt: String,
    pub schedule: Schedule,
    /// When the latest turn was taken or skipped, or else when the task was made or resumed.
    pub turn_at: Timestamp,
    /// `None` while the task is paused.
    pub owner: Option<TaskOwner>,
    /// The post that announced the latest turn, and whose thread has the answer.
    pub last_post: Option<String>,
}

/// Who has made or resumed a task. Each turn counts as a message of theirs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskOwner {
    pub user_id: String,
    pub is_direct: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedConversation {
    pub id: String,
    /// The start of the conversation's first message.
    pub title: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AgentMode {
    #[default]
    Interactive,
    Plan,
    Autopilot,
}

/// A channel that an admin bot made, keyed by `platform/channel`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProjectChannel(pub ChannelConfig);

/// The folders that a bot may use, keyed by the bot's name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BotFolders {
    /// Replaces the bot's default workspace.
    pub workspace: Option<PathBuf>,
    pub granted: Vec<PathBuf>,
}

/// How far back a bot looks for missed messages, keyed by `platform/bot`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplayCursor {
    /// When the bot first started. No older message is ever answered.
    pub since: Timestamp,
    #[serde(rename = "heard_until")]
    pub received_until: Timestamp,
}

/// The id that each handle in the config had when it was first looked up, keyed by platform.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ResolvedHandles(pub BTreeMap<String, String>);

/// The thread that carries a session's news, keyed by the session's id.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionThread {
    /// `platform/bot`.
    pub bot: String,
    pub channel: String,
    pub root: String,
}

macro_rules! kinds {
    ($($record:ident: $kind:literal),*) => {$(
        impl ChatRecord for $record {
            const KIND: &'static str = $kind;
        }
    )*};
}

kinds! {
    ChannelRecord: "channel", ProjectChannel: "project", BotFolders: "folders",
    ReplayCursor: "listening", ResolvedHandles: "handles", SessionThread: "thread"
}

/// All records of one kind, read once and written through.
pub struct RecordCache<R> {
    store: Store,
    records: Mutex<BTreeMap<String, R>>,
    /// Held during a change, so that writes reach the database in the order of the changes.
    write_lock: tokio::sync::Mutex<()>,
    changes: watch::Sender<()>,
}

impl<R: ChatRecord + Clone + Default + PartialEq + Sync> RecordCache<R> {
    pub async fn load(store: &Store) -> Result<RecordCache<R>> {
        let records = Mutex::new(store.records().await?.into_iter().collect());
        Ok(RecordCache {
            store: store.clone(),
            records,
            write_lock: tokio::sync::Mutex::default(),
            changes: watch::Sender::default(),
        })
    }

    pub fn find(&self, name: &str) -> Option<R> {
        self.records.lock().get(name).cloned()
    }

    pub fn get(&self, name: &str) -> R {
        self.find(name).unwrap_or_default()
    }

    pub fn all(&self) -> BTreeMap<String, R> {
        self.records.lock().clone()
    }

    pub async fn update<T>(&self, name: &str, change: impl FnOnce(&mut R) -> T) -> T {
        let _write_lock = self.write_lock.lock().await;
        let mut record = self.get(name);
        let outcome = change(&mut record);
        if record != self.get(name) {
            self.records.lock().insert(name.into(), record.clone());
            ok_or_log(self.store.put_record(name, &record).await);
            self.changes.send_replace(());
        }
        outcome
    }

    /// The receiver is notified of each update.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub async fn remove(&self, name: &str) {
        let _write_lock = self.write_lock.lock().await;
        self.records.lock().remove(name);
        ok_or_log(self.store.delete_record::<R>(name).await);
    }
}

/// The name that a channel's records are stored under.
pub fn channel_key(platform: &str, channel: &str) -> String {
    format!("{platform}/{channel}")
}
