//! What has been decided on and not yet posted: comments for the tracker, and notices for the sessions' threads in chat.

use copilotd_core::{CommentTarget, SessionId};
use sqlx::AnyConnection;

use crate::{Result, Store, from_json, to_json, without_nul};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutboxEntry {
    /// Random, and posted with the comment as its dedupe key.
    pub id: String,
    pub session: SessionId,
    pub to: CommentTarget,
    pub body: String,
    /// Counted before each attempt, so that after a crash it is known that one may have got through.
    pub attempts: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChatNotice {
    pub id: String,
    pub session: SessionId,
    pub body: String,
}

impl Store {
    /// In the order they were added. A comment whose destination is damaged goes to the subject, so it is not lost.
    pub async fn outbox(&self) -> Result<Vec<OutboxEntry>> {
        let query = "SELECT id, session_id, destination, body, attempts FROM outbox ORDER BY ordinal";
        let rows: Vec<(String, String, String, String, i64)> = sqlx::query_as(query).fetch_all(&self.pool).await?;
        let outgoing = |(id, session, to, body, attempts): (_, _, String, _, i64)| {
            let (session, attempts) = (SessionId(session), attempts.try_into().unwrap_or(u32::MAX));
            OutboxEntry { id, session, to: from_json(&to).unwrap_or(CommentTarget::Issue), body, attempts }
        };
        Ok(rows.into_iter().map(outgoing).collect())
    }

    pub async fn count_attempt(&self, id: &str) -> Result<()> {
        sqlx::query("UPDATE outbox SET attempts = attempts + 1 WHERE id = $1").bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// Returns whether the comment was still in the outbox.
    pub async fn dequeue(&self, id: &str) -> Result<bool> {
        Ok(sqlx::query("DELETE FROM outbox WHERE id = $1").bind(id).execute(&self.pool).await?.rows_affected() > 0)
    }

    /// In the order they were added.
    pub async fn notices(&self) -> Result<Vec<ChatNotice>> {
        let query = sqlx::query_as("SELECT id, session_id, body FROM notices ORDER BY ordinal");
        let rows: Vec<(String, String, String)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(id, session, body)| ChatNotice { id, session: SessionId(session), body }).collect())
    }

    /// The receiver is notified whenever this process adds a notice.
    pub fn watch_notices(&self) -> tokio::sync::watch::Receiver<()> {
        self.has_notices.subscribe()
    }

    pub async fn remove_notice(&self, id: &str) -> Result<()> {
        Ok(sqlx::query("DELETE FROM notices WHERE id = $1").bind(id).execute(&self.pool).await.map(drop)?)
    }
}

pub(crate) async fn enqueue_comment(connection: &mut AnyConnection, comment: &OutboxEntry) -> Result<()> {
    let query = "INSERT INTO outbox (id, session_id, destination, body, attempts, ordinal)
                 SELECT $1, $2, $3, $4, 0, COALESCE(MAX(ordinal), 0) + 1 FROM outbox";
    let query = sqlx::query(query).bind(&comment.id).bind(&comment.session.0).bind(to_json(&comment.to)?);
    Ok(query.bind(without_nul(&comment.body)).execute(connection).await.map(drop)?)
}

pub(crate) async fn enqueue_notice(connection: &mut AnyConnection, session: &SessionId, body: &str) -> Result<()> {
    let query = "INSERT INTO notices (id, session_id, body, ordinal)
                 SELECT $1, $2, $3, COALESCE(MAX(ordinal), 0) + 1 FROM notices";
    let query = sqlx::query(query).bind(uuid::Uuid::new_v4().to_string()).bind(&session.0).bind(without_nul(body));
    Ok(query.execute(connection).await.map(drop)?)
}
