//! What is going wrong right now. Each trouble is logged when it begins or changes, and stored for `status`.

use std::collections::BTreeMap;

use copilotd_core::text::printable;
use copilotd_core::{Session, SessionId, Timestamp};
use copilotd_store::{Result, Store, Trouble};

pub struct Troubles {
    current: BTreeMap<String, Trouble>,
    is_published: bool,
}

impl Troubles {
    /// Unpublished, so that the last daemon's troubles are cleared.
    pub fn new() -> Troubles {
        Troubles { current: BTreeMap::new(), is_published: false }
    }

    pub fn report(&mut self, about: &str, session: Option<&SessionId>, message: String, now: Timestamp) {
        let known = self.current.get(about);
        if known.is_some_and(|known| known.message == message) {
            return;
        }
        tracing::warn!("{}", printable(&format!("{about}: {message}")));
        let since = known.map_or(now, |known| known.since);
        self.current.insert(about.into(), Trouble { about: about.into(), session: session.cloned(), since, message });
        self.is_published = false;
    }

    pub fn note_reload(&mut self, problem: Option<String>, now: Timestamp) {
        match problem {
            Some(problem) => {
                self.report("reading the config", None, format!("{problem} (the last good config stays in force)"), now)
            }
            None => {
                tracing::info!("the config was reloaded");
                self.clear("reading the config");
            }
        }
    }

    pub fn clear(&mut self, about: &str) {
        if self.current.remove(about).is_some() {
            tracing::info!("{}", printable(&format!("{about}: working again")));
            self.is_published = false;
        }
    }

    /// Reports or clears a trouble with `doing` something to a session.
    pub fn set(&mut self, doing: &str, session: &Session, message: Option<String>, now: Timestamp) {
        let about = format!("{doing} {}", session.key);
        match message {
            Some(message) => self.report(&about, Some(&session.id), message, now),
            None => self.clear(&about),
        }
    }

    pub fn forget(&mut self, unwanted: impl Fn(&Trouble) -> bool) {
        let before = self.current.len();
        self.current.retain(|_, trouble| !unwanted(trouble));
        self.is_published &= self.current.len() == before;
    }

    pub fn all(&self) -> Vec<Trouble> {
        self.current.values().cloned().collect()
    }

    pub async fn publish(&mut self, store: &Store, machine: Option<&str>) -> Result<()> {
        if !self.is_published {
            store.replace_troubles(machine, &self.all()).await?;
            self.is_published = true;
        }
        Ok(())
    }
}
