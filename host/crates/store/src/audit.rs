//! Who answered each permission prompt, and which bot asked which.

use std::time::Duration;

use copilotd_core::Timestamp;

use crate::{Result, Store, without_nul};

const KEPT_FOR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub struct PermissionAnswer<'a> {
    pub channel: &'a str,
    pub request: &'a str,
    pub answer: &'a str,
    /// `None` if nobody answered.
    pub user_id: Option<&'a str>,
}

pub struct AgentCall<'a> {
    pub chain_id: &'a str,
    pub depth: usize,
    pub caller: &'a str,
    pub target: &'a str,
    pub persona: Option<&'a str>,
    pub message: &'a str,
    pub outcome: std::result::Result<&'a str, &'a str>,
    pub duration: Duration,
}

impl Store {
    pub async fn record_answer(&self, answer: PermissionAnswer<'_>, at: Timestamp) -> Result<()> {
        let query = "INSERT INTO permission_answers (answered_at, channel, request, answer, user_id)
                     VALUES ($1, $2, $3, $4, $5)";
        let query = sqlx::query(query).bind(at.0).bind(without_nul(answer.channel)).bind(without_nul(answer.request));
        Ok(query.bind(answer.answer).bind(answer.user_id.map(without_nul)).execute(&self.pool).await.map(drop)?)
    }

    pub async fn record_agent_call(&self, call: AgentCall<'_>, at: Timestamp) -> Result<()> {
        let query = "INSERT INTO agent_calls (chain_id, depth, caller_bot, target_bot, target_agent, message_summary,
                     response_summary, error, success, duration_ms, created_at)
                     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)";
        let summary = |text: &str| copilotd_core::text::one_line(text, 500);
        let query = sqlx::query(query).bind(call.chain_id).bind(call.depth as i64);
        let query = query.bind(summary(call.caller)).bind(summary(call.target)).bind(call.persona.map(summary));
        let (response, error) = (call.outcome.ok().map(summary), call.outcome.err().map(summary));
        let query = query.bind(summary(call.message)).bind(response).bind(error).bind(i64::from(call.outcome.is_ok()));
        Ok(query.bind(call.duration.as_millis() as i64).bind(at.0).execute(&self.pool).await.map(drop)?)
    }

    pub async fn prune_audit(&self, now: Timestamp) -> Result<()> {
        let expired = (now - KEPT_FOR).0;
        sqlx::query("DELETE FROM permission_answers WHERE answered_at < $1").bind(expired).execute(&self.pool).await?;
        sqlx::query("DELETE FROM agent_calls WHERE created_at < $1").bind(expired).execute(&self.pool).await?;
        Ok(())
    }
}
