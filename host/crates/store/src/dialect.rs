//! All that differs between the databases.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, Connection, Executor};
use url::Url;

use crate::Result;

/// The options that a URL may have. The driver would ignore any other, such as a misspelt `sslmode`.
const URL_OPTIONS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];
const SERVER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Eq)]
pub enum DatabaseLocation {
    Sqlite(PathBuf),
    /// The server's URL, which may hold a password.
    Postgres(String),
}

pub(crate) struct Dialect {
    /// Run on each new connection.
    prepare: &'static str,
    /// Run before a migration.
    pub set_up: Option<&'static str>,
    /// Waits until no other write is under way.
    pub begin_write: &'static str,
    pub count_migration_tables: &'static str,
    /// The query for the database's time, in epoch milliseconds. `None` where that is this machine's time.
    pub clock: Option<&'static str>,
}

const SQLITE: Dialect = Dialect {
    prepare: "PRAGMA busy_timeout = 10000",
    set_up: Some("PRAGMA journal_mode = WAL"),
    // A plain `BEGIN` fails at once when it has to upgrade its lock.
    begin_write: "BEGIN IMMEDIATE",
    count_migration_tables: "SELECT COUNT(*) FROM sqlite_master WHERE name = 'migrations'",
    clock: None,
};

const POSTGRES: Dialect = Dialect {
    // Without the timeout, a daemon that is frozen in a write would keep the lock, and so stop all the others.
    prepare: "SET idle_in_transaction_session_timeout = '5s'; SET client_min_messages = warning",
    set_up: None,
    // The number is `copilotd` in ASCII.
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT 1 FROM pg_advisory_xact_lock(7165069160210396260)",
    count_migration_tables: "SELECT COUNT(to_regclass('migrations'))",
    clock: Some("SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"),
};

impl DatabaseLocation {
    /// The error quotes nothing that could be part of a password.
    pub fn postgres(url: String) -> anyhow::Result<DatabaseLocation> {
        let has_at = |url: &Url| url.path().contains('@') || url.query_pairs().any(|(name, _)| name.contains('@'));
        let is_whole = |url: &Url| url.fragment().is_none() && !has_at(url);
        let parsed = Url::parse(&url).ok().filter(is_whole).context(
            "it is not a URL like postgres://user:password@host/name; in a password, write @ / ? # % as %40 %2F %3F %23 %25",
        )?;
        match parsed.query_pairs().find(|(name, _)| !URL_OPTIONS.contains(&name.as_ref())) {
            Some((name, _)) => bail!("`{name}` is not one of its options, which are {}", URL_OPTIONS.join(", ")),
            None => Ok(DatabaseLocation::Postgres(url)),
        }
    }

    pub(crate) fn dialect(&self) -> &'static Dialect {
        match self {
            DatabaseLocation::Sqlite(_) => &SQLITE,
            DatabaseLocation::Postgres(_) => &POSTGRES,
        }
    }

    pub(crate) async fn connect(&self) -> Result<AnyPool> {
        let prepare = self.dialect().prepare;
        let options = AnyPoolOptions::new()
            .after_connect(move |connection, _| Box::pin(async move { connection.execute(prepare).await.map(drop) }));
        let url = match self {
            DatabaseLocation::Sqlite(path) => {
                // A file cannot hang up.
                return Ok(options
                    .max_connections(1)
                    .test_before_acquire(false)
                    .connect(&sqlite_url(path, "rwc")?)
                    .await?);
            }
            DatabaseLocation::Postgres(url) => url,
        };
        crate::driver::install();
        // A pool would go on trying, and then say only that it has timed out.
        let first = tokio::time::timeout(SERVER_TIMEOUT, AnyConnection::connect(url)).await;
        first.map_err(|_| sqlx::Error::PoolTimedOut)??.close().await?;
        Ok(options.max_connections(2).acquire_timeout(SERVER_TIMEOUT).connect_lazy(url)?)
    }

    /// The passwords in the URL, as they are written there.
    pub fn secrets(&self) -> Vec<String> {
        let DatabaseLocation::Postgres(url) = self else { return Vec::new() };
        let Ok(url) = Url::parse(url) else { return Vec::new() };
        let in_query = url.query_pairs().filter(|(name, _)| name == "password").map(|(_, value)| value.into_owned());
        url.password().map(String::from).into_iter().chain(in_query).collect()
    }
}

/// Without a password.
impl std::fmt::Display for DatabaseLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            DatabaseLocation::Sqlite(path) => path.display().fmt(f),
            DatabaseLocation::Postgres(url) if let Ok(url) = Url::parse(url) => {
                let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
                write!(f, "postgres://{}{port}{}", url.host_str().unwrap_or_default(), url.path())
            }
            DatabaseLocation::Postgres(_) => f.write_str("at that URL"),
        }
    }
}

pub(crate) fn sqlite_url(path: &Path, mode: &str) -> Result<String> {
    crate::driver::install();
    let file_url = Url::from_file_path(path).map_err(|()| io::Error::other("its path is not absolute"))?;
    Ok(format!("sqlite://{}?mode={mode}", file_url.path()))
}
