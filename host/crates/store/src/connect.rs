//! Opening and migrating the database.

use std::fs::File;
use std::path::Path;

use copilotd_core::Timestamp;
use sqlx::{Any, AnyConnection, AnyPool, Executor, Transaction};
use tokio::sync::watch;

use crate::{DatabaseLocation, Result, StoreError};

/// Append only: a released migration never changes.
const MIGRATIONS: [&str; 5] = [
    include_str!("../migrations/0001_sessions.sql"),
    include_str!("../migrations/0002_chat.sql"),
    include_str!("../migrations/0003_spending.sql"),
    include_str!("../migrations/0004_fleet.sql"),
    include_str!("../migrations/0005_session_records.sql"),
];
pub const SCHEMA_VERSION: i64 = MIGRATIONS.len() as i64;

/// The open database. A clone shares its connections.
#[derive(Clone)]
pub struct Store {
    pub(crate) pool: AnyPool,
    pub(crate) has_notices: watch::Sender<()>,
    location: DatabaseLocation,
}

impl Store {
    pub async fn open(path: &Path) -> Result<Store> {
        Store::open_at(&DatabaseLocation::Sqlite(path.into())).await
    }

    /// Creates the file or the tables if there are none. What cannot be read is left as it is.
    pub async fn open_at(location: &DatabaseLocation) -> Result<Store> {
        let pool = location.connect().await?;
        let store = Store { pool, has_notices: watch::Sender::default(), location: location.clone() };
        let version = store.version(&mut *store.pool.acquire().await?).await?;
        if version < SCHEMA_VERSION {
            store.migrate().await?;
        }
        Ok(store)
    }

    /// For commands that only read, and so must not leave a file behind.
    pub async fn open_existing(location: &DatabaseLocation) -> Result<Option<Store>> {
        match location {
            DatabaseLocation::Sqlite(path) if !path.try_exists()? => Ok(None),
            _ => Store::open_at(location).await.map(Some),
        }
    }

    pub fn location(&self) -> &DatabaseLocation {
        &self.location
    }

    /// Whether other machines may use the database too.
    pub fn is_shared(&self) -> bool {
        matches!(self.location, DatabaseLocation::Postgres(_))
    }

    /// Folds SQLite's write-ahead log into its file.
    pub async fn close(&self) {
        self.pool.close().await;
    }

    pub(crate) async fn begin_write(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.pool.begin_with(self.location.dialect().begin_write).await?)
    }

    /// The database's time, given this machine's.
    pub(crate) async fn time(&self, here: Timestamp) -> Result<Timestamp> {
        match self.location.dialect().clock {
            Some(query) => Ok(Timestamp(sqlx::query_scalar(query).fetch_one(&self.pool).await?)),
            None => Ok(here),
        }
    }

    async fn version(&self, connection: &mut AnyConnection) -> Result<i64> {
        let tables = sqlx::query_scalar::<_, i64>(self.location.dialect().count_migration_tables);
        if tables.fetch_one(&mut *connection).await? == 0 {
            return Ok(0);
        }
        let latest = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM migrations");
        check_version(latest.fetch_one(connection).await?)
    }

    async fn migrate(&self) -> Result<()> {
        // SQLite's own locking does not keep first migrations from failing each other.
        let lock = match &self.location {
            DatabaseLocation::Sqlite(path) => Some(File::create(path.with_extension("migration-lock"))?),
            DatabaseLocation::Postgres(_) => None,
        };
        lock.iter().try_for_each(File::lock)?;
        if let Some(statement) = self.location.dialect().set_up {
            self.pool.execute(statement).await?;
        }
        let mut transaction = self.begin_write().await?;
        transaction.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").await?;
        let applied = self.version(&mut transaction).await?;
        for (version, script) in (1i64..).zip(MIGRATIONS).filter(|(version, _)| *version > applied) {
            sqlx::raw_sql(script).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO migrations VALUES ($1)").bind(version).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}

pub(crate) fn check_version(version: i64) -> Result<i64> {
    if version > SCHEMA_VERSION { Err(StoreError::Newer(version)) } else { Ok(version) }
}
