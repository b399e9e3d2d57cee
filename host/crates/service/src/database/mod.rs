//! Which database a command uses, and what to say when it cannot be used.

mod copy;

use copilotd_config::{Home, Secret, is_postgres_url};
use copilotd_plugins::read_secret;
use copilotd_store::{DatabaseLocation, Store, StoreError};
use serde_json::Value;

pub use self::copy::{back_up, copy};
use crate::daemon::instance::DaemonInfo;
use crate::{Context, Failure, Result, clock};

/// The running daemon's database, or else the config's. A broken config hides no sessions, unless they may be on a
/// server.
pub async fn locate(home: &Home) -> Result<DatabaseLocation> {
    if let Some(info) = DaemonInfo::read(home) {
        return resolve(&home.with_bridge_config(info.bridge_config), info.database.as_ref()).await;
    }
    match copilotd_config::load(home) {
        Ok(loaded) => resolve(home, loaded.config.database.server()).await,
        Err(_) if home.stored_member_name().is_none() => resolve(home, None).await,
        Err(error) => Err(error.into()),
    }
}

/// `url` is `database.url` as the config has it, so it may name a secret.
pub async fn resolve(home: &Home, url: Option<&Value>) -> Result<DatabaseLocation> {
    let Some(url) = url else { return Ok(DatabaseLocation::Sqlite(home.database())) };
    let place = Secret::from_setting("database.url", url.clone(), &home.config_folder())?;
    let url = read_secret(&place).await.filter(|url| is_postgres_url(url)).ok_or_else(|| {
        Failure::new(format!("{place} gave no postgres:// URL for `database.url`"))
            .hint("put one there; every command needs it, not only the daemon")
    })?;
    DatabaseLocation::postgres(url).context("`database.url`")
}

/// A first start on a server must not run again what the home folder's own database has under way.
pub async fn require_nothing_left_behind(home: &Home, server: &Store) -> Result {
    let (file, name) = (DatabaseLocation::Sqlite(home.database()), home.stored_member_name());
    let (in_file, in_server) = (unusable(&file), unusable(server.location()));
    if server.members(clock::now()).await.map_err(in_server)?.iter().any(|member| Some(&member.name) == name.as_ref()) {
        return Ok(());
    }
    let Some(own) = Store::open_existing(&file).await.map_err(in_file)? else { return Ok(()) };
    let (own, copied) = (own.sessions().await.map_err(in_file)?, server.session_ids().await.map_err(in_server)?);
    match own.iter().find(|session| !session.is_pruned() && !copied.contains(&session.id)) {
        Some(session) => Err(Failure::new(format!("{file} has sessions that {} lacks, such as {}", server.location(), session.key))
            .hint("unset `database.url`, run `copilotd db copy --to URL` and set it again; or move that file away to start without them")),
        None => Ok(()),
    }
}

pub async fn open(location: &DatabaseLocation) -> Result<Store> {
    Store::open_at(location).await.map_err(unusable(location))
}

/// Turns an error of the database at `location` into words for its user.
pub fn unusable(location: &DatabaseLocation) -> impl Fn(StoreError) -> Failure + Copy {
    let is_server = matches!(location, DatabaseLocation::Postgres(_));
    move |error: StoreError| {
        let hint = match &error {
            StoreError::Newer(_) => "update copilotd",
            StoreError::NameInUse(_) => "if one home folder is a copy of the other, delete `member-name` in the copy",
            StoreError::NotEmpty(_) => "copy only into a new database; nothing was changed",
            _ if !is_server => {
                "check the disk, or restore the file from a backup; it was left as it is, and so were the worktrees"
            }
            _ if error.is_transient() => "check that the server is up, and the URL's host and certificate",
            _ => "check the URL's user, password, name and `sslmode`, and that the user owns the database",
        };
        let mut failure = Failure::new(format!("the database {location} cannot be used: {error}")).hint(hint);
        failure.is_outage = is_server && matches!(error, StoreError::Timeout | StoreError::Database(_));
        failure
    }
}
