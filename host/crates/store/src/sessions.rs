//! Reading sessions. A row that cannot be read is passed over, so that it harms no other session.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::{ListGroup, Session, SessionId, SessionKey};

use crate::session_record::decode;
use crate::{Result, Store};

/// A row of `sessions` that cannot be read. It stays as it is, and keeps its subject from getting another session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DamagedSession {
    pub id: SessionId,
    /// `source:owner/repo#N`, in lower case.
    pub qualified_key: String,
    /// The same without the source.
    pub short_key: String,
    cause: String,
}

impl DamagedSession {
    /// What is wrong, and the next step.
    pub fn advice(&self) -> String {
        format!(
            "its stored record is damaged ({}), so nothing is done for it; restore the database from a backup, or start \
             it afresh with `copilotd session reset {}`, which leaves its old worktree and branch as they are",
            self.cause, self.short_key
        )
    }
}

impl Store {
    /// Oldest first.
    pub async fn sessions(&self) -> Result<Vec<Session>> {
        let query = "SELECT document FROM sessions ORDER BY created_at, LENGTH(subject_key), subject_key";
        Ok(decode_all(sqlx::query_scalar(query).fetch_all(&self.pool).await?))
    }

    pub async fn session(&self, id: &SessionId) -> Result<Option<Session>> {
        let query = sqlx::query_scalar("SELECT document FROM sessions WHERE id = $1").bind(&id.0);
        Ok(decode_all(query.fetch_all(&self.pool).await?).pop())
    }

    pub async fn session_of(&self, key: &SessionKey) -> Result<Option<Session>> {
        let query = sqlx::query_scalar("SELECT document FROM sessions WHERE subject_key = $1").bind(key.canonical());
        Ok(decode_all(query.fetch_all(&self.pool).await?).pop())
    }

    /// The rows that have been written since `revision`: those that can be read, with their revisions, and the others.
    pub async fn sessions_after(&self, revision: i64) -> Result<(Vec<(Session, i64)>, Vec<DamagedSession>)> {
        let query = "SELECT id, subject_key, short_key, document, revision FROM sessions WHERE revision > $1";
        let rows: Vec<(_, _, _, String, _)> = sqlx::query_as(query).bind(revision).fetch_all(&self.pool).await?;
        let (mut sessions, mut damaged) = (Vec::new(), Vec::new());
        for (id, qualified_key, short_key, document, revision) in rows {
            match decode(&document).map_err(|why| why.to_string()) {
                Ok(session) => sessions.push((session, revision)),
                Err(cause) => damaged.push(DamagedSession { id: SessionId(id), qualified_key, short_key, cause }),
            }
        }
        Ok((sessions, damaged))
    }

    pub async fn session_ids(&self) -> Result<BTreeSet<SessionId>> {
        let ids = sqlx::query_scalar("SELECT id FROM sessions").fetch_all(&self.pool).await?;
        Ok(ids.into_iter().map(SessionId).collect())
    }

    /// This and the next two are for lists, which must be quick however many sessions there are.
    pub async fn count_by_group(&self) -> Result<BTreeMap<ListGroup, usize>> {
        let query = "SELECT standing, COUNT(*) FROM sessions GROUP BY standing";
        let rows: BTreeMap<String, i64> = sqlx::query_as(query).fetch_all(&self.pool).await?.into_iter().collect();
        Ok(ListGroup::ALL.into_iter().filter_map(|group| Some((group, *rows.get(group.name())? as usize))).collect())
    }

    /// Oldest first.
    pub async fn sessions_in(&self, group: ListGroup, offset: usize, limit: usize) -> Result<Vec<Session>> {
        let query = "SELECT document FROM sessions WHERE standing = $1
                     ORDER BY created_at, LENGTH(subject_key), subject_key LIMIT $2 OFFSET $3";
        let number = |count| i64::try_from(count).unwrap_or(i64::MAX);
        let query = sqlx::query_scalar(query).bind(group.name()).bind(number(limit)).bind(number(offset));
        Ok(decode_all(query.fetch_all(&self.pool).await?))
    }

    /// The sessions whose key differs from another's only in the source.
    pub async fn sessions_with_ambiguous_keys(&self) -> Result<Vec<Session>> {
        let query = "SELECT document FROM sessions
                     WHERE short_key IN (SELECT short_key FROM sessions GROUP BY short_key HAVING COUNT(*) > 1)";
        Ok(decode_all(sqlx::query_scalar(query).fetch_all(&self.pool).await?))
    }

    /// Moves a damaged row to the table `damaged_sessions`, so that its subject can get a new session.
    pub async fn archive_damaged(&self, id: &SessionId) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        let query = "INSERT INTO damaged_sessions SELECT id, subject_key, document FROM sessions WHERE id = $1
                     ON CONFLICT DO NOTHING";
        sqlx::query(query).bind(&id.0).execute(&mut *transaction).await?;
        crate::deletions::delete_session(&mut transaction, id).await?;
        Ok(transaction.commit().await?)
    }
}

fn decode_all(documents: Vec<String>) -> Vec<Session> {
    documents.iter().filter_map(|document| decode(document).ok()).collect()
}
