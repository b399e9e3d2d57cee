//! Deleting sessions, and telling those who hold copies of them.

use std::collections::BTreeSet;

use copilotd_core::SessionId;
use sqlx::AnyConnection;

use crate::fleet::{DELETIONS, increment};
use crate::{Result, Store};

/// Whoever has missed more deletions than these reads the id of every session.
const REMEMBERED: i64 = 64;

impl Store {
    /// The sessions that a copy must drop. It has those in `known`, and was right when the count of deletions was `count`.
    pub async fn deleted_since(
        &self,
        count: i64,
        known: impl Iterator<Item = &SessionId>,
    ) -> Result<BTreeSet<SessionId>> {
        // An operator may have put a row back.
        let query = "SELECT number, session_id, (SELECT COUNT(*) FROM sessions WHERE id = session_id)
                     FROM deletions WHERE number > $1";
        let rows: Vec<(i64, String, i64)> = sqlx::query_as(query).bind(count).fetch_all(&self.pool).await?;
        if rows.iter().any(|(number, ..)| *number == count + 1) {
            return Ok(rows.into_iter().filter(|(.., stored)| *stored == 0).map(|(_, id, _)| SessionId(id)).collect());
        }
        let stored = self.session_ids().await?;
        Ok(known.filter(|id| !stored.contains(id)).cloned().collect())
    }
}

pub(crate) async fn delete_session(connection: &mut AnyConnection, id: &SessionId) -> Result<()> {
    for query in [
        "DELETE FROM sessions WHERE id = $1",
        "DELETE FROM timeline WHERE session_id = $1",
        "DELETE FROM outbox WHERE session_id = $1",
        "DELETE FROM notices WHERE session_id = $1",
        "DELETE FROM troubles WHERE session_id = $1",
        "DELETE FROM nudges WHERE session_id = $1",
    ] {
        sqlx::query(query).bind(&id.0).execute(&mut *connection).await?;
    }
    let number = increment(connection, DELETIONS).await?;
    // A copied database brings its own counter, so later numbers may be left from before.
    let expiry = sqlx::query("DELETE FROM deletions WHERE number <= $1 OR number >= $2");
    expiry.bind(number - REMEMBERED).bind(number).execute(&mut *connection).await?;
    let entry = sqlx::query("INSERT INTO deletions (number, session_id) VALUES ($1, $2)").bind(number).bind(&id.0);
    Ok(entry.execute(connection).await.map(drop)?)
}
