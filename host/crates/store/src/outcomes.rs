//! What became of the work that was offered for review.

use std::time::Duration;

use copilotd_core::{OutcomeChange, ReviewOutcome, Timestamp};
use sqlx::AnyConnection;

use crate::{Result, Store, readable, to_json, without_nul};

const OUTCOME_LIFE: Duration = Duration::from_secs(2 * 366 * 24 * 60 * 60);

impl Store {
    /// Oldest first.
    pub async fn outcomes_since(&self, since: Timestamp) -> Result<Vec<ReviewOutcome>> {
        let query = sqlx::query_scalar("SELECT document FROM outcomes WHERE ended_at >= $1 ORDER BY ended_at, id");
        Ok(readable(query.bind(since.0).fetch_all(&self.pool).await?))
    }
}

pub async fn write(connection: &mut AnyConnection, change: &OutcomeChange, now: Timestamp) -> Result<()> {
    let (OutcomeChange::Record(id, _) | OutcomeChange::Withdraw(id)) = change;
    let deleting = sqlx::query("DELETE FROM outcomes WHERE id = $1 OR ended_at < $2");
    deleting.bind(without_nul(id)).bind((now - OUTCOME_LIFE).0).execute(&mut *connection).await?;
    if let OutcomeChange::Record(_, outcome) = change {
        let query = sqlx::query("INSERT INTO outcomes (id, ended_at, document) VALUES ($1, $2, $3)");
        query.bind(without_nul(id)).bind(outcome.ended_at.0).bind(to_json(outcome)?).execute(connection).await?;
    }
    Ok(())
}
