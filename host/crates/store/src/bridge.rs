//! Reads the database of copilot-bridge, and changes nothing in it.

use std::path::Path;

use serde_json::{Map, Value};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Column, Connection, Row};

use crate::Result;
use crate::dialect::sqlite_url;

const TABLES: [&str; 6] = [
    "channel_sessions",
    "channel_prefs",
    "permission_rules",
    "workspace_overrides",
    "dynamic_channels",
    "scheduled_tasks",
];

/// The rows of each table that it has, oldest first, as objects without their nulls. Its columns differ by release.
pub async fn read(path: &Path) -> Result<Map<String, Value>> {
    let mut connection = AnyConnection::connect(&sqlite_url(path, "ro")?).await?;
    let present: Vec<String> = sqlx::query_scalar("SELECT name FROM sqlite_master").fetch_all(&mut connection).await?;
    let mut tables = Map::new();
    for table in TABLES.into_iter().filter(|table| present.iter().any(|name| name == table)) {
        let query = sqlx::AssertSqlSafe(format!("SELECT * FROM {table} ORDER BY rowid"));
        tables.insert(table.into(), sqlx::query(query).fetch_all(&mut connection).await?.iter().map(object).collect());
    }
    connection.close().await?;
    Ok(tables)
}

fn object(row: &AnyRow) -> Value {
    let cell = |at: usize| {
        row.try_get::<String, _>(at).map(Value::from).or_else(|_| row.try_get::<i64, _>(at).map(Value::from))
    };
    row.columns().iter().filter_map(|column| Some((column.name().to_owned(), cell(column.ordinal()).ok()?))).collect()
}
