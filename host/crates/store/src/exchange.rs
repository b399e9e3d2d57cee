//! What the members of a fleet leave for each other.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::{Session, SessionId, Spend, Timestamp};
use sqlx::AnyConnection;

use crate::connect::check_version;
use crate::mailbox::{self, Mailbox, Request};
use crate::sessions::extend_timeline;
use crate::{Change, Result, Store, document, parse, parse_all};

/// How often each has happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub revisions: i64,
    pub admissions: i64,
    pub deletions: i64,
}

impl Store {
    /// Also fails if a newer release has migrated the database meanwhile.
    pub async fn counters(&self) -> Result<Counters> {
        let query = "SELECT name, value FROM counters UNION ALL SELECT 'schema', MAX(version) FROM migrations";
        let rows: BTreeMap<String, i64> = sqlx::query_as(query).fetch_all(&self.pool).await?.into_iter().collect();
        let count = |name: &str| rows.get(name).copied().unwrap_or(0);
        check_version(count("schema"))?;
        Ok(Counters { revisions: count("revisions"), admissions: count("admissions"), deletions: count("deletions") })
    }

    /// Each with its revision.
    pub async fn sessions_after(&self, revision: i64) -> Result<Vec<(Session, i64)>> {
        let query = sqlx::query_as("SELECT document, revision FROM sessions WHERE revision > $1").bind(revision);
        let rows: Vec<(String, i64)> = query.fetch_all(&self.pool).await?;
        rows.into_iter().map(|(session, revision)| Ok((parse(&session)?, revision))).collect()
    }

    pub async fn session_ids(&self) -> Result<BTreeSet<SessionId>> {
        self.ids("SELECT id FROM sessions").await
    }

    /// An operator's goes where the session's machine finds it, whichever that is. Returns its id.
    pub async fn send(&self, mailbox: &Mailbox, request: Request, now: Timestamp) -> Result<String> {
        if !self.is_shared() || request.from.is_some() {
            return Ok(mailbox.send(request, now)?);
        }
        let id = mailbox::new_id(now);
        let query = sqlx::query("INSERT INTO requests (id, document) VALUES ($1, $2)");
        query.bind(&id).bind(document(&request)?).execute(&self.pool).await?;
        Ok(id)
    }

    /// Oldest first, each with its id. One that only a newer release can read is left for that.
    pub async fn requests(&self) -> Result<Vec<(String, Request)>> {
        let query = sqlx::query_as("SELECT id, document FROM requests ORDER BY id");
        let rows: Vec<(String, String)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().filter_map(|(id, request)| Some((id, parse(&request).ok()?))).collect())
    }

    pub async fn nudge(&self, id: &SessionId) -> Result<()> {
        let query = sqlx::query("INSERT INTO nudges (session_id) VALUES ($1) ON CONFLICT DO NOTHING");
        Ok(query.bind(&id.0).execute(&self.pool).await.map(drop)?)
    }

    pub async fn nudges(&self) -> Result<BTreeSet<SessionId>> {
        self.ids("SELECT session_id FROM nudges").await
    }

    pub async fn remove_nudge(&self, id: &SessionId) -> Result<()> {
        Ok(sqlx::query("DELETE FROM nudges WHERE session_id = $1").bind(&id.0).execute(&self.pool).await.map(drop)?)
    }

    pub async fn strays(&self, machine: &str) -> Result<Vec<Session>> {
        let query = sqlx::query_scalar("SELECT document FROM strays WHERE machine = $1 ORDER BY session_id");
        parse_all(query.bind(machine).fetch_all(&self.pool).await?)
    }

    /// The reasons go to the timeline, and what its last run there used to the day's spending.
    pub async fn settle_stray(&self, stray: &Session, reasons: &[String], spent: Spend, at: Timestamp) -> Result<()> {
        let (mut transaction, change) = (self.begin_write().await?, Change { spent, ..Change::of(stray, reasons, at) });
        let query = sqlx::query("DELETE FROM strays WHERE machine = $1 AND session_id = $2");
        query.bind(&stray.machine).bind(&stray.id.0).execute(&mut *transaction).await?;
        extend_timeline(&mut transaction, &change).await?;
        crate::spending::charge(&mut transaction, &change).await?;
        Ok(transaction.commit().await?)
    }

    async fn ids(&self, query: &'static str) -> Result<BTreeSet<SessionId>> {
        Ok(sqlx::query_scalar(query).fetch_all(&self.pool).await?.into_iter().map(SessionId).collect())
    }
}

/// Returns its new value. The column's default is 1, so the first is 2.
pub(crate) async fn count(connection: &mut AnyConnection, counter: &str) -> Result<i64> {
    let query = "INSERT INTO counters (name, value) VALUES ($1, $2)
                 ON CONFLICT (name) DO UPDATE SET value = counters.value + 1 RETURNING value";
    let first: i64 = if counter == "revisions" { 2 } else { 1 };
    Ok(sqlx::query_scalar(query).bind(counter).bind(first).fetch_one(connection).await?)
}

pub(crate) async fn leave_behind(connection: &mut AnyConnection, stray: &Session) -> Result<()> {
    let query = "INSERT INTO strays (machine, session_id, document) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    let query = sqlx::query(query).bind(stray.machine.as_deref().unwrap_or_default()).bind(&stray.id.0);
    Ok(query.bind(document(stray)?).execute(connection).await.map(drop)?)
}
