//! What is going wrong, for `status`.

use copilotd_core::{SessionId, Timestamp};

use crate::{Result, Store, storable};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    /// What is failing, such as `polling acme/app`. There is one trouble for each.
    pub about: String,
    pub session: Option<SessionId>,
    pub since: Timestamp,
    pub message: String,
}

impl Store {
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
