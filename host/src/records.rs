//! What the store holds, for commands that read it. Reading creates nothing.

use copilotd_config::Home;
use copilotd_core::{KeyError, Session, find_session};
use copilotd_store::{Store, StoreError};

use crate::failure::{Failure, Result};

pub struct Records {
    pub sessions: Vec<Session>,
    store: Option<Store>,
    home: Home,
}

impl Records {
    pub async fn load(home: &Home) -> Result<Records> {
        let store = Store::open_existing(&home.database()).await.map_err(|error| unusable(home, error))?;
        let mut records = Records { sessions: Vec::new(), store, home: home.clone() };
        records.sessions = records.query(Store::sessions).await?;
        Ok(records)
    }

    /// With no database yet, the answer is empty.
    pub async fn query<T: Default>(&self, ask: impl AsyncFnOnce(&Store) -> copilotd_store::Result<T>) -> Result<T> {
        match &self.store {
            Some(store) => ask(store).await.map_err(|error| unusable(&self.home, error)),
            None => Ok(T::default()),
        }
    }

    pub fn find(&self, typed: &str) -> Result<&Session> {
        find_session(typed, &self.sessions).map_err(|error| match error {
            KeyError::Unknown(_) => Failure::new(error)
                .hint("a key looks like owner/repo#12, or repo#task; `copilotd session list --all` shows them"),
            KeyError::Ambiguous { .. } => Failure::new(error).hint("use one of those keys"),
        })
    }
}

pub fn unusable(home: &Home, error: StoreError) -> Failure {
    let hint = match error {
        StoreError::Newer(_) => "update copilotd",
        _ => "check the disk, or restore the file from a backup; it was left as it is, and so were the worktrees",
    };
    Failure::new(format!("the database {} cannot be used: {error}", home.database().display())).hint(hint)
}
