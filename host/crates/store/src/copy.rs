//! Copying one database into another, and backups.

use std::path::Path;

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Row};

use crate::{Result, Store, StoreError};

/// All but `deletions`, `members`, `leases`, `troubles` and `migrations`, which are about one database and its daemons.
const TABLES: [&str; 23] = [
    "sessions",
    "timeline",
    "outbox",
    "verdicts",
    "positions",
    "source_health",
    "imports",
    "chat_records",
    "chat_messages",
    "notices",
    "permission_answers",
    "agent_calls",
    "spending",
    "pauses",
    "counters",
    "requests",
    "nudges",
    "strays",
    "damaged_sessions",
    "outcomes",
    "command_windows",
    "schedules",
    "notifications",
];
const ROWS_AT_A_TIME: usize = 500;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SqlValue {
    Number(i64),
    /// Only text can be NULL.
    Text(Option<String>),
}

#[derive(PartialEq)]
struct Table {
    columns: Vec<String>,
    /// Sorted here, since the databases order text differently.
    rows: Vec<Vec<SqlValue>>,
}

impl Store {
    /// Copies every table, and compares the copy before committing it. Returns how many rows each table has.
    pub async fn copy_to(&self, target: &Store) -> Result<Vec<(&'static str, usize)>> {
        // A write transaction, so that nothing changes between two tables.
        let (mut reading, mut tables) = (self.begin_write().await?, Vec::new());
        for name in TABLES {
            tables.push((name, read(&mut reading, name).await?));
        }
        reading.rollback().await?;

        let mut writing = target.begin_write().await?;
        for (name, table) in &tables {
            if !read(&mut writing, name).await?.rows.is_empty() {
                return Err(StoreError::NotEmpty(name));
            }
            write(&mut writing, name, table).await?;
            if read(&mut writing, name).await? != *table {
                return Err(StoreError::Differs(name));
            }
        }
        writing.commit().await?;
        Ok(tables.iter().map(|(name, table)| (*name, table.rows.len())).collect())
    }

    /// Copies a SQLite database to `file`, also while a daemon writes to it.
    pub async fn back_up(&self, file: &Path) -> Result<()> {
        let file = file.to_str().ok_or_else(|| std::io::Error::other("the backup's path is not UTF-8"))?;
        Ok(sqlx::query("VACUUM INTO $1").bind(file).execute(&self.pool).await.map(drop)?)
    }
}

async fn read(connection: &mut AnyConnection, name: &str) -> Result<Table> {
    let found = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {name}"))).fetch_all(connection).await?;
    let columns = found.iter().take(1).flat_map(|row| row.columns()).map(|column| column.name().into()).collect();
    let cells = |row: &AnyRow| {
        let cell = |at: usize| row.try_get(at).map(SqlValue::Text).or_else(|_| row.try_get(at).map(SqlValue::Number));
        (0..row.len()).map(cell).collect::<sqlx::Result<_>>()
    };
    let mut rows = found.iter().map(cells).collect::<sqlx::Result<Vec<Vec<SqlValue>>>>()?;
    rows.sort();
    Ok(Table { columns, rows })
}

async fn write(connection: &mut AnyConnection, name: &str, Table { columns, rows }: &Table) -> Result<()> {
    for rows in rows.chunks(ROWS_AT_A_TIME) {
        let places: Vec<String> = (1..=rows.len() * columns.len()).map(|number| format!("${number}")).collect();
        let values: Vec<String> = places.chunks(columns.len()).map(|row| format!("({})", row.join(", "))).collect();
        let statement = format!("INSERT INTO {name} ({}) VALUES {}", columns.join(", "), values.join(", "));
        let query = rows.iter().flatten().fold(sqlx::query(AssertSqlSafe(statement)), |query, cell| match cell {
            SqlValue::Number(number) => query.bind(number),
            SqlValue::Text(text) => query.bind(text),
        });
        query.execute(&mut *connection).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_table_is_left_out_by_mistake() {
        let scratch = tempfile::tempdir().unwrap();
        let store = Store::open(&scratch.path().join("state.db")).await.unwrap();
        let query = sqlx::query_scalar("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name");
        let mut names: Vec<String> = query.fetch_all(&store.pool).await.unwrap();
        names.retain(|name| !TABLES.contains(&name.as_str()));
        assert_eq!(names, ["deletions", "leases", "members", "migrations", "troubles"]);
    }
}
