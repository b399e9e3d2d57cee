//! sqlx's driver for PostgreSQL, with two options that no URL can set.
//!
//! sqlx's `Any` finds a driver's options through a [`Database`] type, so other options need a type of their own. `Any`
//! calls only [`ConnectOptions::connect`] and the [`AnyConnectionBackend`] of that type.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Once;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use log::LevelFilter;
use sqlx::any::{AnyArguments, AnyConnectOptions, AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgQueryResult, PgSslMode, PgTypeInfo};
use sqlx::{
    ColumnIndex, ConnectOptions, Connection, Database, Either, Encode, Error, Result, SqlStr, Transaction, Type,
};
use sqlx_core::any::AnyConnectionBackend;
use sqlx_core::any::driver::AnyDriver;
use sqlx_core::transaction::TransactionManager;
use url::Url;

pub fn install() {
    static DRIVERS: [AnyDriver; 2] =
        [AnyDriver::without_migrate::<sqlx::Sqlite>(), AnyDriver::without_migrate::<Postgres>()];
    static ONCE: Once = Once::new();
    ONCE.call_once(|| sqlx::any::install_drivers(&DRIVERS).expect("nothing else installs drivers"));
}

#[derive(Clone, Debug)]
struct Options(PgConnectOptions);

#[derive(Debug)]
struct Backend(PgConnection);

/// Also stands in for the rows, values and statements, of which none is ever made.
#[derive(Clone, Debug, Default)]
struct Postgres;

impl ConnectOptions for Options {
    type Connection = Backend;

    fn from_url(url: &Url) -> Result<Self> {
        // PgBouncer refuses a client that sets this, and no column is a float.
        let options = PgConnectOptions::from_url(url)?.extra_float_digits(None);
        // With a root certificate, libpq verifies the server under `require` too.
        let has_root =
            url.query_pairs().any(|(name, _)| name == "sslrootcert") || std::env::var_os("PGSSLROOTCERT").is_some();
        let verifies = has_root && matches!(options.get_ssl_mode(), PgSslMode::Require);
        Ok(Options(if verifies { options.ssl_mode(PgSslMode::VerifyCa) } else { options }))
    }

    async fn connect(&self) -> Result<Backend> {
        self.0.connect().await.map(Backend)
    }

    fn log_statements(self, level: LevelFilter) -> Self {
        Options(self.0.log_statements(level))
    }

    fn log_slow_statements(self, level: LevelFilter, duration: Duration) -> Self {
        Options(self.0.log_slow_statements(level, duration))
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        Self::from_url(&url.parse().map_err(Error::config)?)
    }
}

impl TryFrom<&AnyConnectOptions> for Options {
    type Error = Error;

    fn try_from(any: &AnyConnectOptions) -> Result<Self> {
        Self::from_url(&any.database_url)
    }
}

macro_rules! forward {
    ($(fn $name:ident(&mut self $(, $argument:ident: $type:ty)*) -> $output:ty;)*) => {$(
        fn $name(&mut self $(, $argument: $type)*) -> $output {
            AnyConnectionBackend::$name(&mut self.0 $(, $argument)*)
        }
    )*};
}

impl AnyConnectionBackend for Backend {
    forward! {
        fn ping(&mut self) -> BoxFuture<'_, Result<()>>;
        fn begin(&mut self, statement: Option<SqlStr>) -> BoxFuture<'_, Result<()>>;
        fn commit(&mut self) -> BoxFuture<'_, Result<()>>;
        fn rollback(&mut self) -> BoxFuture<'_, Result<()>>;
        fn start_rollback(&mut self) -> ();
        fn shrink_buffers(&mut self) -> ();
        fn flush(&mut self) -> BoxFuture<'_, Result<()>>;
        fn fetch_many(&mut self, query: SqlStr, persistent: bool, arguments: Option<AnyArguments>)
            -> BoxStream<'_, Result<Either<AnyQueryResult, AnyRow>>>;
        fn fetch_optional(&mut self, query: SqlStr, persistent: bool, arguments: Option<AnyArguments>)
            -> BoxFuture<'_, Result<Option<AnyRow>>>;
    }

    fn name(&self) -> &str {
        Postgres::NAME
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        Box::pin(Connection::close(self.0))
    }

    fn close_hard(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        Box::pin(Connection::close_hard(self.0))
    }

    fn get_transaction_depth(&self) -> usize {
        self.0.get_transaction_depth()
    }

    fn should_flush(&self) -> bool {
        Connection::should_flush(&self.0)
    }

    fn prepare_with<'c, 'q: 'c>(
        &'c mut self,
        sql: SqlStr,
        types: &[AnyTypeInfo],
    ) -> BoxFuture<'c, Result<AnyStatement>> {
        self.0.prepare_with(sql, types)
    }
}

impl Database for Postgres {
    type Connection = Backend;
    type TransactionManager = Self;
    type Row = Self;
    type QueryResult = PgQueryResult;
    type Column = Self;
    type TypeInfo = PgTypeInfo;
    type Value = Self;
    type ValueRef<'r> = Self;
    type Arguments = Self;
    type ArgumentBuffer = ();
    type Statement = Self;
    const NAME: &'static str = sqlx::Postgres::NAME;
    const URL_SCHEMES: &'static [&'static str] = sqlx::Postgres::URL_SCHEMES;
}

/// Completes a trait with the methods that `Any` never calls.
macro_rules! never_called {
    ($($([$($signature:tt)*]);+ $(;)?)?) => {
        type Database = Postgres;
        $($($($signature)* { unreachable!("`Any` uses only the backend") })+)?
    };
}

impl Connection for Backend {
    type Options = Options;
    never_called! {
        [async fn close(self) -> Result<()>];
        [async fn close_hard(self) -> Result<()>];
        [async fn ping(&mut self) -> Result<()>];
        [async fn begin(&mut self) -> Result<Transaction<'_, Postgres>>];
        [async fn flush(&mut self) -> Result<()>];
        [fn shrink_buffers(&mut self)];
        [fn should_flush(&self) -> bool];
    }
}

impl TransactionManager for Postgres {
    never_called! {
        [async fn begin(_: &mut Backend, _: Option<SqlStr>) -> Result<()>];
        [async fn commit(_: &mut Backend) -> Result<()>];
        [async fn rollback(_: &mut Backend) -> Result<()>];
        [fn start_rollback(_: &mut Backend)];
        [fn get_transaction_depth(_: &Backend) -> usize];
    }
}

impl sqlx::Row for Postgres {
    never_called! { [fn columns(&self) -> &[Self]]; [fn try_get_raw<I: ColumnIndex<Self>>(&self, _: I) -> Result<Self>] }
}

impl sqlx::Column for Postgres {
    never_called! { [fn ordinal(&self) -> usize]; [fn name(&self) -> &str]; [fn type_info(&self) -> &PgTypeInfo] }
}

impl sqlx::Value for Postgres {
    never_called! { [fn as_ref(&self) -> Self]; [fn type_info(&self) -> Cow<'_, PgTypeInfo>]; [fn is_null(&self) -> bool] }
}

impl sqlx::ValueRef<'_> for Postgres {
    never_called! { [fn to_owned(&self) -> Self]; [fn type_info(&self) -> Cow<'_, PgTypeInfo>]; [fn is_null(&self) -> bool] }
}

impl sqlx::Arguments for Postgres {
    never_called! {
        [fn reserve(&mut self, _: usize, _: usize)];
        [fn add<'t, T: Encode<'t, Self> + Type<Self>>(&mut self, _: T) -> Result<(), BoxDynError>];
        [fn len(&self) -> usize];
    }
}

impl sqlx::Statement for Postgres {
    never_called! {
        [fn into_sql(self) -> SqlStr];
        [fn sql(&self) -> &SqlStr];
        [fn parameters(&self) -> Option<Either<&[PgTypeInfo], usize>>];
        [fn columns(&self) -> &[Self]];
    }
    sqlx_core::impl_statement_query!(Self);
}
