//! Takes in another tool's state, once.

use copilotd_core::Timestamp;
use sqlx::AnyConnection;

use crate::commit::write_change;
use crate::fleet::{REVISIONS, increment};
use crate::{Result, SessionChange, Store, without_nul};

impl Store {
    /// The text of the file as it was imported.
    pub async fn imported(&self, name: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT document FROM imports WHERE name = $1").bind(name);
        Ok(query.fetch_optional(&self.pool).await?)
    }

    /// Returns how many sessions were added. A subject that has a session is skipped, and so is everything if another
    /// command was first.
    pub async fn import(
        &self,
        name: &str,
        document: &str,
        changes: &[SessionChange<'_>],
        at: Timestamp,
    ) -> Result<usize> {
        let mut transaction = self.begin_write().await?;
        if !claim(&mut transaction, name, document, at).await? {
            return Ok(0);
        }
        let (mut added, revision) = (0, increment(&mut transaction, REVISIONS).await?);
        for change in changes {
            let known = sqlx::query_scalar("SELECT COUNT(*) FROM sessions WHERE subject_key = $1");
            let known: i64 =
                known.bind(without_nul(&change.session.key.canonical())).fetch_one(&mut *transaction).await?;
            if known == 0 {
                write_change(&mut transaction, change, revision).await?;
                added += 1;
            }
        }
        transaction.commit().await?;
        Ok(added)
    }

    /// Each record is a kind, a name and a document.
    pub async fn import_records(
        &self,
        name: &str,
        document: &str,
        records: &[(&str, String, String)],
        at: Timestamp,
    ) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        if claim(&mut transaction, name, document, at).await? {
            for (kind, name, document) in records {
                crate::chat::write_record(&mut transaction, kind, name, document).await?;
            }
        }
        Ok(transaction.commit().await?)
    }
}

async fn claim(connection: &mut AnyConnection, name: &str, document: &str, at: Timestamp) -> Result<bool> {
    let claim = "INSERT INTO imports (name, imported_at, document) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    Ok(sqlx::query(claim).bind(name).bind(at.0).bind(without_nul(document)).execute(connection).await?.rows_affected()
        > 0)
}
