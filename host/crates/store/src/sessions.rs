//! Sessions, their timelines, and the verdicts on requests.

use std::time::Duration;

use copilotd_core::{Session, SessionId, Spend, Timestamp};
use sqlx::AnyConnection;

use crate::exchange::{count, leave_behind};
use crate::{Outgoing, Result, Store, StoreError, document, parse, parse_all, storable};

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
    pub left_behind: Option<&'a Session>,
    /// `None` where nobody else writes.
    pub basis: Option<Basis>,
    pub at: Timestamp,
}

/// What a change was decided on. If that no longer holds, the commit fails with [`StoreError::Overtaken`].
#[derive(Clone, Copy, Default)]
pub struct Basis {
    /// `None` if its subject had no session.
    pub revision: Option<i64>,
    /// For one that takes a slot, since budgets and caps are about all sessions.
    pub admissions: Option<i64>,
}

impl<'a> Change<'a> {
    /// One that has no effect beyond the session and its timeline.
    pub fn of(session: &'a Session, reasons: &'a [String], at: Timestamp) -> Change<'a> {
        Change {
            session,
            reasons,
            comments: &[],
            notices: &[],
            decision: None,
            spent: Spend::default(),
            left_behind: None,
            basis: None,
            at,
        }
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
        document.map(|document| parse(&document)).transpose()
    }

    /// Returns the revision that the sessions now have.
    pub async fn commit(&self, changes: &[Change<'_>]) -> Result<i64> {
        let mut transaction = self.begin_write().await?;
        let revision = count(&mut transaction, "revisions").await?;
        for change in changes {
            write_change(&mut transaction, change, revision).await?;
        }
        transaction.commit().await?;
        if changes.iter().any(|change| !change.notices.is_empty()) {
            self.has_notices.send_replace(());
        }
        Ok(revision)
    }

    /// For a request that changes no session.
    pub async fn decide(&self, decision: &Decision, at: Timestamp) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        write_decision(&mut transaction, decision, at).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn decision(&self, request_id: &str) -> Result<Option<Decision>> {
        let query = sqlx::query_scalar("SELECT refusal FROM verdicts WHERE request_id = $1").bind(request_id);
        Ok(query.fetch_optional(&self.pool).await?.map(|refusal| Decision { request_id: request_id.into(), refusal }))
    }

    pub async fn forget(&self, session: &Session, basis: Option<Basis>) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        check(&mut transaction, session, basis).await?;
        count(&mut transaction, "deletions").await?;
        for query in [
            "DELETE FROM sessions WHERE id = $1",
            "DELETE FROM timeline WHERE session_id = $1",
            "DELETE FROM outbox WHERE session_id = $1",
            "DELETE FROM notices WHERE session_id = $1",
            "DELETE FROM troubles WHERE session_id = $1",
            "DELETE FROM nudges WHERE session_id = $1",
        ] {
            sqlx::query(query).bind(&session.id.0).execute(&mut *transaction).await?;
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

async fn check(connection: &mut AnyConnection, session: &Session, basis: Option<Basis>) -> Result<()> {
    let Some(Basis { revision, admissions }) = basis else { return Ok(()) };
    let stored = sqlx::query_scalar("SELECT revision FROM sessions WHERE id = $1 OR subject_key = $2");
    let stored = stored.bind(&session.id.0).bind(storable(&session.key.canonical()));
    let is_as_read = stored.fetch_optional(&mut *connection).await? == revision;
    let is_next = match admissions {
        Some(known) => count(connection, "admissions").await? == known + 1,
        None => true,
    };
    if is_as_read && is_next { Ok(()) } else { Err(StoreError::Overtaken) }
}

pub(crate) async fn write_change(connection: &mut AnyConnection, change: &Change<'_>, revision: i64) -> Result<()> {
    check(connection, change.session, change.basis).await?;
    write_session(connection, change.session, revision).await?;
    if let Some(stray) = change.left_behind {
        leave_behind(connection, stray).await?;
    }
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

async fn write_session(connection: &mut AnyConnection, session: &Session, revision: i64) -> Result<()> {
    let query = "INSERT INTO sessions (id, subject_key, created_at, short_key, standing, document, revision)
                 VALUES ($1, $2, $3, $4, $5, $6, $7)
                 ON CONFLICT (id) DO UPDATE SET subject_key = excluded.subject_key, short_key = excluded.short_key,
                     standing = excluded.standing, document = excluded.document, revision = excluded.revision";
    sqlx::query(query)
        .bind(&session.id.0)
        .bind(storable(&session.key.canonical()))
        .bind(session.created_at.0)
        .bind(storable(&session.key.to_string().to_lowercase()))
        .bind(session.standing().name())
        .bind(document(session)?)
        .bind(revision)
        .execute(connection)
        .await?;
    Ok(())
}

pub(crate) async fn extend_timeline(connection: &mut AnyConnection, change: &Change<'_>) -> Result<()> {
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
    let expired = (at - VERDICT_LIFE).0;
    sqlx::query("DELETE FROM verdicts WHERE decided_at < $1").bind(expired).execute(&mut *connection).await?;
    sqlx::query("DELETE FROM requests WHERE id = $1").bind(&decision.request_id).execute(&mut *connection).await?;
    sqlx::query("INSERT INTO verdicts (request_id, decided_at, refusal) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
        .bind(&decision.request_id)
        .bind(at.0)
        .bind(decision.refusal.as_deref().map(storable))
        .execute(connection)
        .await?;
    Ok(())
}
