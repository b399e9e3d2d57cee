//! Takes over what copilot-bridge has stored, once. Its database is only read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use copilotd_config::Config;
use copilotd_config::chat::{ChannelConfig, ChatPreferences};
use copilotd_core::Schedule;
use copilotd_permissions::{AllowOrDeny, RememberedRule, imported_rule};
use copilotd_store::{ChatRecord, Result, Store, bridge};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::records::{
    ALL_CHANNELS, BotFolders, ChannelRecord, ProjectChannel, SavedConversation, ScheduledTask, channel_key,
};
use crate::util::{now, short_id};

const IMPORT_NAME: &str = "copilot-bridge";

/// Returns the notes for the operator. There are none if the import has been done before.
pub async fn once(store: &Store, database: &Path, config: &Config) -> Result<Vec<String>> {
    if !database.exists() || store.imported(IMPORT_NAME).await?.is_some() {
        return Ok(Vec::new());
    }
    let tables = bridge::read(database).await?;
    let rows = |table: &str| tables.get(table).and_then(Value::as_array).into_iter().flatten();
    let mut notes = Vec::new();
    let channel_records = channel_records(&tables, &mut notes);
    let mut records: Vec<_> = channel_records.iter().map(|(name, record)| encode(name, record)).collect();
    for row in rows("workspace_overrides") {
        let workspace = text(row, "working_directory").map(PathBuf::from);
        let folders = BotFolders { workspace, granted: list(row, "allow_paths") };
        records.extend(text(row, "bot_name").map(|bot| encode(&bot, &folders)));
    }
    for channel in rows("dynamic_channels").filter_map(|row| project(row, config)) {
        records.push(encode(&channel_key(&channel.platform, &channel.id), &ProjectChannel(channel)));
    }
    store.import_records(IMPORT_NAME, &json!(tables).to_string(), &records, now()).await?;
    if let tasks @ 1.. = channel_records.values().map(|record| record.scheduled.len()).sum::<usize>() {
        notes.push(format!(
            "Its scheduled tasks ({tasks}) are paused. Start each with `!schedule resume` in its channel."
        ));
    }
    let conversations = channel_records.values().filter(|record| record.conversation.is_some()).count();
    let rules: usize = channel_records.values().map(|record| record.rules.len()).sum();
    let imported = format!("the conversations ({conversations}), stored rules ({rules}) and preferences");
    notes.insert(0, format!("Imported {imported} of copilot-bridge."));
    Ok(notes)
}

fn channel_records(tables: &Map<String, Value>, notes: &mut Vec<String>) -> BTreeMap<String, ChannelRecord> {
    let rows = |table: &str| tables.get(table).and_then(Value::as_array).into_iter().flatten();
    let name = |row: &Value, column| {
        text(row, column).map(|id| if id == ALL_CHANNELS { id } else { format!("/{id}") }).unwrap_or_default()
    };
    let mut channel_records: BTreeMap<String, ChannelRecord> = BTreeMap::new();
    for row in rows("channel_sessions") {
        let saved = text(row, "session_id").map(|id| SavedConversation { id, title: "From copilot-bridge".into() });
        channel_records.entry(name(row, "channel_id")).or_default().conversation = saved;
    }
    for row in rows("channel_prefs") {
        let record = channel_records.entry(name(row, "channel_id")).or_default();
        (record.preferences, record.disabled_skills) = (preferences(row), list(row, "disabled_skills"));
        record.mode = choice(row, "session_mode").unwrap_or_default();
    }
    for row in rows("permission_rules") {
        let [tool, pattern] = ["tool", "command_pattern"].map(|column| text(row, column).unwrap_or_default());
        let answer = if row["action"] == "allow" { AllowOrDeny::Allow } else { AllowOrDeny::Deny };
        let Some(rule) = imported_rule(&tool, &pattern) else {
            notes.push(format!("Its stored rule for {tool} `{pattern}` has no form here, so that is asked again."));
            continue;
        };
        channel_records.entry(name(row, "scope")).or_default().rules.push(RememberedRule { answer, rule });
    }
    for row in rows("scheduled_tasks") {
        match scheduled_task(row) {
            Some(task) => channel_records.entry(name(row, "channel_id")).or_default().scheduled.push(task),
            None => notes.push(format!("Its scheduled task {} is past, or has a time that cannot be read.", row["id"])),
        }
    }
    channel_records
}

/// The task is paused, since the bridge does not say whose access it would run with.
fn scheduled_task(row: &Value) -> Option<ScheduledTask> {
    let zone = text(row, "timezone").unwrap_or("UTC".into());
    let schedule = match text(row, "cron_expr") {
        Some(pattern) => Schedule::cron(&pattern, &zone),
        None => Schedule::once(&text(row, "run_at")?, &zone),
    };
    let schedule = schedule.ok().filter(|schedule| schedule.next_turn(now(), now()).is_some())?;
    let (bot, prompt) = (text(row, "bot_name").unwrap_or_default(), text(row, "prompt")?);
    Some(ScheduledTask { id: short_id(), bot, prompt, schedule, turn_at: now(), owner: None, last_post: None })
}

fn project(row: &Value, config: &Config) -> Option<ChannelConfig> {
    let platform = text(row, "platform")?;
    let first_bot = || config.chat.platforms.get(&platform)?.bots.keys().next().cloned();
    Some(ChannelConfig {
        id: text(row, "channel_id")?,
        bot: text(row, "bot").or_else(first_bot)?,
        name: text(row, "name"),
        working_directory: text(row, "working_directory").map(PathBuf::from),
        preferences: preferences(row),
        platform,
    })
}

fn preferences(row: &Value) -> ChatPreferences {
    let flag = |column: &str| row[column].as_i64().map(|flag| flag != 0);
    let provider = text(row, "provider").map(|provider| provider + ":").unwrap_or_default();
    ChatPreferences {
        model: text(row, "model").map(|model| if model.starts_with(&provider) { model } else { provider + &model }),
        fallback_models: None,
        reasoning_effort: text(row, "reasoning_effort"),
        agent: text(row, "agent"),
        trigger_mode: choice(row, "trigger_mode"),
        threaded_replies: flag("threaded_replies"),
        verbose: flag("verbose"),
        permission_mode: choice(row, "permission_mode"),
    }
}

fn encode<R: ChatRecord>(name: &str, record: &R) -> (&'static str, String, String) {
    (R::KIND, name.into(), json!(record).to_string())
}

fn text(row: &Value, column: &str) -> Option<String> {
    row[column].as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn choice<T: DeserializeOwned>(row: &Value, column: &str) -> Option<T> {
    serde_json::from_value(row[column].clone()).ok()
}

fn list<T: DeserializeOwned>(row: &Value, column: &str) -> Vec<T> {
    text(row, column).and_then(|list| serde_json::from_str(&list).ok()).unwrap_or_default()
}
