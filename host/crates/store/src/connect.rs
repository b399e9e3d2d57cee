//! Opening and migrating the database.

use std::fs::File;
use std::io;
use std::path::Path;

use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyPool, Executor, Transaction};
use tokio::sync::watch;
use url::Url;

use crate::{Result, StoreError};

/// Append only: a released migration never changes.
const MIGRATIONS: [&str; 3] = [
    include_str!("../migrations/0001_sessions.sql"),
    include_str!("../migrations/0002_chat.sql"),
    include_str!("../migrations/0003_spending.sql"),
];
pub const SCHEMA_VERSION: i64 = MIGRATIONS.len() as i64;

#[derive(Clone)]
pub struct Store {
    pub(crate) pool: AnyPool,
    pub(crate) has_notices: watch::Sender<()>,
}

impl Store {
    /// Creates the file if there is none. One that cannot be read is left as it is.
    pub async fn open(path: &Path) -> Result<Store> {
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .after_connect(|connection, _| {
                Box::pin(async move { connection.execute("PRAGMA busy_timeout = 10000").await.map(drop) })
            })
            .connect(&sqlite_url(path, "rwc")?)
            .await?;
        let store = Store { pool, has_notices: watch::Sender::default() };
        if store.version().await? < SCHEMA_VERSION {
            // SQLite's own locking does not keep first migrations from failing each other.
            let lock = File::create(path.with_extension("migration-lock"))?;
            lock.lock()?;
            store.migrate().await?;
        }
        Ok(store)
    }

    /// For commands that only read, and so must not leave a database behind.
    pub async fn open_existing(path: &Path) -> Result<Option<Store>> {
        if path.try_exists()? { Store::open(path).await.map(Some) } else { Ok(None) }
    }

    /// Folds the write-ahead log into the database file.
    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// A plain `BEGIN` fails at once when it has to upgrade its lock, where this one waits its turn.
    pub(crate) async fn begin_write(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }

    async fn version(&self) -> Result<i64> {
        let has_table = "SELECT COUNT(*) FROM sqlite_master WHERE name = 'migrations'";
        if sqlx::query_scalar::<_, i64>(has_table).fetch_one(&self.pool).await? == 0 {
            return Ok(0);
        }
        match sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM migrations").fetch_one(&self.pool).await? {
            version if version > SCHEMA_VERSION => Err(StoreError::Newer(version)),
            version => Ok(version),
        }
    }

    async fn migrate(&self) -> Result<()> {
        let applied = self.version().await?;
        self.pool.execute("PRAGMA journal_mode = WAL").await?;
        let mut transaction = self.begin_write().await?;
        transaction.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").await?;
        for (version, script) in (1i64..).zip(MIGRATIONS).filter(|(version, _)| *version > applied) {
            sqlx::raw_sql(script).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO migrations VALUES ($1)").bind(version).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}

pub(crate) fn sqlite_url(path: &Path, mode: &str) -> Result<String> {
    sqlx::any::install_default_drivers();
    let file_url = Url::from_file_path(path).map_err(|()| io::Error::other("its path is not absolute"))?;
    Ok(format!("sqlite://{}?mode={mode}", file_url.path()))
}
