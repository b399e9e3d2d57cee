//! The chat's records, and the messages that it has received.

use copilotd_core::Timestamp;
use copilotd_core::ports::chat::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::AnyConnection;

use crate::{Result, Store, from_json, to_json, without_nul};

const MAX_RECENT_THREADS: i64 = 20;

/// A record of the chat. It is stored as JSON, so changing its type needs defaults or a migration.
pub trait ChatRecord: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

impl Store {
    pub async fn records<R: ChatRecord>(&self) -> Result<Vec<(String, R)>> {
        let query =
            sqlx::query_as("SELECT name, document FROM chat_records WHERE kind = $1 ORDER BY name").bind(R::KIND);
        let rows: Vec<(String, String)> = query.fetch_all(&self.pool).await?;
        rows.into_iter().map(|(name, document)| Ok((name, from_json(&document)?))).collect()
    }

    pub async fn put_record<R: ChatRecord>(&self, name: &str, record: &R) -> Result<()> {
        let document = to_json(record)?;
        write_record(&mut *self.pool.acquire().await?, R::KIND, name, &document).await
    }

    pub async fn delete_record<R: ChatRecord>(&self, name: &str) -> Result<()> {
        let query = sqlx::query("DELETE FROM chat_records WHERE kind = $1 AND name = $2").bind(R::KIND);
        Ok(query.bind(without_nul(name)).execute(&self.pool).await.map(drop)?)
    }

    /// Keeps the message until it is settled. Returns false if it has been heard before.
    pub async fn record_message(&self, bot: &str, message: &Message, now: Timestamp) -> Result<bool> {
        let query = "INSERT INTO chat_messages (bot, channel, id, thread, written_at, heard_at, document)
                     VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
        let (channel, id) = (without_nul(&message.place.channel), without_nul(&message.id));
        let thread = without_nul(message.place.thread.as_ref().unwrap_or(&message.id));
        let query = sqlx::query(query).bind(bot).bind(channel).bind(id).bind(thread).bind(message.time.0).bind(now.0);
        Ok(query.bind(to_json(message)?).execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn mark_handled(&self, bot: &str, message: &Message) -> Result<()> {
        let query = sqlx::query("UPDATE chat_messages SET document = NULL WHERE bot = $1 AND channel = $2 AND id = $3");
        let query = query.bind(bot).bind(without_nul(&message.place.channel)).bind(without_nul(&message.id));
        Ok(query.execute(&self.pool).await.map(drop)?)
    }

    /// Oldest first.
    pub async fn unhandled_messages(&self, bot: &str) -> Result<Vec<Message>> {
        let query = "SELECT document FROM chat_messages WHERE bot = $1 AND document IS NOT NULL ORDER BY written_at";
        let documents: Vec<String> = sqlx::query_scalar(query).bind(bot).fetch_all(&self.pool).await?;
        documents.iter().map(|document| from_json(document)).collect()
    }

    pub async fn recent_threads(&self, bot: &str, channel: &str) -> Result<Vec<String>> {
        let query = "SELECT thread FROM chat_messages WHERE bot = $1 AND channel = $2
                     GROUP BY thread ORDER BY MAX(written_at) DESC LIMIT $3";
        Ok(sqlx::query_scalar(query).bind(bot).bind(channel).bind(MAX_RECENT_THREADS).fetch_all(&self.pool).await?)
    }

    pub async fn forget_messages(&self, heard_before: Timestamp) -> Result<()> {
        let query = sqlx::query("DELETE FROM chat_messages WHERE heard_at < $1").bind(heard_before.0);
        Ok(query.execute(&self.pool).await.map(drop)?)
    }
}

pub(crate) async fn write_record(connection: &mut AnyConnection, kind: &str, name: &str, document: &str) -> Result<()> {
    let query = "INSERT INTO chat_records (kind, name, document) VALUES ($1, $2, $3)
                 ON CONFLICT (kind, name) DO UPDATE SET document = excluded.document";
    Ok(sqlx::query(query).bind(kind).bind(without_nul(name)).bind(document).execute(connection).await.map(drop)?)
}
