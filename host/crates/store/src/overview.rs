//! Part of the sessions, for lists that must be quick however many there are.

use std::collections::BTreeMap;

use copilotd_core::{Session, Standing};

use crate::{Result, Store, parse_all};

impl Store {
    pub async fn tally(&self) -> Result<BTreeMap<Standing, usize>> {
        let query = "SELECT standing, COUNT(*) FROM sessions GROUP BY standing";
        let rows: Vec<(String, i64)> = sqlx::query_as(query).fetch_all(&self.pool).await?;
        let count = |standing: Standing| {
            rows.iter().find(|(name, _)| name == standing.name()).map(|(_, count)| (standing, *count as usize))
        };
        Ok(Standing::ALL.into_iter().filter_map(count).collect())
    }

    /// Oldest first, after passing over `skipped`.
    pub async fn sessions_in(&self, standing: Standing, skipped: usize, most: usize) -> Result<Vec<Session>> {
        let query = "SELECT document FROM sessions WHERE standing = $1
                     ORDER BY created_at, LENGTH(subject_key), subject_key LIMIT $2 OFFSET $3";
        let number = |count| i64::try_from(count).unwrap_or(i64::MAX);
        let query = sqlx::query_scalar(query).bind(standing.name()).bind(number(most)).bind(number(skipped));
        parse_all(query.fetch_all(&self.pool).await?)
    }

    /// Those whose key is another's too, but for the source.
    pub async fn namesakes(&self) -> Result<Vec<Session>> {
        let query = "SELECT document FROM sessions
                     WHERE short_key IN (SELECT short_key FROM sessions GROUP BY short_key HAVING COUNT(*) > 1)";
        parse_all(sqlx::query_scalar(query).fetch_all(&self.pool).await?)
    }
}
