//! Takes over the sessions in the .NET tool's `state.json`, which is left as it is.

mod convert;
mod format;

use std::fs;

use copilotd_config::Home;
use copilotd_core::{Session, SessionKey, Timestamp};
use copilotd_store::{Change, Store};
use serde_json::Value;

use self::format::StateFile;
use crate::failure::{Failure, Result};

pub const NAME: &str = "copilotd state.json";

pub const LOST: &str = "Copilot has no conversation of its name, so its next run is given the earlier comments instead";

pub struct Import {
    pub sessions: Vec<Session>,
    text: String,
    at: Timestamp,
}

impl Import {
    /// A file that cannot be read is an error. Without it, finished work would start again.
    pub fn read(home: &Home, now: Timestamp) -> Result<Import> {
        let path = home.predecessors_state();
        let unreadable = |why: String| {
            Failure::new(format!("the sessions in {} cannot be imported: {why}", path.display()))
                .hint("repair the file, or move it away to start without them")
        };
        let text = fs::read_to_string(&path).map_err(|error| unreadable(error.to_string()))?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let file: StateFile = serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
        let mut sessions: Vec<Session> = file.sessions.values().map(|old| convert::session(old, &file, now)).collect();
        sessions.sort_by_key(|session| session.created_at);
        Ok(Import { sessions, text, at: now })
    }

    /// Returns how many sessions were added.
    pub async fn save<'a>(&'a self, store: &Store, member: Option<&str>) -> copilotd_store::Result<usize> {
        let reasons = ["imported from the .NET copilotd", LOST].map(String::from);
        let change =
            |session: &'a Session| Change::of(session, &reasons[..=usize::from(session.has_lost_history)], self.at);
        store
            .import(
                &member.map_or(NAME.into(), name_for),
                &self.text,
                &self.sessions.iter().map(change).collect::<Vec<_>>(),
                self.at,
            )
            .await
    }
}

/// Each machine of a fleet has a file of its own.
pub fn name_for(member: &str) -> String {
    format!("{NAME} of {member}")
}

/// The session as the file had it, with the fields that have no counterpart here.
pub fn original(text: &str, key: &SessionKey) -> Option<Value> {
    let file: Value = serde_json::from_str(text).ok()?;
    let mut sessions = file["sessions"].as_object()?.iter();
    sessions.find(|(name, _)| name.eq_ignore_ascii_case(&key.to_string())).map(|(_, session)| session.clone())
}
