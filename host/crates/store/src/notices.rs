//! What is still to be posted in the sessions' threads in chat.

use copilotd_core::SessionId;
use sqlx::AnyConnection;

use crate::{Result, Store, without_nul};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChatNotice {
    pub id: String,
    pub session: SessionId,
    pub body: String,
}

impl Store {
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

pub(crate) async fn enqueue(connection: &mut AnyConnection, session: &SessionId, body: &str) -> Result<()> {
    let query = "INSERT INTO notices (id, session_id, body, ordinal)
                 SELECT $1, $2, $3, COALESCE(MAX(ordinal), 0) + 1 FROM notices";
    let query = sqlx::query(query).bind(uuid::Uuid::new_v4().to_string()).bind(&session.0).bind(without_nul(body));
    Ok(query.execute(connection).await.map(drop)?)
}
