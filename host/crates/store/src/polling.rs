//! How far each repository has been polled, and how each source is doing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use copilotd_core::Timestamp;
use copilotd_core::ports::RequestUsage;
use serde::{Deserialize, Serialize};

use crate::{Result, Store, readable, to_json, without_nul};

/// How far a repository has been polled. Every earlier change has been dealt with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PollPosition {
    pub source: String,
    /// In lower case.
    pub repo: String,
    /// The identity of the source that gave the cursors and the stamp.
    pub identity: String,
    pub cursor: Option<String>,
    pub pulls_cursor: Option<String>,
    /// From a sweep before the poll that gave the cursors.
    pub stamp: Option<String>,
    /// A checksum of the conditions that the open subjects were last matched against, and when that was.
    pub listed: Option<(String, Timestamp)>,
    /// The latest change that a poll has shown, by the source's clock. Nothing older has a command that is still to be found.
    pub changed_until: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceHealth {
    pub source: String,
    /// By repository in lower case, when a poll or a sweep last found it readable and up to date.
    pub polled_at: BTreeMap<String, Timestamp>,
    pub usage: RequestUsage,
}

impl SourceHealth {
    pub fn last_poll(all: &[SourceHealth], source: &str, repo: &str) -> Option<Timestamp> {
        all.iter().find(|health| health.source == source)?.polled_at.get(&repo.to_lowercase()).copied()
    }
}

impl Store {
    pub async fn positions(&self) -> Result<Vec<PollPosition>> {
        Ok(readable(sqlx::query_scalar("SELECT document FROM positions").fetch_all(&self.pool).await?))
    }

    /// Each member of a fleet records what it polls, and the latest counts.
    pub async fn source_health(&self) -> Result<Vec<SourceHealth>> {
        let mut all: Vec<SourceHealth> =
            readable(sqlx::query_scalar("SELECT document FROM source_health").fetch_all(&self.pool).await?);
        all.sort_by_cached_key(|health| (health.source.clone(), Reverse(health.polled_at.values().max().copied())));
        all.dedup_by(|older, latest| {
            for (repo, at) in older.polled_at.iter().filter(|_| older.source == latest.source) {
                latest.polled_at.entry(repo.clone()).and_modify(|known| *known = (*known).max(*at)).or_insert(*at);
            }
            older.source == latest.source
        });
        Ok(all)
    }

    pub async fn record_polling(
        &self,
        machine: Option<&str>,
        positions: &[PollPosition],
        sources: &[SourceHealth],
    ) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        for position in positions {
            let query = "INSERT INTO positions (source, repo, document) VALUES ($1, $2, $3)
                         ON CONFLICT (source, repo) DO UPDATE SET document = excluded.document";
            let query = sqlx::query(query).bind(without_nul(&position.source)).bind(without_nul(&position.repo));
            query.bind(to_json(position)?).execute(&mut *transaction).await?;
        }
        for health in sources {
            let query = "INSERT INTO source_health (source, document) VALUES ($1, $2)
                         ON CONFLICT (source) DO UPDATE SET document = excluded.document";
            let query =
                sqlx::query(query).bind(without_nul(&format!("{}:{}", health.source, machine.unwrap_or_default())));
            query.bind(to_json(health)?).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
