//! The outbox of `notifyCommand`. Each machine of a fleet sends what has happened on it.

use std::time::Duration;

use copilotd_core::{Notification, QueuedNotification, Timestamp};
use sqlx::AnyConnection;

use crate::{Result, Store, from_json, to_json};

/// An older notification is no news any more.
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);

impl Store {
    /// In the order they were added. This drops those that are too old.
    pub async fn notifications(&self, machine: Option<&str>, now: Timestamp) -> Result<Vec<QueuedNotification>> {
        sqlx::query("DELETE FROM notifications WHERE created_at < $1").bind((now - LIFE).0).execute(&self.pool).await?;
        let query = "SELECT id, created_at, document FROM notifications WHERE machine = $1 ORDER BY ordinal";
        let rows: Vec<(String, i64, String)> =
            sqlx::query_as(query).bind(machine.unwrap_or_default()).fetch_all(&self.pool).await?;
        let queued = |(id, at, document): (_, _, String)| {
            Some(QueuedNotification { id, at: Timestamp(at), notification: from_json(&document).ok()? })
        };
        Ok(rows.into_iter().filter_map(queued).collect())
    }

    /// For a notification that no session's step has led to.
    pub async fn add_notification(&self, machine: Option<&str>, new: &Notification, at: Timestamp) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        enqueue(&mut transaction, machine, new, at).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn remove_notification(&self, id: &str) -> Result<()> {
        Ok(sqlx::query("DELETE FROM notifications WHERE id = $1").bind(id).execute(&self.pool).await.map(drop)?)
    }
}

pub(crate) async fn enqueue(
    connection: &mut AnyConnection,
    machine: Option<&str>,
    new: &Notification,
    at: Timestamp,
) -> Result<()> {
    let query = "INSERT INTO notifications (id, machine, created_at, document, ordinal)
                 SELECT $1, $2, $3, $4, COALESCE(MAX(ordinal), 0) + 1 FROM notifications";
    let query = sqlx::query(query).bind(uuid::Uuid::new_v4().to_string()).bind(machine.unwrap_or_default());
    Ok(query.bind(at.0).bind(to_json(new)?).execute(connection).await.map(drop)?)
}
