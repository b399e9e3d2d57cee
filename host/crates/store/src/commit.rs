//! Writing sessions: each step goes into one transaction with its timeline, comments, spending and verdict.

use std::time::Duration;

use copilotd_core::{Notification, OutcomeChange, Session, Spend, Timestamp};
use sqlx::AnyConnection;

use crate::deletions::delete_session;
use crate::fleet::{ADMISSIONS, REVISIONS, increment, leave_behind};
use crate::{
    OutboxEntry, Result, Store, StoreError, notifications, outbox, outcomes, session_record, spending, timeline,
    without_nul,
};

/// A verdict is needed only until its request file has been deleted.
const VERDICT_LIFE: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// One step of one session. All of it is stored, or none.
pub struct SessionChange<'a> {
    pub session: &'a Session,
    pub reasons: &'a [String],
    pub comments: &'a [OutboxEntry],
    pub notices: &'a [String],
    pub notifications: &'a [Notification],
    pub decision: Option<&'a RequestVerdict>,
    pub spent: Spend,
    pub refunds_run: bool,
    pub outcome: Option<&'a OutcomeChange>,
    pub left_behind: Option<&'a Session>,
    /// `None` outside a fleet, where nobody else writes.
    pub precondition: Option<Precondition>,
    pub at: Timestamp,
}

/// The stored state that a change was decided on. If that has changed, the commit fails with [`StoreError::Conflict`].
#[derive(Clone, Copy, Default)]
pub struct Precondition {
    /// The session's revision. `None` if the subject had no session.
    pub revision: Option<i64>,
    /// The count of admissions, for a change that takes a slot, since budgets and caps depend on all sessions.
    pub admissions: Option<i64>,
}

impl<'a> SessionChange<'a> {
    /// A change that has no effect beyond the session and its timeline.
    pub fn of(session: &'a Session, reasons: &'a [String], at: Timestamp) -> SessionChange<'a> {
        SessionChange {
            session,
            reasons,
            comments: &[],
            notices: &[],
            notifications: &[],
            decision: None,
            spent: Spend::default(),
            refunds_run: false,
            outcome: None,
            left_behind: None,
            precondition: None,
            at,
        }
    }
}

/// Whether a request was accepted. The command that sent the request waits for this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestVerdict {
    pub request_id: String,
    pub refusal: Option<String>,
}

impl Store {
    /// Returns the revision that the sessions now have.
    pub async fn commit(&self, changes: &[SessionChange<'_>]) -> Result<i64> {
        let mut transaction = self.begin_write().await?;
        let revision = increment(&mut transaction, REVISIONS).await?;
        for change in changes {
            write_change(&mut transaction, change, revision).await?;
        }
        transaction.commit().await?;
        if changes.iter().any(|change| !change.notices.is_empty()) {
            self.has_notices.send_replace(());
        }
        Ok(revision)
    }

    /// Stores the verdict on a request that changes no session.
    pub async fn store_verdict(&self, decision: &RequestVerdict, at: Timestamp) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        write_decision(&mut transaction, decision, at).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn verdict(&self, request_id: &str) -> Result<Option<RequestVerdict>> {
        let query = sqlx::query_scalar("SELECT refusal FROM verdicts WHERE request_id = $1").bind(request_id);
        let refusal = query.fetch_optional(&self.pool).await?;
        Ok(refusal.map(|refusal| RequestVerdict { request_id: request_id.into(), refusal }))
    }

    pub async fn forget(&self, session: &Session, precondition: Option<Precondition>) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        check(&mut transaction, session, precondition).await?;
        delete_session(&mut transaction, &session.id).await?;
        Ok(transaction.commit().await?)
    }
}

async fn check(connection: &mut AnyConnection, session: &Session, precondition: Option<Precondition>) -> Result<()> {
    let Some(Precondition { revision, admissions }) = precondition else { return Ok(()) };
    let stored = sqlx::query_scalar("SELECT revision FROM sessions WHERE id = $1 OR subject_key = $2");
    let stored = stored.bind(&session.id.0).bind(without_nul(&session.key.canonical()));
    let is_as_read = stored.fetch_optional(&mut *connection).await? == revision;
    let is_next = match admissions {
        Some(known) => increment(connection, ADMISSIONS).await? == known + 1,
        None => true,
    };
    if is_as_read && is_next { Ok(()) } else { Err(StoreError::Conflict) }
}

pub async fn write_change(connection: &mut AnyConnection, change: &SessionChange<'_>, revision: i64) -> Result<()> {
    check(connection, change.session, change.precondition).await?;
    write_session(connection, change.session, revision).await?;
    if let Some(stray) = change.left_behind {
        leave_behind(connection, stray).await?;
    }
    timeline::append(connection, &change.session.id, change.reasons, None, change.at).await?;
    for comment in change.comments {
        outbox::enqueue_comment(connection, comment).await?;
    }
    for notice in change.notices {
        outbox::enqueue_notice(connection, &change.session.id, notice).await?;
    }
    for notification in change.notifications {
        notifications::enqueue(connection, change.session.owner.machine.as_deref(), notification, change.at).await?;
    }
    if change.spent != Spend::default() {
        spending::charge(connection, change.session, change.spent, change.at).await?;
    }
    if change.refunds_run {
        spending::refund_run(connection, change.session, change.at).await?;
    }
    if let Some(outcome) = change.outcome {
        outcomes::write(connection, outcome, change.at).await?;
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
    let (key, short_key) =
        (without_nul(&session.key.canonical()), without_nul(&session.key.to_string().to_lowercase()));
    let query = sqlx::query(query).bind(&session.id.0).bind(key).bind(session.created_at.0).bind(short_key);
    let query = query.bind(session.group().name()).bind(session_record::encode(session)?).bind(revision);
    Ok(query.execute(connection).await.map(drop)?)
}

async fn write_decision(connection: &mut AnyConnection, decision: &RequestVerdict, at: Timestamp) -> Result<()> {
    let expired = (at - VERDICT_LIFE).0;
    sqlx::query("DELETE FROM verdicts WHERE decided_at < $1").bind(expired).execute(&mut *connection).await?;
    sqlx::query("DELETE FROM requests WHERE id = $1").bind(&decision.request_id).execute(&mut *connection).await?;
    let query = "INSERT INTO verdicts (request_id, decided_at, refusal) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    let query = sqlx::query(query).bind(&decision.request_id).bind(at.0);
    Ok(query.bind(decision.refusal.as_deref().map(without_nul)).execute(connection).await.map(drop)?)
}
