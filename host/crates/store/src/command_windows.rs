//! Since when commands in comments have counted. The daemon names each window.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::Timestamp;

use crate::{Result, Store, without_nul};

impl Store {
    pub async fn command_windows(&self) -> Result<BTreeMap<String, Timestamp>> {
        let rows: Vec<(String, i64)> =
            sqlx::query_as("SELECT name, since FROM command_windows").fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(name, since)| (name, Timestamp(since))).collect())
    }

    /// Closes every other window. One that is not open yet opens at `since`.
    pub async fn keep_command_windows(&self, wanted: &BTreeSet<String>, since: Timestamp) -> Result<()> {
        let open: BTreeSet<String> = self.command_windows().await?.into_keys().collect();
        if open == *wanted {
            return Ok(());
        }
        let mut transaction = self.begin_write().await?;
        for name in open.difference(wanted) {
            sqlx::query("DELETE FROM command_windows WHERE name = $1").bind(name).execute(&mut *transaction).await?;
        }
        for name in wanted.difference(&open) {
            let query = sqlx::query("INSERT INTO command_windows (name, since) VALUES ($1, $2) ON CONFLICT DO NOTHING");
            query.bind(without_nul(name)).bind(since.0).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
