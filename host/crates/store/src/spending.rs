//! What runs have used, and whether new ones are paused.

use copilotd_core::{AdmissionState, BudgetMetric, DailySpend, Day, Session, Spend, Timestamp};
use sqlx::{AnyConnection, AssertSqlSafe};

use crate::{Result, Store, without_nul};

/// An agent reports its own figures, and no sum of them may overflow a column.
const MAX_CHARGE: u64 = 1 << 40;
/// Older rows are added up under [`EARLIER`], since the metrics count from the very start.
pub const SPENDING_DAYS: u32 = 730;
const EARLIER: Day = Day(0);
const COLUMNS: &str = "day, rule, source, repo, runs, millis, tokens, premium_thousandths, credit_millionths";

type Row = (i64, String, String, String, i64, i64, i64, i64, i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpendRecord {
    pub day: Day,
    pub rule: String,
    pub source: String,
    /// In lower case.
    pub repo: String,
    pub spend: Spend,
}

impl From<Row> for SpendRecord {
    fn from((day, rule, source, repo, runs, millis, tokens, premium, credits): Row) -> SpendRecord {
        let [runs, millis, tokens, premium_thousandths, credit_millionths] =
            [runs, millis, tokens, premium, credits].map(i64::unsigned_abs);
        let spend = Spend { runs, millis, tokens, premium_thousandths, credit_millionths };
        SpendRecord { day: Day(day), rule, source, repo, spend }
    }
}

impl Store {
    /// Oldest first. Only the last [`SPENDING_DAYS`] are sure to have their own day.
    pub async fn spending_since(&self, first: Day) -> Result<Vec<SpendRecord>> {
        let query = format!("SELECT {COLUMNS} FROM spending WHERE day >= $1 ORDER BY day, rule, source, repo");
        let rows: Vec<Row> = sqlx::query_as(AssertSqlSafe(query)).bind(first.0).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(SpendRecord::from).collect())
    }

    pub async fn admission_state(&self, now: Timestamp) -> Result<AdmissionState> {
        let mut spend_today = DailySpend::new(Day::of(now));
        for row in self.spending_since(spend_today.day).await?.iter().filter(|row| row.day == Day::of(now)) {
            spend_today.charge(&row.rule, row.spend);
        }
        Ok(AdmissionState { paused_since: self.paused_since().await?, spend_today })
    }

    /// A bot's usage is listed under the rule `(chat)`, with the bot in the place of a repository.
    pub async fn charge_chat(&self, platform: &str, bot: &str, spent: Spend, at: Timestamp) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        record(&mut transaction, ["(chat)", platform, bot], spent, at).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn paused_since(&self) -> Result<Option<Timestamp>> {
        Ok(sqlx::query_scalar("SELECT since FROM pauses").fetch_optional(&self.pool).await?.map(Timestamp))
    }

    /// Returns whether that is a change.
    pub async fn set_paused(&self, is_paused: bool, now: Timestamp) -> Result<bool> {
        let pausing = "INSERT INTO pauses (name, since) VALUES ('all', $1) ON CONFLICT DO NOTHING";
        let query = if is_paused { sqlx::query(pausing).bind(now.0) } else { sqlx::query("DELETE FROM pauses") };
        Ok(query.execute(&self.pool).await?.rows_affected() > 0)
    }
}

pub async fn charge(connection: &mut AnyConnection, session: &Session, spent: Spend, at: Timestamp) -> Result<()> {
    record(connection, [&session.rule, &session.key.source, &session.key.repo], spent, at).await
}

pub async fn refund_run(connection: &mut AnyConnection, session: &Session, at: Timestamp) -> Result<()> {
    let query =
        "UPDATE spending SET runs = runs - 1 WHERE day = $1 AND rule = $2 AND source = $3 AND repo = $4 AND runs > 0";
    let names = [&session.rule, &session.key.source, &session.key.repo.to_lowercase()].map(|name| without_nul(name));
    let query = names.into_iter().fold(sqlx::query(query).bind(Day::of(at).0), |query, name| query.bind(name));
    Ok(query.execute(connection).await.map(drop)?)
}

/// Needs a transaction.
async fn record(connection: &mut AnyConnection, names: [&str; 3], spent: Spend, at: Timestamp) -> Result<()> {
    let query = format!("DELETE FROM spending WHERE day > $1 AND day < $2 RETURNING {COLUMNS}");
    let query = sqlx::query_as(AssertSqlSafe(query)).bind(EARLIER.0).bind(Day::of(at).first_of_last(SPENDING_DAYS).0);
    let expired: Vec<Row> = query.fetch_all(&mut *connection).await?;
    for SpendRecord { rule, source, repo, spend, .. } in expired.into_iter().map(SpendRecord::from) {
        add(connection, [&rule, &source, &repo], spend, EARLIER).await?;
    }
    add(connection, names, spent, Day::of(at)).await
}

async fn add(connection: &mut AnyConnection, [rule, source, repo]: [&str; 3], spent: Spend, day: Day) -> Result<()> {
    let query =
        "INSERT INTO spending (day, rule, source, repo, runs, millis, tokens, premium_thousandths, credit_millionths)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
                 ON CONFLICT (day, rule, source, repo) DO UPDATE SET runs = spending.runs + excluded.runs,
                 millis = spending.millis + excluded.millis, tokens = spending.tokens + excluded.tokens,
                 premium_thousandths = spending.premium_thousandths + excluded.premium_thousandths,
                 credit_millionths = spending.credit_millionths + excluded.credit_millionths";
    let names = [rule, source, &repo.to_lowercase()].map(without_nul);
    let query = names.into_iter().fold(sqlx::query(query).bind(day.0), |query, name| query.bind(name));
    let amounts = BudgetMetric::ALL.map(|measure| spent.of(measure).min(MAX_CHARGE) as i64);
    Ok(amounts.into_iter().fold(query, |query, amount| query.bind(amount)).execute(connection).await.map(drop)?)
}
