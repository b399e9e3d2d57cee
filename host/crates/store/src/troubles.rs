//! What is going wrong, for `status`.

use copilotd_core::{SessionId, Timestamp};

use crate::{MemberPresence, Result, Store, without_nul};

/// An operation of the daemon that keeps failing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    /// What is failing, such as `polling acme/app`. There is one trouble for each.
    pub about: String,
    pub session: Option<SessionId>,
    /// The source, if what is failing is the poll of one of its repositories.
    pub polled_source: Option<String>,
    pub since: Timestamp,
    pub message: String,
}

impl Store {
    /// In a fleet, these are the troubles of the members that are up, each with its machine's name.
    pub async fn troubles(&self, now: Timestamp) -> Result<Vec<Trouble>> {
        let members = self.members(now).await?;
        let is_up =
            |name: &str| members.iter().any(|member| member.name == name && member.presence() == MemberPresence::Up);
        let query =
            "SELECT machine, about, session_id, polled_source, since, message FROM troubles ORDER BY since, about";
        let rows: Vec<(String, String, Option<_>, _, _, _)> = sqlx::query_as(query).fetch_all(&self.pool).await?;
        let current = rows.into_iter().filter(|(machine, ..)| machine.is_empty() || is_up(machine));
        let troubles = current.map(|(machine, about, session, polled_source, since, message)| {
            let about = if machine.is_empty() { about } else { format!("{about}, on {machine}") };
            Trouble { about, session: session.map(SessionId), polled_source, since: Timestamp(since), message }
        });
        Ok(troubles.collect())
    }

    pub async fn replace_troubles(&self, machine: Option<&str>, troubles: &[Trouble]) -> Result<()> {
        let machine = machine.unwrap_or_default();
        let mut transaction = self.begin_write().await?;
        sqlx::query("DELETE FROM troubles WHERE machine = $1").bind(machine).execute(&mut *transaction).await?;
        for trouble in troubles {
            let query = "INSERT INTO troubles (machine, about, session_id, polled_source, since, message)
                         VALUES ($1, $2, $3, $4, $5, $6)";
            let query = sqlx::query(query).bind(machine).bind(without_nul(&trouble.about));
            let query = query.bind(trouble.session.as_ref().map(|session| session.0.clone()));
            let query = query.bind(trouble.polled_source.as_deref().map(without_nul)).bind(trouble.since.0);
            query.bind(without_nul(&trouble.message)).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
