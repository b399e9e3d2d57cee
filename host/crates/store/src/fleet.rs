//! What the members of a fleet leave for each other.

use std::collections::BTreeMap;

use copilotd_core::{Session, SessionId, Spend, Timestamp};
use sqlx::AnyConnection;

use crate::connect::check_version;
use crate::mailbox::{self, Mailbox, SessionRequest};
use crate::{Result, Store, from_json, session_record, timeline, to_json};

/// How many commits, admissions and deletions there have been. A member that sees no change need not read further.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChangeCounters {
    pub revisions: i64,
    pub admissions: i64,
    pub deletions: i64,
}

/// The rows of the table `counters`.
pub(crate) const REVISIONS: &str = "revisions";
pub(crate) const ADMISSIONS: &str = "admissions";
pub(crate) const DELETIONS: &str = "deletions";

/// What a machine found when it cleaned up after a session that had moved away.
#[derive(Default)]
pub struct StrayReport {
    /// Timeline entries that each name a rescue and its clone.
    pub rescues: Vec<String>,
    pub remarks: Vec<String>,
    /// What a run used whose end was not stored.
    pub spent: Spend,
}

impl Store {
    /// Also fails if a newer release has migrated the database meanwhile.
    pub async fn counters(&self) -> Result<ChangeCounters> {
        let query = "SELECT name, value FROM counters UNION ALL SELECT 'schema', MAX(version) FROM migrations";
        let rows: BTreeMap<String, i64> = sqlx::query_as(query).fetch_all(&self.pool).await?.into_iter().collect();
        let count = |name: &str| rows.get(name).copied().unwrap_or(0);
        check_version(count("schema"))?;
        Ok(ChangeCounters { revisions: count(REVISIONS), admissions: count(ADMISSIONS), deletions: count(DELETIONS) })
    }

    /// Sends a request and returns its id. In a fleet, an operator's request goes into the database, where any machine
    /// finds it.
    pub async fn send(&self, mailbox: &Mailbox, request: SessionRequest, now: Timestamp) -> Result<String> {
        if !self.is_shared() || request.from.is_some() {
            return Ok(mailbox.send(request, now)?);
        }
        let id = mailbox::new_id(now);
        let query = sqlx::query("INSERT INTO requests (id, document) VALUES ($1, $2)");
        query.bind(&id).bind(to_json(&request)?).execute(&self.pool).await?;
        Ok(id)
    }

    /// The operators' requests, oldest first and with their ids. A request that only a newer release can read is left
    /// for that release.
    pub async fn requests(&self) -> Result<Vec<(String, SessionRequest)>> {
        let query = sqlx::query_as("SELECT id, document FROM requests ORDER BY id");
        let rows: Vec<(String, String)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().filter_map(|(id, request)| Some((id, from_json(&request).ok()?))).collect())
    }

    /// Asks the session's machine to read its subject. `token` must be new each time.
    pub async fn nudge(&self, id: &SessionId, token: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO nudges (session_id, token) VALUES ($1, $2) ON CONFLICT (session_id) DO UPDATE SET token = $2",
        );
        Ok(query.bind(&id.0).bind(token).execute(&self.pool).await.map(drop)?)
    }

    /// The token of each session's latest nudge.
    pub async fn nudges(&self) -> Result<BTreeMap<SessionId, String>> {
        let rows = sqlx::query_as("SELECT session_id, token FROM nudges").fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(id, token)| (SessionId(id), token)).collect())
    }

    /// A later nudge stays.
    pub async fn remove_nudge(&self, id: &SessionId, token: &str) -> Result<()> {
        let query = sqlx::query("DELETE FROM nudges WHERE session_id = $1 AND token = $2");
        Ok(query.bind(&id.0).bind(token).execute(&self.pool).await.map(drop)?)
    }

    /// The sessions that have left `machine`, as they were there. It still has their worktrees.
    pub async fn strays(&self, machine: &str) -> Result<Vec<(SessionId, serde_json::Result<Session>)>> {
        let query = sqlx::query_as("SELECT session_id, document FROM strays WHERE machine = $1 ORDER BY session_id");
        let rows: Vec<(String, String)> = query.bind(machine).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(id, document)| (SessionId(id), session_record::decode(&document))).collect())
    }

    pub async fn settle_stray(&self, stray: &Session, report: &StrayReport, at: Timestamp) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        let query = sqlx::query("DELETE FROM strays WHERE machine = $1 AND session_id = $2");
        query.bind(&stray.owner.machine).bind(&stray.id.0).execute(&mut *transaction).await?;
        timeline::append(&mut transaction, &stray.id, &report.rescues, Some(timeline::STRAY_RESCUE), at).await?;
        timeline::append(&mut transaction, &stray.id, &report.remarks, None, at).await?;
        crate::spending::charge(&mut transaction, stray, report.spent, at).await?;
        Ok(transaction.commit().await?)
    }
}

/// Returns the new value.
pub(crate) async fn increment(connection: &mut AnyConnection, counter: &str) -> Result<i64> {
    let query = "INSERT INTO counters (name, value) VALUES ($1, $2)
                 ON CONFLICT (name) DO UPDATE SET value = counters.value + 1 RETURNING value";
    // The column `sessions.revision` begins at 1.
    let first: i64 = if counter == REVISIONS { 2 } else { 1 };
    Ok(sqlx::query_scalar(query).bind(counter).bind(first).fetch_one(connection).await?)
}

pub(crate) async fn leave_behind(connection: &mut AnyConnection, stray: &Session) -> Result<()> {
    let query = "INSERT INTO strays (machine, session_id, document) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    let query = sqlx::query(query).bind(stray.owner.machine.as_deref().unwrap_or_default()).bind(&stray.id.0);
    Ok(query.bind(session_record::encode(stray)?).execute(connection).await.map(drop)?)
}
