//! Sessions, their timelines, and the verdicts on requests.

use std::time::Duration;

use copilotd_core::{Session, SessionId, Spend, Timestamp};
use sqlx::AnyConnection;

use crate::{Outgoing, Result, Store, StoreError, parse_all, storable};

const LONGEST_TIMELINE: i64 = 200;
/// A verdict is needed only until its request file has been deleted.
const VERDICT_LIFE: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// One step of one session. All of it is stored, or none.
pub struct Change<'a> {
    pub session: &'a Session,
    pub reasons: &'a [String],
    pub comments: &'a [Outgoing],
    pub notices: &'a [String],
    pub decision: Option<&'a Decision>,
    pub spent: Spend,
    pub at: Timestamp,
}

impl<'a> Change<'a> {
    /// One that has no effect beyond the session and its timeline.
    pub fn of(session: &'a Session, reasons: &'a [String], at: Timestamp) -> Change<'a> {
        Change { session, reasons, comments: &[], notices: &[], decision: None, spent: Spend::default(), at }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub request_id: String,
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub at: Timestamp,
    pub reason: String,
}

impl Store {
    /// Oldest first.
    pub async fn sessions(&self) -> Result<Vec<Session>> {
        let query = "SELECT document FROM sessions ORDER BY created_at, LENGTH(subject_key), subject_key";
        parse_all(sqlx::query_scalar(query).fetch_all(&self.pool).await?)
    }

    pub async fn session(&self, id: &SessionId) -> Result<Option<Session>> {
        let query = sqlx::query_scalar("SELECT document FROM sessions WHERE id = $1").bind(&id.0);
        let document: Option<String> = query.fetch_optional(&self.pool).await?;
        document.map(|document| serde_json::from_str(&document).map_err(StoreError::Document)).transpose()
    }

    pub async fn commit(&self, changes: &[Change<'_>]) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        for change in changes {
            write_change(&mut transaction, change).await?;
        }
        transaction.commit().await?;
        if changes.iter().any(|change| !change.notices.is_empty()) {
            self.has_notices.send_replace(());
        }
        Ok(())
    }

    /// For a request that changes no session.
    pub async fn decide(&self, decision: &Decision, at: Timestamp) -> Result<()> {
        write_decision(&mut *self.pool.acquire().await?, decision, at).await
    }

    pub async fn decision(&self, request_id: &str) -> Result<Option<Decision>> {
        let query = sqlx::query_scalar("SELECT refusal FROM verdicts WHERE request_id = $1").bind(request_id);
        Ok(query.fetch_optional(&self.pool).await?.map(|refusal| Decision { request_id: request_id.into(), refusal }))
    }

    pub async fn forget(&self, session: &SessionId) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        for query in [
            "DELETE FROM sessions WHERE id = $1",
            "DELETE FROM timeline WHERE session_id = $1",
            "DELETE FROM outbox WHERE session_id = $1",
            "DELETE FROM notices WHERE session_id = $1",
            "DELETE FROM troubles WHERE session_id = $1",
        ] {
            sqlx::query(query).bind(&session.0).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Oldest first.
    pub async fn timeline(&self, session: &SessionId) -> Result<Vec<Event>> {
        let query = "SELECT happened_at, reason FROM timeline WHERE session_id = $1 ORDER BY ordinal";
        let rows: Vec<(i64, String)> = sqlx::query_as(query).bind(&session.0).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(at, reason)| Event { at: Timestamp(at), reason }).collect())
    }
}

pub(crate) async fn write_change(connection: &mut AnyConnection, change: &Change<'_>) -> Result<()> {
    write_session(connection, change.session).await?;
    extend_timeline(connection, change).await?;
    for comment in change.comments {
        crate::outbox::enqueue(connection, comment).await?;
    }
    for notice in change.notices {
        crate::notices::enqueue(connection, &change.session.id, notice).await?;
    }
    if change.spent != Spend::default() {
        crate::spending::charge(connection, change).await?;
    }
    if let Some(decision) = change.decision {
        write_decision(connection, decision, change.at).await?;
    }
    Ok(())
}

async fn write_session(connection: &mut AnyConnection, session: &Session) -> Result<()> {
    let query = "INSERT INTO sessions (id, subject_key, created_at, short_key, standing, document)
                 VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT (id) DO UPDATE SET subject_key = excluded.subject_key, short_key = excluded.short_key,
                     standing = excluded.standing, document = excluded.document";
    sqlx::query(query)
        .bind(&session.id.0)
        .bind(storable(&session.key.canonical()))
        .bind(session.created_at.0)
        .bind(storable(&session.key.to_string().to_lowercase()))
        .bind(session.standing().name())
        .bind(serde_json::to_string(session).map_err(StoreError::Document)?)
        .execute(connection)
        .await?;
    Ok(())
}

async fn extend_timeline(connection: &mut AnyConnection, change: &Change<'_>) -> Result<()> {
    let id = &change.session.id.0;
    let query = sqlx::query_scalar("SELECT COALESCE(MAX(ordinal), 0) FROM timeline WHERE session_id = $1").bind(id);
    let mut ordinal: i64 = query.fetch_one(&mut *connection).await?;
    for reason in change.reasons {
        ordinal += 1;
        let query =
            sqlx::query("INSERT INTO timeline (session_id, ordinal, happened_at, reason) VALUES ($1, $2, $3, $4)");
        query.bind(id).bind(ordinal).bind(change.at.0).bind(storable(reason)).execute(&mut *connection).await?;
    }
    let query = sqlx::query("DELETE FROM timeline WHERE session_id = $1 AND ordinal <= $2");
    query.bind(id).bind(ordinal - LONGEST_TIMELINE).execute(connection).await?;
    Ok(())
}

async fn write_decision(connection: &mut AnyConnection, decision: &Decision, at: Timestamp) -> Result<()> {
    let expired = at.0 - VERDICT_LIFE.as_millis() as i64;
    sqlx::query("DELETE FROM verdicts WHERE decided_at < $1").bind(expired).execute(&mut *connection).await?;
    sqlx::query("INSERT INTO verdicts (request_id, decided_at, refusal) VALUES ($1, $2, $3)")
        .bind(&decision.request_id)
        .bind(at.0)
        .bind(decision.refusal.as_deref().map(storable))
        .execute(connection)
        .await?;
    Ok(())
}
