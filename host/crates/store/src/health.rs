//! What the daemon tells `status`: when each repository was last read, and what is going wrong.

use copilotd_core::{SessionId, Timestamp};

use crate::{Result, Store, storable};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Poll {
    pub source: String,
    /// In lower case.
    pub repo: String,
    pub succeeded_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    /// What is failing, such as `polling acme/app`. There is one trouble for each.
    pub about: String,
    pub session: Option<SessionId>,
    pub since: Timestamp,
    pub message: String,
}

impl Poll {
    pub fn is_of(&self, source: &str, repo: &str) -> bool {
        self.source == source && self.repo == repo.to_lowercase()
    }
}

impl Store {
    pub async fn polls(&self) -> Result<Vec<Poll>> {
        let query = "SELECT source, repo, succeeded_at FROM polls";
        let rows: Vec<(String, String, i64)> = sqlx::query_as(query).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(source, repo, at)| Poll { source, repo, succeeded_at: Timestamp(at) }).collect())
    }

    pub async fn record_poll(&self, source: &str, repo: &str, at: Timestamp) -> Result<()> {
        let query = "INSERT INTO polls (source, repo, succeeded_at) VALUES ($1, $2, $3)
                     ON CONFLICT (source, repo) DO UPDATE SET succeeded_at = excluded.succeeded_at";
        sqlx::query(query).bind(source).bind(repo.to_lowercase()).bind(at.0).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn troubles(&self) -> Result<Vec<Trouble>> {
        let query = "SELECT about, session_id, since, message FROM troubles ORDER BY since, about";
        let rows: Vec<(String, Option<String>, i64, String)> = sqlx::query_as(query).fetch_all(&self.pool).await?;
        let trouble = |(about, session, since, message): (_, Option<_>, _, _)| Trouble {
            about,
            session: session.map(SessionId),
            since: Timestamp(since),
            message,
        };
        Ok(rows.into_iter().map(trouble).collect())
    }

    pub async fn replace_troubles(&self, troubles: &[Trouble]) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        sqlx::query("DELETE FROM troubles").execute(&mut *transaction).await?;
        for trouble in troubles {
            sqlx::query("INSERT INTO troubles (about, session_id, since, message) VALUES ($1, $2, $3, $4)")
                .bind(storable(&trouble.about))
                .bind(trouble.session.as_ref().map(|session| session.0.clone()))
                .bind(trouble.since.0)
                .bind(storable(&trouble.message))
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}
