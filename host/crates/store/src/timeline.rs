//! Each session's timeline: what happened to it and why, in words.

use copilotd_core::{Session, SessionId, Timestamp};
use sqlx::AnyConnection;

use crate::session_record::decode;
use crate::{Result, Store, without_nul};

const MAX_ENTRIES: i64 = 200;
/// The kind of an entry that names a rescue in another machine's clone.
pub(crate) const STRAY_RESCUE: &str = "stray-rescue";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimelineEntry {
    pub at: Timestamp,
    pub reason: String,
    pub is_stray_rescue: bool,
}

impl Store {
    /// Oldest first.
    pub async fn timeline(&self, id: &SessionId) -> Result<Vec<TimelineEntry>> {
        Ok(self.session_with_timeline(id).await?.1)
    }

    /// One query reads both, so that the timeline has no event that the session does not show.
    pub async fn session_with_timeline(&self, id: &SessionId) -> Result<(Option<Session>, Vec<TimelineEntry>)> {
        let query = "SELECT ordinal, happened_at, reason, kind FROM timeline WHERE session_id = $1
                     UNION ALL SELECT 0, 0, document, NULL FROM sessions WHERE id = $1 ORDER BY 1";
        let rows: Vec<(i64, i64, String, Option<String>)> =
            sqlx::query_as(query).bind(&id.0).fetch_all(&self.pool).await?;
        let mut rows = rows.into_iter().peekable();
        let session =
            rows.next_if(|(ordinal, ..)| *ordinal == 0).and_then(|(_, _, document, _)| decode(&document).ok());
        let entries = rows.map(|(_, at, reason, kind)| TimelineEntry {
            at: Timestamp(at),
            reason,
            is_stray_rescue: kind.as_deref() == Some(STRAY_RESCUE),
        });
        Ok((session, entries.collect()))
    }
}

pub(crate) async fn append(
    connection: &mut AnyConnection,
    SessionId(id): &SessionId,
    reasons: &[String],
    kind: Option<&str>,
    at: Timestamp,
) -> Result<()> {
    let query = sqlx::query_scalar("SELECT COALESCE(MAX(ordinal), 0) FROM timeline WHERE session_id = $1").bind(id);
    let mut ordinal: i64 = query.fetch_one(&mut *connection).await?;
    for reason in reasons {
        ordinal += 1;
        let query = "INSERT INTO timeline (session_id, ordinal, happened_at, reason, kind) VALUES ($1, $2, $3, $4, $5)";
        let query = sqlx::query(query).bind(id).bind(ordinal).bind(at.0).bind(without_nul(reason)).bind(kind);
        query.execute(&mut *connection).await?;
    }
    let query = sqlx::query("DELETE FROM timeline WHERE session_id = $1 AND ordinal <= $2");
    Ok(query.bind(id).bind(ordinal - MAX_ENTRIES).execute(connection).await.map(drop)?)
}
