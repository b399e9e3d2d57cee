//! How far each rule's schedule has come in each repository.

use std::collections::BTreeMap;

use copilotd_core::{Schedule, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Result, Store, from_json, to_json, without_nul};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScheduleRecord {
    pub schedule: Schedule,
    /// When the latest turn was taken or skipped, or else when the schedule was first seen.
    pub turn_at: Timestamp,
    pub stage: TurnStage,
}

/// Each text is the id of an issue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TurnStage {
    Idle,
    /// An issue is to be opened, unless `previous` is still waiting for its session.
    Due {
        previous: Option<String>,
    },
    Opened(String),
    /// The issue has the rule's labels and assignee.
    Triggered(String),
}

impl Store {
    /// A damaged record is left out, so that its schedule begins afresh.
    pub async fn schedules(&self) -> Result<BTreeMap<String, ScheduleRecord>> {
        let rows: Vec<(String, String)> =
            sqlx::query_as("SELECT name, document FROM schedules").fetch_all(&self.pool).await?;
        Ok(rows.into_iter().filter_map(|(name, document)| Some((name, from_json(&document).ok()?))).collect())
    }

    /// Stores `new` only if the record is still `expected`, so that one machine takes each step. Returns whether it did.
    pub async fn replace_schedule(
        &self,
        name: &str,
        expected: Option<&ScheduleRecord>,
        new: &ScheduleRecord,
    ) -> Result<bool> {
        let (name, mut transaction) = (without_nul(name), self.begin_write().await?);
        let query = sqlx::query_scalar("SELECT document FROM schedules WHERE name = $1").bind(&name);
        let stored: Option<String> = query.fetch_optional(&mut *transaction).await?;
        let is_expected = stored.and_then(|document| from_json(&document).ok()).as_ref() == expected;
        if is_expected {
            let query = "INSERT INTO schedules (name, document) VALUES ($1, $2)
                         ON CONFLICT (name) DO UPDATE SET document = excluded.document";
            sqlx::query(query).bind(&name).bind(to_json(new)?).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await.map(|()| is_expected)?)
    }

    pub async fn delete_schedule(&self, name: &str) -> Result<()> {
        Ok(sqlx::query("DELETE FROM schedules WHERE name = $1").bind(name).execute(&self.pool).await.map(drop)?)
    }
}
