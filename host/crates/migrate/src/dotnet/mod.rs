//! Takes over the sessions in the .NET tool's `state.json`, which is left as it is.

mod convert;
mod format;

use std::fs;

use anyhow::{Context, Result};
use copilotd_config::Home;
use copilotd_core::{Session, SessionKey, Timestamp};
use copilotd_store::{SessionChange, Store};
use serde_json::Value;

const LOST_HISTORY: &str =
    "Copilot has no conversation of its name, so its next run is given the earlier comments instead";

/// The sessions of a `state.json`, converted but not yet stored.
pub struct StateImport {
    pub sessions: Vec<Session>,
    text: String,
    read_at: Timestamp,
}

impl StateImport {
    /// A file that cannot be read is an error. Without it, finished work would start again.
    pub fn read(home: &Home, now: Timestamp) -> Result<StateImport> {
        let path = home.predecessors_state();
        let unreadable = || format!("the sessions in {} cannot be imported", path.display());
        let text = fs::read_to_string(&path).with_context(unreadable)?.trim_start_matches('\u{feff}').to_owned();
        let file = format::parse(&text).with_context(unreadable)?;
        let mut sessions: Vec<Session> = file.sessions.values().map(|old| convert::session(old, &file, now)).collect();
        sessions.sort_by_key(|session| session.created_at);
        Ok(StateImport { sessions, text, read_at: now })
    }

    /// Returns how many sessions were added. In a fleet they belong to `member`.
    pub async fn save(&mut self, store: &Store, member: Option<&str>) -> copilotd_store::Result<usize> {
        self.sessions.iter_mut().for_each(|session| session.owner.machine = member.map(String::from));
        let reasons = ["imported from the .NET copilotd", LOST_HISTORY].map(String::from);
        let reasons_of = |session: &Session| &reasons[..=usize::from(session.conversation.has_lost_history)];
        let changes: Vec<_> =
            self.sessions.iter().map(|session| SessionChange::of(session, reasons_of(session), self.read_at)).collect();
        store.import(&import_name(member), &self.text, &changes, self.read_at).await
    }

    /// A line for each unfinished session whose conversation was not found.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let affected =
            self.sessions.iter().filter(|session| session.conversation.has_lost_history && session.ending().is_none());
        affected.map(|session| format!("{}: {LOST_HISTORY}", session.key))
    }
}

/// The text of this machine's `state.json` as it was imported. `member` is the machine's name in a fleet, if it ever
/// had one.
pub async fn imported_text(home: &Home, store: &Store, member: Option<&str>) -> copilotd_store::Result<Option<String>> {
    if member.is_some()
        && let Some(text) = store.imported(&import_name(member)).await?
    {
        return Ok(Some(text));
    }
    // In a fleet, an import without a member's name came with the database of the machine that still has the same file.
    let is_own = |text: &String| {
        !store.is_shared() || fs::read_to_string(home.predecessors_state()).is_ok_and(|own| own.ends_with(text))
    };
    Ok(store.imported(&import_name(None)).await?.filter(is_own))
}

/// The import's key in the store. Each machine of a fleet has a file of its own.
fn import_name(member: Option<&str>) -> String {
    format!("copilotd state.json{}", member.map(|name| format!(" of {name}")).unwrap_or_default())
}

/// The session as the file had it, with the fields that have no counterpart here.
pub fn original_session(text: &str, key: &SessionKey) -> Option<Value> {
    let file: Value = serde_json::from_str(text).ok()?;
    let mut sessions = file["sessions"].as_object()?.iter();
    sessions.find(|(name, _)| name.eq_ignore_ascii_case(&key.to_string())).map(|(_, session)| session.clone())
}
