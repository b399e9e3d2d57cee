//! Which database a command uses, and what to say when it cannot.

use copilotd_config::{Home, Machine, Secret, is_postgres_url};
use copilotd_plugins::read_secret;
use copilotd_store::{Location, Store, StoreError};
use serde_json::Value;

use crate::daemon::instance::DaemonInfo;
use crate::failure::{Failure, Result};

/// The running daemon's, or else the config's. A broken config hides no sessions, unless they may be on a server.
pub async fn locate(home: &Home) -> Result<Location> {
    if let Some(info) = DaemonInfo::read(home) {
        return resolve(&home.with_bridge_config(info.bridge_config), info.database.as_ref()).await;
    }
    match copilotd_config::load(home) {
        Ok(loaded) => resolve(home, loaded.config.database.server()).await,
        Err(_) if Machine::stored_member_name(home).is_none() => resolve(home, None).await,
        Err(error) => Err(error.into()),
    }
}

/// `url` is as the config has it.
pub async fn resolve(home: &Home, url: Option<&Value>) -> Result<Location> {
    let Some(url) = url else { return Ok(Location::Sqlite(home.database())) };
    let place = Secret::from_setting("database.url", url.clone(), &home.config_folder()).map_err(Failure::new)?;
    read_secret(&place).await.filter(|url| is_postgres_url(url)).map(Location::Postgres).ok_or_else(|| {
        Failure::new(format!("{place} gave no postgres:// URL for `database.url`"))
            .hint("put one there; every command needs it, not only the daemon")
    })
}

pub async fn open(location: &Location) -> Result<Store> {
    Store::open_at(location).await.map_err(|error| unusable(location, error))
}

pub fn unusable(location: &Location, error: StoreError) -> Failure {
    let hint = match (&error, location) {
        (StoreError::Newer(_), _) => "update copilotd",
        (StoreError::Replaced(_), _) => "if one home folder is a copy of the other, delete `member-name` in the copy",
        (StoreError::NotEmpty(_), _) => "copy only into a new database; nothing was changed",
        (_, Location::Postgres(_)) => "check that the server is up, and its URL; the worktrees were left as they are",
        _ => "check the disk, or restore the file from a backup; it was left as it is, and so were the worktrees",
    };
    let is_outage = error.may_pass() && matches!(location, Location::Postgres(_));
    Failure::new(format!("the database {location} cannot be used: {error}")).hint(hint).outage_if(is_outage)
}
