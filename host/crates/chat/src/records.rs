//! What the chat remembers. These are stored as JSON, so a new field needs a default.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use copilotd_config::chat::{Channel, Preferences};
use copilotd_core::Timestamp;
use copilotd_core::ports::chat::Place;
use copilotd_permissions::Remembered;
use copilotd_store::{Record, Result, Store};
use serde::{Deserialize, Serialize};

use crate::{lock, logged};

/// The name of the [`Memory`] whose rules hold in every channel.
pub const EVERYWHERE: &str = "global";

/// By `platform/channel`. An imported one is `/channel` until its platform is known.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub conversation: Option<Talk>,
    /// Newest first.
    pub earlier: Vec<Talk>,
    pub preferences: Preferences,
    pub mode: Mode,
    pub rules: Vec<Remembered>,
    pub disabled_skills: Vec<String>,
    /// The `platform/bot` that owes an answer, and where.
    pub working_at: Option<(String, Place)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Talk {
    pub id: String,
    /// The start of its first message.
    pub title: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Interactive,
    Plan,
    Autopilot,
}

/// A channel that an admin bot made, by `platform/channel`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Project(pub Channel);

/// By a bot's name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Folders {
    /// In place of its default one.
    pub workspace: Option<PathBuf>,
    pub granted: Vec<PathBuf>,
}

/// By `platform/bot`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listening {
    /// Nothing older is ever answered.
    pub since: Timestamp,
    pub heard_until: Timestamp,
}

/// By platform: the id that each handle in the config had when it was first looked up.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Handles(pub BTreeMap<String, String>);

/// By a session's id.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// `platform/bot`.
    pub bot: String,
    pub channel: String,
    pub root: String,
}

macro_rules! kinds {
    ($($record:ident: $kind:literal),*) => {$(
        impl Record for $record {
            const KIND: &'static str = $kind;
        }
    )*};
}

kinds!(Memory: "channel", Project: "project", Folders: "folders", Listening: "listening", Handles: "handles", Thread: "thread");

/// All records of one kind, read once and written through.
pub struct Shelf<R> {
    store: Store,
    records: Mutex<BTreeMap<String, R>>,
    /// So that writes reach the database in the order of the changes.
    turn: tokio::sync::Mutex<()>,
}

impl<R: Record + Clone + Default + PartialEq + Sync> Shelf<R> {
    pub async fn load(store: &Store) -> Result<Shelf<R>> {
        let records = Mutex::new(store.records().await?.into_iter().collect());
        Ok(Shelf { store: store.clone(), records, turn: tokio::sync::Mutex::default() })
    }

    pub fn find(&self, name: &str) -> Option<R> {
        lock(&self.records).get(name).cloned()
    }

    pub fn get(&self, name: &str) -> R {
        self.find(name).unwrap_or_default()
    }

    pub fn all(&self) -> Vec<(String, R)> {
        lock(&self.records).clone().into_iter().collect()
    }

    pub async fn update<T>(&self, name: &str, change: impl FnOnce(&mut R) -> T) -> T {
        let _turn = self.turn.lock().await;
        let mut record = self.get(name);
        let outcome = change(&mut record);
        if record != self.get(name) {
            lock(&self.records).insert(name.into(), record.clone());
            logged(self.store.put_record(name, &record).await);
        }
        outcome
    }

    pub async fn remove(&self, name: &str) {
        let _turn = self.turn.lock().await;
        lock(&self.records).remove(name);
        logged(self.store.delete_record::<R>(name).await);
    }
}

/// The name that a channel's records are stored under.
pub fn channel_key(platform: &str, channel: &str) -> String {
    format!("{platform}/{channel}")
}
